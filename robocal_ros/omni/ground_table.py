"""The floor under every pixel, for programs that only look it up."""

import io
from pathlib import Path

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.errors import FileError
from robocal_ros.files.storage import write_bytes
from robocal_ros.files.tables import table_text
from robocal_ros.omni.calibration import Calibration


def ground_table(calibration: Calibration) -> Floats:
    """(height, width, 2) float32: x and y in the robot's frame for every pixel, NaN above the horizon."""
    width, height = calibration.image_size
    pixels = np.stack(np.meshgrid(np.arange(float(width)), np.arange(float(height))), axis=-1).reshape(-1, 2)
    return calibration.mapping.to_ground(pixels).astype(np.float32).reshape(height, width, 2)


def write_ground_table(path: Path, calibration: Calibration) -> None:
    table, content = ground_table(calibration), io.BytesIO()
    if path.suffix == ".npy":
        np.save(content, table)
    elif path.suffix == ".bin":
        content.write(table.astype("<f4").tobytes())
    elif path.suffix == ".csv":
        v, u = np.indices(table.shape[:2]).reshape(2, -1)
        rows = np.column_stack([u, v, table.reshape(-1, 2)])
        content.writelines(map(str.encode, table_text("u,v,x,y", "%d,%d,%.4f,%.4f", rows)))
    else:
        raise FileError(f"cannot write {path}: end the name in .npy, .bin or .csv")
    write_bytes(path, content.getvalue())
