"""Which part of an image the board has visited."""

from collections.abc import Iterable

import cv2
import numpy as np

from robocal_ros.arrays import Complexes, Ints

CELLS = 48, 64
"""Rows and columns of the grid on which visits are counted."""


def visits(views: Iterable[Complexes], size: tuple[int, int]) -> Ints:
    """For each cell, the number of views whose points surround it."""
    counts = np.zeros(CELLS, int)
    for pixels in views:
        cells = (np.column_stack([pixels.real, pixels.imag]) + 0.5) / size * CELLS[::-1] - 0.5
        counts += cv2.fillConvexPoly(np.zeros(CELLS, np.uint8), cv2.convexHull(cells.round().astype(np.int32)), 1)
    return counts
