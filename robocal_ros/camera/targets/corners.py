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
from robocal_ros.geometry.linear import solve
from robocal_ros.kernels import inline_kernel, int32, kernel, leaf_kernel

# The window about a corner
CHESSBOARD_CLEAR_RADIUS = 0.5  # Squares about a corner that hold nothing else. Many boards' outer squares are halved.
_MIN_CLEAR_RADIUS = 1.4  # Pixels. With less room, whatever lies beyond moves the corner.
_WINDOW = 0.35  # Squares from the corner, which leaves room for the error of its first position.
_MIN_WINDOW = 3.0  # Pixels from the corner. A smaller window cannot hold a blurred corner.
_MAX_WINDOW = 20.0  # Pixels from the corner. A larger window is not worth its time.
_COARSER_LEVEL = 48.0  # Pixels of window from which a coarser level is used. Its blur lets uneven light move corners.
_EDGE_WIDTH = 2.5  # Pixels. Further from an edge, the image is so smooth that one sample in four is enough.

# The fit
_UNKNOWNS = 6  # Along u and v each: the corner's shift, the slope of the light, and the slope of the black level.
_COLUMNS = 8  # Of a row of the Jacobian: the unknowns, the residual and the weight. Eight numbers vectorise well.
_EVEN_LIGHT_PRIOR = 60.0  # Square pixels. It keeps the slopes at zero in windows that are too small to measure them.
_OUTLIER = 0.15  # Of the contrast. Opposite samples that differ by this much, as under glare or a finger, count half.
_CONVERGED = 0.02  # Pixels. After so small a step, the next would be far smaller.

# Accepting a corner
_MAX_ASYMMETRY = 0.28  # Of the contrast, RMS. With more, the point is not a corner, or it is partly covered.
_MAX_SHIFT = 0.25  # Squares from its first position. A fit that moves further has found something else.
_IN_MARGIN = 0.35  # Of the clear radius. Probes lie in the white margin about a marker, which is about half of it.
_MIN_CONTRAST = 0.3  # Of the other corners' contrast, for a corner that is sought where its neighbours expect it.


def refine_corners(pyramid: Pyramid, lattice: Lattice, clear: float) -> Lattice:
    """The corners that pass the fit, at their exact pixels. It reads at most `clear` squares about each."""
    maps = local_maps(lattice, lattice.cells)
    maps[:, 0] = lattice.pixels
    pixels = _measure(pyramid, maps, clear)
    return Lattice(lattice.cells, pixels).only(np.isfinite(pixels))


def confirm_corners(pyramid: Pyramid, lattice: Lattice, clear: float) -> Lattice:
    """The corners whose edges continue for a part of a square. A false corner between a marker's bits fails this."""
    contrasts = _contrasts(pyramid, lattice, lattice, clear)
    return lattice.only(contrasts * np.sign(contrasts.sum()) > 0)


def add_missing_corners(pyramid: Pyramid, lattice: Lattice, wanted: Complexes, clear: float) -> Lattice:
    """Adds those of the `wanted` cells that show a corner where their neighbours expect one, working outwards."""
    wanted = wanted[~np.isin(wanted, lattice.cells)]
    usual = float(np.median(_contrasts(pyramid, lattice, lattice, clear))) if len(wanted) else 0.0
    while (near := (np.abs(wanted[:, None] - lattice.cells) <= 1).any(axis=1)).any():
        maps = local_maps(lattice, wanted[near])
        for _ in range(2):  # The first window is not yet centred on the corner.
            maps[:, 0] = _measure(pyramid, maps, clear)
        added = Lattice(wanted[near], maps[:, 0]).only(np.isfinite(maps[:, 0]))
        wanted = wanted[~near]
        added = added.only(_contrasts(pyramid, lattice, added, clear) * usual > _MIN_CONTRAST * usual**2)
        lattice = Lattice(np.append(lattice.cells, added.cells), np.append(lattice.pixels, added.pixels))
    return lattice


def _contrasts(pyramid: Pyramid, lattice: Lattice, corners: Lattice, clear: float) -> Floats:
    """Grey levels: the least step across each corner's four edges. All true corners of a board get the same sign."""
    along, down = local_maps(lattice, corners.cells)[:, 1:3].T
    near = min(_WINDOW / 2, _IN_MARGIN * clear)
    probes = np.array([complex(near, near), complex(_WINDOW, near), complex(near, _WINDOW)])
    probes = np.array([probes, -probes, probes.conj(), -probes.conj()])[..., None]
    levels = pyramid.sample(corners.pixels + probes.real * along + probes.imag * down, 1.0)
    steps = (levels[:2, None] - levels[None, 2:]).reshape(12, -1) * np.where(is_even(corners.cells), 1, -1)
    return steps.min(axis=0).clip(min=0) + steps.max(axis=0).clip(max=0)


def _measure(pyramid: Pyramid, maps: Complexes, clear: float) -> Complexes:
    """The (n,) exact pixels of the corners that have these (n, 6) `local_maps`. NaN where the fit fails."""
    window = min(_WINDOW, clear)
    areas = np.abs(cross(maps[:, 1], maps[:, 2]))
    scale = scale_for(window * math.sqrt(np.median(areas)), _COARSER_LEVEL)
    roomy = clear * areas > _MIN_CLEAR_RADIUS * np.abs(maps[:, 1:3]).max(axis=1)
    return np.where(roomy, _refine(pyramid.smooth(scale), maps / scale, window) * scale, np.nan)


