"""What white looks like in a frame, judged by the field lines: narrow things that are bright in all three channels."""

from typing import NamedTuple

import cv2
import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.imaging.colours import chromas
from robocal_ros.imaging.sampling import Raster, interpolate

_LINE_SHARE = 0.004
"""The share of an image that is surely line, even with few and thin ones in view."""
_MIN_CONTRAST = 1.4
"""Over the floor. With less, no line is in view, and the camera's own white balance is trusted."""
_MAX_TINT = 0.2
"""The saturation that a pixel on a line may have."""


class White(NamedTuple):
    colour: Floats
    """(3,), in the camera's levels."""
    pixels: Complexes
    """Some that are on the lines."""


def find_white(raster: Raster) -> White:
    stride = 1 + max(raster.width, raster.height) // 1000
    planes = interpolate(raster, stride)
    tops = np.percentile(planes[:, ::3, ::3], 99.5, axis=(1, 2)).astype(np.float32) + 1e-3
    whiteness = (planes / tops[:, None, None]).min(axis=0)
    side = 2 * (max(whiteness.shape) // 80) + 3
    ridges = cv2.morphologyEx(whiteness, cv2.MORPH_TOPHAT, np.ones((side, side), np.uint8)).ravel()
    count = 1 + int(_LINE_SHARE * ridges.size)
    strongest = np.argpartition(-ridges, 3 * count)[: 3 * count]
    rows, columns = np.unravel_index(strongest[np.argsort(-ridges[strongest])], whiteness.shape)
    colours = np.ascontiguousarray(planes[:, rows, columns].T, float)
    white, floor = np.median(colours[:count], axis=0) + 0.01, np.median(planes[:, ::5, ::5], axis=(1, 2))
    if (white < _MIN_CONTRAST * floor).all():
        white = np.full(3, 2.0 * float(floor.max()) + 0.01)
    pixels = (columns + 1j * rows) * stride + complex(raster.origin, raster.origin)
    return White(white, pixels[np.abs(chromas(colours / white)) < _MAX_TINT])
