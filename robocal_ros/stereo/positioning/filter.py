"""Linear and angular velocity from a run of poses: a constant-acceleration Kalman filter on each of the six axes."""

import math

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.geometry.quaternions import pose_difference
from robocal_ros.geometry.rigid import update_pose
from robocal_ros.kernels import kernel
from robocal_ros.units import SECOND

_JERK = np.repeat([5000.0, 50.0], 3)
"""Spectral densities, in rad²/s⁵ and m²/s⁵. With millimetre poses at 60 Hz they follow manoeuvres up to about 6 Hz."""
_AT_FIRST = np.repeat([[5.0, 50.0], [3.0, 10.0]], 3, axis=0) ** 2
"""The variances of the rate and the acceleration of something that has just been found."""


class MotionFilter:
    """The axes are those of the world: rotation first, then translation."""

    def __init__(self, stamp: int, pose: Floats, variances: Floats) -> None:
        self.stamp, self._pose = stamp, pose.copy()
        self._rates = np.zeros((2, 6))
        self._covariances = np.column_stack([variances, _AT_FIRST])[:, None] * np.eye(3)

    @property
    def velocity(self) -> Floats:
        return self._rates[0].copy()

    @property
    def velocity_variances(self) -> Floats:
        return self._covariances[:, 1, 1].copy()

    def expect(self, stamp: int) -> tuple[Floats, float, float]:
        """The pose at that time, and its standard deviations in radians and metres."""
        return _expect(self._pose, self._rates, self._covariances, (stamp - self.stamp) / SECOND)

    def update(self, stamp: int, pose: Floats, variances: Floats) -> None:
        _update(self._pose, self._rates, self._covariances, (stamp - self.stamp) / SECOND, pose, variances)
        self.stamp = stamp


@kernel
def _advance(pose: Floats, rates: Floats, covariances: Floats, dt: float) -> None:
    step, half = np.empty(6), dt * dt / 2
    powers, factorials = (2, 1, 0), (2, 1, 1)
    for axis in range(6):
        step[axis] = rates[0, axis] * dt + rates[1, axis] * half
        rates[0, axis] += rates[1, axis] * dt
        p = covariances[axis]
        for i in range(3):
            p[0, i], p[1, i] = p[0, i] + dt * p[1, i] + half * p[2, i], p[1, i] + dt * p[2, i]
        for i in range(3):
            p[i, 0], p[i, 1] = p[i, 0] + dt * p[i, 1] + half * p[i, 2], p[i, 1] + dt * p[i, 2]
        for i, j in np.ndindex(3, 3):
            power = powers[i] + powers[j] + 1
            p[i, j] += _JERK[axis] * dt**power / (power * factorials[i] * factorials[j])
    update_pose(pose, step, pose)


@kernel
def _expect(pose: Floats, rates: Floats, covariances: Floats, dt: float) -> tuple[Floats, float, float]:
    pose, p = pose.copy(), covariances.copy()
    _advance(pose, rates.copy(), p, dt)
    return pose, math.sqrt(max(p[0, 0, 0], p[1, 0, 0], p[2, 0, 0])), math.sqrt(max(p[3, 0, 0], p[4, 0, 0], p[5, 0, 0]))


@kernel
def _update(pose: Floats, rates: Floats, covariances: Floats, dt: float, measured: Floats, variances: Floats) -> None:
    _advance(pose, rates, covariances, dt)
    step = pose_difference(measured, pose)
    for axis in range(6):
        p = covariances[axis]
        column, weight = (p[0, 0], p[1, 0], p[2, 0]), 1 / (p[0, 0] + variances[axis])
        rates[0, axis] += column[1] * weight * step[axis]
        rates[1, axis] += column[2] * weight * step[axis]
        step[axis] *= column[0] * weight
        for i, j in np.ndindex(3, 3):
            p[i, j] -= column[i] * column[j] * weight
    update_pose(pose, step, pose)