@kernel
def _refine(image: Bytes, maps: Complexes, window: float) -> Complexes:
    room = int(2 * _MAX_WINDOW + 3) ** 2
    pairs = np.empty((room, 2), np.complex128)
    jacobian = np.empty((room, _COLUMNS))
    system = np.empty((_UNKNOWNS, _COLUMNS))
    pixels = np.empty(len(maps), np.complex128)
    for n in range(len(maps)):
        count, contrast = _choose_pairs(image, maps[n], window, pairs, jacobian)
        pixels[n] = _centre_of_symmetry(image, maps[n, 0], pairs[:count], jacobian, contrast, system)
        squared_side = min(squared_norm(maps[n, 1]), squared_norm(maps[n, 2]))
        if squared_norm(pixels[n] - maps[n, 0]) > _MAX_SHIFT**2 * squared_side:
            pixels[n] = math.nan
    return pixels


@leaf_kernel
def _choose_pairs(image: Bytes, local: Complexes, window: float, pairs: Complexes, rows: Floats) -> tuple[int, float]:
    """Fill `pairs` with the offsets of samples that are opposite on the board. Return their number and the contrast.

    Each pair's row of the Jacobian, for the difference between its two samples, goes into `rows`.
    """
    at, along, down = local[0], local[1], local[2]
    area = (along.conjugate() * down).imag
    width, height = math.sqrt(squared_norm(along)), math.sqrt(squared_norm(down))
    # Half sides, in squares, of a window that is neither too thin to hold an edge nor too long to be worth reading.
    half_x = min(max(window, _MIN_WINDOW * height / abs(area)), _MAX_WINDOW / width)
    half_y = min(max(window, _MIN_WINDOW * width / abs(area)), _MAX_WINDOW / height)
    reach = int(min(math.sqrt((half_x * width) ** 2 + (half_y * height) ** 2), _MAX_WINDOW)) if area > 0 else 0
    count = 0
    low, high = 255.0, 0.0
    for v in range(reach + 1):
        for u in range(-reach if v else 1, reach + 1):
            x, y = (u * down.imag - v * down.real) / area, (v * along.real - u * along.imag) / area
            weight = 1 - (x / half_x) ** 2 - (y / half_y) ** 2
            flat = min(abs(x) * width, abs(y) * height) * area > _EDGE_WIDTH * width * height
            if weight <= 0 or (flat and (u | v) & 1):
                continue
            weight *= 4 if flat else 1
            curve = local[3] * (x * x) + local[4] * (x * y) + local[5] * (y * y)  # From perspective and the lens.
            ahead, behind = curve + complex(u, v), curve - complex(u, v)
            if is_inside(image, at + ahead, 1.0) and is_inside(image, at + behind, 1.0):
                first, rise = _level_and_slope(image, at + ahead)
                second, fall = _level_and_slope(image, at + behind)
                low, high = min(low, first, second), max(high, first, second)
                level = (first + second) / (2 * 255)
                pairs[count, 0], pairs[count, 1] = ahead, behind
                row = (rise - fall).real, (rise - fall).imag, u * level, v * level, u * 1.0, v * 1.0, 0.0, weight
                for i in range(len(row)):
                    rows[count, i] = row[i]
                count += 1
    return count, high - low


@inline_kernel
def _level_and_slope(image: Bytes, at: complex) -> tuple[float, complex]:
    """The grey value and its gradient at the nearest pixel. They only steer the search, so they need not be exact."""
    x, y = int(at.real + 0.5), int(at.imag + 0.5)
    i = int32
    slope = complex(i(image[y, x + 1]) - i(image[y, x - 1]), i(image[y + 1, x]) - i(image[y - 1, x])) * 0.5
    return image[y, x] * 1.0, slope


@leaf_kernel
def _centre_of_symmetry(
    image: Bytes, at: complex, pairs: Complexes, jacobian: Floats, contrast: float, system: Floats
) -> complex:
    """Gauss-Newton on the differences between opposite samples. NaN if large differences remain."""
    for iteration in range(12):
        total_weight = squares = 0.0
        for i in range(_UNKNOWNS):
            for j in range(_UNKNOWNS + 1):
                system[i, j] = _EVEN_LIGHT_PRIOR * (i == j > 1)
        for k in range(len(pairs)):
            gap = jacobian[k, _UNKNOWNS] = grey_at(image, at + pairs[k, 0]) - grey_at(image, at + pairs[k, 1])
            weight = jacobian[k, -1]
            total_weight += weight
            squares += weight * gap * gap
            if iteration:
                weight /= 1 + (gap / (_OUTLIER * contrast)) ** 2
            for i in range(_UNKNOWNS):
                factor = weight * jacobian[k, i]
                for j in range(_COLUMNS):
                    system[i, j] += factor * jacobian[k, j]
        solve(system, system[:, _UNKNOWNS])
        step = complex(system[0, _UNKNOWNS], system[1, _UNKNOWNS])
        at -= step
        if not squared_norm(step) > _CONVERGED**2:
            break
    return at if squares < total_weight * (_MAX_ASYMMETRY * contrast) ** 2 else complex(math.nan, math.nan)
