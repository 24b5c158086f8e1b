"""Reads tables of pixels (the columns u1, v1, u2, v2 and so on), with or without their points x, y, z."""

from pathlib import Path

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.errors import FileError
from robocal_ros.files.tables import Columns, read_columns
from robocal_ros.stereo.rig import MOST_CAMERAS

_NAMES = [f"{axis}{number}" for number in range(1, MOST_CAMERAS + 1) for axis in "uv"]


def read_samples(path: Path) -> tuple[Complexes, Floats]:
    """(n, cameras) pixels, NaN where a camera does not see the point, and (n, 3) points."""
    table = read_columns(path, [*_NAMES[:4], *"xyz"], _NAMES[4:])
    return _pixels(table), table.numbers("xyz")


def read_pixels(path: Path, cameras: int) -> Complexes:
    """(n, cameras) pixels, NaN where a camera does not see the point."""
    pixels = _pixels(read_columns(path, _NAMES[:4], _NAMES[4:]))
    if pixels.shape[1] > cameras:
        raise FileError(f"{path}: it has the pixels of {pixels.shape[1]} cameras, and the rig has {cameras}")
    return np.pad(pixels, ((0, 0), (0, cameras - pixels.shape[1])), constant_values=np.nan)


def _pixels(table: Columns) -> Complexes:
    """(n, cameras) pixels. Empty cameras at the end are dropped, but two always remain."""
    cameras = max(map(_NAMES.index, table.cells.keys() & _NAMES)) // 2 + 1
    pixels = np.full((len(table.lines), cameras), np.nan, complex)
    for camera in range(cameras):
        pair = _NAMES[2 * camera : 2 * camera + 2]
        if len(absent := [name for name in pair if name not in table.cells]) == 1:
            raise FileError(f"{table.path}: the column '{absent[0]}' is missing; check the header's spelling")
        if not absent:
            pixels[:, camera] = table.numbers(pair, gaps=True) @ (1, 1j)
    return pixels[:, : np.flatnonzero(np.isfinite(pixels).any(axis=0)).max(initial=1) + 1].copy()
