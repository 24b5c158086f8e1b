"""The camera file: ROS's camera_info YAML, with the camera's pose as an extra key."""

from pathlib import Path
from typing import Literal

import numpy as np
import pydantic
from scipy.spatial.transform import Rotation

from robocal_ros.errors import FileError
from robocal_ros.files.documents import read_document, write_document
from robocal_ros.geometry.camera import Camera
from robocal_ros.geometry.lens import Lens
from robocal_ros.schema import Schema

_COEFFICIENTS = {"plumb_bob": (0, 4, 5), "rational_polynomial": (8,), "equidistant": (4,)}
_MAX_HEIGHT = 100.0
"""Metres. Above any hall's ceiling, and below any height typed in centimetres."""


class _Matrix(Schema):
    model_config = pydantic.ConfigDict(extra="ignore")
    rows: int = 0
    cols: int = 0
    data: tuple[float, ...]


class _Pose(Schema):
    frame_id: str = pydantic.Field("field", min_length=1)
    position: tuple[float, float, float]
    orientation: tuple[float, float, float, float]


class _CameraFile(Schema):
    model_config = pydantic.ConfigDict(extra="ignore")  # drivers and calibrators add keys of their own
    image_width: pydantic.PositiveInt
    image_height: pydantic.PositiveInt
    camera_name: str | None = None
    camera_matrix: _Matrix
    distortion_model: Literal["plumb_bob", "rational_polynomial", "equidistant"]
    distortion_coefficients: _Matrix
    rectification_matrix: _Matrix | None = None
    projection_matrix: _Matrix | None = None
    pose: _Pose

    @pydantic.model_validator(mode="after")
    def _usable(self) -> "_CameraFile":
        k = self.camera_matrix.data
        if len(k) != 9 or min(k[0], k[4]) <= 0 or k[6:] != (0, 0, 1):
            raise ValueError("'camera_matrix' must be fx, 0, cx, 0, fy, cy, 0, 0, 1; is the camera calibrated?")
        if len(self.distortion_coefficients.data) not in (counts := _COEFFICIENTS[self.distortion_model]):
            raise ValueError(f"'distortion_coefficients' must hold {counts[-1]} numbers for {self.distortion_model}")
        if abs(np.linalg.norm(self.pose.orientation) - 1) > 0.01:
            raise ValueError("'pose.orientation' must be a unit quaternion, x, y, z, w")
        if not 0 < self.pose.position[2] < _MAX_HEIGHT:
            raise ValueError("'pose.position' must be above the floor, in metres")
        return self


def read_camera(path: Path) -> tuple[Camera, str]:
    """A camera that looks at the floor, and the name of the fixed frame in which it stands."""
    file = read_document(path, _CameraFile)
    k = file.distortion_coefficients.data
    matrix = np.array(file.camera_matrix.data).reshape(3, 3)
    lens = Lens(matrix, np.array(k + (0.0,) * (8 - len(k))), file.distortion_model == "equidistant")
    rotation = np.ascontiguousarray(Rotation.from_quat(file.pose.orientation).as_matrix())
    if rotation[2, 2] >= 0:
        raise FileError(f"{path}: 'pose.orientation' points the camera away from the floor; the order is x, y, z, w")
    return Camera(file.image_width, file.image_height, lens, rotation, np.array(file.pose.position)), file.pose.frame_id


def write_camera(path: Path, camera: Camera, frame_id: str = "field") -> None:
    matrix, distortion, fisheye = camera.lens
    model = "equidistant" if fisheye else "rational_polynomial" if distortion[5:].any() else "plumb_bob"
    matrices = {
        "camera_matrix": matrix,
        "distortion_coefficients": distortion[None, : _COEFFICIENTS[model][-1]],
        "rectification_matrix": np.eye(3),
        "projection_matrix": matrix @ np.eye(3, 4),
    }
    orientation = Rotation.from_matrix(camera.field_from_camera).as_quat().tolist()
    values = {
        "image_width": camera.width,
        "image_height": camera.height,
        "camera_name": path.stem,
        "distortion_model": model,
        "pose": {"frame_id": frame_id, "position": camera.position.tolist(), "orientation": orientation},
        **{key: {"rows": len(m), "cols": m.shape[1], "data": m.ravel().tolist()} for key, m in matrices.items()},
    }
    write_document(path, _CameraFile.model_validate(values))
