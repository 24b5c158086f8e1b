"""Points with whole-number coordinates: trimming them to a grid, and the smooth map from cells to pixels."""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats, Ints
from robocal_ros.kernels import kernel

MIN_LATTICE = 4  # Points: the corners of one square.
_MAX_LATTICES = 8  # For each scale. A target is among the largest, and this bounds the time spent on floor tiles.
_STRAY_SHARE = 0.35  # Of the points of the fullest row. An outer row with fewer is clutter that happens to line up.
_NEIGHBOURHOOD = 1.1  # Cells: the deviation of the Gaussian that weights the neighbours in a local map.


class Lattice(NamedTuple):
    cells: Complexes  # (n,) x + iy, whole numbers. The turn from +x to +y has the same sense as that from +u to +v.
    pixels: Complexes  # (n,) u + iv.

    def only(self, chosen: Bools | Ints) -> "Lattice":
        return Lattice(self.cells[chosen], self.pixels[chosen])


def split_lattices(groups: Ints) -> list[Ints]:
    """From each point's group, or -1 for none, the indices of the points of the largest groups, largest first."""
    sizes = np.bincount(groups[groups >= 0])
    largest = np.argsort(-sizes)[:_MAX_LATTICES]
    return [np.flatnonzero(groups == group) for group in largest if sizes[group] >= MIN_LATTICE]


def extent(cells: Complexes) -> tuple[int, int]:
    """Columns and rows."""
    return int(np.ptp(cells.real)) + 1, int(np.ptp(cells.imag)) + 1


def without_strays(cells: Complexes) -> Bools:
    """Which cells remain without the nearly empty outer rows and columns, and without cells that occur twice."""
    _, inverse, claims = np.unique(cells, return_inverse=True, return_counts=True)
    kept = claims[inverse] == 1
    for coordinate in (cells.real, cells.imag, cells.real):
        lines = (coordinate - coordinate.min()).astype(int)
        counts = np.bincount(lines[kept], minlength=1)
        full = np.flatnonzero(counts >= _STRAY_SHARE * counts.max())
        kept &= (lines >= full[0]) & (lines <= full[-1])
    return kept


def local_maps(lattice: Lattice, cells: Complexes) -> Complexes:
    """(n, 6): near each of `cells`, the pixel as a quadratic in the offset, with the terms 1, x, y, x², xy, y²."""
    normal, right = _normal_equations(lattice.cells, lattice.pixels, cells)
    return np.linalg.solve(normal, right) @ np.array([1, 1j])


@kernel
def _normal_equations(known: Complexes, pixels: Complexes, cells: Complexes) -> tuple[Floats, Floats]:
    normal, right = np.zeros((len(cells), 6, 6)), np.zeros((len(cells), 6, 2))
    for n in range(len(cells)):
        for i in range(6):
            normal[n, i, i] = 1e-4 if i > 2 else 1e-9  # A weak prior, since two rows say nothing of curvature.
        for k in range(len(known)):
            x, y = known[k].real - cells[n].real, known[k].imag - cells[n].imag
            if x * x + y * y < (4 * _NEIGHBOURHOOD) ** 2:
                terms = 1.0, x, y, x * x, x * y, y * y
                weight = math.exp((x * x + y * y) / (-2 * _NEIGHBOURHOOD**2))
                for i in range(6):
                    right[n, i, 0] += weight * terms[i] * pixels[k].real
                    right[n, i, 1] += weight * terms[i] * pixels[k].imag
                    for j in range(6):
                        normal[n, i, j] += weight * terms[i] * terms[j]
    return normal, right


def cross(first: Complexes, second: Complexes) -> Floats:
    """The signed area of the parallelogram that two vectors span."""
    return (first.conjugate() * second).imag
