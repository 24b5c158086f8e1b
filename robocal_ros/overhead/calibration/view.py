"""What one image offers to a calibration: points on its long, bright lines."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Floats, Ints
from robocal_ros.errors import RefusedError
from robocal_ros.field_lines.points import NORMAL_U, NORMAL_V, WIDTH, find_line_points
from robocal_ros.field_lines.strokes import are_lines, cut_strokes, link_strokes, mean_along
from robocal_ros.imaging.carpet import Carpet, learn_carpet

HALF_DIAGONAL = 500
"""Units, in which tolerances are stated. A unit is a pixel of an 800x600 image."""
_SHORTEST_STROKE, _SLENDERNESS = 12, 4
"""Units, and widths. Shorter strokes are markers, paper, lettering and glints."""
_FAINTEST = 0.2
"""Of the usual stroke's contrast. Fainter ones are seams, and the traces of lines that were taken up."""
_PIECE = 30
"""Units. A piece of a stroke this long is as good as straight, and its points err together."""
_FEWEST_POINTS = 200
_MOST_POINTS = 20_000
"""A field's lines give up to 8,000. This bounds the time that a striped floor takes."""


@dataclass(frozen=True)
class FieldView:
    bgr: Bytes
    carpet: Carpet
    points: Floats
    """(n, 7) line points."""
    pieces: Ints
    """(n,) which short piece of a stroke each point belongs to."""
    lengths: Floats
    """(n,) the pixels of line that each point stands for."""
    unit: float
    """Pixels."""

    @property
    def size(self) -> tuple[int, int]:
        return self.bgr.shape[1], self.bgr.shape[0]

    @property
    def middle(self) -> complex:
        return (complex(*self.size) - 1 - 1j) / 2

    @property
    def radius(self) -> float:
        """Pixels from the middle to a corner."""
        return HALF_DIAGONAL * self.unit

    @property
    def pixels(self) -> Complexes:
        return self.points[:, :2] @ (1, 1j)

    def thinned(self, count: int) -> "FieldView":
        """With about that many of the points, spread evenly."""
        every = -(-len(self.points) // count)
        points, pieces = self.points[::every].copy(), self.pieces[::every]
        return FieldView(self.bgr, self.carpet, points, pieces, every * self.lengths[::every], self.unit)


def overhead_view(bgr: Bytes) -> FieldView:
    unit = math.hypot(*bgr.shape[:2]) / (2 * HALF_DIAGONAL)
    carpet, spacing = learn_carpet(bgr), max(round(unit), 1)
    points = find_line_points(bgr, carpet, spacing)
    strokes = link_strokes(points, spacing)
    lengths = spacing / np.abs(points[:, NORMAL_U : NORMAL_V + 1]).max(axis=1)
    keep = are_lines(points, strokes, lengths, _SHORTEST_STROKE * unit, _SLENDERNESS)
    if keep.sum() < _FEWEST_POINTS:
        raise RefusedError("too few field lines are seen in the image; check the camera's aim, focus and exposure")
    contrast = mean_along(strokes, _contrasts(bgr, points))
    keep &= contrast >= min(_FAINTEST * np.median(contrast[keep]), contrast[keep].max())
    points, pieces = points[keep], cut_strokes(points[keep], strokes[keep], _PIECE * unit)
    order = np.argsort(pieces, kind="stable")
    return FieldView(bgr, carpet, points[order], pieces[order], lengths[keep][order], unit).thinned(_MOST_POINTS)


def _contrasts(bgr: Bytes, points: Floats) -> Floats:
    """How much brighter each point is than the brighter of its two sides, as a share of that."""
    grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    beside = (points[:, [WIDTH]] + 2) * points[:, NORMAL_U : NORMAL_V + 1]
    u, v = np.rint([points[:, :2] + side * beside for side in (0, -1, 1)]).astype(int).T
    levels = grey[v.clip(0, len(grey) - 1), u.clip(0, grey.shape[1] - 1)] + 4.0  # black is not infinitely dark
    return levels[:, 0] / levels[:, 1:].max(axis=1) - 1
