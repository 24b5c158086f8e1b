"""A calibration as camera files, with its report and the views that it came from."""

import time
from collections.abc import Sequence
from pathlib import Path

from robocal_ros.arrays import Bytes
from robocal_ros.camera.calibration.rectification import rectify
from robocal_ros.camera.calibration.result import CameraCalibration
from robocal_ros.files.camera_file import CameraFile, Pose
from robocal_ros.files.camera_sets import as_one_set
from robocal_ros.files.outputs import check_document_path
from robocal_ros.files.pictures import write_picture
from robocal_ros.files.storage import companion_path, expand_home
from robocal_ros.geometry.lens import unpack
from robocal_ros.geometry.rig_names import camera_names
from robocal_ros.geometry.rigid import invert


def camera_paths(out: Path, cameras: int) -> list[Path]:
    """One camera is saved as `out`. Several are saved beside it, as NAME.left.yaml and so on.

    Raises a FileError if one of these files exists and is not a camera file.
    """
    paths = (
        [out] if cameras == 1 else [companion_path(out, name, out.suffix or ".yaml") for name in camera_names(cameras)]
    )
    for path in paths:
        check_document_path(path, CameraFile)
    return paths


def camera_files(calibration: CameraCalibration, out: Path, name: str = "") -> dict[Path, CameraFile]:
    """The files by their paths. Each of several cameras has its pose in the frame of the first."""
    cameras = calibration.cameras
    paths = camera_paths(out, len(cameras))
    if len(cameras) == 1:
        return {out: CameraFile.of(name or out.stem, cameras[0].size, unpack(cameras[0].lens))}
    names = camera_names(len(cameras))
    lenses, sizes = [camera.lens for camera in cameras], [camera.size for camera in cameras]
    rectified = rectify(lenses, sizes, cameras[1].camera_from_rig) if len(cameras) == 2 else [None] * len(cameras)
    files = {}
    for path, camera_name, camera, matrices in zip(paths, names, cameras, rectified, strict=True):
        pose = Pose.of(invert(camera.camera_from_rig), names[0])
        files[path] = CameraFile.of(camera_name, camera.size, unpack(camera.lens), pose, matrices)
    return as_one_set(files)


def report_path(out: Path) -> Path:
    return companion_path(out, "report", ".png")


def save_views(views: Sequence[Sequence[Bytes]], out: Path) -> Path:
    """Write each moment's images to a new folder beside `out`, and return it."""
    folder = companion_path(out, "views", "." + time.strftime("%Y%m%d-%H%M%S"))
    while expand_home(folder).exists():
        folder = folder.with_name(folder.name + "+")
    for number, greys in enumerate(views, 1):
        names = [f"{name}/" for name in camera_names(len(greys))] if len(greys) > 1 else [""]
        for name, grey in zip(names, greys, strict=True):
            write_picture(folder / f"{name}view{number:02}.png", grey)
    return folder
