"""Subscriptions that adapt their quality of service to the publishers, and the input of frames."""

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

NEWEST = QoSProfile(depth=1)  # A slow node gets the newest message, and never a backlog.
LARGE_IMAGES = (
    "if the camera is running, its images are too large for the default transport: start its driver with "
    f"{VARIABLE}={PROFILE}"
)
_SILENCE = 5.0  # Seconds without a publisher, or without a message, before that is reported. Discovery takes less.
# With two publishers, the messages' sequence numbers go back again and again. A restart makes them go back only once.
_REVERSALS = 5  # So many times within `_SILENCE` show two publishers.


def best_effort(depth: int) -> QoSProfile:
    """A lost message is not sent again, so it does not delay the messages after it."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


class Subscription:
    """A subscription that connects to every publisher: it is reliable or latched only if all of them offer that."""

    def __init__(
        self,
        node: RobocalNode[Any],
        kind: Any,
        name: str,
        callback: Callable[[Any], None],
        qos: QoSProfile = NEWEST,
        otherwise: Sequence[tuple[Any, str]] = (),
    ) -> None:
        """`otherwise` lists other types and topics. While `name` has no publisher, the first with one is read."""
        self._node = node
        self._callback = callback
        self._qos = qos
        self.topic = node.resolve_topic_name(name)
        self._forms = [(kind, self.topic), *otherwise]
        self._subscription: Any = None
        self._choice: tuple[Any, ...] = ()
        self.publishers = 0
        self.info: dict[str, Any] = {}  # the middleware's times and sequence number of the latest message
        Subscription._check(self)
        node.periodic_checks.append(self._check)

    def close(self) -> None:
        self._node.periodic_checks.remove(self._check)
        self._node.destroy_subscription(self._subscription)

    def _check(self) -> None:
        """Subscribe again if the publishers, or what they offer, have changed."""
        found = ((kind, topic, self._offers(kind, topic)) for kind, topic in self._forms)
        kind, topic, offers = next((form for form in found if form[2]), (*self._forms[0], []))
        self.publishers = len(offers)
        reliability, durability = self._qos.reliability, self._qos.durability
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
        # rclpy's default handlers would warn of a mismatch that the next check mends, and cost time on every frame.
        events = SubscriptionEventCallbacks(use_default_callbacks=False)
        self._subscription = self._node.create_subscription(kind, topic, self._receive, qos, event_callbacks=events)

    def _offers(self, kind: Any, topic: str) -> list[QoSProfile]:
        publishers = self._node.get_publishers_info_by_topic(topic)
        return [each.qos_profile for each in publishers if each.topic_type.endswith(f"/{kind.__name__}")]

    def _receive(self, message: Any, info: dict[str, Any]) -> None:
        self.info = info
        self._callback(message)


class FrameInput(Subscription):
    """A subscription to frames. /diagnostics counts and times them, and a bad frame is reported as a problem."""

    def __init__(self, *arguments: Any, remedy: str = "", **options: Any) -> None:
        """`remedy` is the advice for a publisher that sends nothing. Without it, silence is not reported."""
        super().__init__(*arguments, **options)
        self._remedy = remedy
        self.received_at = self._changed = time.monotonic()
        self.problem = ""  # why the latest frame was refused, if it was
        self._reversals: deque[float] = deque(maxlen=_REVERSALS)

    @property
    def has_mixed_publishers(self) -> bool:
        """Whether several publishers are sending. A killed one is listed for a while too, but sends nothing."""
        lately = len(self._reversals) == _REVERSALS and time.monotonic() - self._reversals[0] < _SILENCE
        return lately and self.publishers > 1

    def _check(self) -> None:
        published, now = bool(self.publishers), time.monotonic()
        super()._check()
        if published != bool(self.publishers):
            self._changed = now
        if self._remedy and self.has_mixed_publishers:
            self._node.problems.report(
                f"{self.publishers} nodes publish {self.topic}; give each camera a topic of its own"
            )
        if not self._remedy or now - max(self.received_at, self._changed) < _SILENCE:
            return
        if self.publishers:
            self._node.problems.report(f"{self._choice[1]} has a publisher but nothing arrives; {self._remedy}")
        else:
            self._node.problems.warn(f"no one publishes {self.topic}; start its source, or remap the topic")

    def _receive(self, message: Any, info: dict[str, Any]) -> None:
        # Some middlewares do not number their messages, and the counts of two publishers say nothing together.
        before, number = self.info.get("publication_sequence_number"), info["publication_sequence_number"]
        if not number or number <= (before or 0):
            self._reversals.append(time.monotonic())
        elif before and self.publishers == 1:
            self._node.statistics.dropped += number - before - 1
        self.info = info
        self.problem = self._node.handle_frame(
            lambda: self._callback(message), info["source_timestamp"], nanoseconds_of(message.header)
        )
        self.received_at = time.monotonic()


def camera_topic(topic: str, name: str) -> str:
    """The topic or service `name`, such as `camera_info`, of the camera whose images are on `topic`."""
    return f"{topic.removesuffix('/compressed').rpartition('/')[0]}/{name}"


def image_input(
    node: RobocalNode[Any], callback: Callable[[Header, Frame], None], name: str = "image_raw"
) -> FrameInput:
    """Subscribe to the raw or compressed images on the topic `name`, or else to those on `name`/compressed."""

    def receive(message: Image | CompressedImage) -> None:
        callback(message.header, from_message(message))

    topic = node.resolve_topic_name(name)
    compressed = [(CompressedImage, topic), (CompressedImage, f"{topic}/compressed")]
    return FrameInput(node, Image, name, receive, otherwise=compressed, remedy=LARGE_IMAGES)
