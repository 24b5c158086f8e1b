"""Interpolation, amplification, classification and run-length encoding in one pass (Ußfeller, algorithm 1)."""

from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bytes, Floats, Ints
from robocal_ros.imaging.colour_table import CELL, LEVELS
from robocal_ros.imaging.gain import GAIN_CELL
from robocal_ros.imaging.sampling import Raster, sample_row
from robocal_ros.kernels import float32, int32, kernel, leaf_kernel, non_literal

ROW, START, END, CLASS = range(4)
"""The columns of an array of runs. A run covers the grid's columns from START up to, but not including, END."""


class Classifier(NamedTuple):
    """A sample's colour is multiplied by `gain` and `level`, and its class is then looked up in `table`."""

    gain: Floats  # (rows, columns): the gain map.
    level: Floats  # (3,): a factor for each channel, for exposure and white balance.
    table: Bytes  # (LEVELS, LEVELS, LEVELS): the colour table.


class SampleGrid(NamedTuple):
    """Every `stride`-th sample from (x0, y0) on, all inside the frame."""

    x0: int
    y0: int
    stride: int
    columns: int
    rows: int


def whole_grid(raster: Raster, stride: int) -> SampleGrid:
    start = stride // 2
    return SampleGrid(start, start, stride, -((start - raster.width) // stride), -((start - raster.height) // stride))


@kernel
def encode_runs(raster: Raster, classifier: Classifier, grid: SampleGrid) -> Ints:
    """(n, 4): the runs of every class but residue, in reading order."""
    x0, y0, stride, columns, rows = grid
    table = classifier.table.reshape(-1)
    colours = np.empty((3, columns), np.float32)
    gains = np.empty(columns, np.float32)
    cells = np.empty(columns, np.uint16)
    classes = np.zeros(columns + 8 - columns % 8, np.uint8)
    blocks = classes.view(np.uint64)
    runs = np.empty((4 * columns, 4), np.int32)
    count = non_literal(0)
    gain_row = -1
    for row in range(rows):
        y = y0 + row * stride
        if y // GAIN_CELL != gain_row:
            gain_row = y // GAIN_CELL
            column = 0
            for cell in range(x0 // GAIN_CELL, classifier.gain.shape[1]):
                end = min(((cell + 1) * GAIN_CELL - x0 + stride - 1) // stride, columns)
                gains[column:end] = classifier.gain[gain_row, cell]
                column = end
        sample_row(raster, x0, y, stride, colours)
        _table_cells(colours, gains, classifier.level, cells)
        for column in range(columns):
            classes[column] = table[cells[column]]
        if count + columns > len(runs):
            runs = np.concatenate((runs, runs))
        count = _append_runs(classes, blocks, row, runs, count)
    return runs[:count]


@leaf_kernel
def _table_cells(colours: Floats, gains: Floats, level: Floats, cells: Ints) -> None:
    red, green, blue = float32(level[0] / CELL), float32(level[1] / CELL), float32(level[2] / CELL)
    top = float32(LEVELS - 1)
    for i in range(len(cells)):
        r = colours[0, i] * gains[i] * red
        g = colours[1, i] * gains[i] * green
        b = colours[2, i] * gains[i] * blue
        r, g, b = int32(r if r < top else top), int32(g if g < top else top), int32(b if b < top else top)
        cells[i] = (r * LEVELS + g) * LEVELS + b


@leaf_kernel
def _append_runs(classes: Bytes, blocks: Ints, row: int, runs: Ints, count: int) -> int:
    """Add one row's runs after the first `count`, and return the new count. `classes` must end in residue.

    `blocks` is the same memory as 64-bit words, so that eight samples of residue are skipped at once.
    """
    current = start = 0
    for block in range(len(blocks)):
        if current or blocks[block]:
            for column in range(8 * block, 8 * block + 8):
                if classes[column] != current:
                    if current:
                        runs[count, ROW], runs[count, START], runs[count, END] = row, start, column
                        runs[count, CLASS] = current
                        count += 1
                    current, start = classes[column], column
    return count


@kernel
def paint_runs(runs: Ints, grid: SampleGrid) -> Bytes:
    """(rows, columns): the class of each sample."""
    classes = np.zeros((grid.rows, grid.columns), np.uint8)
    for i in range(len(runs)):
        classes[runs[i, ROW], runs[i, START] : runs[i, END]] = runs[i, CLASS]
    return classes
