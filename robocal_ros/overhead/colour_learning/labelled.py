"""Colour samples that a user has labelled."""

from pathlib import Path

import numpy as np

from robocal_ros.errors import FileError
from robocal_ros.files.tables import read_columns
from robocal_ros.imaging.colours import Colour, ColourSamples

_NAMES = {colour.name.lower(): colour for colour in Colour} | {"magenta": Colour.PINK}


def read_samples(path: Path) -> ColourSamples:
    table = read_columns(path, ["r", "g", "b", "color"])
    colours, names = table.numbers("rgb"), table.words("color")
    for channel, levels in zip("rgb", colours.T, strict=True):
        table.check(channel, (levels >= 0) & (levels <= 255), "from 0 to 255")
    table.check("color", np.array([name in _NAMES for name in names]), f"one of {', '.join(_NAMES)}")
    if colours.max(initial=0) <= 1:
        raise FileError(f"{path}: expected at least one row of r, g, b from 0 to 255 and a color")
    return ColourSamples(colours, np.array([_NAMES[name] for name in names], np.uint8))
