"""ChArUco markers: their bits, and reading them between a lattice's corners to place it on the board."""

from collections import Counter
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats, Ints
from robocal_ros.camera.targets.lattice import Lattice, local_maps
from robocal_ros.camera.targets.pyramid import Pyramid, scale_for
from robocal_ros.camera.targets.target import DICTIONARIES, Target, is_even
from robocal_ros.errors import SettingError

_MIN_LIKENESS = 0.75
"""Correlation between a marker and what is seen. One wrong bit of 16 leaves 0.87; blur takes about as much."""
_MIN_MARKERS = 2
"""That agree on the lattice's place. One alone may match by chance."""
_MIN_AGREEMENT = 0.75
"""The share of the markers read that must agree. With a wrong number of columns, only those of one row do."""
_MAX_OFF_BOARD = 2
"""Corners that may fall outside the target. More show that its size or layout is wrong."""
_MAX_SIDE = 64.0
"""Pixels along a square, beyond which markers are read at a coarser level, with less noise."""


class Markers(NamedTuple):
    squares: Complexes
    """The centres of their squares, in a lattice's cells."""
    ids: Ints
    turns: Complexes
    """The factors that take the lattice's axes to each marker's."""


def opencv_dictionary(dictionary: str) -> Any:
    if not hasattr(cv2, "aruco"):
        raise SettingError("this OpenCV has no ChArUco dictionaries; install 4.7 or later, or one with contrib modules")
    name = next(name for name in dir(cv2.aruco) if name.upper() == f"DICT_{dictionary}")
    return cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, name))


@cache
def marker_bits(dictionary: str) -> Bools:
    """(markers, side, side), true where white, without the black border."""
    codes = opencv_dictionary(dictionary)
    draw = getattr(codes, "generateImageMarker", None) or codes.drawMarker  # its name up to OpenCV 4.6
    return np.array([draw(n, codes.markerSize + 2)[1:-1, 1:-1] > 0 for n in range(DICTIONARIES[dictionary])])


def read_markers(pyramid: Pyramid, lattice: Lattice, dictionary: str, size: float, count: int) -> Markers:
    """Those of the dictionary's first `count` markers that fill `size` of a square at the lattice's corners.

    They lie in the squares of the colour that is less plain: the dark ones, on a board printed as a negative.
    """
    corners = np.unique(lattice.cells[:, None] - np.array([0, 1, 1j, 1 + 1j]))
    maps, patterns = local_maps(lattice, corners + (0.5 + 0.5j)), _patterns(dictionary)[: 4 * count]
    side = marker_bits(dictionary).shape[1]
    y, x = (np.mgrid[:side, :side].reshape(2, -1) - (side - 1) / 2) * size / (side + 2)
    scale = scale_for(float(np.median(np.abs(maps[:, 1:3]).min(axis=1))), _MAX_SIDE)
    levels = pyramid.sample(maps @ np.array([np.ones_like(x), x, y, x * x, x * y, y * y]), scale)
    dark, spreads = is_even(corners), levels.std(axis=1)
    negative = np.median(spreads[dark]) > np.median(spreads[~dark])
    squares = corners[dark == negative] + (0.5 + 0.5j)
    likeness = _standardised(-levels[dark] if negative else levels[~dark]) @ patterns.T
    read = likeness.max(axis=1) > _MIN_LIKENESS
    ids, quarters = np.divmod(likeness.argmax(axis=1)[read], 4)
    return Markers(squares[read], ids, np.array([1, 1j, -1, -1j])[quarters])


def place_on_board(markers: Markers, cells: Complexes, target: Target) -> tuple[Complexes, int] | None:
    """A lattice's cells as the target counts them, and how many markers say so."""
    known = markers.ids < len(target.marker_cells)
    squares, ids, turns = markers.squares[known], markers.ids[known], markers.turns[known]
    shifts = target.marker_cells[ids] + (0.5 + 0.5j) - squares * turns
    for (turn, shift), votes in Counter(zip(turns, shifts, strict=True)).most_common(1):
        placed = cells * turn + shift
        agreed = votes >= max(_MIN_MARKERS, _MIN_AGREEMENT * len(markers.ids))
        if agreed and (target.ids_at(placed) < 0).sum() <= _MAX_OFF_BOARD:
            return placed, votes
    return None


def clear_reach(target: Target) -> float:
    """Squares from a corner within which the markers show only their black borders, which are symmetric about it."""
    size = target.marker / target.pitch
    return (1 - size) / 2 + size / (marker_bits(target.dictionary).shape[1] + 2)


@cache
def _patterns(dictionary: str) -> Floats:
    """Each marker in its four turns, a row for each."""
    bits = marker_bits(dictionary)
    turned = np.stack([np.rot90(bits, quarters, (1, 2)) for quarters in range(4)], axis=1)
    return _standardised(turned.reshape(4 * len(bits), -1).astype(float))


def _standardised(rows: Floats) -> Floats:
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)
