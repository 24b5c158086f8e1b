"""ChArUco markers: their bits, and how they tell which corners of the board an image shows."""

from collections import Counter
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from robocal_ros.arrays import Bools, Bytes, Complexes, Floats, Ints
from robocal_ros.camera.targets.lattice import Lattice, local_maps
from robocal_ros.camera.targets.pyramid import Pyramid, scale_for
from robocal_ros.camera.targets.target import DICTIONARIES, Target, is_even
from robocal_ros.errors import SettingError

# Reading
_MIN_CORRELATION = 0.75  # Between a marker and the image. One wrong bit of 16 leaves 0.87, and blur costs as much.
_MAX_SIDE = 64.0  # Pixels along a square. Larger squares are read at a coarser level, which has less noise.

# Placing the lattice on the board
_MIN_VOTES = 2  # Markers that agree on the place. One alone may match by chance.
_MIN_AGREEMENT = 0.75  # Of the markers read. With a wrong number of columns, only those of one row agree.
_MAX_OFF_BOARD = 2  # Corners outside the target. More show that its size or layout is wrong.

# Corners from OpenCV's marker detector
_THRESHOLD_WINDOW = 15  # Pixels. OpenCV's default tries three sizes, which is slow on an image without a board.
_MAX_GAP = 0.15  # Squares between the places where two markers expect the corner that they share.
_WRONG_LAYOUT_GAP = 1.0  # Squares. Markers with such a gap are no neighbours, so the stated size or layout is wrong.
_MAX_FOREIGN = 1  # Markers that the target does not have. More show that the board is a larger one.
_SQUARE = np.array([0, 1, 1 + 1j, 1j])  # A square's corners, in the order in which OpenCV gives a marker's.


class Markers(NamedTuple):
    squares: Complexes  # (n,) the centres of their squares, in a lattice's cells.
    ids: Ints
    turns: Complexes  # (n,) 1, i, -1 or -i: the rotation from the lattice's axes to each marker's.


class BoardPlacement(NamedTuple):
    cells: Complexes  # A lattice's cells as the target counts them.
    votes: int  # The markers that agree on this.


def opencv_dictionary(dictionary: str) -> Any:
    if not hasattr(cv2, "aruco"):
        raise SettingError("this OpenCV has no ChArUco dictionaries; install 4.7 or later, or one with contrib modules")
    name = next(name for name in dir(cv2.aruco) if name.upper() == f"DICT_{dictionary}")
    return cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, name))


@cache
def marker_bits(dictionary: str) -> Bools:
    """(markers, side, side), true where white, without the black border."""
    codes = opencv_dictionary(dictionary)
    draw = getattr(codes, "generateImageMarker", None) or codes.drawMarker  # The latter up to OpenCV 4.6.
    return np.array([draw(n, codes.markerSize + 2)[1:-1, 1:-1] > 0 for n in range(DICTIONARIES[dictionary])])


def read_markers(pyramid: Pyramid, lattice: Lattice, dictionary: str, size: float, count: int) -> Markers:
    """Read the squares at the lattice's corners as the dictionary's first `count` markers, each `size` squares wide.

    The markers are in the squares of the colour that varies more. On a board printed as a negative, that is black.
    """
    corners = np.unique(lattice.cells[:, None] - np.array([0, 1, 1j, 1 + 1j]))
    maps = local_maps(lattice, corners + (0.5 + 0.5j))
    side = marker_bits(dictionary).shape[1]
    y, x = (np.mgrid[:side, :side].reshape(2, -1) - (side - 1) / 2) * size / (side + 2)
    scale = scale_for(float(np.median(np.abs(maps[:, 1:3]).min(axis=1))), _MAX_SIDE)
    levels = pyramid.sample(maps @ np.array([np.ones_like(x), x, y, x * x, x * y, y * y]), scale)
    dark = is_even(corners)
    spreads = levels.std(axis=1)
    negative = np.median(spreads[dark]) > np.median(spreads[~dark])
    squares = corners[dark == negative] + (0.5 + 0.5j)
    correlations = _standardised(-levels[dark] if negative else levels[~dark]) @ _patterns(dictionary)[: 4 * count].T
    read = correlations.max(axis=1) > _MIN_CORRELATION
    ids, quarters = np.divmod(correlations.argmax(axis=1)[read], 4)
    return Markers(squares[read], ids, np.array([1, 1j, -1, -1j])[quarters])


