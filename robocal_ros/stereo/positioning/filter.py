"""Linear and angular velocity from a run of poses: a constant-acceleration Kalman filter on each of the six axes."""

from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.geometry.quaternions import pose_difference
from robocal_ros.geometry.rigid import update_pose
from robocal_ros.kernels import kernel
from robocal_ros.units import SECOND

# The spectral densities of the jerk, in rad²/s⁵ and m²/s⁵. With poses good to a millimetre at 60 Hz, the filter then
# follows manoeuvres of up to about 6 Hz.
_JERK_DENSITY = np.repeat([5000.0, 50.0], 3)
# The variances of the velocity and the acceleration of a body that has just been found. They cover any flight.
_START_VARIANCES = np.repeat([[5.0, 50.0], [3.0, 10.0]], 3, axis=0) ** 2


class Prediction(NamedTuple):
    pose: Floats  # (3, 4): world from body.
    angle_variance: float  # Square radians, about the least certain axis.
    position_variance: float  # Square metres, likewise.


class MotionFilter:
    """Poses are (3, 4) and stamps are nanoseconds. Vectors have the world's axes: three rotations, then x, y and z."""

    def __init__(self, stamp: int, pose: Floats, variances: Floats) -> None:
        self.stamp = stamp
        self._pose = pose.copy()
        self._rates = np.zeros((2, 6))  # The velocities and the accelerations.
        self._covariances = np.column_stack([variances, _START_VARIANCES])[:, None] * np.eye(3)

    @property
    def velocity(self) -> Floats:
        return self._rates[0].copy()

    @property
    def velocity_variances(self) -> Floats:
        return self._covariances[:, 1, 1].copy()

    def predict(self, stamp: int) -> Prediction:
        return Prediction(*_predict(self._pose, self._rates, self._covariances, (stamp - self.stamp) / SECOND))

    def update(self, stamp: int, pose: Floats, variances: Floats) -> None:
        _update(self._pose, self._rates, self._covariances, (stamp - self.stamp) / SECOND, pose, variances)
        self.stamp = stamp


@kernel
def _advance(pose: Floats, rates: Floats, covariances: Floats, dt: float) -> None:
    """The Kalman prediction, in place. Each axis has a 3x3 covariance of its position, velocity and acceleration."""
    step = np.empty(6)
    half = dt * dt / 2
    powers, factorials = (2, 1, 0), (2, 1, 1)  # A jerk reaches those three with the factor dt^power / factorial.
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
            p[i, j] += _JERK_DENSITY[axis] * dt**power / (power * factorials[i] * factorials[j])
    update_pose(pose, step, pose)


@kernel
def _predict(pose: Floats, rates: Floats, covariances: Floats, dt: float) -> tuple[Floats, float, float]:
    pose, p = pose.copy(), covariances.copy()
    _advance(pose, rates.copy(), p, dt)
    return pose, max(p[0, 0, 0], p[1, 0, 0], p[2, 0, 0]), max(p[3, 0, 0], p[4, 0, 0], p[5, 0, 0])


@kernel
def _update(pose: Floats, rates: Floats, covariances: Floats, dt: float, measured: Floats, variances: Floats) -> None:
    _advance(pose, rates, covariances, dt)
    step = pose_difference(measured, pose)
    for axis in range(6):
        p = covariances[axis]
        column = p[0, 0], p[1, 0], p[2, 0]
        weight = 1 / (p[0, 0] + variances[axis])
        rates[0, axis] += column[1] * weight * step[axis]
        rates[1, axis] += column[2] * weight * step[axis]
        step[axis] *= column[0] * weight
        for i, j in np.ndindex(3, 3):
            p[i, j] -= column[i] * column[j] * weight
    update_pose(pose, step, pose)
