"""What every node shares: typed parameters, rate-limited complaints, diagnostics and a clean exit."""

import gc
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic

import cv2
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from robocal_ros.errors import RobocalError
from robocal_ros.files.storage import at_home
from robocal_ros.nodes.parameters import describe, from_ros, to_ros
from robocal_ros.schema import AnySchema, validate

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
RESULTS = QoSProfile(depth=10)
"""Reliable, so that subscribers of either reliability connect."""

COMPLAINT_PERIOD = 5.0
"""Seconds before the same trouble is logged again, and for which diagnostics show it."""
PICTURE_PERIOD = 0.2
"""Seconds between pictures and markers for people."""


class RobocalNode(Node, Generic[AnySchema]):
    """A subclass makes its publishers and subscriptions, then calls `start`."""

    settings: AnySchema

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self.status: dict[str, object] = {}
        """Further values for /diagnostics."""
        self._complaints: dict[str, tuple[float, str, bool]] = {}
        self.changing: set[str] = set()
        """During `configure`, the names of the settings that are being set, even if to the values they had."""
        self.frame_trouble = ""
        """Why the latest frame was refused, if it was."""
        self._refused: dict[str, str] = {}
        self._drawn: dict[str, float] = {}
        self._frames, self._busy, self._failed, self._since = 0, 0.0, 0, time.monotonic()
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", RESULTS)
        self.every(1.0, self._diagnose)

    def configure(self, settings: AnySchema) -> None:
        """Take up new settings, or raise a RobocalError and change nothing. `self.settings` is set afterwards."""

    def start(self, schema: type[AnySchema]) -> None:
        """Declare one parameter per setting and apply them. A refused value is reported and its default kept."""
        given = {name: from_ros(p.value) for name, p in self._parameter_overrides.items() if name != "use_sim_time"}
        for name in sorted(given.keys() - schema.model_fields.keys()):
            self.get_logger().warning(f"unknown parameter '{name}'; this node has {', '.join(schema.model_fields)}")
        # `ros2 param dump` writes what is not set as null, which comes back as text or as no value.
        given = {
            name: value for name, value in given.items() if name in schema.model_fields and value not in (None, "null")
        }
        self.changing = set(given)
        try:
            self._apply(validate(schema, given))
        except RobocalError:
            self._apply(schema())
            for name, value in given.items():
                self._refuse_at_start(name, self._change({name: value}))
        for name, field in schema.model_fields.items():
            self.declare_parameter(name, to_ros(getattr(self.settings, name)), describe(field), ignore_override=True)
        self.add_on_set_parameters_callback(self._on_parameters)

    def own_file(self, given: str, default_name: str) -> Path:
        """By default each namespace has a file of its own, so that robots or cameras on one host do not share one."""
        return at_home(given or f"~/.ros{self.get_namespace()}/{default_name}").absolute()

    def every(self, period: float, callback: Callable[[], None]) -> Any:
        """A timer that keeps running when simulated time stands still."""
        return self.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def complain(self, message: str, warning: bool = False) -> None:
        """Log an error, or a warning, and show it in /diagnostics. Messages that begin alike count as one."""
        kind, now = "".join(filter(str.isalpha, message))[:20], time.monotonic()
        if kind not in self._complaints or now - self._complaints[kind][0] >= COMPLAINT_PERIOD:
            self._complaints[kind] = now, message, warning
            if warning:  # rclpy ties a severity to each line that logs
                self.get_logger().warning(message)
            else:
                self.get_logger().error(message)

    @contextmanager
    def handling_frame(self) -> Iterator[None]:
        """Time the work on one frame; a bad frame becomes a complaint and the node carries on."""
        start = time.perf_counter()
        try:
            yield
        except RobocalError as error:
            self._failed, self.frame_trouble = self._failed + 1, str(error)
            self.complain(str(error))
        else:
            self._frames, self.frame_trouble = self._frames + 1, ""
            self._busy += time.perf_counter() - start

    def watched(self, publisher: Any) -> bool:
        """Whether something for people is due on this topic: someone subscribes, and the last one has had its time."""
        now = time.monotonic()
        due = now - self._drawn.get(publisher.topic, -PICTURE_PERIOD) >= PICTURE_PERIOD
        if not (due and publisher.get_subscription_count()):
            return False
        self._drawn[publisher.topic] = now
        return True

    def _apply(self, settings: AnySchema) -> None:
        self.configure(settings)
        self.settings = settings

    def _change(self, changes: dict[str, Any]) -> str:
        """Apply some settings; return why not, or nothing."""
        self.changing = set(changes)
        try:
            self._apply(validate(type(self.settings), self.settings.model_dump() | changes))
        except RobocalError as error:
            return str(error)
        return ""

    def _refuse_at_start(self, name: str, reason: str) -> None:
        if reason:
            self._refused[name] = f"{reason}; '{name}' keeps its default until it is set"
            self.get_logger().error(self._refused[name])

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {p.name: from_ros(p.value) for p in parameters if p.name in type(self.settings).model_fields}
        reason = self._change(changes) if changes else ""
        if reason:
            self.complain(reason)
        else:
            self._refused = {name: message for name, message in self._refused.items() if name not in changes}
        return SetParametersResult(successful=not reason, reason=reason)

    def _diagnose(self) -> None:
        now = time.monotonic()
        self._complaints = {kind: c for kind, c in self._complaints.items() if now - c[0] < COMPLAINT_PERIOD + 1}
        troubles = [*self._refused.values(), *(message for _, message, _ in self._complaints.values())]
        failing = self._refused or not all(warning for _, _, warning in self._complaints.values())
        values = {
            "rate (Hz)": round(self._frames / (now - self._since), 1),
            "work per frame (ms)": round(1e3 * self._busy / max(self._frames, 1), 3),
            "refused frames": self._failed,
            **self.status,
        }
        self._frames, self._busy, self._since = 0, 0.0, now
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if failing else DiagnosticStatus.WARN if troubles else DiagnosticStatus.OK,
            name=self.get_fully_qualified_name(),
            message="; ".join(troubles) or "OK",
            hardware_id="none",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(message)


def run(make_node: Callable[[], Node]) -> None:
    """The whole life of a node's process. Ctrl-C and SIGTERM let the callback at work finish, then end it quietly."""
    stop: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: stop.append(number) if node else os._exit(0))
    node = None
    cv2.setNumThreads(1)  # one node, one core: OpenCV's workers would take the other nodes' time
    sys.setswitchinterval(0.0005)  # a frame never waits long for a background thread to release the interpreter
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = make_node()
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    gc.freeze()  # a full collection over Numba's and SciPy's objects takes several frames' time
    node.get_logger().info("ready")
    while not stop:
        executor.spin_once(timeout_sec=0.1)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # under ros2 launch, Ctrl-C arrives twice
    executor.shutdown()
    node.destroy_node()
    rclpy.shutdown()
