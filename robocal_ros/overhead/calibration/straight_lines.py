"""The straight lines of an image, and the distortion that makes them straightest.

*Undistorted* coordinates are complex. They start at the optical axis, and their unit is half the image's diagonal.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats
from robocal_ros.field_lines.view import FieldView
from robocal_ros.geometry.lens import Lens, pack, unproject_pixels
from robocal_ros.overhead.calibration.model import as_complex
from robocal_ros.overhead.calibration.view import REFERENCE_HALF_DIAGONAL

Undistortion = Callable[[Complexes], Complexes]  # From pixels u + iv to undistorted coordinates.

# The distortion
# The term k of the division model, d / (1 + k |d|²): from nearly a fisheye's barrel to a strong pincushion.
_DIVISION_TERMS = np.arange(-0.7, 0.31, 0.02)
_MIN_PIECE_LENGTH = 8  # Reference pixels. A shorter piece of a stroke has hardly any direction.
_MAX_PIECES = 240  # The longest are used. Every pair of them is compared, so this bounds the time.
_USUAL_ANGLE = math.radians(0.7)  # Between a piece and the straight line that it is a piece of.

# Joining pieces into lines
_MAX_ANGLE = math.radians(4)  # A piece at a greater angle to a line is not part of it.
_MAX_OFFSET = 3 / REFERENCE_HALF_DIAGONAL  # Half diagonals. Nor is a piece that lies farther from it.
_MIN_LINE_LENGTH = 30 / REFERENCE_HALF_DIAGONAL  # Half diagonals, which is about one piece.
_MAX_LINES = 14  # A whole field has twelve. With fewer, the barriers around a field would crowd out its own lines.


def undistortion(view: FieldView, lens: Lens | None) -> Undistortion:
    """That of the `lens`. Without one, it is the division model under which most pairs of pieces lie in line."""
    if lens:
        return partial(_by_lens, view, lens)
    ends = _piece_ends(view)
    # Near pieces are in line under any distortion, so pairs count by their distance in the image.
    distances = np.abs(ends[0] - ends[0, :, None])
    candidates = [partial(_by_division, view, term) for term in _DIVISION_TERMS]
    return max(candidates, key=lambda each: np.sum(distances / (1 + (_angles(each(ends)) / _USUAL_ANGLE) ** 2) ** 2))


def straight_lines(view: FieldView, undistort: Undistortion) -> Complexes:
    """(2, n) undistorted ends of the longest lines."""
    ends = undistort(_piece_ends(view).ravel()).reshape(2, -1)
    ends = ends[:, np.isfinite(ends).all(axis=0)]
    middles, steps = ends.mean(axis=0), ends[1] - ends[0]
    lengths = np.abs(steps)
    # Each piece proposes the line through those that are in line with it, and then through those that lie on that.
    members = (_angles(ends) < _MAX_ANGLE / 2) | np.eye(len(middles), dtype=bool)
    for _ in range(2):
        centres, along = _fit_lines(ends, members)
        offsets = (middles - centres[:, None]) / along[:, None]
        members = (np.abs(offsets.imag) < _MAX_OFFSET) & (np.abs((steps / along[:, None]).imag) < _MAX_ANGLE * lengths)
    lines: list[Complexes] = []
    while len(lines) < _MAX_LINES and (support := members @ lengths).max(initial=0) > _MIN_LINE_LENGTH:
        best = support.argmax()
        extent = ((ends[:, members[best]] - centres[best]) / along[best]).real
        lines.append(centres[best] + along[best] * np.array([extent.min(), extent.max()]))
        members &= ~members[best]
    return np.array(lines, np.complex128).reshape(-1, 2).T


def _by_lens(view: FieldView, lens: Lens, pixels: Complexes) -> Complexes:
    x, y, z = unproject_pixels(pack(lens), pixels).T
    return (x + 1j * y) * (lens.matrix[0, 0] / view.half_diagonal / np.where(z > 0, z, np.nan))


def _by_division(view: FieldView, term: float, pixels: Complexes) -> Complexes:
    offsets = (pixels - view.middle) / view.half_diagonal
    return offsets / (1 + term * np.minimum(np.abs(offsets) ** 2, 1.2))  # a given corner may lie outside the image


def _piece_ends(view: FieldView) -> Complexes:
    """(2, n) pixels: the ends of the longest pieces of strokes, from the second moments of their points."""
    pieces = np.unique(view.strokes, return_inverse=True)[1]

    def mean(values: Complexes) -> Complexes:
        sums = np.column_stack([np.bincount(pieces, values.real), np.bincount(pieces, values.imag)])
        return as_complex(sums / np.bincount(pieces)[:, None])

    middles = mean(view.pixels)
    halves = np.sqrt(3 * mean((view.pixels - middles[pieces]) ** 2))
    longest = np.argsort(-np.abs(halves))[:_MAX_PIECES]
    longest = longest[2 * np.abs(halves[longest]) > _MIN_PIECE_LENGTH * view.pixel_scale]
    return middles[longest] + np.array([[-1], [1]]) * halves[longest]


def _angles(ends: Complexes) -> Floats:
    """(n, n): the sine of the greater angle between two pieces and the chord that joins them."""
    middles, steps = ends.mean(axis=0), ends[1] - ends[0]
    chords = middles - middles[:, None]
    sines = np.abs((chords * (steps.conj() / np.abs(steps))).imag) / (np.abs(chords) + 1e-12)
    return np.maximum(sines, sines.T)


def _fit_lines(ends: Complexes, members: Bools) -> tuple[Complexes, Complexes]:
    """For each row of `members`, a point on the line that fits those pieces best, and its direction."""
    weights = members * np.abs(ends[1] - ends[0])
    weights /= weights.sum(axis=1, keepdims=True) + 1e-12
    centres = weights @ ends.mean(axis=0)
    return centres, np.exp(0.5j * np.angle(weights @ np.mean(ends**2, axis=0) - centres**2))