def place_on_board(markers: Markers, cells: Complexes, target: Target) -> BoardPlacement | None:
    """Each marker votes for a rotation and a shift of the lattice's `cells`. None if they do not agree."""
    known = markers.ids < len(target.marker_cells)
    squares, ids, turns = markers.squares[known], markers.ids[known], markers.turns[known]
    shifts = target.marker_cells[ids] + (0.5 + 0.5j) - squares * turns
    for (turn, shift), votes in Counter(zip(turns, shifts, strict=True)).most_common(1):
        placed = cells * turn + shift
        agreed = votes >= max(_MIN_VOTES, _MIN_AGREEMENT * len(markers.ids))
        if agreed and (target.ids_at(placed) < 0).sum() <= _MAX_OFF_BOARD:
            return BoardPlacement(placed, votes)
    return None


def clear_radius(target: Target) -> float:
    """Squares from a corner within which the markers show only their black borders, which are symmetric about it."""
    size = target.marker_share
    return (1 - size) / 2 + size / (marker_bits(target.dictionary).shape[1] + 2)


@cache
def _patterns(dictionary: str) -> Floats:
    """A standardised row of bits for each of the four rotations of each marker."""
    bits = marker_bits(dictionary)
    turned = np.stack([np.rot90(bits, quarters, (1, 2)) for quarters in range(4)], axis=1)
    return _standardised(turned.reshape(4 * len(bits), -1).astype(float))


def _standardised(rows: Floats) -> Floats:
    """With a mean of 0 and a length of 1, so that a dot product is a correlation."""
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)


def corners_by_markers(pyramid: Pyramid, scale: float, target: Target) -> Lattice | None:
    """The rough pixels of the corners on which the two markers beside them agree, in the target's cells.

    At a slant or under glare, the margins about the markers are too thin to show saddles, but OpenCV finds the markers.
    """
    ids, outlines = _detect(pyramid.level(scale), target.dictionary)
    known = ids < len(target.marker_cells)
    if not known.any() or (~known).sum() > _MAX_FOREIGN:
        return None
    squares = np.array([_square_about(outline * scale, target.marker_share) for outline in outlines[known]])
    sides = np.abs(squares - np.roll(squares, 1, axis=1)).mean(axis=1).repeat(len(_SQUARE))
    cells = (target.marker_cells[ids[known], None] + _SQUARE).ravel()
    pixels = squares.ravel()
    order = np.argsort(cells)
    shared = cells[order[:-1]] == cells[order[1:]]
    first, second = order[:-1][shared], order[1:][shared]
    gaps = np.abs(pixels[first] - pixels[second]) / sides[first]
    if (gaps > _WRONG_LAYOUT_GAP).any() or len(np.unique(ids)) < len(ids):
        return None
    return Lattice(cells[first], (pixels[first] + pixels[second]) / 2).only(gaps < _MAX_GAP)


def _detect(image: Bytes, dictionary: str) -> tuple[Ints, Complexes]:
    """The markers' ids, and their (n, 4) corners."""
    modern = hasattr(cv2.aruco, "ArucoDetector")  # From OpenCV 4.7.
    settings = getattr(cv2.aruco, "DetectorParameters" if modern else "DetectorParameters_create")()
    settings.adaptiveThreshWinSizeMin = settings.adaptiveThreshWinSizeMax = _THRESHOLD_WINDOW
    settings.detectInvertedMarker = True
    codes = opencv_dictionary(dictionary)
    if modern:
        outlines, ids, _ = cv2.aruco.ArucoDetector(codes, settings).detectMarkers(image)
    else:
        outlines, ids, _ = vars(cv2.aruco)["detectMarkers"](image, codes, parameters=settings)
    return np.array([] if ids is None else ids, int).ravel(), np.reshape(outlines, (-1, 4, 2)) @ np.array([1, 1j])


def _square_about(outline: Complexes, size: float) -> Complexes:
    """The corners of the square of which a marker fills `size`, in the marker's perspective."""
    middle = 0.5 + 0.5j
    inner, seen, outer = (
        each.astype(np.complex64).view(np.float32).reshape(1, 4, 2)
        for each in (middle + (_SQUARE - middle) * size, outline, _SQUARE)
    )
    return cv2.perspectiveTransform(outer, cv2.getPerspectiveTransform(inner, seen))[0] @ np.array([1, 1j])
