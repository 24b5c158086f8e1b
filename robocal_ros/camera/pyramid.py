"""An image at several scales, and reading it between its pixels."""

from collections.abc import Iterator

import cv2
import numpy as np

from robocal_ros.arrays import Bytes
from robocal_ros.kernels import inlined, unsigned

_COARSEST = 160
"""Pixels along the longer side. Here a board that fills the image still has features of several pixels."""
_FIRST = 500
"""Pixels along the longer side of the largest level that is searched first: most boards show there, and cheaply."""
_ENLARGED = 1000
"""An image up to this many pixels long is also searched at twice its size, which larger ones have no time for."""


class Pyramid:
    """Pixel p of the level with a given scale lies at p * scale in the image. Levels are made when first needed."""

    def __init__(self, grey: Bytes) -> None:
        self._levels = {1.0: np.require(grey, requirements=["C", "W"])}  # any other kind would be compiled anew
        self._side = max(grey.shape)

    def level(self, scale: float) -> Bytes:
        if scale not in self._levels:
            self._levels[scale] = cv2.pyrDown(self.level(scale / 2)) if scale > 1 else cv2.pyrUp(self.level(scale * 2))
        return self._levels[scale]

    def search(self) -> Iterator[tuple[float, Bytes]]:
        """Scales and their levels, the most promising for its cost first."""
        scales = [1.0]
        while self._side / (2 * scales[-1]) >= _COARSEST:
            scales.append(2 * scales[-1])
        coarse = [scale for scale in scales if self._side / scale <= _FIRST]
        fine = [scale for scale in reversed(scales) if scale not in coarse]
        for scale in coarse + fine + [0.5] * (self._side <= _ENLARGED):
            yield scale, self.level(scale)

    def scale_for(self, size: float, limit: float) -> float:
        """The finest scale at which `size` pixels of the image become at most `limit`."""
        return float(2 ** max(np.ceil(np.log2(size / limit)), 0))


@inlined
def is_inside(image: Bytes, at: complex, margin: float) -> bool:
    return margin <= at.real <= image.shape[1] - 1 - margin and margin <= at.imag <= image.shape[0] - 1 - margin


@inlined
def grey_at(image: Bytes, at: complex) -> float:
    """Bilinear; beyond the image its border continues."""
    u = min(at.real, image.shape[1] - 1.001) if at.real > 0 else 0.0
    v = min(at.imag, image.shape[0] - 1.001) if at.imag > 0 else 0.0
    x, y, one = unsigned(int(u)), unsigned(int(v)), unsigned(1)
    right, down = u - int(u), v - int(v)
    upper = image[y, x] * (1 - right) + image[y, x + one] * right
    lower = image[y + one, x] * (1 - right) + image[y + one, x + one] * right
    return upper + (lower - upper) * down
