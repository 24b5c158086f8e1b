"""Subscriptions that take the newest message and suit themselves to the publisher."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from robocal_ros.imaging.decode import from_message
from robocal_ros.imaging.frame import Frame
from robocal_ros.nodes.base import RobocalNode
from robocal_ros.nodes.transport import PROFILE, VARIABLE

_CHECK_PERIOD = 0.25
_SILENCE = 5.0
"""Seconds without a publisher, or without a message from one, before that is reported."""
LARGE_IMAGES = (
    "if the camera is running, its images are too large for the default transport: start its driver with "
    f"{VARIABLE}={PROFILE}"
)


class Input:
    """Subscribes to the first of several (topic, type) forms that has a publisher, with that one's reliability.

    The queue holds one message, so a slow consumer gets the newest and never a backlog.
    """

    def __init__(
        self,
        node: RobocalNode[Any],
        forms: Sequence[tuple[str, Any]],
        callback: Callable[[Any], None],
        remedy: str = "",
    ) -> None:
        """With a `remedy`, silence from a matched publisher is reported together with it."""
        self._node, self._forms, self._callback, self._remedy = node, forms, callback, remedy
        self._subscription: Any = None
        self._choice: tuple[str, Any, ReliabilityPolicy] | None = None
        self._heard = self._published = time.monotonic()
        self._timer = node.every(_CHECK_PERIOD, self._match)
        self._match()

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._node.destroy_subscription(self._subscription)

    def _match(self) -> None:
        for topic, kind in self._forms:
            publishers = self._node.get_publishers_info_by_topic(topic)
            offered = {p.qos_profile.reliability for p in publishers if p.topic_type.endswith(f"/{kind.__name__}")}
            if offered:
                self._published = time.monotonic()
                lossy = ReliabilityPolicy.BEST_EFFORT in offered
                self._subscribe(topic, kind, ReliabilityPolicy.BEST_EFFORT if lossy else ReliabilityPolicy.RELIABLE)
                if self._remedy and time.monotonic() - self._heard > _SILENCE:
                    self._node.complain(f"{topic} has a publisher but nothing arrives; {self._remedy}")
                return
        self._subscribe(*self._forms[0], ReliabilityPolicy.RELIABLE)
        self._heard = time.monotonic()
        if self._heard - self._published > _SILENCE:
            self._node.complain(
                f"no one publishes {self._forms[0][0]}; start its source, or remap the topic", warning=True
            )

    def _subscribe(self, topic: str, kind: Any, reliability: ReliabilityPolicy) -> None:
        if self._choice == (topic, kind, reliability):
            return
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._choice = topic, kind, reliability
        # rclpy's default handlers warn of a mismatch that the next check mends.
        events = SubscriptionEventCallbacks(use_default_callbacks=False)
        qos = QoSProfile(depth=1, reliability=reliability)
        self._subscription = self._node.create_subscription(kind, topic, self._receive, qos, event_callbacks=events)

    def _receive(self, message: Any) -> None:
        self._callback(message)
        self._heard = time.monotonic()


def image_input(node: RobocalNode[Any], callback: Callable[[Header, Frame], None], name: str = "image_raw") -> Input:
    """Frames from `name`, raw or compressed, or else from `name`/compressed. A bad frame becomes a complaint."""

    def receive(message: Image | CompressedImage) -> None:
        with node.handling_frame():
            callback(message.header, from_message(message))

    topic = node.resolve_topic_name(name)
    forms = [(topic, Image), (topic, CompressedImage), (f"{topic}/compressed", CompressedImage)]
    return Input(node, forms, receive, LARGE_IMAGES)
