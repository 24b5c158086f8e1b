"""Colour samples that a user has labelled."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pydantic

from robocal_ros.errors import FileError
from robocal_ros.files.tables import read_rows
from robocal_ros.imaging.colours import Colour, Samples
from robocal_ros.schema import Schema

_Level = Annotated[float, pydantic.Field(ge=0, le=255)]
_Name = Literal["residue", "orange", "yellow", "blue", "pink", "green", "cyan", "white"]


class _Row(Schema):
    r: _Level
    g: _Level
    b: _Level
    color: Annotated[_Name, pydantic.BeforeValidator(lambda name: str(name).lower().replace("magenta", "pink"))]


def read_samples(path: Path) -> Samples:
    rows = read_rows(path, _Row)
    colours = np.array([(row.r, row.g, row.b) for row in rows])
    if not rows or colours.max() <= 1:
        raise FileError(f"{path}: expected at least one row of r, g, b from 0 to 255 and a color")
    return Samples(colours, np.array([Colour[row.color.upper()] for row in rows], np.uint8))
