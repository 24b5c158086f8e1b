"""Strokes: runs of line points that continue one another."""

import math

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from robocal_ros.arrays import Bools, Floats, Ints
from robocal_ros.field_lines.points import CARPET_SIDES, NORMAL_U, NORMAL_V, WIDTH

_LINK_OFFSET, _LINK_TURN = 0.7, math.cos(math.radians(25))
"""Neighbours on one stroke lie within this many pixels, plus a tenth of its width, of each other's tangent, and turn
by no more than this."""
_LEAST_SIDES = 0.6
"""Sides with carpet, on average along a stroke. Even the outermost line has one for most of its length."""


def link_strokes(points: Floats, spacing: int) -> Ints:
    """A label for each point, shared by points that continue one another."""
    first, second = cKDTree(points[:, :2]).query_pairs(2 * spacing + 3, output_type="ndarray").T
    normals, step = points[:, NORMAL_U : NORMAL_V + 1], points[first, :2] - points[second, :2]
    offset = np.maximum(*(np.abs(np.sum(step * normals[end], axis=1)) for end in (first, second)))
    linked = (offset < _LINK_OFFSET + 0.1 * points[first, WIDTH]) & (
        np.abs(np.sum(normals[first] * normals[second], axis=1)) > _LINK_TURN
    )
    links = coo_matrix((np.ones(linked.sum()), (first[linked], second[linked])), (len(points), len(points)))
    return connected_components(links, directed=False)[1]


def mean_along(strokes: Ints, values: Floats) -> Floats:
    """For each point, the mean of the `values` of the points that share its label."""
    return (np.bincount(strokes, values) / np.bincount(strokes))[strokes]


def are_lines(points: Floats, strokes: Ints, lengths: Floats, shortest: Floats | float, slenderness: float) -> Bools:
    """Which points are of strokes on the carpet that are `shortest` pixels and `slenderness` widths long.

    `lengths` are the pixels of line that each point stands for.
    """
    widths, sides = mean_along(strokes, points[:, WIDTH]), mean_along(strokes, points[:, CARPET_SIDES])
    long = np.bincount(strokes, lengths)[strokes] >= np.maximum(shortest, slenderness * widths)
    return long & (sides >= _LEAST_SIDES)


def cut_strokes(points: Floats, strokes: Ints, side: float) -> Ints:
    """A label for each piece into which a grid of that many pixels cuts the strokes."""
    cells = np.column_stack([strokes, points[:, :2] // side]).astype(np.int64)
    return np.unique(cells @ (2**32, 2**16, 1), return_inverse=True)[1]
