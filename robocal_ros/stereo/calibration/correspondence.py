"""Finds which point in one camera is which in the others, for a few points that look alike."""

from collections.abc import Sequence

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints
from robocal_ros.geometry.triangulation import COLUMNS, ERROR, triangulate

_NO_MEETING = 1e3  # Pixels. The error that counts for rays that do not meet: more than any real one.


def match_across_cameras(cameras: Floats, pixels: Complexes, orders: Sequence[Ints]) -> Complexes:
    """Reorder (moments, points, cameras) pixels so that each point is the same one in every camera.

    `orders` are the permutations to try. Camera by camera, the one with the least reprojection error is chosen.
    """
    ordered = np.full_like(pixels, np.nan)
    for camera in range(len(cameras)):
        trials = pixels[:, :, camera][:, np.array(orders)]
        costs = []
        for trial in trials.swapaxes(0, 1):
            ordered[:, :, camera] = trial
            errors = triangulate_groups(cameras, ordered)[:, :, ERROR]
            costs.append(np.nan_to_num(errors, nan=_NO_MEETING).sum(axis=1))
        ordered[:, :, camera] = trials[np.arange(len(trials)), np.argmin(costs, axis=0)]
    return ordered


def triangulate_groups(cameras: Floats, pixels: Complexes) -> Floats:
    """(moments, points, COLUMNS) results of `triangulate`, from (moments, points, cameras) pixels."""
    rows = np.ascontiguousarray(pixels).reshape(-1, len(cameras))
    return triangulate(cameras, rows).reshape(-1, pixels.shape[1], COLUMNS)
