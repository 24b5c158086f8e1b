"""Localised amplification (Ußfeller, section 2.2): the inverse of the floor's local brightness."""

import numpy as np
from scipy import ndimage

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.imaging.sampling import Raster, interpolate
from robocal_ros.kernels import inline_kernel, kernel

GAIN_CELL = 32
"""Pixels along each side of a cell of the gain map."""

_SAMPLES_PER_SIDE = 8
_LIMITS = 0.4, 3.0
"""Vignetting and shadows stay within these; beyond them the floor is of another material."""
_DARK = 4.0
"""Colour levels added to every brightness, so that noise on a black floor is not taken for shading."""


def gain_shape(width: int, height: int) -> tuple[int, int]:
    return -(-height // GAIN_CELL), -(-width // GAIN_CELL)


def learn_gain(raster: Raster, object_size: float, anchors: Complexes) -> Floats:
    """The gain map, (rows, columns). It is about 1 at `anchors`, pixels that are known to be on the floor.

    The paper averages an empty pitch. Medians, over a window that dwarfs anything `object_size` pixels across, let the
    robots stay where they are.
    """
    rows, columns = gain_shape(raster.width, raster.height)
    brightness = interpolate(raster, GAIN_CELL // _SAMPLES_PER_SIDE).mean(axis=0)
    missing = [(0, -side % _SAMPLES_PER_SIDE) for side in brightness.shape]
    cells = np.pad(brightness, missing, "edge").reshape(rows, _SAMPLES_PER_SIDE, columns, _SAMPLES_PER_SIDE)
    window = min(2 * round(1.5 * object_size / GAIN_CELL) + 1, 25)
    floor = ndimage.median_filter(np.median(cells, axis=(1, 3)), max(window, 3), mode="mirror") + np.float32(_DARK)
    return np.clip(np.median(gains_at(floor, anchors)) / floor, *_LIMITS).astype(np.float32)


@inline_kernel
def gain_at(gain: Floats, pixel: complex) -> float:
    rows, columns = gain.shape
    return gain[
        min(max(int(pixel.imag) // GAIN_CELL, 0), rows - 1), min(max(int(pixel.real) // GAIN_CELL, 0), columns - 1)
    ]


@kernel
def gains_at(gain: Floats, pixels: Complexes) -> Floats:
    gains = np.empty(len(pixels))
    for i in range(len(pixels)):
        gains[i] = gain_at(gain, pixels[i])
    return gains
