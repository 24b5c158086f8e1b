"""What white looks like in a frame, judged by the field lines: narrow things that are bright in all three channels.

This gives a first white balance, before any other colour is known. It does not say where the lines run.
"""

from typing import NamedTuple

import cv2
import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats
from robocal_ros.imaging.colours import chromas
from robocal_ros.imaging.sampling import Raster, interpolate

_SAMPLED_SHARE = 0.012  # Of the image. The best third of that is surely line, even with few and thin ones in view.
_MIN_CONTRAST = 1.4  # Factor over the floor. With less, no line is in view, and the camera's white balance is trusted.
_MAX_CAST = 5.0  # Factor between two channels of white. No light or camera gives more.
_MAX_SATURATION = 0.2  # After white balance. A pixel with more is on a marker or a ball, not on a line.


class WhiteSamples(NamedTuple):
    """The pixels that look most like lines, best first. Colours are the camera's RGB."""

    pixels: Complexes  # (n,)
    colours: Floats  # (n, 3)
    floor: Floats  # (3,): the median of the whole frame.

    def select(self, keep: Bools) -> "WhiteSamples":
        return WhiteSamples(self.pixels[keep], self.colours[keep], self.floor)

    def white(self) -> Floats:
        white = np.median(self.colours[: 1 + len(self.colours) // 3], axis=0) if len(self.colours) else self.floor
        if (white <= _MIN_CONTRAST * self.floor).all():
            white = np.full(3, 2 * self.floor.max())
        return np.maximum(white, white.max() / _MAX_CAST) + 0.01

    def line_pixels(self) -> Complexes:
        return self.pixels[np.abs(chromas(self.colours / self.white())) < _MAX_SATURATION]


def find_white_samples(raster: Raster) -> WhiteSamples:
    stride = 1 + max(raster.width, raster.height) // 1000
    planes = interpolate(raster, stride)
    tops = np.percentile(planes[:, ::3, ::3], 99.5, axis=(1, 2)).astype(np.float32) + 1e-3
    whiteness = np.minimum(np.minimum(planes[0] / tops[0], planes[1] / tops[1]), planes[2] / tops[2])
    side = 2 * (max(whiteness.shape) // 80) + 3
    heights = cv2.morphologyEx(whiteness, cv2.MORPH_TOPHAT, np.ones((side, side), np.uint8)).ravel()
    count = 1 + int(_SAMPLED_SHARE * heights.size)
    highest = np.argpartition(-heights, count)[:count]
    rows, columns = np.unravel_index(highest[np.argsort(-heights[highest])], whiteness.shape)
    return WhiteSamples(
        (columns + 1j * rows) * stride + complex(raster.origin, raster.origin),
        np.ascontiguousarray(planes[:, rows, columns].T, float),
        np.median(planes[:, ::5, ::5], axis=(1, 2)).astype(float),
    )
