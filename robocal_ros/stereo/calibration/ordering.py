"""Which of a few like points in one camera is which in the others."""

from collections.abc import Sequence

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints
from robocal_ros.geometry.triangulation import COLUMNS, ERROR, triangulate

_NO_MEETING = 1e3
"""Pixels."""


def in_common_order(cameras: Floats, pixels: Complexes, orders: Sequence[Ints]) -> Complexes:
    """(moments, points, cameras) pixels, with each camera's in that of the `orders` in which the rays meet best."""
    ordered = np.full_like(pixels, np.nan)
    for camera in range(len(cameras)):
        trials, misses = pixels[:, :, camera][:, np.array(orders)], []
        for trial in trials.swapaxes(0, 1):
            ordered[:, :, camera] = trial
            misses.append(np.nan_to_num(triangulated(cameras, ordered)[:, :, ERROR], nan=_NO_MEETING).sum(axis=1))
        ordered[:, :, camera] = trials[np.arange(len(trials)), np.argmin(misses, axis=0)]
    return ordered


def triangulated(cameras: Floats, pixels: Complexes) -> Floats:
    """(moments, points, COLUMNS)."""
    return triangulate(cameras, np.ascontiguousarray(pixels).reshape(-1, len(cameras))).reshape(
        -1, pixels.shape[1], COLUMNS
    )
