"""Lattices that fill a rectangle, which may be a chessboard or a grid of circles, and giving them a target's ids."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints
from robocal_ros.camera.targets.blobs import blob_lattices
from robocal_ros.camera.targets.lattice import MIN_LATTICE, Lattice, cross, extent, local_maps, without_strays
from robocal_ros.camera.targets.pyramid import Pyramid
from robocal_ros.camera.targets.saddles import MIN_CONTRAST, corner_lattices
from robocal_ros.camera.targets.target import Kind, Target, at_origin, is_even

MIN_SEEN = 0.85  # Of a grid's points. Glare or a thumb may hide the rest.
_MIN_SCREEN_RATIO = 2.5  # A board is at least this many times as wide as its picture on a screen behind it.

# Whether the pattern continues outside a grid. Probes lie on a line along a side, where dark and light alternate.
# In cells: how far inside the side the line lies, the pattern's period, the line's overhang, and the probes' spacing.
_PROBES: dict[Kind, tuple[float, float, float, float]] = {
    "chessboard": (0.75, 2, 0.5, 1),
    "circles": (0, 1, 0, 0.5),
    "acircles": (1, 2, 0, 1),
}
_MIN_STEP_SHARE = 0.4  # Of the step one period further inside. The pattern may be dimmer outside.
_MIN_REPEATED = 0.7  # Of the steps along a side. If more repeat outside, the grid is part of a larger one.

# The pairs of short steps that reach every point of a grid. A lattice of blobs may have grown along any such pair.
_PAIRS = np.array(list(product([complex(x, y) for x, y in product(range(-3, 4), repeat=2)], repeat=2)))
_BASES: dict[Kind, Complexes] = {
    "circles": _PAIRS[cross(*_PAIRS.T) == 1],
    "acircles": _PAIRS[(cross(*_PAIRS.T) == 2) & is_even(_PAIRS).all(axis=1)],
}

# Numbering
_LARGE_RATIO = 1.2  # Times the median radius. Some boards mark their first corner with circles that are larger still.
_LARGE_EXCESS = 0.5  # Pixels by which such a circle's radius must be larger too, since blur can add less.


class TargetGrid(NamedTuple):
    lattice: Lattice  # Its axes run along the grid's sides.
    ellipses: Complexes | None = None  # (n, 3) for circles, as in `blobs.py`.
    polarity: int = 0  # 1 for dark circles, and -1 for bright ones.


def grids_at(pyramid: Pyramid, scale: float, kind: Kind, fewest: float) -> Iterator[TargetGrid]:
    """The grids of at least `fewest` points that one level shows, in the full image's pixels."""
    for grid in _lattices(pyramid, scale, kind, fewest):
        cells = grid.lattice.cells
        if len(cells) < max(fewest, MIN_LATTICE) or min(sides := extent(cells)) < 2:
            continue
        if len(cells) >= MIN_SEEN * sides[0] * sides[1] / (1 + (kind == "acircles")):
            yield grid


def _lattices(pyramid: Pyramid, scale: float, kind: Kind, fewest: float) -> Iterator[TargetGrid]:
    if kind == "chessboard":
        large = (lattice for lattice in corner_lattices(pyramid, scale) if len(lattice.cells) >= fewest)
        yield from (TargetGrid(lattice.only(without_strays(lattice.cells))) for lattice in large)
        return
    image = pyramid.smooth(scale) if scale == 1 else pyramid.level(scale)  # Resampling has smoothed the other levels.
    for cells, ellipses, polarity in blob_lattices(image):
        if len(cells) >= fewest:
            cells = _straighten(cells, _BASES[kind])
            kept = without_strays(cells)
            yield TargetGrid(Lattice(cells[kept], ellipses[kept, 0] * scale), ellipses[kept] * scale, polarity)


def _straighten(cells: Complexes, bases: Complexes) -> Complexes:
    """The cells in the basis in which they fill a rectangle. There the product of their two variances is least."""
    xx, xy, _, yy = np.cov(cells.real, cells.imag).ravel()
    spreads = [a * a * xx + 2 * a * b * xy + b * b * yy for a, b in (bases.real.T, bases.imag.T)]
    along, down = bases[np.argmin(spreads[0] * spreads[1])]
    return cells.real * along + cells.imag * down


def is_on_a_screen(pyramid: Pyramid, scale: float, lattice: Lattice, kind: Kind) -> bool:
    """Whether a far wider grid with about as many points is in view: this one is then its picture on a screen."""
    count = len(lattice.cells)
    spread = _MIN_SCREEN_RATIO * lattice.pixels.std()
    if spread > max(pyramid.level(1.0).shape) / 3:  # Even a grid that fills the image is not that wide.
        return False
    others = (grid for each in pyramid.scales if each > scale for grid in grids_at(pyramid, each, kind, count / 2))
    return any(len(other.cells) < 2 * count and other.pixels.std() > spread for other, _, _ in others)


def continues_outside(pyramid: Pyramid, scale: float, lattice: Lattice, kind: Kind) -> bool:
    """Whether the pattern repeats beyond one of the grid's sides, where its points were too small or dim to be seen."""
    inset, period, overhang, step = _PROBES[kind]
    for turn in (1, 1j, -1, -1j):
        cells = at_origin(lattice.cells * turn)
        inside = inset + 1j * np.arange(-overhang, cells.imag.max() + overhang + step / 2, step)
        probes = local_maps(Lattice(cells, lattice.pixels), np.concatenate([inside, inside - period]))[:, 0]
        within, beyond = np.diff(pyramid.sample(probes.reshape(2, -1), max(scale / 2, 1)))
        repeated = beyond * np.sign(within) > np.maximum(MIN_CONTRAST, _MIN_STEP_SHARE * np.abs(within))
        if repeated.mean() > _MIN_REPEATED:
            return True
    return False


def possible_numberings(lattice: Lattice, target: Target) -> list[Ints]:
    """Each way to give (n,) ids to a lattice of exactly the target's size, the most upright first.

    If a chessboard's colours tell two numberings apart, its first square is the dark one. A staggered grid with an even
    number of rows differs from its mirror image, and both are in use. The mirror image is numbered as if from behind.
    """
    numberings = _rotated_numberings(lattice, target)
    if not numberings and target.kind == "acircles":
        return _rotated_numberings(Lattice(lattice.cells.conj(), lattice.pixels), target)
    return numberings


def _rotated_numberings(lattice: Lattice, target: Target) -> list[Ints]:
    numberings = []
    for turn in (1, 1j, -1, -1j):
        turned = lattice.cells * turn
        cells = at_origin(turned)
        if extent(cells) == extent(target.cells) and ((ids := target.ids_at(cells)) >= 0).all():
            # Whether the first square would be light. A quarter turn swaps the colours, and so does an odd shift.
            light = not target.has_circles and bool(is_even(turned[:1] - cells[:1])[0]) == bool(turn.imag)
            upright = np.vdot(cells - cells.mean(), lattice.pixels).real
            numberings.append((light, -upright, ids))
    numberings.sort(key=lambda way: way[:2])
    return [ids for light, _, ids in numberings if light == numberings[0][0]]


def by_large_circles(numberings: list[Ints], radii: Floats, ellipses: Complexes) -> Ints:
    """The numbering that gives the larger circles the lowest ids, or the first one if there are no larger circles."""
    ratios = radii / np.median(radii)
    minor_axes = np.abs(ellipses[:, 1]) - np.abs(ellipses[:, 2])
    large = (ratios > _LARGE_RATIO) & (minor_axes * (1 - 1 / ratios) > _LARGE_EXCESS)
    return min(numberings, key=lambda ids: sorted(ids[large]))
