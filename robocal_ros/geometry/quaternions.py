"""The rotation of a (3, 4) pose as a quaternion, and the difference between two poses."""

import math

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.kernels import kernel, leaf_kernel


@leaf_kernel
def quaternion_of(m: Floats) -> tuple[float, float, float, float]:
    """x, y, z, w of the rotation of the (3, 4) pose `m`, with w >= 0. SciPy takes fifty times as long."""
    # Each row is a multiple of the quaternion. The one with the largest diagonal element is the most accurate.
    rows = (
        (1 + m[0, 0] - m[1, 1] - m[2, 2], m[0, 1] + m[1, 0], m[0, 2] + m[2, 0], m[2, 1] - m[1, 2]),
        (m[0, 1] + m[1, 0], 1 - m[0, 0] + m[1, 1] - m[2, 2], m[1, 2] + m[2, 1], m[0, 2] - m[2, 0]),
        (m[0, 2] + m[2, 0], m[1, 2] + m[2, 1], 1 - m[0, 0] - m[1, 1] + m[2, 2], m[1, 0] - m[0, 1]),
        (m[2, 1] - m[1, 2], m[0, 2] - m[2, 0], m[1, 0] - m[0, 1], 1 + m[0, 0] + m[1, 1] + m[2, 2]),
    )
    best = 3
    for i in range(3):
        best = i if rows[i][i] > rows[best][best] else best
    x, y, z, w = rows[best]
    scale = (1.0 if w >= 0 else -1.0) / math.sqrt(x * x + y * y + z * z + w * w)
    return x * scale, y * scale, z * scale, w * scale


@kernel
def pose_difference(pose: Floats, start: Floats) -> Floats:
    """(6,): the rotation vector and the translation with which `update_pose` turns `start` into `pose`."""
    rotation = np.zeros((3, 4))
    for i, j, k in np.ndindex(3, 3, 3):
        rotation[i, j] += pose[i, k] * start[j, k]
    quaternion = quaternion_of(rotation)
    sine = math.sqrt(quaternion[0] ** 2 + quaternion[1] ** 2 + quaternion[2] ** 2) + 1e-30
    step = np.empty(6)
    for i in range(3):
        step[i] = quaternion[i] * 2 * math.atan2(sine, quaternion[3]) / sine
        step[3 + i] = pose[i, 3] - start[i, 3]
    return step
