"""Triangulation beside OpenCV's."""

import timeit
from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks import Row
from robocal_ros.geometry.lens import unpack
from robocal_ros.sim.scenarios.stereo import random_room


def triangulation(count: int) -> Row:
    room = random_room(7)
    rig, pixels = room.true_rig(), room.samples(count)[0]
    (k1, d1, _), (k2, d2, _) = map(unpack, room.lenses)
    first, second = room.camera_from_world
    left, right = (column.copy().view(float).reshape(-1, 1, 2) for column in pixels.T)
    d1, d2 = d1[:5].copy(), d2[:5].copy()

    def opencv() -> object:
        return cv2.triangulatePoints(
            first, second, cv2.undistortPoints(left, k1, d1), cv2.undistortPoints(right, k2, d2)
        )

    calls = max(20_000 // count, 1)
    runs = [[timeit.timeit(work, number=calls) for work in (lambda: rig.locate(pixels), opencv)] for _ in range(15)]
    ours, theirs = 1e6 * np.median(runs, axis=0) / calls / count
    return Row(
        f"Rig.locate with covariances, {count} at a time",
        f"{ours:.2f} µs a point, {theirs / ours:.1f} times as fast",
        f"undistortPoints and triangulatePoints: {theirs:.2f} µs",
    )


def measure() -> Iterator[Row]:
    return map(triangulation, (1, 10_000))
