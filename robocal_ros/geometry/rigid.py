"""Rigid motions in space, each a (3, 4) matrix [R | t] that is named for its direction, such as `camera_from_rig`.

The functions that are not kernels also take stacks of them.
"""

import math

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel

IDENTITY: Floats = np.eye(3, 4)
IDENTITY.flags.writeable = False

Vector = tuple[float, float, float]


def compose(a_from_b: Floats, b_from_c: Floats) -> Floats:
    a_from_c = a_from_b[..., :3] @ b_from_c
    a_from_c[..., 3] += a_from_b[..., 3]
    return a_from_c


def invert(a_from_b: Floats) -> Floats:
    rotation = a_from_b[..., :3].swapaxes(-1, -2)
    return np.concatenate([rotation, -rotation @ a_from_b[..., 3:]], axis=-1)


def apply(a_from_b: Floats, points: Floats) -> Floats:
    """The (n, 3) points of frame b, in frame a."""
    return points @ a_from_b[..., :3].swapaxes(-1, -2) + a_from_b[..., None, :, 3]


def angle_between(a: Floats, b: Floats) -> Floats:
    """Radians between two motions' rotations."""
    return np.arccos(np.clip(((a[..., :3] * b[..., :3]).sum(axis=(-1, -2)) - 1) / 2, -1, 1))


def nearest_rotation(matrix: Floats) -> Floats:
    """The (3, 3) rotation with the least squared difference from `matrix`."""
    left, _, right = np.linalg.svd(matrix)
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    return left @ right


def align(points: Floats, onto: Floats) -> Floats:
    """The motion that brings (n, 3) `points` closest to `onto`, by Kabsch's method."""
    centre, goal = points.mean(axis=0), onto.mean(axis=0)
    rotation = nearest_rotation((onto - goal).T @ (points - centre))
    return np.column_stack([rotation, goal - rotation @ centre])


@inline_kernel
def rotate_vector(m: Floats, x: float, y: float, z: float) -> Vector:
    """A vector after the rotation of `m`."""
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z,
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z,
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z,
    )


@inline_kernel
def rotate_vector_back(m: Floats, x: float, y: float, z: float) -> Vector:
    return (
        m[0, 0] * x + m[1, 0] * y + m[2, 0] * z,
        m[0, 1] * x + m[1, 1] * y + m[2, 1] * z,
        m[0, 2] * x + m[1, 2] * y + m[2, 2] * z,
    )


@inline_kernel
def transform_point(m: Floats, x: float, y: float, z: float) -> Vector:
    x, y, z = rotate_vector(m, x, y, z)
    return x + m[0, 3], y + m[1, 3], z + m[2, 3]


@leaf_kernel
def update_pose(motion: Floats, step: Floats, out: Floats) -> None:
    """Set `out` to `motion` with R turned by the rotation vector step[:3] (Rodrigues), and step[3:] added to t."""
    a, b, c = step[0], step[1], step[2]
    angle = math.sqrt(a * a + b * b + c * c) + 1e-30
    cosine = math.cos(angle)
    sine = math.sin(angle) / angle  # Both sines are divided by the angle, as the axis a, b, c has that length.
    half = math.sin(angle / 2) / angle
    for i in range(3):
        x, y, z = motion[0, i], motion[1, i], motion[2, i]
        along = 2 * half * half * (a * x + b * y + c * z)
        out[0, i] = cosine * x + sine * (b * z - c * y) + along * a
        out[1, i] = cosine * y + sine * (c * x - a * z) + along * b
        out[2, i] = cosine * z + sine * (a * y - b * x) + along * c
        out[i, 3] = motion[i, 3] + step[3 + i]


@kernel
def updated_poses(motions: Floats, steps: Floats) -> Floats:
    """`update_pose` for (n, 3, 4) motions and (n, 6) steps."""
    out = np.empty_like(motions)
    for i in range(len(motions)):
        update_pose(motions[i], steps[i], out[i])
    return out
