"""Localised amplification (Ußfeller, section 2.2): the inverse of the floor's local brightness."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.imaging.sampling import Raster, interpolate
from robocal_ros.kernels import inline_kernel, kernel

GAIN_CELL = 32  # Pixels along each side of a cell of the gain map. Light changes little over this distance.
_SAMPLES_PER_SIDE = 8  # Along each side of a cell. Their median ignores a line that crosses it.
_WINDOW_RANGE = 3, 25  # Cells across the median filter. A wider one would be slow, and would miss vignetting.
_GAIN_RANGE = 0.4, 3.0  # Vignetting and shadows stay within these factors. Beyond them the floor is another material.
_DARK_OFFSET = 4.0  # Colour levels added to every brightness, so that noise on a black floor is not taken for shading.


def gain_shape(width: int, height: int) -> tuple[int, int]:
    """The rows and columns of the gain map for an image of this size."""
    return -(-height // GAIN_CELL), -(-width // GAIN_CELL)


def learn_gain(raster: Raster, object_size: float, on_floor: Complexes) -> Floats:
    """The gain map, (rows, columns). It is about 1 at the pixels `on_floor`, which are known to show the floor.

    The paper averages pictures of an empty field. Here robots may stay on it, because a median filter removes
    everything that is up to `object_size` pixels across.
    """
    rows, columns = gain_shape(raster.width, raster.height)
    brightness = interpolate(raster, GAIN_CELL // _SAMPLES_PER_SIDE).mean(axis=0)
    missing = [(0, -side % _SAMPLES_PER_SIDE) for side in brightness.shape]
    cells = np.pad(brightness, missing, "edge").reshape(rows, _SAMPLES_PER_SIDE, columns, _SAMPLES_PER_SIDE)
    side = int(np.clip(2 * round(1.5 * object_size / GAIN_CELL) + 1, *_WINDOW_RANGE))
    windows = sliding_window_view(np.pad(np.median(cells, axis=(1, 3)), side // 2, "reflect"), (side, side))
    floor = np.array([np.median(row, axis=(1, 2)) for row in windows]) + np.float32(_DARK_OFFSET)
    return np.clip(np.median(gains_at(floor, on_floor)) / floor, *_GAIN_RANGE).astype(np.float32)


@inline_kernel
def gain_at(gain: Floats, pixel: complex) -> float:
    row = min(max(int(pixel.imag) // GAIN_CELL, 0), gain.shape[0] - 1)
    column = min(max(int(pixel.real) // GAIN_CELL, 0), gain.shape[1] - 1)
    return gain[row, column]


@kernel
def gains_at(gain: Floats, pixels: Complexes) -> Floats:
    gains = np.empty(len(pixels))
    for i in range(len(pixels)):
        gains[i] = gain_at(gain, pixels[i])
    return gains
