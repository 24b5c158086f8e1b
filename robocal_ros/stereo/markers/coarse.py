"""Which samples of a frame may be a marker's: those of a strong hue, or those that are far brighter than the room."""

import math

import numpy as np

from robocal_ros.arrays import Bytes, Ints
from robocal_ros.imaging.colour_table import CELL, LEVELS
from robocal_ros.imaging.colours import Colour, chroma
from robocal_ros.imaging.runs import CLASS, END, ROW, START
from robocal_ros.imaging.sampling import Raster
from robocal_ros.kernels import inline_kernel, kernel

WHITE = int(Colour.WHITE)
LEAST_SATURATION, _LEAST_CHROMA = 0.4, 30.0
"""Above skin, wood and a poor white balance; and, in levels, above the noise of dark surfaces."""
_VIVID_SATURATION, _VIVID_CHROMA, VIVID = 0.7, 90.0, 16
"""Above varnished wood, cardboard and turf, from which a ball of the same hue must be parted; and the class's flag."""
_HUE_LIMITS = -160.0, -90.0, -20.0, 42.0, 80.0, 165.0
"""Degrees. Each lies between the hues in which balls and tape are sold."""
_HUES = tuple(
    map(int, (Colour.CYAN, Colour.BLUE, Colour.PINK, Colour.ORANGE, Colour.YELLOW, Colour.GREEN, Colour.CYAN))
)
_LED_SHARE, LEAST_CONTRAST = 0.4, 35.0
"""An LED reaches this share of the way from the room's usual level to the frame's highest, and this many levels."""


@inline_kernel
def hue_class(red: float, green: float, blue: float) -> int:
    tint = chroma(red, green, blue)
    hue, index = math.degrees(math.atan2(tint.imag, tint.real)), 0
    for limit in _HUE_LIMITS:
        index += hue > limit
    return _HUES[index]


@kernel
def hue_table() -> Bytes:
    table = np.zeros((LEVELS, LEVELS, LEVELS), np.uint8)
    for r, g, b in np.ndindex(table.shape):
        high, low = (max(r, g, b) + 0.5) * CELL, (min(r, g, b) + 0.5) * CELL
        if high - low > max(LEAST_SATURATION * high, _LEAST_CHROMA):
            vivid = high - low > max(_VIVID_SATURATION * high, _VIVID_CHROMA)
            table[r, g, b] = hue_class(r + 0.5, g + 0.5, b + 0.5) + VIVID * vivid
    return table


@kernel
def bright_runs(raster: Raster, peaks: Bytes, threshold: int) -> Ints:
    """Of a mono8 raster, given each row's highest level, which spares reading nearly all rows."""
    if not threshold:
        total, count, highest = 0.0, 0, 0.0
        for at in range(0, raster.height * raster.step, 1021):
            total, count = total + raster.data[at], count + 1
        for peak in peaks:
            highest = max(highest, peak)
        threshold = int(total / count + max(_LED_SHARE * (highest - total / count), LEAST_CONTRAST))
    runs, count = np.empty((raster.width, 4), np.int32), 0
    for y in range(raster.height):
        if peaks[y] >= threshold:
            if count + raster.width > len(runs):
                runs = np.concatenate((runs, runs))
            start = -1
            for x in range(raster.width + 1):
                bright = x < raster.width and raster.data[y * raster.step + x] >= threshold
                if bright and start < 0:
                    start = x
                elif start >= 0 and not bright:
                    runs[count, ROW], runs[count, START], runs[count, END], runs[count, CLASS] = y, start, x, WHITE
                    start, count = -1, count + 1
    return runs[:count]
