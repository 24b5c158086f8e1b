"""`omni_calibrator`: calibrates an omnidirectional camera from a known pose, on one service call."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image
from std_msgs.msg import Header, String

from robocal_ros.arrays import Bytes
from robocal_ros.errors import FileError, RefusedError, SettingError
from robocal_ros.files.documents import read_field
from robocal_ros.files.outputs import check_document_path
from robocal_ros.files.saving import write_calibration
from robocal_ros.geometry.field import Field
from robocal_ros.imaging.decode import to_bgr
from robocal_ros.nodes.omni.parameters import DEFAULT_FILE, OmniCalibratorParameters, planar
from robocal_ros.nodes.runtime.default_files import CalibrationPath
from robocal_ros.nodes.runtime.fresh_frames import FreshFrames
from robocal_ros.nodes.runtime.inputs import Subscription, image_input
from robocal_ros.nodes.runtime.messages import picture_message
from robocal_ros.nodes.runtime.node import LATCHED, RobocalNode
from robocal_ros.nodes.runtime.services import Services
from robocal_ros.omni.calibration.calibrate import PosedImage, calibrate, pictures
from robocal_ros.omni.calibration.result import MirrorCalibration, read_calibration
from robocal_ros.omni.calibration.view import mirror_view
from robocal_ros.omni.warm_up import warm_up_defaults

_MOST_VIEWS = 20  # Each view keeps a whole image, so this bounds the memory.


class OmniCalibrator(RobocalNode[OmniCalibratorParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("omni_calibrator", **options)
        self._fresh = FreshFrames(self)
        self._stations: list[PosedImage] = []
        self._calibrations = self.create_publisher(String, "calibration", LATCHED)
        self._pictures = {
            name: self.create_publisher(Image, f"~/{name}", LATCHED) for name in ("overlay", "ground_view")
        }
        self._file = CalibrationPath(self, DEFAULT_FILE)
        self.start(OmniCalibratorParameters)
        self._images = image_input(self, self._fresh.offer)
        Subscription(self, PoseWithCovarianceStamped, "initialpose", self._on_pose)
        self._calls = Services(
            self, warm_up_defaults, calibrate=self._calibrate, add_view=self._add_view, clear_views=self._clear
        )

    def configure(self, settings: OmniCalibratorParameters) -> None:
        if settings.field:
            read_field(settings.field)

    def _on_pose(self, message: PoseWithCovarianceStamped) -> None:
        self.set_parameters([Parameter("pose", value=planar(message.pose.pose))])

    async def _calibrate(self) -> str:
        settings = self.settings
        if not settings.field:
            raise SettingError("no field is set; set 'field' to a built-in field or a field file")
        field = read_field(settings.field)
        header, station = await self._take_station()
        self._file.note_images_from([self._images.topic])
        path = self._file.to_save(settings.calibration_file)
        check_document_path(path, MirrorCalibration)
        stations, earlier = [*self._stations, station], self._file.to_read(settings.calibration_file)
        calibration, drawn = await self._calls.in_background(_calibrate_and_draw, stations, field, settings, earlier)
        write_calibration(path, calibration, drawn)
        self._stations = []
        self._calibrations.publish(String(data=calibration.model_dump_json()))
        for name, picture in drawn.items():
            self._pictures[name].publish(picture_message(header, picture))
        return f"{calibration.summary()}; saved to {path}"

    async def _add_view(self) -> str:
        if len(self._stations) >= _MOST_VIEWS:
            raise RefusedError(f"{_MOST_VIEWS} views are kept already; call 'calibrate' or 'clear_views'")
        _, station = await self._take_station()
        await self._calls.in_background(mirror_view, station.bgr)
        self._stations.append(station)
        return f"view {len(self._stations)} is kept; move the robot, set its pose, and call 'add_view' or 'calibrate'"

    async def _clear(self) -> str:
        self._stations = []
        return "no views are kept"

    async def _take_station(self) -> tuple[Header, PosedImage]:
        pose, timeout = self.settings.pose, self.settings.image_timeout
        if not pose:
            raise SettingError("no pose is set; set 'pose' to [x, y, yaw], or use RViz's 2D Pose Estimate")
        header, frame = await self._fresh.take(self._calls, self._images, timeout)
        return header, PosedImage(to_bgr(frame, used_bits_only=True), pose)


def _calibrate_and_draw(
    stations: list[PosedImage], field: Field, settings: OmniCalibratorParameters, earlier: Path
) -> tuple[MirrorCalibration, dict[str, Bytes]]:
    previous = None
    with suppress(FileError):  # a missing or damaged file is what a calibration is for
        previous = read_calibration(earlier)
    calibration = calibrate(stations, field, settings, previous)
    return calibration, pictures(calibration, stations[-1].bgr, field)
