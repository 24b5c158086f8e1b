"""What every node shares: typed parameters, the reporting of problems, and diagnostics."""

import time
from collections.abc import Callable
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
from robocal_ros.files.storage import expand_home
from robocal_ros.nodes.runtime.frame_statistics import FrameStatistics
from robocal_ros.nodes.runtime.parameters import describe, from_ros, to_ros
from robocal_ros.nodes.runtime.problems import Problems, reason_of
from robocal_ros.nodes.runtime.setting_files import SettingFiles, versions_of
from robocal_ros.schema import AnySchema, intended_name, validate

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # A late subscriber gets the last message.
RESULTS = QoSProfile(depth=10)  # It is reliable, so both reliable and best-effort subscribers can connect.

_PICTURE_PERIOD = 0.2  # Seconds between pictures and markers for people. More of them would delay the frames.
_CHECK_PERIOD = 0.25  # Seconds between the periodic checks, such as for a new publisher or a changed file.


class RobocalNode(Node, Generic[AnySchema]):
    """A subclass makes its publishers, overrides `configure`, and calls `start` with the schema of its settings."""

    settings: AnySchema

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self.status: dict[str, object] = {}  # the subclass's own values for /diagnostics
        self.statistics = FrameStatistics()
        self.problems = Problems(self.get_logger())
        # During `configure`: the names of the settings that are being set, even if to the values that they had.
        self.changing: set[str] = set()
        self._files = SettingFiles(self.problems, self._reload)
        # These functions share one timer, because the executor looks at each timer for every frame.
        self.periodic_checks: list[Callable[[], None]] = [self._files.check]
        self._drawn_at: dict[str, float] = {}
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", RESULTS)
        self.every(1.0, self._each_second)
        self.every(_CHECK_PERIOD, self._run_checks)

    def create_publisher(self, *arguments: Any, **options: Any) -> Any:
        """A publisher without rclpy's event handlers, which the executor would look at for every frame."""
        events = PublisherEventCallbacks(use_default_callbacks=False)
        return super().create_publisher(*arguments, **{"event_callbacks": events} | options)

    def configure(self, settings: AnySchema) -> None:
        """Use new settings, or raise a RobocalError and change nothing. `self.settings` is set afterwards."""

    def setting_files(self, settings: AnySchema) -> dict[str, Path]:
        """The files to read again when they change, by the names of their settings."""
        given = {name: getattr(settings, name, "") for name in ("field", "pattern", "samples_file", "venue_file")}
        return {name: expand_home(text) for name, text in given.items() if text}

    def reload(self, name: str) -> None:
        """Use the changed file of that setting, or raise a RobocalError and change nothing."""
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

    def load_kernels(self, warm_up: Callable[[], object]) -> None:
        self.get_logger().info("loading kernels; the first start after an install compiles them, for under a minute")
        warm_up()

    def frame_name(self, name: str) -> str:
        """A TF frame with this node's namespace in front, so that two robots do not share it."""
        return f"{self.get_namespace()}/{name}".lstrip("/")

    def every(self, period: float, callback: Callable[[], None]) -> Any:
        """A timer that keeps running when simulated time stands still."""
        return self.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def remapped(self, name: str) -> str:
        """The topic to which `name` is remapped, or an empty text if it is not."""
        topic = self.resolve_topic_name(name)
        return "" if topic == self.resolve_topic_name(name, only_expand=True) else topic

    def handle_frame(self, work: Callable[[], None], published: int = 0, stamp: int = 0) -> str:
        """Do and time the work on one frame. If it raises, report the reason and return it; the node carries on.

        `published` is on the system's clock and `stamp` on the node's. Both are nanoseconds, or 0 if they are unknown.
        """
        start = time.perf_counter()
        try:
            work()
        except Exception as error:
            self.statistics.refused += 1
            self.problems.report(reason := reason_of(error))
            return reason
        took = time.perf_counter() - start
        latency = (time.time_ns() - published) / 1e9 if published else took
        age = (self.get_clock().now().nanoseconds - stamp) / 1e9 if stamp else latency
        self.statistics.answered(took, latency, age)
        return ""

    def is_drawing_due(self, publisher: Any) -> bool:
        """Whether to draw a picture or markers now: someone subscribes, and the last ones are old enough."""
        now = time.monotonic()
        due = now - self._drawn_at.get(publisher.topic, -_PICTURE_PERIOD) >= _PICTURE_PERIOD
        if not (due and publisher.get_subscription_count()):
            return False
        self._drawn_at[publisher.topic] = now
        return True

    def publish_diagnostics(self) -> None:
        status = self.problems.status()
        status.name = self.get_fully_qualified_name()
        values = {**self.statistics.report(), **self.status}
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

    def _reload(self, name: str) -> None:
        self.reload(name)
        self.get_logger().info(f"{self.setting_files(self.settings)[name]} has changed, and is in use now")

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        schema = type(self.settings)
        changes = from_ros(schema, {p.name: p.value for p in parameters})
        try:
            if unset := [p.name for p in parameters if p.value is None and p.name in changes]:
                raise SettingError(f"'{unset[0]}' cannot be deleted; the text null gives it its default")
            if changes:
                self._apply(validate(schema, self.settings.model_dump() | changes), set(changes))
        except Exception as error:
            self.problems.report(reason_of(error))
            return SetParametersResult(successful=False, reason=reason_of(error))
        return SetParametersResult(successful=True)

    def _each_second(self) -> None:
        if not self.get_clock().now().nanoseconds:
            self.problems.warn("'use_sim_time' is true, but no one has published /clock")
        self._run_checks()  # after a pause, the problems that still hold may have been forgotten
        self.publish_diagnostics()

    def _run_checks(self) -> None:
        for check in list(self.periodic_checks):
            check()
