"""The camera file: ROS's camera_info YAML, with the camera's pose as an optional extra key."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
import pydantic

from robocal_ros.arrays import Floats
from robocal_ros.errors import FileError
from robocal_ros.files.documents import OpenSchema, read_document, write_document
from robocal_ros.files.readout import Readout
from robocal_ros.files.storage import errors_about
from robocal_ros.geometry.camera import Camera
from robocal_ros.geometry.lens import TERMS, Lens
from robocal_ros.schema import Schema, validate

_Model = Literal["plumb_bob", "rational_polynomial", "equidistant"]
_COEFFICIENTS = {"plumb_bob": (0, 4, 5), "rational_polynomial": (8,), "equidistant": (4,)}
# Other numbers of distortion terms that drivers send, as they keep them in one of OpenCV's longer lists.
_LONG_LISTS = {"plumb_bob": (8, 12, 14), "rational_polynomial": (12, 14), "equidistant": (5, 8)}
_MAX_HEIGHT = 100.0  # Metres. Above any hall's ceiling, and below any height typed in centimetres.


class Matrix(OpenSchema):
    rows: int = 0
    cols: int = 0
    data: tuple[float, ...]

    @classmethod
    def of(cls, matrix: Floats) -> "Matrix":
        return cls(rows=len(matrix), cols=matrix.shape[1], data=matrix.ravel().tolist())


class Pose(Schema):
    frame_id: str = pydantic.Field("field", min_length=1)
    position: tuple[float, float, float]
    orientation: tuple[float, float, float, float]

    @pydantic.model_validator(mode="after")
    def _unit(self) -> "Pose":
        if abs(np.linalg.norm(self.orientation) - 1) > 0.01:
            raise ValueError("'orientation' must be a unit quaternion, x, y, z, w")
        return self

    @classmethod
    def of(cls, frame_from_camera: Floats, frame_id: str) -> "Pose":
        from scipy.spatial.transform import Rotation  # nodes that only read poses need not load SciPy

        orientation = Rotation.from_matrix(frame_from_camera[:, :3]).as_quat()
        return cls(frame_id=frame_id, position=frame_from_camera[:, 3].tolist(), orientation=orientation.tolist())

    @property
    def frame_from_camera(self) -> Floats:
        """(3, 4): the rotation and the translation, in metres, from the optical frame to `frame_id`."""
        x, y, z, w = np.divide(self.orientation, np.linalg.norm(self.orientation))
        cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
        return np.column_stack([np.eye(3) + 2 * w * cross + 2 * cross @ cross, self.position])


class CameraFile(OpenSchema, title="camera file"):
    image_width: pydantic.PositiveInt
    image_height: pydantic.PositiveInt
    camera_name: str | None = None
    camera_matrix: Matrix
    distortion_model: _Model = "plumb_bob"
    distortion_coefficients: Matrix
    rectification_matrix: Matrix | None = None
    projection_matrix: Matrix | None = None
    pose: Pose | None = None
    joint_calibration_id: str | None = None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _in_standard_form(cls, values: Any) -> Any:
        return _with_readout_applied(_with_standard_terms(values), None) if isinstance(values, dict) else values

    @pydantic.model_validator(mode="after")
    def _usable(self) -> "CameraFile":
        k = self.camera_matrix.data
        if len(k) != 9 or min(k[0], k[4]) <= 0 or k[6:] != (0, 0, 1):
            raise ValueError("'camera_matrix' must be fx, 0, cx, 0, fy, cy, 0, 0, 1; is the camera calibrated?")
        if len(self.distortion_coefficients.data) not in (counts := _COEFFICIENTS[self.distortion_model]):
            raise ValueError(f"'distortion_coefficients' must hold {counts[-1]} numbers for {self.distortion_model}")
        if "distortion_model" not in self.model_fields_set and len(self.distortion_coefficients.data) == 4:
            raise ValueError("'distortion_model' is missing, and 4 coefficients may be plumb_bob or equidistant")
        for key, count in (("rectification_matrix", 9), ("projection_matrix", 12)):
            if (matrix := getattr(self, key)) and len(matrix.data) != count:
                raise ValueError(f"'{key}' must hold {count} numbers")
        return self

    @classmethod
    def of(
        cls,
        name: str,
        size: tuple[int, int],
        lens: Lens,
        pose: Pose | None = None,
        rectified: tuple[Floats, Floats] | None = None,
    ) -> "CameraFile":
        """`rectified` is the rectification and the projection of one of a stereo pair."""
        matrix, distortion, fisheye = lens
        model: _Model = "equidistant" if fisheye else "rational_polynomial" if distortion[5:].any() else "plumb_bob"
        rotation, projection = rectified or (np.eye(3), matrix @ np.eye(3, 4))
        return cls(
            image_width=size[0],
            image_height=size[1],
            camera_name=name,
            camera_matrix=Matrix.of(matrix),
            distortion_model=model,
            distortion_coefficients=Matrix.of(distortion[None, : _COEFFICIENTS[model][-1]]),
            rectification_matrix=Matrix.of(rotation),
            projection_matrix=Matrix.of(projection),
            pose=pose,
        )

    @property
    def size(self) -> tuple[int, int]:
        return self.image_width, self.image_height

    @property
    def lens(self) -> Lens:
        k, matrix = self.distortion_coefficients.data, np.array(self.camera_matrix.data).reshape(3, 3)
        return Lens(matrix, np.array(k + (0.0,) * (TERMS - len(k))), self.distortion_model == "equidistant")


def _with_standard_terms(values: dict[str, Any]) -> dict[str, Any]:
    """Drivers pad the distortion terms with zeros, and call the rational model's eight terms `plumb_bob`."""
    try:
        stated = Matrix.model_validate(values.get("distortion_coefficients"))
    except pydantic.ValidationError:
        return values  # the schema names the fault
    model, terms = values.get("distortion_model", "plumb_bob"), stated.data
    if not isinstance(model, str) or len(terms) not in _LONG_LISTS.get(model, ()):
        return values
    # Decimal commas also make a list longer. They show in `rows` and `cols`, or in terms that are all whole numbers.
    if stated.rows * stated.cols not in (0, len(terms)) or (any(terms) and all(map(float.is_integer, terms))):
        return values
    if model == "plumb_bob" and any(terms[_COEFFICIENTS[model][-1] :]):
        model = "rational_polynomial"
    count = _COEFFICIENTS[model][-1]
    if any(terms[count:]):
        return values
    return values | {"distortion_model": model, "distortion_coefficients": Matrix.of(np.array([terms[:count]]))}


