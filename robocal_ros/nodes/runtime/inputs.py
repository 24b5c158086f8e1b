"""Subscriptions that suit themselves to their publishers, and those among them that bring frames."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from robocal_ros.imaging.decode import from_message
from robocal_ros.imaging.frame import Frame
from robocal_ros.nodes.runtime.messages import nanoseconds_of
from robocal_ros.nodes.runtime.node import RobocalNode
from robocal_ros.nodes.runtime.transport import PROFILE, VARIABLE

NEWEST = QoSProfile(depth=1)
"""A slow consumer gets the newest message, and never a backlog."""
LARGE_IMAGES = (
    "if the camera is running, its images are too large for the default transport: start its driver with "
    f"{VARIABLE}={PROFILE}"
)
_SILENCE = 5.0
"""Seconds without a publisher, or without a message from one, before that is reported."""
_REVERSALS = 5
"""Times within `_SILENCE` that the messages' numbers must go back to show two publishers. A restart is one."""


def best_effort(depth: int) -> QoSProfile:
    """For where a lost message must not hold up those behind it while it is sent again."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


class Subscription:
    """It is reliable or latched if `qos` asks for that and every publisher offers it, so that all of them connect."""

    def __init__(
        self,
        node: RobocalNode[Any],
        kind: Any,
        name: str,
        callback: Callable[[Any], None],
        qos: QoSProfile = NEWEST,
        otherwise: Sequence[tuple[Any, str]] = (),
    ) -> None:
        """`otherwise` lists further types and topics, of which the first with a publisher stands in for `name`."""
        self._node, self._callback, self._qos = node, callback, qos
        self.topic = node.resolve_topic_name(name)
        self._forms = [(kind, self.topic), *otherwise]
        self._subscription: Any = None
        self._choice: tuple[Any, ...] = ()
        self.publishers = 0
        self.info: dict[str, Any] = {}
        """What the middleware says of the latest message."""
        self._match()
        node.reviews.append(self._review)

    def close(self) -> None:
        self._node.reviews.remove(self._review)
        self._node.destroy_subscription(self._subscription)

    def _review(self) -> None:
        self._match()

    def _match(self) -> None:
        found = ((kind, topic, self._offers(kind, topic)) for kind, topic in self._forms)
        kind, topic, offers = next((form for form in found if form[2]), (*self._forms[0], []))
        self.publishers, reliability, durability = len(offers), self._qos.reliability, self._qos.durability
        if any(offer.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers):
            reliability = ReliabilityPolicy.BEST_EFFORT
        if any(offer.durability == DurabilityPolicy.VOLATILE for offer in offers):
            durability = DurabilityPolicy.VOLATILE
        if self._choice == (kind, topic, reliability, durability):
            return
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._choice, self.info = (kind, topic, reliability, durability), {}
        qos = QoSProfile(depth=self._qos.depth, reliability=reliability, durability=durability)
        # rclpy's default handlers warn of a mismatch that the next review mends, and are polled for every frame.
        events = SubscriptionEventCallbacks(use_default_callbacks=False)
        self._subscription = self._node.create_subscription(kind, topic, self._receive, qos, event_callbacks=events)

    def _offers(self, kind: Any, topic: str) -> list[QoSProfile]:
        publishers = self._node.get_publishers_info_by_topic(topic)
        return [each.qos_profile for each in publishers if each.topic_type.endswith(f"/{kind.__name__}")]

    def _receive(self, message: Any, info: dict[str, Any]) -> None:
        self.info = info
        self._callback(message)


class FrameInput(Subscription):
    """Frames, which /diagnostics counts and times. A bad one becomes a complaint."""

    def __init__(self, *arguments: Any, remedy: str = "", **options: Any) -> None:
        """With a `remedy` for a publisher that sends nothing, silence is reported."""
        super().__init__(*arguments, **options)
        self._remedy = remedy
        self.heard = self._changed = time.monotonic()
        self.trouble = ""
        """Why the latest frame was refused, if it was."""
        self._reversals: deque[float] = deque(maxlen=_REVERSALS)

    @property
    def is_mixed(self) -> bool:
        """Whether several publishers are sending. A killed one is listed for a while too, but sends nothing."""
        lately = len(self._reversals) == _REVERSALS and time.monotonic() - self._reversals[0] < _SILENCE
        return lately and self.publishers > 1

    def _review(self) -> None:
        published, now = bool(self.publishers), time.monotonic()
        self._match()
        if published != bool(self.publishers):
            self._changed = now
        if self._remedy and self.is_mixed:
            self._node.complain(f"{self.publishers} nodes publish {self.topic}; give each camera a topic of its own")
        if not self._remedy or now - max(self.heard, self._changed) < _SILENCE:
            return
        if self.publishers:
            self._node.complain(f"{self._choice[1]} has a publisher but nothing arrives; {self._remedy}")
        else:
            self._node.complain(f"no one publishes {self.topic}; start its source, or remap the topic", warning=True)

    def _receive(self, message: Any, info: dict[str, Any]) -> None:
        # Some middlewares do not number their messages, and the counts of two publishers say nothing together.
        before, number = self.info.get("publication_sequence_number"), info["publication_sequence_number"]
        if not number or number <= (before or 0):
            self._reversals.append(time.monotonic())
        elif before and self.publishers == 1:
            self._node.traffic.dropped += number - before - 1
        self.info = info
        self.trouble = self._node.handle_frame(
            lambda: self._callback(message), info["source_timestamp"], nanoseconds_of(message.header)
        )
        self.heard = time.monotonic()


def beside_images(topic: str, name: str) -> str:
    """Where ROS puts what belongs to a camera, such as its `camera_info`."""
    return f"{topic.removesuffix('/compressed').rpartition('/')[0]}/{name}"


def image_input(
    node: RobocalNode[Any], callback: Callable[[Header, Frame], None], name: str = "image_raw"
) -> FrameInput:
    """Frames from `name`, raw or compressed, or else from `name`/compressed."""

    def receive(message: Image | CompressedImage) -> None:
        callback(message.header, from_message(message))

    topic = node.resolve_topic_name(name)
    compressed = [(CompressedImage, topic), (CompressedImage, f"{topic}/compressed")]
    return FrameInput(node, Image, name, receive, otherwise=compressed, remedy=LARGE_IMAGES)
