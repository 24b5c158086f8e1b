"""What a calibration leaves: a camera file with a report in it."""

import math
from pathlib import Path
from typing import Literal

import pydantic

from robocal_ros.errors import FileError
from robocal_ros.files.camera_file import CameraFile, placed_camera
from robocal_ros.files.foreign_cameras import UnsizedCamera, read_cameras
from robocal_ros.geometry.lens import Lens
from robocal_ros.schema import Schema

_NOTABLE = 0.1  # Share of the lines that is missing or stray. Robots and crossings account for less.


class OverheadReport(Schema):
    model_config = pydantic.ConfigDict(extra="ignore")
    error: float  # Pixels: the median distance of line points from their markings, when they are left out of the fit.
    ground_error: float  # The same in metres.
    uncertainty: float  # Metres: the standard deviation of a robot's position, over the field in view.
    explained: float  # The share of the lines on the field that lie on a marking.
    missing: float  # The share of the markings in plain view that are not there.
    part: str  # The part of the field that is in view.
    lens: Literal["given", "from the lines"]
    height: Literal["given", "from the lines"]
    assumed: tuple[str, ...] = ()


class OverheadCalibration(CameraFile):
    format_version: Literal[1] = 1
    report: OverheadReport

    def summary(self) -> str:
        camera, report = placed_camera(self)[0], self.report
        x, y, z = camera.position
        slant = math.degrees(math.acos(min(-camera.field_from_camera[2, 2], 1)))
        k = camera.lens.distortion
        parts = [
            f"error {report.error:.2f} px ({1e3 * report.ground_error:.1f} mm) on held-out lines, "
            f"robots' positions uncertain by {1e3 * report.uncertainty:.1f} mm",
            f"camera at x {x:.3f} m, y {y:.3f} m, {z:.3f} m high ({report.height}), {slant:.1f} degrees from vertical",
            f"focal length {camera.lens.matrix[0, 0]:.1f} px, distortion {k[0] - k[5]:+.3f} ({report.lens})",
            f"part in view: {report.part}",
        ]
        if report.missing > _NOTABLE:
            parts.append(f"{report.missing:.0%} of the field's markings in view are missing")
        if report.explained < 1 - _NOTABLE:
            parts.append(f"{1 - report.explained:.0%} of the lines on the field are not in its file")
        return "; ".join([*parts, *(f"assumed, as the lines cannot tell: {what}" for what in report.assumed)])


def read_lens(path: Path, size: tuple[int, int]) -> Lens:
    """From a ROS, OpenCV or Kalibr file of one camera, for images of that size."""
    cameras = read_cameras(path, size)
    if len(cameras) != 1:
        raise FileError(f"{path} holds {len(cameras)} cameras; give a file with only this one")
    return cameras[0].lens if isinstance(cameras[0], UnsizedCamera) else sized_lens(cameras[0], size, str(path))


def sized_lens(file: CameraFile, size: tuple[int, int], source: str) -> Lens:
    if file.size != size:
        raise FileError(
            f"the image is {size[0]}x{size[1]}, but {source} is for {file.image_width}x{file.image_height}; set the "
            "camera to that resolution, or calibrate without that lens"
        )
    return file.lens