def _with_readout_applied(values: dict[str, Any], image_size: tuple[int, int] | None) -> dict[str, Any]:
    """With the size and the matrices of the images themselves, in place of a binning and a region of interest."""
    if not (keys := values.keys() & Readout.model_fields.keys()):
        return values
    readout = validate(Readout, {key: values[key] for key in keys if values[key] is not None})
    values = {key: value for key, value in values.items() if key not in keys}
    stated = validate(CameraFile, values)
    (width, height), conversion = readout.conversion(stated.size, stated.lens.matrix, image_size)
    for key in ("camera_matrix", "projection_matrix"):
        if matrix := getattr(stated, key):
            values[key] = Matrix.of(conversion @ np.reshape(matrix.data, (3, -1)))
    return values | {"image_width": width, "image_height": height}


def camera_from(values: dict[str, Any], image_size: tuple[int, int] | None) -> CameraFile:
    """From a camera file's keys. The size of the images, if known, shows whether its binning is already applied."""
    return validate(CameraFile, _with_readout_applied(values, image_size))


def camera_from_info(info: Any, image_size: tuple[int, int]) -> CameraFile:
    """From a sensor_msgs/CameraInfo that comes with images of that size."""
    values = {
        "image_width": info.width,
        "image_height": info.height,
        "camera_matrix": {"data": list(info.k)},
        "distortion_model": info.distortion_model or "plumb_bob",
        "distortion_coefficients": {"data": list(info.d)},
        "binning_x": info.binning_x,
        "binning_y": info.binning_y,
        "roi": {key: getattr(info.roi, key) for key in ("x_offset", "y_offset", "width", "height")},
    }
    return camera_from(values, image_size)


def read_camera(path: Path) -> tuple[Camera, str]:
    """Like `placed_camera`, from a file."""
    file = read_document(path, CameraFile)
    with errors_about(path):
        return placed_camera(file)


def placed_camera(file: CameraFile) -> tuple[Camera, str]:
    """The file's camera, and the name of the frame that its pose is given in. It must look down at the floor."""
    if file.pose is None:
        raise FileError("'pose' is missing; it places the camera above the field")
    if not 0 < file.pose.position[2] < _MAX_HEIGHT:
        raise FileError("'pose.position' must be above the floor, in metres")
    rotation = file.pose.frame_from_camera[:, :3].copy()
    if rotation[2, 2] >= 0:
        raise FileError("'pose.orientation' points the camera away from the floor; the order is x, y, z, w")
    return Camera(*file.size, file.lens, rotation, np.array(file.pose.position)), file.pose.frame_id


def write_camera(path: Path, camera: Camera, frame_id: str = "field") -> None:
    pose = Pose.of(np.column_stack([camera.field_from_camera, camera.position]), frame_id)
    write_document(path, CameraFile.of(path.stem, (camera.width, camera.height), camera.lens, pose))
