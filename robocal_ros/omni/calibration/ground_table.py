"""The floor under every pixel, for programs that only look it up."""

import io
import math
import re
from pathlib import Path

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.errors import FileError
from robocal_ros.files.outputs import check_same_kind
from robocal_ros.files.storage import expand_home, write_bytes
from robocal_ros.files.tables import table_text
from robocal_ros.omni.calibration.result import MirrorCalibration

_BYTES_PER_PIXEL = 8  # Two float32.
# How a table begins: as a .csv file, or as a .npy file.
_START_OF_TABLE = re.compile(rb"u,v,x,y\n0,0,|\x93NUMPY.*'<f4'.*'shape': \(\d+, \d+, 2\)")


def ground_table(calibration: MirrorCalibration) -> Floats:
    """(height, width, 2) float32: x and y in the robot's frame for every pixel, NaN above the horizon."""
    width, height = calibration.image_size
    pixels = np.stack(np.meshgrid(np.arange(float(width)), np.arange(float(height))), axis=-1).reshape(-1, 2)
    return calibration.mapping.to_ground(pixels).astype(np.float32).reshape(height, width, 2)


def write_ground_table(path: Path, calibration: MirrorCalibration) -> None:
    def is_ground_table(start: bytes) -> bool:
        if path.suffix == ".bin":  # it has no header, so only its size tells
            return expand_home(path).stat().st_size == _BYTES_PER_PIXEL * math.prod(calibration.image_size)
        return bool(_START_OF_TABLE.match(start))

    if path.suffix not in (".npy", ".bin", ".csv"):
        raise FileError(f"cannot write {path}: end the name in .npy, .bin or .csv")
    check_same_kind(path, "a ground table of this camera", is_ground_table)
    table = ground_table(calibration)
    content = io.BytesIO()
    if path.suffix == ".npy":
        np.save(content, table)
    elif path.suffix == ".bin":
        content.write(table.astype("<f4").tobytes())
    else:
        v, u = np.indices(table.shape[:2]).reshape(2, -1)
        rows = np.column_stack([u, v, table.reshape(-1, 2)])
        content.writelines(map(str.encode, table_text("u,v,x,y", "%d,%d,%.4f,%.4f", rows)))
    write_bytes(path, content.getvalue())
