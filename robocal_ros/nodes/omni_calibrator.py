"""`omni_calibrator`: calibrates an omnidirectional camera from a known pose, on one service call."""

import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.parameter import Parameter
from rclpy.task import Future
from rclpy.time import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger

from robocal_ros.arrays import Bytes
from robocal_ros.errors import FileError, RefusedError, RobocalError, SettingError
from robocal_ros.files.documents import read_field
from robocal_ros.geometry.field import Field
from robocal_ros.imaging.decode import to_bgr
from robocal_ros.imaging.frame import Frame
from robocal_ros.nodes.base import LATCHED, RobocalNode, run
from robocal_ros.nodes.inputs import image_input
from robocal_ros.nodes.messages import picture_message
from robocal_ros.nodes.omni_settings import CalibratorParameters, planar
from robocal_ros.omni.calibrate import Station, calibrate, pictures
from robocal_ros.omni.calibration import Calibration, read_calibration, write_calibration
from robocal_ros.omni.view import look
from robocal_ros.omni.warm_up import warm_up

_POLL = 0.01
_LONGEST_DELAY = 2.0
"""Seconds. An image stamped up to this long before a call was taken before it; an older stamp is another clock's."""
_MOST_VIEWS = 20


class OmniCalibrator(RobocalNode[CalibratorParameters]):
    """Service callbacks are coroutines and the work runs in a thread, so the node goes on answering meanwhile."""

    def __init__(self, **options: Any) -> None:
        super().__init__("omni_calibrator", **options)
        self._worker = ThreadPoolExecutor(1)
        self._busy_calling = False
        self._called: Time | None = None
        self._fresh: tuple[Header, Frame] | None = None
        self._stations: list[Station] = []
        self._calibrations = self.create_publisher(String, "calibration", LATCHED)
        self._pictures = {
            name: self.create_publisher(Image, f"~/{name}", LATCHED) for name in ("overlay", "ground_view")
        }
        self.start(CalibratorParameters)
        self._worker.submit(warm_up)  # so that the first call does not wait for the kernels to load
        image_input(self, self._on_image)
        self.create_subscription(PoseWithCovarianceStamped, "initialpose", self._on_pose, 1)
        for name, action in (
            ("calibrate", self._calibrate),
            ("add_view", self._add_view),
            ("clear_views", self._clear),
        ):
            self.create_service(Trigger, f"~/{name}", self._service(action), callback_group=ReentrantCallbackGroup())

    def configure(self, settings: CalibratorParameters) -> None:
        if settings.field:
            read_field(settings.field)

    def _on_pose(self, message: PoseWithCovarianceStamped) -> None:
        self.set_parameters([Parameter("pose", value=planar(message.pose.pose))])

    def _on_image(self, header: Header, frame: Frame) -> None:
        if self._called is not None:
            age = (self._called.nanoseconds - Time.from_msg(header.stamp).nanoseconds) / 1e9
            if not 0 < age < _LONGEST_DELAY:
                self._fresh = header, frame

    def _service(self, action: Callable[[], Awaitable[str]]) -> Callable[[Any, Any], Awaitable[Any]]:
        async def answer(_: Any, response: Any) -> Any:
            if self._busy_calling:
                response.message = "a calibration is already running; wait for its reply"
                return response
            self._busy_calling = True
            try:
                response.message, response.success = await action(), True
                self.get_logger().info(response.message)
            except RobocalError as error:
                response.message = str(error)
                self.complain(response.message)
            finally:
                self._busy_calling = False
            self.status["last reply"] = response.message
            return response

        return answer

    async def _calibrate(self) -> str:
        settings = self.settings
        if not settings.field:
            raise SettingError("no field is set; set 'field' to a built-in field or a field file")
        field = read_field(settings.field)
        header, station = await self._take_station()
        path, stations = settings.path(self.get_namespace()), [*self._stations, station]
        calibration, drawn = await self._in_background(_calibrate_and_draw, stations, field, settings, path)
        # Saved here and not in the thread, which outlives Ctrl-C: a node that is stopped never comes back to this line.
        write_calibration(path, calibration, drawn)
        self._stations = []
        self._calibrations.publish(String(data=calibration.model_dump_json()))
        for name, picture in drawn.items():
            self._pictures[name].publish(picture_message(header, picture))
        return f"{calibration.summary()}; saved to {path.resolve()}"

    async def _add_view(self) -> str:
        if len(self._stations) >= _MOST_VIEWS:
            raise RefusedError(f"{_MOST_VIEWS} views are kept already; call 'calibrate' or 'clear_views'")
        _, station = await self._take_station()
        await self._in_background(look, station.bgr)
        self._stations.append(station)
        return f"view {len(self._stations)} is kept; move the robot, set its pose, and call 'add_view' or 'calibrate'"

    async def _clear(self) -> str:
        self._stations = []
        return "no views are kept"

    async def _take_station(self) -> tuple[Header, Station]:
        pose, timeout = self.settings.pose, self.settings.image_timeout
        if not pose:
            raise SettingError("no pose is set; set 'pose' to [x, y, yaw], or use RViz's 2D Pose Estimate")
        self._called, deadline = self.get_clock().now(), time.monotonic() + timeout
        await self._until(lambda: self._fresh is not None or time.monotonic() > deadline)
        fresh, self._fresh, self._called = self._fresh, None, None
        if fresh is None:
            raise RefusedError(
                f"no image arrived on {self.resolve_topic_name('image_raw')} within {timeout:g} s of the call; "
                + (self.frame_trouble or "start the camera, or remap the topic")
            )
        return fresh[0], Station(to_bgr(fresh[1], used_bits_only=True), pose)

    async def _in_background(self, work: Callable[..., Any], *arguments: Any) -> Any:
        job = self._worker.submit(work, *arguments)
        await self._until(job.done)
        return job.result()

    async def _until(self, condition: Callable[[], bool]) -> None:
        done = Future(executor=self.executor)
        timer = self.every(_POLL, lambda: done.set_result(None) if condition() and not done.done() else None)
        await done
        self.destroy_timer(timer)


def _calibrate_and_draw(
    stations: list[Station], field: Field, settings: CalibratorParameters, path: Path
) -> tuple[Calibration, dict[str, Bytes]]:
    previous = None
    with suppress(FileError):  # a missing or damaged file is what a calibration is for
        previous = read_calibration(path)
    calibration = calibrate(stations, field, settings, previous)
    return calibration, pictures(calibration, stations[-1].bgr, field)


def main() -> None:
    run(OmniCalibrator)
