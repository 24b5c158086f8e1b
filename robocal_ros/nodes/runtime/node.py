"""What every node shares: typed parameters, complaints and diagnostics."""

import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Generic

from diagnostic_msgs.msg import DiagnosticArray, KeyValue
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.event_handler import PublisherEventCallbacks
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile

from robocal_ros.errors import SettingError
from robocal_ros.files import ros_home
from robocal_ros.files.storage import expand_home
from robocal_ros.nodes.runtime.frame_statistics import FrameStatistics
from robocal_ros.nodes.runtime.parameters import describe, from_ros, to_ros
from robocal_ros.nodes.runtime.problems import Problems, reason_of
from robocal_ros.nodes.runtime.setting_files import SettingFiles, versions_of
from robocal_ros.nodes.runtime.simulation import is_simulated
from robocal_ros.schema import AnySchema, intended_name, validate

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
RESULTS = QoSProfile(depth=10)
"""Reliable, so that subscribers of either reliability connect."""

_PICTURE_PERIOD = 0.2
"""Seconds between pictures and markers for people."""
_REVIEW_PERIOD = 0.25


class RobocalNode(Node, Generic[AnySchema]):
    """A subclass makes its publishers and subscriptions, then calls `start`."""

    settings: AnySchema

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self.status: dict[str, object] = {}
        """Further values for /diagnostics."""
        self.traffic, self.troubles = FrameStatistics(), Problems(self.get_logger())
        self.complain = self.troubles.complain
        self.changing: set[str] = set()
        """During `configure`, the names of the settings that are being set, even if to the values they had."""
        self._files = SettingFiles(self.troubles, self._reload)
        self._sees_simulation = False
        self.reviews: list[Callable[[], None]] = [self._files.review]
        """Called a few times a second. They share a timer, because the executor polls each timer for every frame."""
        self._drawn: dict[str, float] = {}
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", RESULTS)
        self.every(1.0, self._each_second)
        self.every(_REVIEW_PERIOD, self._run_reviews)

    def create_publisher(self, *arguments: Any, **options: Any) -> Any:
        """Without rclpy's event handlers: polling them for each frame would cost more than some frames' own work."""
        events = PublisherEventCallbacks(use_default_callbacks=False)
        return super().create_publisher(*arguments, **{"event_callbacks": events} | options)

    def configure(self, settings: AnySchema) -> None:
        """Take up new settings, or raise a RobocalError and change nothing. `self.settings` is set afterwards."""

    def setting_files(self, settings: AnySchema) -> dict[str, Path]:
        """The files to read again when they change, by the names of their settings."""
        given = {name: getattr(settings, name, "") for name in ("field", "pattern", "samples_file", "venue_file")}
        return {name: expand_home(text) for name, text in given.items() if text}

    def reload(self, name: str) -> None:
        """Take up the changed file of that setting, or raise a RobocalError and change nothing."""
        self.changing = {name}
        self.configure(self.settings)

    def note_saved(self, name: str) -> None:
        """The node itself has written the file of that setting, so it need not read it again."""
        self._files.watch(versions_of(self.setting_files(self.settings)), {name})

    def start(self, schema: type[AnySchema]) -> None:
        """Declare one parameter per setting and apply them. Raises a RobocalError if one that was given is refused."""
        overrides = {name: p.value for name, p in self._parameter_overrides.items() if name != "use_sim_time"}
        for name in sorted(overrides.keys() - schema.model_fields.keys()):
            if meant := intended_name(name, schema.model_fields.keys() - overrides.keys()):
                raise SettingError(f"unknown parameter '{name}' (is it '{meant}'?)")
            # One parameter file often serves several nodes.
            self.get_logger().warning(f"unknown parameter '{name}'; this node has {', '.join(schema.model_fields)}")
        given = from_ros(schema, overrides)
        self._apply(validate(schema, given), set(given))
        for name, field in schema.model_fields.items():
            self.declare_parameter(name, to_ros(getattr(self.settings, name)), describe(field), ignore_override=True)
        self.add_on_set_parameters_callback(self._on_parameters)

    def file_to_save(self, given: str, default_name: str) -> Path:
        """The file that the user gave, or else the default one."""
        return expand_home(given).absolute() if given else ros_home.file_to_save(self._default_file(default_name))

    def file_to_read(self, given: str, default_name: str) -> Path:
        return expand_home(given).absolute() if given else ros_home.file_to_read(self._default_file(default_name))

    def note_images_from(self, topics: Iterable[str]) -> None:
        """Call this before saving what was learnt from these image topics, to find out whether they are simulated."""
        self._sees_simulation = any(is_simulated(self, topic) for topic in topics)

    def _default_file(self, name: str) -> str:
        """Each namespace has files of its own, so that robots on one host do not share one. So has the simulator."""
        simulated = self._sees_simulation or os.environ.get(ros_home.SIMULATION_VARIABLE)
        return f"{self.get_namespace()}/{'simulated.' if simulated else ''}{name}".lstrip("/")

    def every(self, period: float, callback: Callable[[], None]) -> Any:
        """A timer that keeps running when simulated time stands still."""
        return self.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def remapped(self, name: str) -> str:
        """The topic to which `name` is remapped, if it is."""
        topic = self.resolve_topic_name(name)
        return "" if topic == self.resolve_topic_name(name, only_expand=True) else topic

    def handle_frame(self, work: Callable[[], None], published: int = 0, stamp: int = 0) -> str:
        """Time the work on one frame. A bad frame becomes a complaint, which is returned, and the node carries on.

        Nanoseconds, where they are known: `published` is on the system's clock, and `stamp` on the node's.
        """
        start = time.perf_counter()
        try:
            work()
        except Exception as error:
            self.traffic.refused += 1
            self.complain(reason := reason_of(error))
            return reason
        took = time.perf_counter() - start
        latency = (time.time_ns() - published) / 1e9 if published else took
        age = (self.get_clock().now().nanoseconds - stamp) / 1e9 if stamp else latency
        self.traffic.answered(took, latency, age)
        return ""

    def watched(self, publisher: Any) -> bool:
        """Whether something for people is due on this topic: someone subscribes, and the last one has had its time."""
        now = time.monotonic()
        due = now - self._drawn.get(publisher.topic, -_PICTURE_PERIOD) >= _PICTURE_PERIOD
        if not (due and publisher.get_subscription_count()):
            return False
        self._drawn[publisher.topic] = now
        return True

    def diagnose(self) -> None:
        status = self.troubles.status()
        status.name = self.get_fully_qualified_name()
        values = {**self.traffic.report(), **self.status}
        status.values = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
        message = DiagnosticArray(status=[status])
        message.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(message)

    def _apply(self, settings: AnySchema, changing: set[str]) -> None:
        versions = versions_of(self.setting_files(settings))  # first, so that no change during the reading is missed
        self.changing = changing
        self.configure(settings)
        self.settings = settings
        self._files.watch(versions, changing)

    def _reload(self, name: str) -> str:
        try:
            self.reload(name)
        except Exception as error:
            return reason_of(error)
        self.get_logger().info(f"{self.setting_files(self.settings)[name]} has changed, and is in use now")
        return ""

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        schema = type(self.settings)
        changes = from_ros(schema, {p.name: p.value for p in parameters})
        try:
            if unset := [p.name for p in parameters if p.value is None and p.name in changes]:
                raise SettingError(f"'{unset[0]}' cannot be deleted; the text null gives it its default")
            if changes:
                self._apply(validate(schema, self.settings.model_dump() | changes), set(changes))
        except Exception as error:
            self.complain(reason_of(error))
            return SetParametersResult(successful=False, reason=reason_of(error))
        return SetParametersResult(successful=True)

    def _each_second(self) -> None:
        if not self.get_clock().now().nanoseconds:
            self.complain("'use_sim_time' is true, but no one has published /clock", warning=True)
        self._run_reviews()  # they renew the complaints that still hold, which a pause may have let expire
        self.diagnose()

    def _run_reviews(self) -> None:
        for review in list(self.reviews):
            review()
