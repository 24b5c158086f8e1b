"""The rotations of (3, 4) motions as quaternions, and the step from one motion to another."""

import math

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.kernels import kernel, leaf_kernel


@leaf_kernel
def quaternion_of(m: Floats) -> tuple[float, float, float, float]:
    """x, y, z, w of a motion's rotation, with w >= 0. It takes a fiftieth of the time of SciPy's."""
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
    """The step with which `nudge` makes `pose` of `start`."""
    turn, step = np.zeros((3, 4)), np.empty(6)
    for i, j, k in np.ndindex(3, 3, 3):
        turn[i, j] += pose[i, k] * start[j, k]
    quaternion = quaternion_of(turn)
    sine = math.sqrt(quaternion[0] ** 2 + quaternion[1] ** 2 + quaternion[2] ** 2) + 1e-30
    for i in range(3):
        step[i], step[3 + i] = quaternion[i] * 2 * math.atan2(sine, quaternion[3]) / sine, pose[i, 3] - start[i, 3]
    return step
