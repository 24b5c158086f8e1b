"""An image at several scales, and reading it between its pixels."""

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Floats
from robocal_ros.errors import ImageError
from robocal_ros.imaging.frame import MIN_SIDE
from robocal_ros.kernels import inline_kernel, kernel, unsigned

# Pixels along the longer side of a level
_COARSEST = 160  # Here a board that fills the image still has features of several pixels.
_SEARCHED_FIRST = 500  # Levels up to this size come first: most boards show there, and cheaply.
_MAX_ENLARGED = 1000  # An image up to this size is also searched at twice its size. For larger ones that is too slow.


class Pyramid:
    """Pixel p of the level with a given scale lies at p * scale in the image. Levels are made when first needed."""

    def __init__(self, grey: Bytes) -> None:
        if grey.ndim != 2 or grey.dtype != np.uint8:
            raise ImageError(f"a {grey.dtype} array of shape {grey.shape} is not a grey image of 8 bits")
        self._levels = {1.0: np.require(grey, requirements=["C", "W"])}  # Other layouts would need new kernels.
        self._smooth: dict[float, Bytes] = {}
        short, long = sorted(grey.shape)
        scales = [2.0**n for n in range(16) if short >= MIN_SIDE * 2**n and (not n or long >= _COARSEST * 2**n)]
        coarse = [scale for scale in scales if long / scale <= _SEARCHED_FIRST]
        fine = [scale for scale in reversed(scales) if scale not in coarse]
        enlarged = [0.5] if short >= MIN_SIDE and long <= _MAX_ENLARGED else []
        self.scales = coarse + fine + enlarged  # In the order in which to search them.

    def level(self, scale: float) -> Bytes:
        if scale not in self._levels:
            self._levels[scale] = cv2.pyrDown(self.level(scale / 2)) if scale > 1 else cv2.pyrUp(self.level(scale * 2))
        return self._levels[scale]

    def smooth(self, scale: float) -> Bytes:
        """A level that is blurred a little, so that it can be differentiated and interpolated."""
        if scale not in self._smooth:
            self._smooth[scale] = cv2.GaussianBlur(self.level(scale), (3, 3), 0)
        return self._smooth[scale]

    def sample(self, pixels: Complexes, scale: float) -> Floats:
        """The grey values at `pixels`, which are in the full image's coordinates, read from the level of this scale."""
        return _sample(self.level(scale), pixels.ravel() / scale).reshape(pixels.shape)


def scale_for(size: float, limit: float) -> float:
    """The finest scale at which `size` pixels of the image become at most `limit`."""
    return float(2 ** np.ceil(np.log2(max(size / limit, 1))))


@kernel
def _sample(image: Bytes, pixels: Complexes) -> Floats:
    levels = np.empty(len(pixels))
    for n in range(len(pixels)):
        levels[n] = grey_at(image, pixels[n])
    return levels


@inline_kernel
def is_inside(image: Bytes, at: complex, margin: float) -> bool:
    return margin <= at.real <= image.shape[1] - 1 - margin and margin <= at.imag <= image.shape[0] - 1 - margin


@inline_kernel
def grey_at(image: Bytes, at: complex) -> float:
    """The grey value at u + iv, by bilinear interpolation. Beyond the image, its border is repeated."""
    u = min(at.real, image.shape[1] - 1.001) if at.real > 0 else 0.0
    v = min(at.imag, image.shape[0] - 1.001) if at.imag > 0 else 0.0
    x, y = unsigned(int(u)), unsigned(int(v))
    one = unsigned(1)
    right, down = u - int(u), v - int(v)
    upper = image[y, x] * (1 - right) + image[y, x + one] * right
    lower = image[y + one, x] * (1 - right) + image[y + one, x + one] * right
    return upper + (lower - upper) * down
