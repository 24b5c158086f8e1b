"""`overhead_calibrator`: finds an overhead camera's pose and lens from the field lines, on one service call."""

import math
import time
from typing import Any

import pydantic
from sensor_msgs.msg import Image
from std_msgs.msg import Header, String

from robocal_ros.arrays import Bytes
from robocal_ros.errors import FileError, RefusedError, SettingError
from robocal_ros.files.camera_file import CameraFile, placed_camera
from robocal_ros.files.documents import read_document, read_field
from robocal_ros.files.outputs import check_document_path
from robocal_ros.files.saving import write_calibration
from robocal_ros.geometry.camera import Camera
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.lens import Lens
from robocal_ros.imaging.decode import to_bgr
from robocal_ros.imaging.frame import Frame
from robocal_ros.nodes.overhead.known_lens import OUT_OF_DATE, known_lens
from robocal_ros.nodes.runtime.default_files import CalibrationPath
from robocal_ros.nodes.runtime.fresh_frames import FreshFrames
from robocal_ros.nodes.runtime.inputs import LARGE_IMAGES, image_input
from robocal_ros.nodes.runtime.messages import picture_message
from robocal_ros.nodes.runtime.node import LATCHED, RobocalNode
from robocal_ros.nodes.runtime.problems import reason_of
from robocal_ros.nodes.runtime.services import Services
from robocal_ros.overhead.calibration.calibrate import calibrate, pictures
from robocal_ros.overhead.calibration.drift import MAX_MISPLACEMENT, misplacement
from robocal_ros.overhead.calibration.result import OverheadCalibration
from robocal_ros.overhead.calibration.settings import OverheadCalibrationSettings
from robocal_ros.overhead.calibration.warm_up import warm_up
from robocal_ros.overhead.settings import DEFAULT_CAMERA_FILE

_CONFIRMATIONS = 2  # Checks in a row that must find the camera moved; a ball that hits the truss shakes one frame.


class OverheadCalibratorParameters(OverheadCalibrationSettings):
    field: str = pydantic.Field("", description="A built-in field or a field file.")
    camera_file: str = pydantic.Field(
        "", description=f"Where the result is kept. Empty: ROS_HOME/NAMESPACE/{DEFAULT_CAMERA_FILE}."
    )
    use_known_lens: bool = pydantic.Field(True, description="Take the lens from camera_info or the file, if there.")
    image_timeout: float = pydantic.Field(3.0, gt=0, le=60, description="Seconds for which a call waits for an image.")
    check_period: float = pydantic.Field(
        5.0, ge=0, le=3600, description="Seconds between looks at whether the camera has moved. 0: never."
    )


class OverheadCalibrator(RobocalNode[OverheadCalibratorParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("overhead_calibrator", **options)
        self._calibrations = self.create_publisher(String, "calibration", LATCHED)
        self._overlays = self.create_publisher(Image, "~/overlay", LATCHED)
        self._fresh = FreshFrames(self)
        self._calibrating = self._checking = False
        self._checked_at = -math.inf
        self._moves: list[float] = []  # metres by which the camera was off in the latest checks that found a move
        self._file = CalibrationPath(self, DEFAULT_CAMERA_FILE)
        self.start(OverheadCalibratorParameters)
        self._calls = Services(self, warm_up, calibrate=self._calibrate)
        self.periodic_checks.append(self._check_for_move_if_due)

    def configure(self, settings: OverheadCalibratorParameters) -> None:
        if settings.field:
            read_field(settings.field)

    async def _calibrate(self) -> str:
        settings = self.settings
        if not settings.field:
            raise SettingError("no field is set; set 'field' to a built-in field or a field file")
        field = read_field(settings.field)
        self._calibrating = True
        try:
            await self._calls.until(lambda: not self._checking)
            header, frame = await self._take_frame()
            path = self._file.to_save(settings.camera_file)
            check_document_path(path, OverheadCalibration)
            size, earlier = (frame.width, frame.height), self._file.to_read(settings.camera_file)
            lens = await known_lens(self, self._calls, earlier, size) if settings.use_known_lens else None
            calibration, drawn = await self._calls.in_background(_calibrate_and_draw, frame, field, settings, lens)
        finally:
            self._calibrating = False
        write_calibration(path, calibration, drawn)
        self._moves, self._checked_at = [], time.monotonic()
        self._calibrations.publish(String(data=calibration.model_dump_json()))
        self._overlays.publish(picture_message(header, drawn["overlay"]))
        return f"{calibration.summary()}; saved to {path}"

    async def _take_frame(self) -> tuple[Header, Frame]:
        images = image_input(self, self._fresh.offer)
        remedy = LARGE_IMAGES if self.count_publishers(images.topic) else ""
        try:
            taken = await self._fresh.take(self._calls, images, self.settings.image_timeout, remedy)
            self._file.note_images_from([images.topic])
            return taken
        finally:
            images.close()

    def _check_for_move_if_due(self) -> None:
        """Start a check of whether the camera has moved. The file is read each time, as a command may write it."""
        settings, suspicious = self.settings, 0 < len(self._moves) < _CONFIRMATIONS
        if len(self._moves) >= _CONFIRMATIONS and settings.check_period:
            how = f"by {1e3 * self._moves[-1]:.0f} mm" if math.isfinite(self._moves[-1]) else "entirely"
            self.problems.warn(f"the camera has moved: the field's lines are missed {how}; call 'calibrate'")
        due = suspicious or time.monotonic() - self._checked_at >= settings.check_period
        path = self._file.to_read(settings.camera_file)
        if self._calibrating or self._checking or not (due and settings.check_period and settings.field):
            return
        try:
            camera, field = placed_camera(read_document(path, CameraFile))[0], read_field(settings.field)
        except FileError:  # not calibrated yet
            return
        self._checking = True
        self.executor.create_task(self._check_for_move, camera, field)

    async def _check_for_move(self, camera: Camera, field: Field) -> None:
        try:
            _, frame = await self._take_frame()
            moved = await self._calls.in_background(misplacement, to_bgr(frame, used_bits_only=True), camera, field)
        except Exception as error:  # the lights may be off, which says nothing about the camera
            self.status["misplacement (mm)"] = f"unknown: {reason_of(error)}"
            self._moves = self._moves if len(self._moves) >= _CONFIRMATIONS else []
        else:
            self.status["misplacement (mm)"] = round(1e3 * moved, 1)
            self._moves = [*self._moves, moved][-_CONFIRMATIONS:] if moved > MAX_MISPLACEMENT else []
        self._checking, self._checked_at = False, time.monotonic()


def _calibrate_and_draw(
    frame: Frame, field: Field, settings: OverheadCalibrationSettings, lens: Lens | None
) -> tuple[OverheadCalibration, dict[str, Bytes]]:
    bgr = to_bgr(frame, used_bits_only=True)
    try:
        calibration = calibrate(bgr, field, settings, lens)
    except RefusedError as refusal:
        raise RefusedError(f"{refusal}{OUT_OF_DATE if lens else ''}") from None
    return calibration, pictures(calibration, bgr, field)
