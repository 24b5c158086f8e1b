"""Triangulation beside OpenCV's, and the commands on a small and a large table."""

import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks import Row, median_seconds
from benchmarks.stereo_cases import random_room
from robocal_ros.geometry.lens import unpack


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


def commands(count: int) -> Iterator[Row]:
    pixels, points = random_room(8).samples(count)
    with tempfile.TemporaryDirectory() as name:
        table, rig = Path(name, "samples.csv"), Path(name, "rig.yaml")
        np.savetxt(table, np.c_[pixels.view(float), points], "%.5f", ",", header="u1,v1,u2,v2,x,y,z", comments="")
        for arguments in (["fit", table, "--out", rig], ["locate", rig, table]):
            command = [Path(sys.executable).with_name("robocal"), "stereo", *arguments]
            seconds = median_seconds(partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL), 3)
            yield Row(f"robocal stereo {arguments[0]}, {count} rows", f"{seconds:.1f} s")


def measure() -> Iterator[Row]:
    cv2.setNumThreads(1)
    yield from map(triangulation, (1, 10_000))
    for count in (500, 100_000):
        yield from commands(count)
