"""First guesses at a body's pose: triangles of matched points that are like triangles of its markers."""

import math

import numpy as np

from robocal_ros.arrays import Floats, Ints
from robocal_ros.geometry.rigid import Vector, rotate_vector
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel
from robocal_ros.stereo.positioning.matching import Points

_MOST_SEEDS = 1024
"""Bounds the time that clutter takes."""
_STRETCH = 0.05
"""The share by which a seed's edge may be off. Far more than is accepted later, so that the fault can be named."""


@kernel
def find_seeds(points: Points, model: Floats, colours: Ints, tolerance: float) -> Ints:
    """(n, 6): three markers, and three points that form the same triangle. Smaller bodies repeat their last marker."""
    seeds, count, size = np.empty((_MOST_SEEDS, 6), np.int64), 0, len(model)
    n, last = len(points.colours), size - 1
    for a in range(max(size - 2, 1)):
        for b in range(min(a + 1, last), max(last, min(size, 2))):
            for c in range(min(b + 1, last), size):
                for i in range(n):
                    for j in range(n if points.colours[i] == colours[a] else 0):
                        if points.colours[j] == colours[b] and _spans(points, i, j, model, a, b, tolerance):
                            for k in range(n):
                                if (
                                    count < len(seeds)
                                    and points.colours[k] == colours[c]
                                    and _spans(points, j, k, model, b, c, tolerance)
                                    and _spans(points, i, k, model, a, c, tolerance)
                                ):
                                    seed, count = seeds[count], count + 1
                                    seed[0], seed[1], seed[2], seed[3], seed[4], seed[5] = a, b, c, i, j, k
    return seeds[:count]


@inline_kernel
def _edge(rows: Floats, start: int, end: int) -> Vector:
    return rows[end, 0] - rows[start, 0], rows[end, 1] - rows[start, 1], rows[end, 2] - rows[start, 2]


@inline_kernel
def _length(v: Vector) -> float:
    return math.sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2])


@inline_kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline_kernel
def _unit(v: Vector, otherwise: Vector) -> Vector:
    v = v if _length(v) > 1e-9 else otherwise
    return v[0] / _length(v), v[1] / _length(v), v[2] / _length(v)


@leaf_kernel
def _spans(points: Points, i: int, j: int, model: Floats, a: int, b: int, tolerance: float) -> bool:
    if a == b or i == j:
        return a == b and i == j
    found, length = points.found, _length(_edge(model, a, b))
    spread = math.sqrt(2 * (found[i, 3] + found[i, 7] + found[i, 11]))
    return abs(_length(_edge(found, i, j)) - length) < tolerance * spread + _STRETCH * length


@leaf_kernel
def _axes(rows: Floats, a: int, b: int, c: int) -> tuple[Vector, Vector, Vector]:
    """Those of a triangle; any that suit if it is a line or a point."""
    x = _unit(_edge(rows, a, b), (1.0, 0.0, 0.0))
    z = _unit(cross(x, _edge(rows, a, c)), cross(x, (0.31, 0.53, 0.79)))
    return x, cross(z, x), z


@kernel
def seed_pose(model: Floats, found: Floats, seed: Ints) -> Floats:
    own, seen, pose = _axes(model, seed[0], seed[1], seed[2]), _axes(found, seed[3], seed[4], seed[5]), np.zeros((3, 4))
    for row in range(3):
        for column in range(3):
            for k in range(3):
                pose[row, column] += seen[k][row] * own[k][column]
    for k in range(3):
        arm = rotate_vector(pose, model[seed[k], 0], model[seed[k], 1], model[seed[k], 2])
        for row in range(3):
            pose[row, 3] += (found[seed[3 + k], row] - arm[row]) / 3
    return pose
