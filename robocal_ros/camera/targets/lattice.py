"""Points with whole-number coordinates: trimming them to a grid, and the smooth map from cells to pixels."""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats, Ints
from robocal_ros.kernels import kernel

SQUARE = 4
"""Points: the least lattice."""
_MAX_LATTICES = 8
"""Per image and scale. A target is among the largest, and the time spent on tiles or a keyboard stays bounded."""
_STRAY = 0.35
"""An outer line with at most this share of the points of the fullest is clutter that happens to line up."""
_REACH = 1.1
"""Cells: the deviation of the Gaussian that weights the neighbours in a local map."""


class Lattice(NamedTuple):
    cells: Complexes
    """x + iy, whole numbers. From +x to +y is the same sense of turning as from +u to +v."""
    pixels: Complexes

    def only(self, chosen: Bools | Ints) -> "Lattice":
        return Lattice(self.cells[chosen], self.pixels[chosen])


def split_lattices(groups: Ints) -> list[Ints]:
    """The members of the largest groups that are lattices, largest first. Group -1 is none."""
    sizes = np.bincount(groups[groups >= 0])
    return [np.flatnonzero(groups == group) for group in np.argsort(-sizes)[:_MAX_LATTICES] if sizes[group] >= SQUARE]


def extent(cells: Complexes) -> tuple[int, int]:
    """Columns and rows."""
    return int(np.ptp(cells.real)) + 1, int(np.ptp(cells.imag)) + 1


def without_strays(cells: Complexes) -> Bools:
    """Which cells remain when nearly empty outer rows and columns are taken away. Those that are claimed twice go."""
    _, inverse, claims = np.unique(cells, return_inverse=True, return_counts=True)
    kept = claims[inverse] == 1
    for coordinate in (cells.real, cells.imag, cells.real):
        lines = (coordinate - coordinate.min()).astype(int)
        counts = np.bincount(lines[kept], minlength=1)
        full = np.flatnonzero(counts >= _STRAY * counts.max())
        kept &= (lines >= full[0]) & (lines <= full[-1])
    return kept


def local_maps(lattice: Lattice, cells: Complexes) -> Complexes:
    """(n, 6): about each of `cells`, the pixel as a quadratic in the offset, with terms 1, x, y, x², xy and y²."""
    normal, right = _normal_equations(lattice.cells, lattice.pixels, cells)
    return np.linalg.solve(normal, right) @ np.array([1, 1j])


@kernel
def _normal_equations(known: Complexes, pixels: Complexes, cells: Complexes) -> tuple[Floats, Floats]:
    normal, right = np.zeros((len(cells), 6, 6)), np.zeros((len(cells), 6, 2))
    for n in range(len(cells)):
        for i in range(6):
            normal[n, i, i] = 1e-4 if i > 2 else 1e-9  # two rows alone say nothing of curvature
        for k in range(len(known)):
            x, y = known[k].real - cells[n].real, known[k].imag - cells[n].imag
            if x * x + y * y < (4 * _REACH) ** 2:
                terms, weight = (1.0, x, y, x * x, x * y, y * y), math.exp((x * x + y * y) / (-2 * _REACH**2))
                for i in range(6):
                    right[n, i, 0] += weight * terms[i] * pixels[k].real
                    right[n, i, 1] += weight * terms[i] * pixels[k].imag
                    for j in range(6):
                        normal[n, i, j] += weight * terms[i] * terms[j]
    return normal, right


def cross(first: Complexes, second: Complexes) -> Floats:
    """The signed area of the parallelogram that two vectors span."""
    return (first.conjugate() * second).imag
