"""A chessboard's corner to a small fraction of a pixel: the point about which its surroundings are symmetric.

Blur, overexposure and spreading ink all keep that symmetry. Uneven light does not, so its slope is fitted too.
"""

import math

import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Floats
from robocal_ros.camera.targets.lattice import Lattice, cross, local_maps
from robocal_ros.camera.targets.pyramid import Pyramid, grey_at, is_inside, scale_for
from robocal_ros.camera.targets.target import is_even
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import inline_kernel, int32, kernel, leaf_kernel

_WINDOW = 0.35
"""Squares from the corner."""
CLEAR = 0.5
"""Squares about a chessboard's corner that hold nothing else: the outer squares of many boards are cut in half."""
_RADII = 3.0, 20.0
"""Pixels: the least window that holds a corner, and the largest that is worth its time."""
_COARSER = 48.0
"""Pixels of window from which a coarser level is used. No sooner: its blur lets uneven light move the corner."""
_EDGE = 2.5
"""Pixels from an edge beyond which the image is smooth enough for one sample in four to do."""
_OUTLIER = 0.15
"""Of the contrast: opposite samples that differ by this much count half, as under glare or a finger."""
_MAX_ASYMMETRY = 0.28
"""Of the contrast, RMS. Beyond it the point is not a corner, or is partly covered."""
_MAX_SHIFT = 0.25
"""Squares by which a corner may move from where it was first seen."""
_SETTLED = 0.02
"""Pixels of change, after which the next would be far smaller."""
_UNKNOWNS = 6
"""The corner's shift, and the slopes of the light and of the dark squares' levels."""
_EVEN_LIGHT = 60.0
"""Square pixels: a prior that the light is even. It prevails in windows too small to measure a slope."""
_THINNEST = 1.4
"""Pixels that must be clear about a corner; with fewer, whatever lies beyond pulls on it."""
_IN_MARGIN = 0.35
"""Of the clear reach: within the margin about a marker, which is about half of it."""
_FAINT = 0.3
"""A corner that is sought from its neighbours must have this share of their contrast."""


def refine_corners(pyramid: Pyramid, lattice: Lattice, clear: float) -> Lattice:
    """The lattice's clean corners, measured from at most `clear` squares about each."""
    maps = local_maps(lattice, lattice.cells)
    maps[:, 0] = lattice.pixels
    pixels = _measure(pyramid, maps, clear)
    return Lattice(lattice.cells, pixels).only(np.isfinite(pixels))


def confirm_corners(pyramid: Pyramid, lattice: Lattice, clear: float) -> Lattice:
    """Those whose edges run on for part of a square, as those of a corner between a marker's bits do not."""
    contrasts = _contrasts(pyramid, lattice, lattice, clear)
    return lattice.only(contrasts * np.sign(contrasts.sum()) > 0)


def complete_corners(pyramid: Pyramid, lattice: Lattice, wanted: Complexes, clear: float) -> Lattice:
    """With those of the `wanted` cells added that show a corner where their neighbours expect one, ring by ring."""
    wanted = wanted[~np.isin(wanted, lattice.cells)]
    usual = float(np.median(_contrasts(pyramid, lattice, lattice, clear))) if len(wanted) else 0.0
    while (near := (np.abs(wanted[:, None] - lattice.cells) <= 1).any(axis=1)).any():
        maps = local_maps(lattice, wanted[near])
        for _ in range(2):  # the first window is not yet centred on the corner
            maps[:, 0] = _measure(pyramid, maps, clear)
        added, wanted = Lattice(wanted[near], maps[:, 0]), wanted[~near]
        added = added.only(np.isfinite(added.pixels))
        added = added.only(_contrasts(pyramid, lattice, added, clear) * usual > _FAINT * usual**2)
        lattice = Lattice(np.append(lattice.cells, added.cells), np.append(lattice.pixels, added.pixels))
    return lattice


def _contrasts(pyramid: Pyramid, lattice: Lattice, corners: Lattice, clear: float) -> Floats:
    """The least step across the four edges of each corner, with one sign for all corners of one board."""
    along, down = local_maps(lattice, corners.cells)[:, 1:3].T
    near = min(_WINDOW / 2, _IN_MARGIN * clear)
    probes = np.array([complex(near, near), complex(_WINDOW, near), complex(near, _WINDOW)])
    probes = np.array([probes, -probes, probes.conj(), -probes.conj()])[..., None]
    levels = pyramid.sample(corners.pixels + probes.real * along + probes.imag * down, 1.0)
    steps = (levels[:2, None] - levels[None, 2:]).reshape(12, -1) * np.where(is_even(corners.cells), 1, -1)
    return steps.min(axis=0).clip(min=0) + steps.max(axis=0).clip(max=0)


def _measure(pyramid: Pyramid, maps: Complexes, clear: float) -> Complexes:
    window, areas = min(_WINDOW, clear), np.abs(cross(maps[:, 1], maps[:, 2]))
    scale = scale_for(window * math.sqrt(np.median(areas)), _COARSER)
    roomy = clear * areas > _THINNEST * np.abs(maps[:, 1:3]).max(axis=1)
    return np.where(roomy, _refine(pyramid.smooth(scale), maps / scale, window) * scale, np.nan)


