"""The camera files of a stereo pair or a larger rig, which are only right together."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from robocal_ros.errors import FileError
from robocal_ros.files.camera_file import CameraFile
from robocal_ros.files.documents import document_bytes, read_document
from robocal_ros.files.storage import expand_home
from robocal_ros.geometry.rig_names import camera_names

_MOST_CAMERAS = 16


def as_one_set(files: Mapping[Path, CameraFile]) -> dict[Path, CameraFile]:
    """The same files, all with one `joint_calibration_id`."""
    digest = hashlib.sha256(b"".join(map(document_bytes, files.values()))).hexdigest()
    return {path: file.model_copy(update={"joint_calibration_id": f"id{digest[:12]}"}) for path, file in files.items()}


def check_partners(path: Path, file: CameraFile) -> None:
    """Raise a FileError if `path` is NAME.left.yaml, and NAME.right.yaml is from another calibration, or the like."""
    stem, _, own_name = path.stem.rpartition(".")
    names = camera_names(2) if own_name in camera_names(2) else camera_names(_MOST_CAMERAS)
    if not (file.pose and own_name in names):
        return
    for name in (name for name in names if name != own_name):
        partner_path = path.with_stem(f"{stem}.{name}")
        try:
            partner = read_document(expand_home(partner_path), CameraFile)
        except FileError:  # each host may have only the file of its own camera
            continue
        if partner.pose and _origin(partner) != _origin(file):
            raise FileError(
                f"it is from another calibration than {partner_path}; calibrate again, or restore all of them from "
                "their .previous files"
            )


def _origin(file: CameraFile) -> object:
    """Files from before there was an id still show it: a pair is rectified to one focal length."""
    projection = file.projection_matrix
    is_rectified = projection and projection.data[0] != file.camera_matrix.data[0]
    return file.joint_calibration_id or (projection and is_rectified and projection.data[0])
