"""A calibration as camera files, with its report and the views that it came from."""

import time
from collections.abc import Sequence
from pathlib import Path

from robocal_ros.arrays import Bytes
from robocal_ros.camera.rectification import rectify
from robocal_ros.camera.report import report_png
from robocal_ros.camera.result import Calibration
from robocal_ros.files.camera_file import CameraFile, Pose
from robocal_ros.files.pictures import write_picture
from robocal_ros.files.replacing import replacing
from robocal_ros.files.storage import at_home, beside
from robocal_ros.geometry.lens import unpack
from robocal_ros.geometry.rig_names import camera_names
from robocal_ros.geometry.rigid import invert


def camera_files(calibration: Calibration, out: Path, name: str = "") -> dict[Path, CameraFile]:
    """One camera goes to `out`. Several go beside it, as NAME.left.yaml, each with its pose in the first's frame."""
    cameras = calibration.cameras
    if len(cameras) == 1:
        return {out: CameraFile.of(name or out.stem, cameras[0].size, unpack(cameras[0].lens))}
    names, files = camera_names(len(cameras)), {}
    lenses, sizes = [camera.lens for camera in cameras], [camera.size for camera in cameras]
    rectified = rectify(lenses, sizes, cameras[1].camera_from_rig) if len(cameras) == 2 else [None] * len(cameras)
    for own, camera, matrices in zip(names, cameras, rectified, strict=True):
        pose = Pose.of(invert(camera.camera_from_rig), names[0])
        files[beside(out, own, out.suffix or ".yaml")] = CameraFile.of(
            own, camera.size, unpack(camera.lens), pose, matrices
        )
    return files


def report_path(out: Path) -> Path:
    return beside(out, "report", ".png")


def contents(calibration: Calibration, out: Path, files: dict[Path, CameraFile]) -> dict[Path, bytes]:
    """All that is to be written: copies of the files that are there, the report, and the new files."""
    return replacing(files, {report_path(out): report_png(calibration)})


def save_views(views: Sequence[Sequence[Bytes]], out: Path) -> Path:
    """Write each moment's images to a new folder beside `out`, and return it."""
    folder = beside(out, "views", "." + time.strftime("%Y%m%d-%H%M%S"))
    while at_home(folder).exists():
        folder = folder.with_name(folder.name + "+")
    for number, greys in enumerate(views, 1):
        names = [f"{name}/" for name in camera_names(len(greys))] if len(greys) > 1 else [""]
        for name, grey in zip(names, greys, strict=True):
            write_picture(folder / f"{name}view{number:02}.png", grey)
    return folder