@kernel
def _refine(image: Bytes, maps: Complexes, window: float) -> Complexes:
    room = int(2 * _RADII[1] + 3) ** 2
    pairs, terms, system = np.empty((room, 2), np.complex128), np.empty((room, 8)), np.empty((_UNKNOWNS, 8))
    pixels = np.empty(len(maps), np.complex128)
    for n in range(len(maps)):
        count, contrast = _choose_pairs(image, maps[n], window, pairs, terms)
        pixels[n] = _centre_of_symmetry(image, maps[n, 0], pairs[:count], terms, contrast, system)
        if squared_norm(pixels[n] - maps[n, 0]) > _MAX_SHIFT**2 * min(
            squared_norm(maps[n, 1]), squared_norm(maps[n, 2])
        ):
            pixels[n] = math.nan
    return pixels


@leaf_kernel
def _choose_pairs(image: Bytes, local: Complexes, window: float, pairs: Complexes, terms: Floats) -> tuple[int, float]:
    """Fill `pairs` with the offsets of samples that are opposite on the board; return their number and the contrast.

    A row of `terms` gets the derivatives of a pair's difference by the unknowns, room for the difference, and a weight.
    """
    at, along, down = local[0], local[1], local[2]
    area, width, height = (along.conjugate() * down).imag, math.sqrt(squared_norm(along)), math.sqrt(squared_norm(down))
    # Half sides, in squares, of a window that is neither too thin to hold an edge nor too long to be worth reading.
    half_x = min(max(window, _RADII[0] * height / abs(area)), _RADII[1] / width)
    half_y = min(max(window, _RADII[0] * width / abs(area)), _RADII[1] / height)
    reach = int(min(math.sqrt((half_x * width) ** 2 + (half_y * height) ** 2), _RADII[1])) if area > 0 else 0
    count, low, high = 0, 255.0, 0.0
    for v in range(reach + 1):
        for u in range(-reach if v else 1, reach + 1):
            x, y = (u * down.imag - v * down.real) / area, (v * along.real - u * along.imag) / area
            weight = 1 - (x / half_x) ** 2 - (y / half_y) ** 2
            flat = min(abs(x) * width, abs(y) * height) * area > _EDGE * width * height
            if weight <= 0 or (flat and (u | v) & 1):
                continue
            weight *= 4 if flat else 1
            bend = local[3] * (x * x) + local[4] * (x * y) + local[5] * (y * y)
            ahead, behind = bend + complex(u, v), bend - complex(u, v)
            if is_inside(image, at + ahead, 1.0) and is_inside(image, at + behind, 1.0):
                (first, rise), (second, fall) = (
                    _level_and_slope(image, at + ahead),
                    _level_and_slope(image, at + behind),
                )
                low, high, level = min(low, first, second), max(high, first, second), (first + second) / 510
                pairs[count, 0], pairs[count, 1] = ahead, behind
                row = (rise - fall).real, (rise - fall).imag, u * level, v * level, u * 1.0, v * 1.0, 0.0, weight
                for i in range(len(row)):
                    terms[count, i] = row[i]
                count += 1
    return count, high - low


@inline_kernel
def _level_and_slope(image: Bytes, at: complex) -> tuple[float, complex]:
    """At the nearest pixel. They only steer the search, so they need not be exact."""
    x, y, i = int(at.real + 0.5), int(at.imag + 0.5), int32
    slope = complex(i(image[y, x + 1]) - i(image[y, x - 1]), i(image[y + 1, x]) - i(image[y - 1, x])) * 0.5
    return image[y, x] * 1.0, slope


@leaf_kernel
def _centre_of_symmetry(
    image: Bytes, at: complex, pairs: Complexes, terms: Floats, contrast: float, system: Floats
) -> complex:
    """Gauss-Newton on the differences between opposite samples."""
    for iteration in range(12):
        total, squares = 0.0, 0.0
        for i in range(_UNKNOWNS):
            for j in range(_UNKNOWNS + 1):
                system[i, j] = _EVEN_LIGHT * (i == j > 1)
        for k in range(len(pairs)):
            gap, weight = grey_at(image, at + pairs[k, 0]) - grey_at(image, at + pairs[k, 1]), terms[k, -1]
            total, squares, terms[k, _UNKNOWNS] = total + weight, squares + weight * gap * gap, gap
            if iteration:
                weight /= 1 + (gap / (_OUTLIER * contrast)) ** 2
            for i in range(_UNKNOWNS):
                factor = weight * terms[k, i]
                for j in range(8):
                    system[i, j] += factor * terms[k, j]
        for pivot in range(_UNKNOWNS):  # Gauss-Jordan, which leaves a diagonal
            for i in range(_UNKNOWNS):
                factor = system[i, pivot] / system[pivot, pivot] * (i != pivot)
                for j in range(_UNKNOWNS + 1):
                    system[i, j] -= factor * system[pivot, j]
        step = complex(system[0, _UNKNOWNS] / system[0, 0], system[1, _UNKNOWNS] / system[1, 1])
        at -= step
        if not squared_norm(step) > _SETTLED**2:
            break
    return at if squares < total * (_MAX_ASYMMETRY * contrast) ** 2 else complex(math.nan, math.nan)
