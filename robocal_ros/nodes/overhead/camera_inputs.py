"""The `detections` of all overhead cameras, wherever they run."""

import json
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import pydantic
from rclpy.exceptions import NameValidationException
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String

from robocal_ros.arrays import Table
from robocal_ros.clocks import FrameTimes
from robocal_ros.errors import RobocalError, SettingError
from robocal_ros.files.clouds import table_from
from robocal_ros.files.storage import errors_about
from robocal_ros.nodes.runtime.inputs import FrameInput, Subscription, best_effort
from robocal_ros.nodes.runtime.messages import nanoseconds_of
from robocal_ros.nodes.runtime.node import LATCHED, RobocalNode
from robocal_ros.overhead.detections import as_detections
from robocal_ros.overhead.tracking.camera_registry import CameraRegistry, DetectionsInfo, RegisteredCamera
from robocal_ros.schema import Schema, validate

DETECTION_QOS = best_effort(50)  # The queue holds the frames of several cameras through a short pause.

_NAME = "detections"
_SILENCE = 3.0  # Seconds without a frame before that is reported. A first survey of the colours takes less.


class CameraSelection(Schema):
    cameras: tuple[str, ...] = pydantic.Field(
        (), description="The cameras' namespaces or topics. Default: every `detections` in or below this namespace."
    )


class _Topic(NamedTuple):
    notes: Subscription
    frames: FrameInput


class CameraInputs:
    """Subscribes to each camera's detections and its description, once `select` has been called."""

    def __init__(self, node: RobocalNode[Any], callback: Callable[[RegisteredCamera, FrameTimes, Table], None]) -> None:
        self._node = node
        self._callback = callback
        self.registry = CameraRegistry()
        self._wanted: set[str] | None = None
        self._topics: dict[str, _Topic] = {}
        node.periodic_checks.append(self._search)
        node.every(1.0, self._report)

    def topics_of(self, cameras: Sequence[str]) -> set[str]:
        try:
            names = [self._node.resolve_topic_name(name.rstrip("/") or f"/{_NAME}") for name in cameras]
        except (NameValidationException, RuntimeError, ValueError):
            raise SettingError(f"'cameras' is {list(cameras)}, but each must be a namespace or a topic") from None
        return {self._node.resolve_topic_name(name if _NAME in name else f"{name}/{_NAME}") for name in names}

    def select(self, topics: set[str] | None) -> None:
        """Listen to these topics. An empty set stands for every camera that is found, and None for no camera."""
        if topics != self._wanted:
            for topic in self._topics.values():
                topic.notes.close()
                topic.frames.close()
            self._wanted, self._topics, self.registry = topics, {}, CameraRegistry()
            self._search()

    def awaits_note(self, topic: str) -> bool:
        return topic not in self.registry.infos and self._node.count_publishers(f"{topic}_info") > 0

    def _search(self) -> None:
        if self._wanted is None:
            return
        for topic in (self._wanted or self._found()) - self._topics.keys():
            self._subscribe(topic)

    def _found(self) -> set[str]:
        node, root = self._node, self._node.get_namespace().rstrip("/") + "/"
        return {node.resolve_topic_name(_NAME)} | {
            topic
            for topic, kinds in node.get_topic_names_and_types()
            if topic.startswith(root) and topic.endswith(f"/{_NAME}") and kinds == ["sensor_msgs/msg/PointCloud2"]
        }

    def _subscribe(self, topic: str) -> None:
        self._topics[topic] = _Topic(
            Subscription(self._node, String, f"{topic}_info", partial(self._on_note, topic), LATCHED),
            FrameInput(self._node, PointCloud2, topic, partial(self._on_frame, topic), DETECTION_QOS),
        )

    def _on_note(self, topic: str, message: String) -> None:
        try:
            note = validate(DetectionsInfo, json.loads(message.data))
        except (RobocalError, ValueError) as error:
            note = DetectionsInfo()
            self._node.problems.report(f"the message on {topic}_info does not describe a camera: {error}")
        self.registry.set_info(topic, note)

    def _on_frame(self, name: str, message: PointCloud2) -> None:
        info, now = self._topics[name].frames.info, time.monotonic()
        with errors_about(name):
            detections = as_detections(table_from(message))
        timing = FrameTimes(
            nanoseconds_of(message.header), info["received_timestamp"] or time.time_ns(), info["source_timestamp"]
        )
        self._callback(self.registry.add_frame(name, message.header.frame_id, now), timing, detections)

    def _report(self) -> None:
        node, now = self._node, time.monotonic()
        running = self.registry.running(now)
        node.status["cameras"] = ", ".join(f"{member.camera_id}: {member.name}" for member in running)
        for clash in self.registry.clashes(now):
            node.problems.report(clash)
        silent = []
        for name, topic in self._topics.items():
            publishers = topic.frames.publishers
            if now - topic.frames.received_at > _SILENCE and (self._wanted or topic.frames.info or publishers):
                silent.append(name)
            if topic.frames.has_mixed_publishers and publishers > sum(member.topic == name for member in running) > 0:
                node.problems.report(
                    f"{publishers} nodes publish {name} alike, so two cameras have one id; launch each in a namespace "
                    "of its own"
                )
        if silent:
            node.problems.warn(
                f"nothing arrives on {', '.join(silent)}; the camera has stopped, or its host is unreachable"
            )
        elif self._wanted is not None and not self._any_heard(now):
            node.problems.warn(
                f"no one publishes {node.resolve_topic_name(_NAME)}, here or in a namespace below; start a camera, or "
                "check that its host is reachable and has this ROS_DOMAIN_ID"
            )

    def _any_heard(self, now: float) -> bool:
        return any(now - topic.frames.received_at <= _SILENCE for topic in self._topics.values())
