"""The straight lines of an image, and the distortion that makes them straightest.

*Flat* coordinates are free of distortion, start at the optical axis, and have half the image's diagonal as their unit.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats
from robocal_ros.geometry.lens import Lens, pack, unproject_pixels
from robocal_ros.overhead.calibration.model import as_complex
from robocal_ros.overhead.calibration.view import HALF_DIAGONAL, FieldView

Flatten = Callable[[Complexes], Complexes]
"""From pixels to flat coordinates."""

_BENDS = np.arange(-0.7, 0.31, 0.02)
"""Of the division model, flat = d / (1 + bend |d|²): from nearly a fisheye's barrel to a strong pincushion."""
_SHORTEST_PIECE = 8
"""Units. A shorter one has no direction to speak of."""
_MOST_PIECES = 240
_IN_LINE, _ALIGNED = math.radians(0.7), math.radians(4)
"""The usual angle, and the greatest, between a piece and the straight line that it is a piece of."""
_ON_LINE = 3 / HALF_DIAGONAL
_SHORTEST_LINE = 30 / HALF_DIAGONAL
_MOST_LINES = 14
"""A whole field has twelve. Fewer would let the barriers around a field crowd its own lines out."""


def by_lens(view: FieldView, lens: Lens) -> Flatten:
    def flatten(pixels: Complexes) -> Complexes:
        x, y, z = unproject_pixels(pack(lens), pixels).T
        return (x + 1j * y) * (lens.matrix[0, 0] / view.radius / np.where(z > 0, z, np.nan))

    return flatten


def by_straightness(view: FieldView) -> Flatten:
    """Pieces of one line point at each other; the bend is taken under which most pairs of pieces do."""
    rivals = [partial(_divided, view, bend) for bend in _BENDS]
    ends = _piece_ends(view)
    # Near pieces are in line under any bend, so pairs count by their distance in the image.
    distances = np.abs(ends[0] - ends[0, :, None])
    return max(rivals, key=lambda flatten: np.sum(distances / (1 + (_kinks(flatten(ends)) / _IN_LINE) ** 2) ** 2))


def straight_lines(view: FieldView, flatten: Flatten) -> Complexes:
    """(2, n) flat ends of the longest lines."""
    ends = flatten(_piece_ends(view).ravel()).reshape(2, -1)
    ends = ends[:, np.isfinite(ends).all(axis=0)]
    middles, steps = ends.mean(axis=0), ends[1] - ends[0]
    lengths = np.abs(steps)
    # Each piece proposes the line through those that are in line with it, and then through those that lie on that.
    members = (_kinks(ends) < _ALIGNED / 2) | np.eye(len(middles), dtype=bool)
    for _ in range(2):
        centres, along = _through(ends, members)
        offsets = (middles - centres[:, None]) / along[:, None]
        members = (np.abs(offsets.imag) < _ON_LINE) & (np.abs((steps / along[:, None]).imag) < _ALIGNED * lengths)
    lines: list[Complexes] = []
    while len(lines) < _MOST_LINES and (support := members @ lengths).max(initial=0) > _SHORTEST_LINE:
        best = support.argmax()
        reach = ((ends[:, members[best]] - centres[best]) / along[best]).real
        lines.append(centres[best] + along[best] * np.array([reach.min(), reach.max()]))
        members &= ~members[best]
    return np.array(lines, np.complex128).reshape(-1, 2).T


def _divided(view: FieldView, bend: float, pixels: Complexes) -> Complexes:
    offsets = (pixels - view.middle) / view.radius
    return offsets / (1 + bend * np.minimum(np.abs(offsets) ** 2, 1.2))  # a given corner may lie outside the image


def _piece_ends(view: FieldView) -> Complexes:
    """(2, n) pixels, for the longest pieces."""
    pieces = np.unique(view.pieces, return_inverse=True)[1]

    def mean(values: Complexes) -> Complexes:
        sums = np.column_stack([np.bincount(pieces, values.real), np.bincount(pieces, values.imag)])
        return as_complex(sums / np.bincount(pieces)[:, None])

    middles = mean(view.pixels)
    halves = np.sqrt(3 * mean((view.pixels - middles[pieces]) ** 2))
    longest = np.argsort(-np.abs(halves))[:_MOST_PIECES]
    longest = longest[2 * np.abs(halves[longest]) > _SHORTEST_PIECE * view.unit]
    return middles[longest] + np.array([[-1], [1]]) * halves[longest]


def _kinks(ends: Complexes) -> Floats:
    """(n, n): the sine of the greater angle between two pieces and the chord that joins them."""
    middles, steps = ends.mean(axis=0), ends[1] - ends[0]
    chords = middles - middles[:, None]
    sines = np.abs((chords * (steps.conj() / np.abs(steps))).imag) / (np.abs(chords) + 1e-12)
    return np.maximum(sines, sines.T)


def _through(ends: Complexes, members: Bools) -> tuple[Complexes, Complexes]:
    """For each row of `members`, a point on the line that fits those pieces best, and its direction."""
    weights = members * np.abs(ends[1] - ends[0])
    weights /= weights.sum(axis=1, keepdims=True) + 1e-12
    centres = weights @ ends.mean(axis=0)
    return centres, np.exp(0.5j * np.angle(weights @ np.mean(ends**2, axis=0) - centres**2))
