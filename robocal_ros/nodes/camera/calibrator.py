"""`camera_calibrator`: collects views of a target by itself, and calibrates a lens or a stereo pair on one call."""

from collections import Counter, deque
from functools import partial
from typing import Any

import cv2
import numpy as np
import pydantic
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from robocal_ros.arrays import Bytes
from robocal_ros.camera.calibration.calibrate import calibrate
from robocal_ros.camera.calibration.report import report_png
from robocal_ros.camera.calibration.saving import camera_files, camera_paths, report_path, save_views
from robocal_ros.camera.capture.gather import check_target
from robocal_ros.camera.capture.guidance import check_kept, guide_picture, next_step
from robocal_ros.camera.capture.pairing import FramePairer
from robocal_ros.camera.capture.selection import Outcome, ViewSelector, examine
from robocal_ros.camera.settings import CameraCalibrationSettings, PairingSettings
from robocal_ros.camera.targets.target import parse_target
from robocal_ros.camera.warm_up import warm_up_calibrator
from robocal_ros.errors import FileError, ImageError, RefusedError, SettingError
from robocal_ros.files.camera_file import CameraFile
from robocal_ros.files.saving import save_documents
from robocal_ros.geometry.rig_names import camera_names
from robocal_ros.imaging.decode import to_grey
from robocal_ros.imaging.frame import Frame
from robocal_ros.nodes.camera.driver import commit
from robocal_ros.nodes.runtime.default_files import CalibrationPath
from robocal_ros.nodes.runtime.inputs import FrameInput, image_input
from robocal_ros.nodes.runtime.messages import picture_message, seconds_of
from robocal_ros.nodes.runtime.node import LATCHED, RobocalNode
from robocal_ros.nodes.runtime.services import Services

_MOST_UNPAIRED = 60  # Frames in a row that find no partner from the other camera, before that is reported.


class CameraCalibratorParameters(CameraCalibrationSettings, PairingSettings):
    target: str = pydantic.Field("", description="Such as chessboard:9x6:0.025, in inner corners and metres.")
    stereo: bool = pydantic.Field(False, description="Read left/image_raw and right/image_raw, not image_raw.")
    calibration_file: str = pydantic.Field("", description="Where to save. Empty: ROS_HOME/NAMESPACE/camera.yaml.")
    camera_name: str = pydantic.Field("", description="The name that one camera's driver expects. Default: the file's.")


class CameraCalibrator(RobocalNode[CameraCalibratorParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("camera_calibrator", **options)
        self._coverage = self.create_publisher(Image, "~/coverage", 1)
        self._report = self.create_publisher(Image, "~/report", LATCHED)
        self._inputs: dict[str, FrameInput] = {}
        self._selector: ViewSelector | None = None
        self._sizes: list[tuple[int, int]] = []
        self._missed: deque[Bytes] = deque(maxlen=2)
        self._outcomes: Counter[Outcome] = Counter()
        self._result: dict[str, CameraFile] = {}
        self._step = ""  # the advice on where to hold the board next
        self._unpaired = 0
        self._file = CalibrationPath(self, "camera.yaml")
        self.start(CameraCalibratorParameters)
        self._calls = Services(
            self, warm_up_calibrator, calibrate=self._calibrate, commit=self._commit, reset=self._reset
        )

    def configure(self, settings: CameraCalibratorParameters) -> None:
        target = parse_target(settings.target) if settings.target else None
        prefixes = [f"{name}/" for name in camera_names(2)] if settings.stereo else [""]
        self._moments: FramePairer[Frame] = FramePairer(len(prefixes), settings.max_skew)
        if prefixes == list(self._inputs) and target == (self._selector and self._selector.target):
            return
        self._selector = ViewSelector(target, strict=True) if target else None
        self._forget()
        for old in self._inputs.values():
            old.close()
        self._inputs = {
            prefix: image_input(self, partial(self._on_image, camera), f"{prefix}image_raw")
            for camera, prefix in enumerate(prefixes)
        }

    def _forget(self) -> None:
        if self._selector:
            self._selector = ViewSelector(self._selector.target, strict=True)
        self._missed.clear()
        self._outcomes.clear()
        self._sizes, self._result, self._step = [], {}, ""
        self.status["views"] = 0

    def _ready_selector(self) -> ViewSelector:
        if self._selector is None:
            raise SettingError("no target is set; set 'target', such as to chessboard:9x6:0.025")
        return self._selector

    def _on_image(self, camera: int, header: Header, frame: Frame) -> None:
        selector = self._ready_selector()
        frames = self._moments.add(camera, seconds_of(header), frame)
        self._unpaired = 0 if frames else self._unpaired + 1
        if self._unpaired > _MOST_UNPAIRED:
            raise RefusedError(
                f"no left and right images are stamped within {self.settings.max_skew:g} s of each other; "
                "start both cameras on one clock, or raise 'max_skew'"
            )
        if not frames:
            return
        sizes, greys = [(each.width, each.height) for each in frames], [to_grey(each) for each in frames]
        if selector.kept and sizes != self._sizes:
            raise ImageError(
                f"the image size changed from {self._sizes} to {sizes}; change it back, or call 'reset' to start again"
            )
        self._sizes, examined = sizes, examine(greys, selector.target)
        outcome = selector.offer(examined, greys)
        views = [kept.examined.view for kept in selector.kept]
        self._outcomes[outcome] += 1
        if outcome == "absent":
            self._missed.append(greys[0])
        if outcome == "kept":
            self._file.note_images_from(images.topic for images in self._inputs.values())
        if outcome == "kept" or not self._step:
            self._step = next_step(views, selector.target.points, sizes)
            self.status |= {"views": len(views), "next": self._step}
            self.get_logger().info(f"{len(views)} views; {self._step}")
        if self.is_drawing_due(self._coverage):
            self._coverage.publish(
                picture_message(header, guide_picture(greys, examined.view, outcome, views, self._step))
            )

    async def _calibrate(self) -> str:
        selector, settings, sizes, prefixes = self._ready_selector(), self.settings, self._sizes, list(self._inputs)
        kept, background = list(selector.kept), self._calls.in_background
        if not sizes:
            topics = " and ".join(images.topic for images in self._inputs.values())
            trouble = next((images.problem for images in self._inputs.values() if images.problem), "start the camera")
            raise RefusedError(f"no image has arrived on {topics}; {trouble}")
        if self._missed and self._outcomes.keys() == {"absent"}:
            await background(check_target, list(self._missed), selector.target, 0)
        check_kept(len(kept), self._outcomes)
        out = self._file.to_save(settings.calibration_file)
        camera_paths(out, len(prefixes))
        calibration = await background(
            calibrate, [each.examined.view for each in kept], selector.target, sizes, settings
        )
        files = camera_files(calibration, out, settings.camera_name)
        png = await background(report_png, calibration)
        save_documents(files, {report_path(out): png})
        self._result = dict(zip(prefixes, files.values(), strict=True))
        report = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)
        self._report.publish(picture_message(Header(stamp=self.get_clock().now().to_msg(), frame_id="report"), report))
        try:
            views = f"the views are in {await background(save_views, [each.greys for each in kept], out)}"
        except FileError as error:  # they need far more disk space, and the calibration is good without them
            views = f"the views are not saved: {error}"
        return f"{calibration.summary()}; saved to {' and '.join(map(str, files))}; {views}"

    async def _commit(self) -> str:
        if not self._result:
            raise RefusedError("there is no calibration to send; call 'calibrate' first")
        return f"sent to {' and '.join(await commit(self, self._calls, self._result))}"

    async def _reset(self) -> str:
        self._forget()
        return "no views are kept"
