"""Seeds are first guesses at a body's pose: triangles of matched points that are like triangles of its markers."""

import math

import numpy as np

from robocal_ros.arrays import Floats, Ints
from robocal_ros.geometry.rigid import Vector, rotate_vector
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel, non_literal
from robocal_ros.stereo.positioning.matching import MatchedPoints

_MAX_SEEDS = 1024  # This bounds the time that clutter takes.
# The share by which an edge's length may be off. It is far more than a pose may have, so that a wrong size is found and
# can be reported.
_MAX_LENGTH_ERROR = 0.05


@kernel
def find_seeds(points: MatchedPoints, model: Floats, colours: Ints, tolerance: float) -> Ints:
    """(n, 6): three markers, and three points that form the same triangle. Smaller bodies repeat their last marker."""
    seeds = np.empty((_MAX_SEEDS, 6), np.int64)
    count = 0
    size, last = len(model), len(model) - 1
    for a in range(max(size - 2, 1)):
        for b in range(min(a + 1, last), max(last, min(size, 2))):
            for c in range(min(b + 1, last), size):
                count = _add_triangles(points, model, colours, a, b, c, tolerance, seeds, non_literal(count))
    return seeds[:count]


@leaf_kernel
def _add_triangles(
    points: MatchedPoints,
    model: Floats,
    colours: Ints,
    a: int,
    b: int,
    c: int,
    tolerance: float,
    seeds: Ints,
    count: int,
) -> int:
    """Add to the `count` seeds all points i, j, k that are like the markers a, b, c. Returns the new count."""
    n = len(points.colours)
    for i in range(n):
        for j in range(n if points.colours[i] == colours[a] else 0):
            if points.colours[j] == colours[b] and _same_length(points, i, j, model, a, b, tolerance):
                for k in range(n):
                    if (
                        count < len(seeds)
                        and points.colours[k] == colours[c]
                        and _same_length(points, j, k, model, b, c, tolerance)
                        and _same_length(points, i, k, model, a, c, tolerance)
                    ):
                        seed = seeds[count]
                        seed[0], seed[1], seed[2], seed[3], seed[4], seed[5] = a, b, c, i, j, k
                        count += 1
    return count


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
def _same_length(points: MatchedPoints, i: int, j: int, model: Floats, a: int, b: int, tolerance: float) -> bool:
    """Whether the points i and j are as far apart as the markers a and b."""
    if a == b or i == j:
        return a == b and i == j
    rows = points.triangulated
    length = _length(_edge(model, a, b))
    metres_per_pixel = math.sqrt(2 * (rows[i, 3] + rows[i, 7] + rows[i, 11]))  # From the trace of the covariance.
    return abs(_length(_edge(rows, i, j)) - length) < tolerance * metres_per_pixel + _MAX_LENGTH_ERROR * length


@leaf_kernel
def _axes(rows: Floats, a: int, b: int, c: int) -> tuple[Vector, Vector, Vector]:
    """A frame that is fixed to the triangle. What a line or a point leaves open is chosen freely."""
    x = _unit(_edge(rows, a, b), (1.0, 0.0, 0.0))
    z = _unit(cross(x, _edge(rows, a, c)), cross(x, (0.31, 0.53, 0.79)))
    return x, cross(z, x), z


@kernel
def seed_pose(model: Floats, triangulated: Floats, seed: Ints) -> Floats:
    """The (3, 4) pose, world from body, that lays the seed's markers on its points."""
    in_body = _axes(model, seed[0], seed[1], seed[2])
    in_world = _axes(triangulated, seed[3], seed[4], seed[5])
    pose = np.zeros((3, 4))
    for row in range(3):
        for column in range(3):
            for k in range(3):
                pose[row, column] += in_world[k][row] * in_body[k][column]
    for k in range(3):
        arm = rotate_vector(pose, model[seed[k], 0], model[seed[k], 1], model[seed[k], 2])
        for row in range(3):
            pose[row, 3] += (triangulated[seed[3 + k], row] - arm[row]) / 3
    return pose
