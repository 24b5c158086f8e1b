"""Lattices that fill a rectangle, whatever its size: the candidates for a chessboard or a grid of circles."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes
from robocal_ros.camera.targets.blobs import blob_lattices
from robocal_ros.camera.targets.lattice import SQUARE, Lattice, cross, extent, local_maps, without_strays
from robocal_ros.camera.targets.pyramid import Pyramid
from robocal_ros.camera.targets.saddles import corner_lattices
from robocal_ros.camera.targets.target import Kind, at_origin, is_even

MIN_SEEN = 0.85
"""The share of a grid's points that must be seen; glare or a thumb may hide the rest."""
_PROBES: dict[Kind, tuple[float, float, float, float]] = {
    "chessboard": (0.75, 2, 0.5, 1),
    "circles": (0, 1, 0, 0.5),
    "acircles": (1, 2, 0, 1),
}
"""Cells. A line along a grid's side on which dark and light alternate: how far inside it lies, how far from there it
would repeat, where it starts, and its step."""
_MIN_STEP = 8.0, 0.4
"""Where the pattern goes on, a step between probes has these grey levels and this share of the step inside."""
_ORIGINAL = 2.5
"""A board is at least this many times as wide as the camera's picture of it on a screen behind."""
_GOES_ON = 0.7
"""The share of a side's steps that repeat, from which the grid is part of a larger one."""

_PAIRS = np.array(list(product([complex(x, y) for x, y in product(range(-3, 4), repeat=2)], repeat=2)))
_BASES: dict[Kind, Complexes] = {
    "circles": _PAIRS[cross(*_PAIRS.T) == 1],
    "acircles": _PAIRS[(cross(*_PAIRS.T) == 2) & is_even(_PAIRS).all(axis=1)],
}
"""Pairs of short steps that reach every point of a grid."""


class TargetGrid(NamedTuple):
    lattice: Lattice
    """Its axes run along the grid's sides."""
    ellipses: Complexes | None = None
    polarity: int = 0
    """These two are as in `blob_lattices`."""


def grids_at(pyramid: Pyramid, scale: float, kind: Kind, fewest: float) -> Iterator[TargetGrid]:
    """Those of at least `fewest` points that one level shows, in the image's pixels."""
    for grid in (_corner_grids if kind == "chessboard" else _blob_grids)(pyramid, scale, kind, fewest):
        cells = grid.lattice.cells
        if len(cells) < max(fewest, SQUARE) or min(sides := extent(cells)) < 2:
            continue
        if len(cells) >= MIN_SEEN * sides[0] * sides[1] / (1 + (kind == "acircles")):
            yield grid


def _corner_grids(pyramid: Pyramid, scale: float, kind: Kind, fewest: float) -> Iterator[TargetGrid]:
    for lattice in corner_lattices(pyramid, scale):
        if len(lattice.cells) >= fewest:
            yield TargetGrid(lattice.only(without_strays(lattice.cells)))


def _blob_grids(pyramid: Pyramid, scale: float, kind: Kind, fewest: float) -> Iterator[TargetGrid]:
    image = pyramid.smooth(scale) if scale == 1 else pyramid.level(scale)  # resampling has smoothed the others
    for cells, ellipses, polarity in blob_lattices(image):
        if len(cells) >= fewest:
            cells = _straighten(cells, _BASES[kind])
            kept = without_strays(cells)
            yield TargetGrid(Lattice(cells[kept], ellipses[kept, 0] * scale), ellipses[kept] * scale, polarity)


def _straighten(cells: Complexes, bases: Complexes) -> Complexes:
    """The cells along the axes in which they fill a rectangle, for which the product of the two spreads is least."""
    xx, xy, _, yy = np.cov(cells.real, cells.imag).ravel()
    spreads = [a * a * xx + 2 * a * b * xy + b * b * yy for a, b in (bases.real.T, bases.imag.T)]
    along, down = bases[np.argmin(spreads[0] * spreads[1])]
    return cells.real * along + cells.imag * down


def is_a_copy(pyramid: Pyramid, scale: float, lattice: Lattice, kind: Kind) -> bool:
    """Whether a far wider grid with about as many points is in view: this one is then its picture on a screen."""
    count, spread = len(lattice.cells), _ORIGINAL * lattice.pixels.std()
    if spread > max(pyramid.level(1.0).shape) / 3:  # about the spread of a grid that fills the image
        return False
    others = (grid for each in pyramid.scales if each > scale for grid in grids_at(pyramid, each, kind, count / 2))
    return any(len(other.cells) < 2 * count and other.pixels.std() > spread for other, _, _ in others)


def goes_on(pyramid: Pyramid, scale: float, lattice: Lattice, kind: Kind) -> bool:
    """Whether the pattern repeats beyond one of the grid's sides, where its points were too small or dim to be seen."""
    inset, period, start, step = _PROBES[kind]
    for turn in (1, 1j, -1, -1j):
        cells = at_origin(lattice.cells * turn)
        inside = inset + 1j * np.arange(-start, cells.imag.max() + start + step / 2, step)
        probes = local_maps(Lattice(cells, lattice.pixels), np.concatenate([inside, inside - period]))[:, 0]
        within, beyond = np.diff(pyramid.sample(probes.reshape(2, -1), max(scale / 2, 1)))
        if (beyond * np.sign(within) > np.maximum(_MIN_STEP[0], _MIN_STEP[1] * np.abs(within))).mean() > _GOES_ON:
            return True
    return False
