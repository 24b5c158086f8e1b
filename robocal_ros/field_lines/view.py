"""The line points of one image, joined into strokes."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from robocal_ros.arrays import Bools, Bytes, Complexes, Floats, Ints
from robocal_ros.field_lines.points import CARPET_SIDES, NORMAL, WIDTH
from robocal_ros.imaging.carpet import Carpet

# Pixels, plus a tenth of the line's width. Neighbours on one stroke lie this near to each other's tangent.
_MAX_LINK_OFFSET = 0.7
_MAX_LINK_ANGLE = math.radians(25)  # Between the normals of neighbours. A sharper turn is a corner or a crossing.
_MIN_CARPET_SIDES = 0.6  # Sides, averaged along a stroke. Even the outermost line mostly has carpet on one side.


@dataclass(frozen=True)
class FieldView:
    bgr: Bytes
    carpet: Carpet
    points: Floats  # (n, 7) line points.
    strokes: Ints  # (n,) the label of each point's stroke.
    lengths: Floats  # (n,) the pixels of line that each point stands for.
    pixel_scale: float  # Pixels of this image in one reference pixel.

    @property
    def size(self) -> tuple[int, int]:
        """The image's width and height."""
        return self.bgr.shape[1], self.bgr.shape[0]

    @property
    def middle(self) -> complex:
        """The pixel u + iv in the middle of the image."""
        return (complex(*self.size) - 1 - 1j) / 2

    @property
    def half_diagonal(self) -> float:
        """Pixels from the middle of the image to a corner."""
        return math.hypot(*self.size) / 2

    @property
    def pixels(self) -> Complexes:
        """(n,) the line points as u + iv."""
        return self.points[:, :2] @ (1, 1j)

    def subset(self, chosen: Bools | Ints) -> "FieldView":
        return replace(self, points=self.points[chosen], strokes=self.strokes[chosen], lengths=self.lengths[chosen])

    def thinned(self, count: int) -> "FieldView":
        """With at most `count` of the points, spread evenly. Each then stands for a longer piece of line."""
        every = math.ceil(len(self.points) / count)
        return replace(self, lengths=every * self.lengths).subset(np.arange(0, len(self.points), every))

    def on_long_strokes(self, min_length: Floats | float, min_widths: float) -> Bools:
        """(n,) whether a point's stroke lies on the carpet, and is `min_length` reference pixels long and
        `min_widths` times as long as it is wide."""
        widths = mean_by_label(self.strokes, self.points[:, WIDTH])
        lengths = np.bincount(self.strokes, self.lengths)[self.strokes]
        on_carpet = mean_by_label(self.strokes, self.points[:, CARPET_SIDES]) >= _MIN_CARPET_SIDES
        return on_carpet & (lengths >= np.maximum(min_length * self.pixel_scale, min_widths * widths))


def link_strokes(points: Floats, spacing: int) -> Ints:
    """(n,) the label of each point's stroke, for (n, 7) line points from every `spacing`th row and column."""
    first, second = cKDTree(points[:, :2]).query_pairs(2 * spacing + 3, output_type="ndarray").T
    normals = points[:, NORMAL]
    step = points[first, :2] - points[second, :2]
    offset = np.maximum(*(np.abs(np.sum(step * normals[end], axis=1)) for end in (first, second)))
    parallel = np.abs(np.sum(normals[first] * normals[second], axis=1)) > math.cos(_MAX_LINK_ANGLE)
    linked = parallel & (offset < _MAX_LINK_OFFSET + 0.1 * points[first, WIDTH])
    links = coo_matrix((np.ones(linked.sum()), (first[linked], second[linked])), (len(points), len(points)))
    return connected_components(links, directed=False)[1]


def cut_strokes(points: Floats, strokes: Ints, side: float) -> Ints:
    """(n,) the label of each point's piece, when a grid with cells of `side` pixels cuts the strokes into pieces."""
    cells = np.column_stack([strokes, points[:, :2] // side]).astype(np.int64)
    return np.unique(cells @ (2**32, 2**16, 1), return_inverse=True)[1]


def mean_by_label(labels: Ints, values: Floats) -> Floats:
    """(n,) for each point, the mean of the (n,) `values` of all points that share its label."""
    return np.bincount(labels, values)[labels] / np.bincount(labels)[labels]
