"""A chessboard's corner to a small fraction of a pixel: the point about which its surroundings are symmetric.

Blur, overexposure and spreading ink all keep that symmetry, so none of them moves the corner.
"""

import math

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Complexes
from robocal_ros.camera.lattice import Lattice, cross, local_maps
from robocal_ros.camera.pyramid import Pyramid, grey_at, is_inside, scale_for
from robocal_ros.geometry.helmert import norm
from robocal_ros.kernels import inlined, int32, kernel, leaf

_WINDOW = 0.25
"""Squares from the corner. The outer squares of many boards are cut to half their width."""
_RADII = 3.0, 14.0
"""Pixels: the least window that holds a corner, and the largest before a coarser level serves as well."""
_FLAT = 0.15
"""Samples with less than this share of the steepest gradient hold noise only."""
_OUTLIER = 0.15
"""Of the contrast: opposite samples that differ by this much count half, as under glare or a finger."""
_MAX_ASYMMETRY = 0.25
"""Of the contrast, RMS. Beyond it the point is not a corner, or is partly covered."""
_MAX_SHIFT = 0.25
"""Squares by which a corner may move from where it was first seen."""
_SETTLED = 0.003
"""Pixels."""


def refine_corners(pyramid: Pyramid, lattice: Lattice, clear: float = 1.0) -> Complexes:
    """The lattice's pixels, measured within `clear` squares of each at most; NaN where there is no clean corner."""
    window = min(_WINDOW, clear)
    maps = local_maps(lattice, lattice.cells)
    maps[:, 0] = lattice.pixels
    side = float(np.median(np.sqrt(np.abs(cross(maps[:, 1], maps[:, 2])))))
    scale = scale_for(window * side, _RADII[1])
    smooth = cv2.GaussianBlur(pyramid.level(scale), (3, 3), 0)
    return _refine(smooth, maps / scale, window) * scale


@kernel
def _refine(image: Bytes, maps: Complexes, window: float) -> Complexes:
    pairs = np.empty((int(4 * _RADII[1] + 3) ** 2, 4), np.complex128)
    pixels = np.empty(len(maps), np.complex128)
    for n in range(len(maps)):
        count, contrast = _choose_pairs(image, maps[n], window, pairs)
        pixels[n] = _centre_of_symmetry(image, maps[n, 0], pairs[:count], contrast)
        if norm(pixels[n] - maps[n, 0]) > _MAX_SHIFT**2 * min(norm(maps[n, 1]), norm(maps[n, 2])):
            pixels[n] = math.nan
    return pixels


@leaf
def _choose_pairs(image: Bytes, local: Complexes, window: float, pairs: Complexes) -> tuple[int, float]:
    """Fill rows of `pairs` with opposite samples on the edges; return their number and the contrast.

    A row holds the samples' offset, the bend that the lens adds to both, the gradient of their difference, and a weight.
    """
    at, along, down = local[0], local[1], local[2]
    area, width, height = (along.conjugate() * down).imag, math.sqrt(norm(along)), math.sqrt(norm(down))
    # Half sides, in squares, of a window that is neither too thin to hold an edge nor too long to be worth reading.
    half_x = min(max(window, _RADII[0] * height / abs(area)), 2 * _RADII[1] / width)
    half_y = min(max(window, _RADII[0] * width / abs(area)), 2 * _RADII[1] / height)
    reach = int(min(math.sqrt((half_x * width) ** 2 + (half_y * height) ** 2), 2 * _RADII[1])) if area > 0 else 0
    count, steepest, low, high = 0, 0.0, 255.0, 0.0
    for v in range(reach + 1):
        for u in range(-reach if v else 1, reach + 1):
            x, y = (u * down.imag - v * down.real) / area, (v * along.real - u * along.imag) / area
            weight = 1 - (x / half_x) ** 2 - (y / half_y) ** 2
            if weight <= 0:
                continue
            offset, bend = complex(u, v), local[3] * (x * x) + local[4] * (x * y) + local[5] * (y * y)
            ahead, behind = at + bend + offset, at + bend - offset
            if not (is_inside(image, ahead, 1.0) and is_inside(image, behind, 1.0)):
                continue
            gradient, level = _gradient(image, ahead) - _gradient(image, behind), grey_at(image, ahead)
            steepest, low, high = max(steepest, norm(gradient)), min(low, level), max(high, level)
            if norm(gradient) > _FLAT**2 * steepest:
                pairs[count, 0], pairs[count, 1], pairs[count, 2], pairs[count, 3] = offset, bend, gradient, weight
                count += 1
    return count, high - low


@inlined
def _gradient(image: Bytes, at: complex) -> complex:
    """At the nearest pixel. It only steers the search, so it need not be exact."""
    x, y = int(at.real + 0.5), int(at.imag + 0.5)
    return (
        complex(int32(image[y, x + 1]) - int32(image[y, x - 1]), int32(image[y + 1, x]) - int32(image[y - 1, x])) * 0.5
    )


@leaf
def _centre_of_symmetry(image: Bytes, at: complex, pairs: Complexes, contrast: float) -> complex:
    """Gauss-Newton on the differences between opposite samples."""
    for iteration in range(12):
        total, squares, trace, skew, pull = 0.0, 0.0, 0.0, 0j, 0j
        for k in range(len(pairs)):
            offset, centre, gradient, weight = pairs[k, 0], at + pairs[k, 1], pairs[k, 2], pairs[k, 3].real
            gap = grey_at(image, centre + offset) - grey_at(image, centre - offset)
            total, squares = total + weight, squares + weight * gap * gap
            if iteration:
                weight /= 1 + (gap / (_OUTLIER * contrast)) ** 2
            trace, skew = trace + weight * norm(gradient), skew + weight * gradient * gradient
            pull += gradient * (weight * gap)
        step = (skew * pull.conjugate() - trace * pull) * (2 / (trace * trace - norm(skew)))
        at += step
        if not norm(step) > _SETTLED**2:
            break
    return at if squares < total * (_MAX_ASYMMETRY * contrast) ** 2 else complex(math.nan, math.nan)
