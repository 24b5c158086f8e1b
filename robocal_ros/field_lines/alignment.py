"""Where on a field a calibrated camera is, from ground points in its own frame. A pose is x, y and yaw."""

import math

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.field_lines.matching import LineMap, match, match_score
from robocal_ros.geometry.linear import solve
from robocal_ros.kernels import kernel

# Reference pixels, one for each step. They bring in a pose that starts some decimetres from the truth.
ALIGNMENT_TOLERANCES = np.array([12.0, 8, 5, 3, 2, 2])
# Per square metre for x and y, and per square radian for yaw. Along a lone line, a pose then stays where it was.
_DAMPING = np.array([0.1, 0.1, 1.0])


@kernel
def align_poses(lines: LineMap, points: Floats, starts: Floats, tolerances: Floats) -> tuple[Floats, Floats, Floats]:
    """Move each of (m, 3) poses so that (n, 8) finite ground points fall on the markings.

    There is one robust Gauss-Newton step for each of the `tolerances`, which are in pixels. Returns the (m, 3) poses,
    and from the last step their (m,) mean match scores and their (m, 4, 4) normal equations.
    """
    poses = starts.copy()
    scores = np.zeros(len(starts))
    equations = np.zeros((len(starts), 4, 4))
    matrix, step = np.empty((3, 3)), np.empty(3)
    for p in range(len(poses)):
        for tolerance in tolerances:
            scores[p] = _normal_equations(lines, points, poses[p], tolerance, equations[p])
            for j in range(3):
                for k in range(3):
                    matrix[j, k] = equations[p, j, k]
                matrix[j, j] += tolerance**2 * _DAMPING[j]
                step[j] = equations[p, j, 3]
            solve(matrix, step)
            for j in range(3):
                poses[p, j] -= step[j]
    return poses, scores, equations


@kernel
def _normal_equations(lines: LineMap, points: Floats, pose: Floats, tolerance: float, equations: Floats) -> float:
    """Fill `equations` with the weighted sum of the outer products of each point's row: the derivatives of its residual
    by x, y and yaw, and then the residual. Returns the mean match score."""
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    total = 0.0
    equations[:] = 0
    for i in range(len(points)):
        s = points[i]
        x, y = cos * s[0] - sin * s[1], sin * s[0] + cos * s[1]
        x_u, x_v = cos * s[2] - sin * s[4], cos * s[3] - sin * s[5]
        y_u, y_v = sin * s[2] + cos * s[4], sin * s[3] + cos * s[5]
        on_field = pose[0] + x, pose[1] + y, x_u, x_v, y_u, y_v, s[6], s[7]
        residual, cost, by_x, by_y, _ = match(lines, on_field, tolerance)
        score = match_score(cost, tolerance)
        total += score
        row = score * by_x, score * by_y, score * (by_y * x - by_x * y), score * residual
        for j in range(4):
            for k in range(4):
                equations[j, k] += row[j] * row[k]
    return total / max(len(points), 1)
