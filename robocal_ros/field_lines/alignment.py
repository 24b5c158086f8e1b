"""Where on a field a calibrated camera is, from sightings of lines in its own frame. A pose is x, y, yaw."""

import math

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.field_lines.matching import LineMap, agreement, match
from robocal_ros.kernels import kernel

ALIGNMENT_TOLERANCES = np.array([12.0, 8, 5, 3, 2, 2])
"""Tolerances, in pixels of a 640x480 image, that bring a pose in from some decimetres away."""

_STIFFNESS = np.array([1.0, 1.0, 10.0]) * 0.1
"""Damping per metre and radian squared. Along a lone line, a pose then stays where it was."""


@kernel
def align_poses(lines: LineMap, sightings: Floats, starts: Floats, tolerances: Floats) -> tuple[Floats, Floats, Floats]:
    """Move each of the (m, 3) `starts` by one robust Gauss-Newton step per tolerance. Sightings must be finite.

    Returns the poses; and from the last step, each one's mean agreement and (4, 4) weighted products of the
    derivatives by x, y and yaw and the miss.
    """
    poses, scores, products = starts.copy(), np.zeros(len(starts)), np.zeros((len(starts), 4, 4))
    for p in range(len(poses)):
        for tolerance in tolerances:
            scores[p] = _accumulate(lines, sightings, poses[p], tolerance, products[p])
            _step(products[p], tolerance**2, poses[p])
    return poses, scores, products


@kernel
def _accumulate(lines: LineMap, sightings: Floats, pose: Floats, tolerance: float, products: Floats) -> float:
    cos, sin, total = math.cos(pose[2]), math.sin(pose[2]), 0.0
    products[:] = 0
    for i in range(len(sightings)):
        s = sightings[i]
        x, y = cos * s[0] - sin * s[1], sin * s[0] + cos * s[1]
        x_u, x_v = cos * s[2] - sin * s[4], cos * s[3] - sin * s[5]
        y_u, y_v = sin * s[2] + cos * s[4], sin * s[3] + cos * s[5]
        miss, cost, by_x, by_y, _ = match(lines, (pose[0] + x, pose[1] + y, x_u, x_v, y_u, y_v, s[6], s[7]), tolerance)
        root = agreement(cost, tolerance)
        total += root
        row = root * by_x, root * by_y, root * (by_y * x - by_x * y), root * miss
        for j in range(4):
            for k in range(4):
                products[j, k] += row[j] * row[k]
    return total / max(len(sightings), 1)


@kernel
def _step(m: Floats, damping: float, pose: Floats) -> None:
    """Solve the 3x3 normal equations by Cramer's rule."""
    a, d, f = m[0, 0] + damping * _STIFFNESS[0], m[1, 1] + damping * _STIFFNESS[1], m[2, 2] + damping * _STIFFNESS[2]
    b, c, e = m[0, 1], m[0, 2], m[1, 2]
    xx, xy, xt, yy, yt, tt = d * f - e * e, c * e - b * f, b * e - c * d, a * f - c * c, b * c - a * e, a * d - b * b
    determinant = a * xx + b * xy + c * xt
    pose[0] -= (xx * m[0, 3] + xy * m[1, 3] + xt * m[2, 3]) / determinant
    pose[1] -= (xy * m[0, 3] + yy * m[1, 3] + yt * m[2, 3]) / determinant
    pose[2] -= (xt * m[0, 3] + yt * m[1, 3] + tt * m[2, 3]) / determinant
