"""Tables of pixels, u1, v1, u2, v2 and so on, with or without their points."""

import math
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.errors import FileError
from robocal_ros.files.tables import read_rows
from robocal_ros.schema import Schema
from robocal_ros.stereo.rig import MOST_CAMERAS

_NAMES = [f"{axis}{number}" for number in range(1, MOST_CAMERAS + 1) for axis in "uv"]
_Cell = Annotated[float, pydantic.Field(allow_inf_nan=True), pydantic.BeforeValidator(lambda cell: cell or "nan")]
"""Empty or `nan` where a camera does not see the point."""


def read_samples(path: Path) -> tuple[Complexes, Floats]:
    """(n, cameras) pixels and (n, 3) points."""
    values = _read(path, "xyz")
    return _pixels(values[:, 3:]), values[:, :3].copy()


def read_pixels(path: Path, cameras: int) -> Complexes:
    pixels = _pixels(_read(path, ""))
    if pixels.shape[1] > cameras:
        raise FileError(f"{path}: it has the pixels of {pixels.shape[1]} cameras, and the rig has {cameras}")
    return np.pad(pixels, ((0, 0), (0, cameras - pixels.shape[1])), constant_values=np.nan)


def _read(path: Path, axes: str) -> Floats:
    rows = [list(row.__dict__.values()) for row in read_rows(path, _row(axes))]
    return np.array(rows, float).reshape(len(rows), len(axes) + len(_NAMES))


@cache
def _row(axes: str) -> type[Schema]:
    fields: dict[str, Any] = dict.fromkeys(axes, (float, ...))
    fields |= {name: (_Cell, ... if place < 4 else math.nan) for place, name in enumerate(_NAMES)}
    return pydantic.create_model("Row", __base__=Schema, **fields)


def _pixels(values: Floats) -> Complexes:
    pixels = np.ascontiguousarray(values).view(complex)
    seen = np.isfinite(pixels)
    return np.where(seen, pixels, np.nan)[:, : np.flatnonzero(seen.any(axis=0)).max(initial=1) + 1].copy()
