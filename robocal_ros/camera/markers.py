"""ChArUco markers: their bits, and reading them between a lattice's corners to place it on the board."""

from collections import Counter
from functools import cache

import cv2
import numpy as np

from robocal_ros.arrays import Bools, Bytes, Complexes, Floats, Ints
from robocal_ros.camera.lattice import Lattice, local_maps
from robocal_ros.camera.pyramid import Pyramid, grey_at
from robocal_ros.camera.target import DICTIONARIES, Target, is_even
from robocal_ros.kernels import kernel

_MIN_LIKENESS = 0.75
"""Correlation between a marker and what is seen. One wrong bit of 16 leaves 0.87; blur takes about as much."""
_MIN_MARKERS = 2
"""That agree on the lattice's place. One alone may match by chance."""
_MIN_AGREEMENT = 0.5
"""The share of the markers read that must agree. With a wrong number of columns, only those of one row do."""
_MAX_SIDE = 64.0
"""Pixels along a square, beyond which markers are read at a coarser level, with less noise."""


@cache
def marker_bits(dictionary: str) -> Bools:
    """(markers, side, side), true where white, without the black border."""
    name = next(name for name in dir(cv2.aruco) if name.upper() == f"DICT_{dictionary}")
    codes = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, name))
    draw = getattr(codes, "generateImageMarker", None) or codes.drawMarker  # its name up to OpenCV 4.6
    return np.array([draw(n, codes.markerSize + 2)[1:-1, 1:-1] > 0 for n in range(DICTIONARIES[dictionary])])


def read_markers(pyramid: Pyramid, lattice: Lattice, target: Target, count: int) -> tuple[Complexes, Ints, Ints]:
    """The markers among the dictionary's first `count` that the white squares at the lattice's corners hold.

    Returns the squares' centres in cells, the ids, and the quarter turns that take the lattice's axes to the board's.
    """
    corners = np.unique(lattice.cells[:, None] - np.array([0, 1, 1j, 1 + 1j]))
    squares = corners[~is_even(corners)] + (0.5 + 0.5j)
    maps, patterns = local_maps(lattice, squares), _patterns(target.dictionary)[: 4 * count]
    side = marker_bits(target.dictionary).shape[1]
    y, x = (np.mgrid[:side, :side].reshape(2, -1) - (side - 1) / 2) * target.marker / target.pitch / (side + 2)
    scale = pyramid.scale_for(float(np.median(np.abs(maps[:, 1:3]).min(axis=1))) + 1e-9, _MAX_SIDE)
    pixels = maps @ np.array([np.ones_like(x), x, y, x * x, x * y, y * y]) / scale
    likeness = _standardised(_sample(pyramid.level(scale), pixels.ravel()).reshape(pixels.shape)) @ patterns.T
    read = likeness.max(axis=1) > _MIN_LIKENESS
    ids, quarters = np.divmod(likeness.argmax(axis=1)[read], 4)
    return squares[read], ids, quarters


def place_on_board(markers: tuple[Complexes, Ints, Ints], target: Target) -> tuple[complex, complex, int] | None:
    """The turn and the shift that take a lattice's cells to the target's, and how many markers say so."""
    squares, ids, quarters = (each[markers[1] < len(target.marker_cells)] for each in markers)
    turns = np.array([1, 1j, -1, -1j])[quarters]
    shifts = target.marker_cells[ids] + (0.5 + 0.5j) - squares * turns
    for (turn, shift), votes in Counter(zip(turns, shifts, strict=True)).most_common(1):
        agreeing = target.marker_cells[ids[(turns == turn) & (shifts == shift)]]
        if votes >= max(_MIN_MARKERS, _MIN_AGREEMENT * len(markers[1])) and np.ptp(agreeing.imag) > 0:
            return turn, shift, votes
    return None


@cache
def _patterns(dictionary: str) -> Floats:
    """Each marker in its four turns, a row for each."""
    bits = marker_bits(dictionary)
    turned = np.stack([np.rot90(bits, quarters, (1, 2)) for quarters in range(4)], axis=1)
    return _standardised(turned.reshape(4 * len(bits), -1).astype(float))


def _standardised(rows: Floats) -> Floats:
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)


@kernel
def _sample(image: Bytes, pixels: Complexes) -> Floats:
    levels = np.empty(len(pixels))
    for n in range(len(pixels)):
        levels[n] = grey_at(image, pixels[n])
    return levels
