"""Calibrations as ROS, OpenCV, Kalibr and VINS write them, all read as camera files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
import pydantic

from robocal_ros.arrays import Floats
from robocal_ros.errors import FileError
from robocal_ros.files.camera_file import CameraFile, Matrix, Pose, camera_from
from robocal_ros.files.camera_sets import check_partners
from robocal_ros.files.documents import MAX_BYTES, OpenSchema, mapping_from
from robocal_ros.files.storage import errors_about, read_bytes
from robocal_ros.geometry.lens import TERMS, Lens
from robocal_ros.geometry.rigid import IDENTITY, compose, invert, nearest_rotation
from robocal_ros.schema import Schema, validate

_Row = tuple[float, float, float, float]
# Numbers in an entry of an OpenCV file that describes a camera. Longer ones are its views' corners and poses.
_LONGEST = 14
_INI_ENTRY = re.compile(r"^([a-z ]+?)[ \t\r]*$((?:\s+[-+.\d]\S*)+)", re.MULTILINE)
_INI_MATRICES = {
    "camera matrix": ("camera_matrix", 3),
    "distortion": ("distortion_coefficients", 1),
    "rectification": ("rectification_matrix", 3),
    "projection": ("projection_matrix", 3),
}
# By `model_type`: the intrinsics and the distortion terms, in Kalibr's order.
_VINS_KEYS = {
    "PINHOLE": ("fx", "fy", "cx", "cy", "k1", "k2", "p1", "p2"),
    "KANNALA_BRANDT": ("mu", "mv", "u0", "v0", "k2", "k3", "k4", "k5"),
}
_VINS_SECTIONS = ("projection_parameters", "distortion_parameters")


class _KalibrCamera(OpenSchema):
    camera_model: Literal["pinhole"]
    intrinsics: tuple[pydantic.PositiveFloat, pydantic.PositiveFloat, float, float]
    distortion_model: Literal["radtan", "equidistant", "equi", "none"]
    distortion_coeffs: _Row | tuple[()] = ()
    resolution: tuple[pydantic.PositiveInt, pydantic.PositiveInt]
    T_cn_cnm1: Any = None

    @pydantic.model_validator(mode="after")
    def _complete(self) -> "_KalibrCamera":
        if self.distortion_model != "none" and not self.distortion_coeffs:
            raise ValueError(f"'distortion_coeffs' must hold 4 numbers for {self.distortion_model}")
        return self

    @property
    def lens(self) -> Lens:
        fx, fy, cx, cy = self.intrinsics
        terms = np.pad(np.array(self.distortion_coeffs, float), (0, TERMS - len(self.distortion_coeffs)))
        return Lens(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), terms, self.distortion_model.startswith("equi"))


class _Transform(Schema):
    rows: tuple[_Row, _Row, _Row, _Row]


class UnsizedCamera(NamedTuple):
    """From an OpenCV file that does not state the size of its images."""

    camera_name: str
    lens: Lens


def read_cameras(path: Path, size: tuple[int, int] | None = None) -> Sequence[CameraFile | UnsizedCamera]:
    """The cameras in a file of any of these kinds. `size` is the images', for a file that leaves it open."""
    content = read_bytes(path, MAX_BYTES)
    text = re.sub("\r\n?", "\n", content.decode("utf-8-sig", errors="replace"))
    with errors_about(path):
        if _has_key(text, "projection_parameters"):
            return [_from_vins(text, path.stem)]
        if _has_key(text, "cam0_calib"):
            raise FileError("it holds no lens; give the file that its 'cam0_calib' names")
        if _has_key(text, "cam0") and "camera_model" in text:
            content = content.replace(b"!!opencv-matrix", b"")
        elif re.search("opencv-(nd-)?matrix", text):
            return _from_opencv(text, path.stem, size)
        if re.search(r"^[ \t]*\[image\]", text, re.MULTILINE):
            return list(_from_ini(text))
        values = mapping_from(content)
        if "cam0" in values:
            return list(_from_kalibr(values))
        camera = camera_from(values, size)
        check_partners(path, camera)
        return [camera]


def _has_key(text: str, key: str) -> bool:
    """At the top level of YAML."""
    return bool(re.search(rf"^{key} *:", text, re.MULTILINE))


