"""From runs to segments: 4-connected regions of one class (Ußfeller, sections 3.3 and 3.4)."""

import math

import numpy as np

from robocal_ros.arrays import Ints, Table
from robocal_ros.imaging.colours import Colour
from robocal_ros.imaging.runs import CLASS, END, ROW, START, SampleGrid
from robocal_ros.kernels import inline_kernel, kernel, non_literal

SEGMENT = np.dtype([("u", "f4"), ("v", "f4"), ("area", "f4"), ("confidence", "f4"), ("color", "u1")], align=True)

_CLASSES = len(Colour)


@inline_kernel
def set_segment(segments: Table, i: int, at: complex, area: float, colour: int, confidence: float) -> None:
    segment = segments[i]
    segment["u"], segment["v"], segment["area"] = at.real, at.imag, area
    segment["color"], segment["confidence"] = colour, confidence


@inline_kernel
def centre_of(segment: np.void) -> complex:
    """In double precision, or every kernel that it is passed to would be compiled a second time."""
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

    Algorithms 2 and 3, mended: roots are followed all the way up, and runs that only meet at a corner stay apart.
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
def _accumulate(runs: Ints, labels: Ints, count: int, grid: SampleGrid, origin: float) -> Table:
    """Area, centre of gravity and class of the runs with each label."""
    areas, moments, classes = np.zeros(count), np.zeros(count, np.complex128), np.zeros(count, np.uint8)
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
    return _accumulate(runs, labels, count, grid, origin)


@kernel
def classes_in_circle(runs: Ints, grid: SampleGrid, origin: float, centre: complex, radius: float) -> Table:
    """One segment per class, by value: all of that class within `radius` pixels of `centre` (section 3.4)."""
    middle = (centre - complex(grid.x0 + origin, grid.y0 + origin)) * (1 / grid.stride)
    inside, labels = runs.copy(), np.empty(len(runs), np.int64)
    for i in range(len(runs)):
        reach = math.sqrt(max((radius / grid.stride) ** 2 - (runs[i, ROW] - middle.imag) ** 2, 0.0))
        inside[i, START] = max(runs[i, START], math.ceil(middle.real - reach))
        inside[i, END] = min(runs[i, END], math.ceil(middle.real + reach))
        labels[i] = runs[i, CLASS]
    return _accumulate(inside, labels, non_literal(_CLASSES), grid, origin)
