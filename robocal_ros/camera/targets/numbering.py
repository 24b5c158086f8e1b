"""From a lattice with arbitrary axes and origin to the ids of a target."""

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints
from robocal_ros.camera.targets.lattice import Lattice, extent
from robocal_ros.camera.targets.target import Target, at_origin, is_even

_LARGE = 1.2, 0.5
"""A circle is meant as a mark if it has this many times the usual radius, and more pixels than blur could add."""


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


def by_large_circles(ways: list[Ints], radii: Floats, ellipses: Complexes) -> Ints:
    """The labelling that gives the larger circles the lowest ids; the first, if they do not tell."""
    ratios, minor_axes = radii / np.median(radii), np.abs(ellipses[:, 1]) - np.abs(ellipses[:, 2])
    large = (ratios > _LARGE[0]) & (minor_axes * (1 - 1 / ratios) > _LARGE[1])
    return min(ways, key=lambda ids: sorted(ids[large]))