def _from_ini(text: str) -> Iterator[CameraFile]:
    """The ost.txt of ROS's calibrator: for each camera `[image]` and `[NAME]`, and each key above its numbers."""
    for part in re.sub(r"#.*", "", text).split("[image]")[1:]:
        name = re.search(r"\[(.*)\]", part)
        entries = {key: numbers.split() for key, numbers in _INI_ENTRY.findall(part)}
        if absent := [key for key in _INI_MATRICES if key not in entries]:
            raise FileError(f"'{absent[0]}' is missing; is the file cut short?")
        values: dict[str, Any] = {f"image_{side}": " ".join(entries.get(side, [])) for side in ("width", "height")}
        values |= {
            field: {"rows": rows, "cols": len(entries[key]) // rows, "data": entries[key]}
            for key, (field, rows) in _INI_MATRICES.items()
        }
        if len(entries["distortion"]) >= TERMS:
            values["distortion_model"] = "rational_polynomial"
        yield validate(CameraFile, values | {"camera_name": name[1] if name else ""})


def _from_kalibr(values: dict[str, Any]) -> Iterator[CameraFile]:
    names = sorted((name for name in values if re.fullmatch(r"cam\d+", str(name))), key=lambda name: int(name[3:]))
    camera_from_first: Floats | None = IDENTITY
    for name in names:
        with errors_about(name):
            camera = validate(_KalibrCamera, values[name])
            if name != "cam0":
                camera_from_first = _from_first(values[name], values["cam0"], camera_from_first)
        pose = None if len(names) == 1 or camera_from_first is None else Pose.of(invert(camera_from_first), "cam0")
        yield CameraFile.of(name, camera.resolution, camera.lens, pose)


def _from_first(camera: dict[str, Any], first: dict[str, Any], previous_from_first: Floats | None) -> Floats | None:
    """Kalibr places a camera by the one before it. The files of OpenVINS may place each only by the IMU."""
    if camera.get("T_cn_cnm1") and previous_from_first is not None:
        return compose(_transform(camera, "T_cn_cnm1"), previous_from_first)
    camera_from_imu, first_from_imu = _from_imu(camera), _from_imu(first)
    if camera_from_imu is None or first_from_imu is None:
        return None
    return compose(camera_from_imu, invert(first_from_imu))


def _from_imu(camera: dict[str, Any]) -> Floats | None:
    if camera.get("T_imu_cam"):
        return invert(_transform(camera, "T_imu_cam"))
    return _transform(camera, "T_cam_imu") if camera.get("T_cam_imu") else None


def _transform(camera: dict[str, Any], key: str) -> Floats:
    """(3, 4), from four rows or from one of OpenCV's matrices."""
    rows = camera[key]
    with errors_about(key):
        if isinstance(rows, dict):
            data = validate(Matrix, rows).data
            rows = [data[start : start + 4] for start in range(0, len(data), 4)]
        matrix = np.array(validate(_Transform, {"rows": rows}).rows[:3])
    rotation = np.clip(matrix[:, :3], -2, 2)
    if np.abs(rotation - nearest_rotation(rotation)).max() > 0.01:
        raise FileError(f"'{key}' must hold a rotation and a translation")
    return matrix


def _from_vins(text: str, name: str) -> CameraFile:
    """A camera file of VINS-Fusion, or the configuration of VINS-Mono. Both programs read them through OpenCV."""
    with _opened(text) as storage:
        model = storage.getNode("model_type").string().partition("#")[0].strip().upper()  # OpenCV keeps a comment
        sections = [node for key in _VINS_SECTIONS if (node := storage.getNode(key)).isMap()]
        entries = {key: _numbers(node.getNode(key)) for node in sections for key in node.keys()}  # noqa: SIM118
        entries |= {key: _numbers(storage.getNode(key)) for key in ("image_width", "image_height")}
    if model not in _VINS_KEYS:
        raise FileError(f"'model_type' is {model!r:.40}, but only {' and '.join(_VINS_KEYS)} are read; calibrate again")
    numbers = []
    for key in ("image_width", "image_height", *_VINS_KEYS[model]):
        if len(entries.get(key, ())) != 1 or not np.isfinite(entries[key]).all():
            raise FileError(f"'{key}' is missing, or is not a number")
        numbers.append(entries[key].item())
    values = {
        "camera_model": "pinhole",
        "resolution": numbers[:2],
        "intrinsics": numbers[2:6],
        "distortion_model": "radtan" if model == "PINHOLE" else "equidistant",
        "distortion_coeffs": numbers[6:],
    }
    camera = validate(_KalibrCamera, values)
    return CameraFile.of(name, camera.resolution, camera.lens)


def _from_opencv(text: str, name: str, size: tuple[int, int] | None) -> list[CameraFile | UnsizedCamera]:
    """OpenCV's files have no fixed keys, so matrices are known by their form, and paired in their order."""
    every = _opencv_entries(text)
    entries = {key: numbers for key, numbers in every.items() if np.isfinite(numbers).all()}
    squares = [m.reshape(3, 3) for m in entries.values() if len(m) == 9]
    matrices = [m for m in squares if (m[2] == (0, 0, 1)).all() and min(m[0, 0], m[1, 1]) > 1]
    terms = [m for key, m in entries.items() if key.startswith("d") or "dist" in key if len(m) in (4, 5, 8, 12, 14)]
    if not matrices or len(matrices) != len(terms):
        raise FileError("expected a camera matrix and its distortion coefficients (a key such as D or dist_coeffs)")
    stated = _stated_size(entries)
    if not stated and (every.keys() - entries.keys()) & {"imagewidth", "imageheight"}:
        raise FileError("'image_width' and 'image_height' must be plain numbers, without quotes")
    size = stated or size
    fisheye = entries.get("fisheyemodel")
    if fisheye is None and any(len(k) == 4 for k in terms):
        raise FileError("4 distortion coefficients may be a fisheye's or not; add fisheye_model, as 1 or 0")
    if any(k[TERMS:].any() for k in terms):
        raise FileError("it has thin-prism or tilt terms, which camera_info cannot hold; calibrate again")
    lenses = [
        Lens(matrix, np.pad(k[:TERMS], (0, max(TERMS - len(k), 0))), fisheye is not None and bool(fisheye.any()))
        for matrix, k in zip(matrices, terms, strict=True)
    ]
    named = {name + f"_{number}" * (len(lenses) > 1): lens for number, lens in enumerate(lenses, 1)}
    return [CameraFile.of(own, size, lens) if size else UnsizedCamera(own, lens) for own, lens in named.items()]


def _stated_size(entries: dict[str, Floats]) -> tuple[int, int] | None:
    for prefix in ("image", "img", "camera", "frame", ""):
        for keys in (("width", "height"), ("size",), ("resolution",)):
            sides = [int(side) for key in keys for side in entries.get(prefix + key, [])]
            if len(sides) == 2 and min(sides) > 0:
                return sides[0], sides[1]
    return None


def _opencv_entries(text: str) -> dict[str, Floats]:
    """The numbers and matrices at the top level, by their keys in lower case and without underscores."""
    with _opened(text) as storage:
        entries = {key: _numbers(storage.getNode(key)) for key in storage.root().keys()}  # noqa: SIM118, no mapping
    return {key.strip().lower().replace("_", ""): value for key, value in entries.items()}


@contextmanager
def _opened(text: str) -> Iterator[Any]:
    if text.lstrip().startswith("<") and "</opencv_storage>" not in text:  # OpenCV 4.6 would crash
        raise FileError("OpenCV cannot read it, as it is cut short; save it again")
    try:
        yield cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    except (cv2.error, SystemError, ValueError) as error:
        place = re.search(r"\((\d+)\): ([^'\n]+)", str(error.__cause__ or error))
        cause = f"line {place[1]}: {place[2]}" if place else "a matrix's rows, cols, dt and data do not agree"
        raise FileError(f"OpenCV cannot read it ({cause}); correct it, or save it again") from None


def _numbers(node: Any) -> Floats:
    """Flat, with NaN for what is no number. OpenCV's own `mat()` aborts the process on a damaged matrix."""
    if node.isMap() and not node.getNode("dt").empty():
        values, sides = _numbers(node.getNode("data")), [_numbers(node.getNode(side)) for side in ("rows", "cols")]
        if len(values) <= _LONGEST and abs(np.concatenate(sides).prod() - len(values)) > 0:
            raise ValueError
        return values
    parts = [node.at(i) for i in range(min(node.size(), _LONGEST + 1))] if node.isSeq() else [node]
    return np.array([part.real() if part.isInt() or part.isReal() else np.nan for part in parts])
