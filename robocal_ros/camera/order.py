"""From a lattice with arbitrary axes and origin to the ids of a target."""

from itertools import product

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats, Ints
from robocal_ros.camera.lattice import Lattice, cross
from robocal_ros.camera.target import Target, at_origin, is_even

MIN_SEEN = 0.85
"""The share of a chessboard's or grid's points that must be seen; glare or a thumb may hide the rest."""
_LARGE = 1.15
"""A circle with this many times the usual radius is meant as a mark."""

_STEPS = [complex(x, y) for x, y in product(range(-3, 4), repeat=2)]
_PAIRS = np.array(list(product(_STEPS, repeat=2)))
_BASES = {
    False: _PAIRS[cross(*_PAIRS.T) == 1],
    True: _PAIRS[(cross(*_PAIRS.T) == 2) & is_even(_PAIRS).all(axis=1)],
}
"""Pairs of short steps that reach every point of a plain grid, and of a staggered one."""


def straighten(cells: Complexes, staggered: bool) -> Complexes:
    """The cells along the axes in which they fill a rectangle, for which the product of the two spreads is least."""
    bases, (xx, xy, _, yy) = _BASES[staggered], np.cov(cells.real, cells.imag).ravel()
    spreads = [a * a * xx + 2 * a * b * xy + b * b * yy for a, b in (bases.real.T, bases.imag.T)]
    along, down = bases[np.argmin(spreads[0] * spreads[1])]
    return cells.real * along + cells.imag * down


def extent(cells: Complexes) -> tuple[int, int]:
    """Columns and rows."""
    return int(np.ptp(cells.real)) + 1, int(np.ptp(cells.imag)) + 1


def labellings(lattice: Lattice, target: Target) -> list[Ints]:
    """Every way to give ids to a lattice of just the target's size, the most upright first.

    Where a chessboard's colours tell two ways apart, its first square is the dark one. A staggered grid with an even
    number of rows differs from its mirror image, and both are printed: that one can only be labelled as from behind.
    """
    ways = _turned_labellings(lattice, target)
    if not ways and target.kind == "acircles":
        return _turned_labellings(Lattice(lattice.cells.conj(), lattice.pixels), target)
    return ways


def _turned_labellings(lattice: Lattice, target: Target) -> list[Ints]:
    ways = []
    for turn in (1, 1j, -1, -1j):
        turned = lattice.cells * turn
        cells = at_origin(turned)
        if extent(cells) == extent(target.cells) and ((ids := target.ids_at(cells)) >= 0).all():
            light = not target.has_circles and bool(is_even(turned[:1] - cells[:1])[0]) == bool(turn.imag)
            upright = np.vdot(cells - cells.mean(), lattice.pixels).real
            ways.append((light, -upright, ids))
    ways.sort(key=lambda way: way[:2])
    return [ids for light, _, ids in ways if light == ways[0][0]]


def by_large_circles(ways: list[Ints], radii: Floats) -> Ints:
    """The labelling that gives the larger circles the lowest ids; the first, if they do not tell."""
    large: Bools = radii > _LARGE * np.median(radii)
    return min(ways, key=lambda ids: sorted(ids[large]))
