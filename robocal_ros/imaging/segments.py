"""From runs to segments: 4-connected regions of one class (Ußfeller, sections 3.3 and 3.4)."""

import numpy as np

from robocal_ros.arrays import Ints, Table
from robocal_ros.imaging.runs import CLASS, END, ROW, START, SampleGrid
from robocal_ros.kernels import inline_kernel, kernel

SEGMENT = np.dtype([("u", "f4"), ("v", "f4"), ("area", "f4"), ("confidence", "f4"), ("color", "u1")], align=True)
"""The centroid (u, v) and the area are in pixels, `confidence` is from 0 to 1, and `color` is a Colour."""


@inline_kernel
def set_segment(segments: Table, i: int, at: complex, area: float, colour: int, confidence: float) -> None:
    segment = segments[i]
    segment["u"], segment["v"], segment["area"] = at.real, at.imag, area
    segment["color"], segment["confidence"] = colour, confidence


@inline_kernel
def centre_of(segment: np.void) -> complex:
    """The centroid as u + iv. Adding 0j gives double precision, so that no kernel is compiled for a second type."""
    return complex(segment["u"], segment["v"]) + 0j


@inline_kernel
def _root(parents: Ints, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@kernel
def label_runs(runs: Ints) -> tuple[Ints, int]:
    """The segment of each run, numbered in reading order, and the number of segments.

    This is union-find. Unlike in algorithms 2 and 3, roots are followed to the top, and runs that meet only at a corner
    stay apart.
    """
    parents = np.arange(len(runs))
    above = 0
    for run in range(len(runs)):
        row = runs[run, ROW] - 1
        while runs[above, ROW] < row or (runs[above, ROW] == row and runs[above, END] <= runs[run, START]):
            above += 1
        other = above
        while runs[other, ROW] == row and runs[other, START] < runs[run, END]:
            if runs[other, CLASS] == runs[run, CLASS]:
                a, b = _root(parents, other), _root(parents, run)
                parents[max(a, b)] = min(a, b)
            other += 1
    count = 0
    for run in range(len(runs)):  # a parent comes before its child, so it has its label by now
        is_root = parents[run] == run
        parents[run] = count if is_root else parents[parents[run]]
        count += is_root
    return parents, count


@kernel
def segments_of_runs(runs: Ints, labels: Ints, count: int, grid: SampleGrid, origin: float) -> Table:
    """One SEGMENT row for each of `count` labels, from the runs that have that label."""
    areas = np.zeros(count)
    moments = np.zeros(count, np.complex128)
    classes = np.zeros(count, np.uint8)
    for i in range(len(runs)):
        length = max(runs[i, END] - runs[i, START], 0)
        areas[labels[i]] += length
        moments[labels[i]] += length * complex((runs[i, START] + runs[i, END] - 1) / 2, runs[i, ROW])
        classes[labels[i]] = runs[i, CLASS]
    segments = np.zeros(count, SEGMENT)
    for i in range(count):
        at = complex(grid.x0 + origin, grid.y0 + origin) + moments[i] * (grid.stride / max(areas[i], 1.0))
        set_segment(segments, i, at, areas[i] * grid.stride**2, classes[i], 1.0)
    return segments


@kernel
def unite_runs(runs: Ints, grid: SampleGrid, origin: float) -> Table:
    """The segments, in pixels. `origin` is that of the raster from which the runs came."""
    labels, count = label_runs(runs)
    return segments_of_runs(runs, labels, count, grid, origin)
