"""A Kalman filter on position, velocity and acceleration, which also expects manoeuvres and impacts.

A manoeuvre reverses the acceleration. An impact, such as a kick or a collision, changes the velocity at once.
The same filter serves a heading, and a point in the plane, whose two axes share one covariance.
"""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import inline_kernel, leaf_kernel

# Position p, velocity v and acceleration a at `time`, and their covariances: pv is that of p with v, and so on.
FILTER = np.dtype(
    [*((name, "c16") for name in "pva"), *((name, "f8") for name in ("pp", "pv", "pa", "vv", "va", "aa", "time"))]
)


class MotionModel(NamedTuple):
    """Standard deviations along one axis, in metres or radians, and seconds."""

    axes: int
    acceleration: float
    impact: float  # The change of velocity in an impact.


ROBOT_MOTION = MotionModel(axes=2, acceleration=2.0, impact=1.5)
BALL_MOTION = MotionModel(axes=2, acceleration=1.0, impact=4.0)
HEADING_MOTION = MotionModel(axes=1, acceleration=12.0, impact=6.0)

_ACCELERATION_TIME = 0.4  # Seconds. An acceleration is expected to fade with this time constant.
_MANOEUVRE_RATE = 0.6  # Manoeuvres per second. With higher rates the filter reacts sooner, but passes more noise.
_IMPACT_RATE = 0.1  # Impacts per second.
_MANOEUVRE_DELAY = 0.025  # Seconds for which a manoeuvre goes on before it shows in the positions.
# Frame periods between a sudden change of velocity and the frame that shows it. It ties the change to the error in
# position that it leaves, and would be 1/2 if all changes were noticed equally well.
_CHANGE_AGE = 0.42


@leaf_kernel
def start_filter(state: np.void, time: float, position: complex, variance: float, model: MotionModel) -> None:
    state["p"], state["v"], state["a"] = position, 0j, 0j
    state["pp"], state["vv"], state["aa"] = variance, model.impact**2, model.acceleration**2
    state["pv"] = state["pa"] = state["va"] = 0.0
    state["time"] = time


@inline_kernel
def _transition(dt: float) -> tuple[float, float, float]:
    """What a unit acceleration adds to the position and the velocity, and what is left of it, after `dt` seconds."""
    if dt <= 0:
        return dt * dt / 2, dt, 1.0
    faded = -math.expm1(-dt / _ACCELERATION_TIME)
    return _ACCELERATION_TIME * (dt - _ACCELERATION_TIME * faded), _ACCELERATION_TIME * faded, 1 - faded


@inline_kernel
def _jerk_density(model: MotionModel) -> float:
    return 2 * model.acceleration**2 / _ACCELERATION_TIME


@leaf_kernel
def extrapolate(s: np.void, time: float, model: MotionModel) -> tuple[complex, complex, float, float]:
    """The position and velocity of the FILTER state `s` at another time, and their variances."""
    t = time - s["time"]
    f, g, _ = _transition(t)
    pp = s["pp"] + t * t * s["vv"] + f * f * s["aa"] + 2 * (t * s["pv"] + f * s["pa"] + t * f * s["va"])
    vv = s["vv"] + 2 * g * s["va"] + g * g * s["aa"]
    noise = _jerk_density(model) * abs(t) ** 3
    return s["p"] + t * s["v"] + f * s["a"], s["v"] + g * s["a"], pp + noise * t * t / 20, vv + noise / 3


@leaf_kernel
def predict(s: np.void, time: float, model: MotionModel) -> None:
    """The Kalman prediction: move the FILTER state `s` to `time`."""
    t = time - s["time"]
    f, g, left = _transition(t)
    noise = _jerk_density(model) * abs(t)
    p, v, pp, vv = extrapolate(s, time, model)
    with_v = s["pv"] + t * s["vv"] + f * s["va"]  # The covariance of the new position with the old velocity.
    with_a = s["pa"] + t * s["va"] + f * s["aa"]
    s["pv"] = with_v + g * with_a + noise * t**3 / 8
    s["pa"] = left * with_a + noise * t * t / 6
    s["va"] = left * (s["va"] + g * s["aa"]) + noise * t / 2
    s["aa"] = left * left * s["aa"] + noise
    s["p"], s["v"], s["a"] = p, v, left * s["a"]
    s["pp"], s["vv"] = pp, vv
    s["time"] = time


@leaf_kernel
def correct(s: np.void, error: complex, variance: float, dt: float, model: MotionModel) -> None:
    """The Kalman update, for a measurement that lies `error` from the prediction, `dt` seconds after the one before.

    The updates for steady motion, a manoeuvre and an impact are averaged, weighted by how well each explains the error.
    """
    reversal = (2 * model.acceleration) ** 2
    # For each case: its prior probability, and what it adds to the variances of velocity and acceleration.
    cases = (
        (1.0, 0.0, 0.0),
        (_MANOEUVRE_RATE * dt, reversal * _MANOEUVRE_DELAY**2, reversal),
        (_IMPACT_RATE * dt, model.impact**2, reversal),
    )
    squared = squared_norm(error)
    widest = s["pp"] + variance + model.impact**2 * dt**2 / 3  # Likelihoods are scaled by it, so as not to underflow.
    total = kp = kv = ka = pp = pv = pa = vv = va = aa = 0.0
    for prior, extra_vv, extra_aa in cases:
        cp, cv, ca = s["pp"] + extra_vv * dt**2 / 3, s["pv"] + _CHANGE_AGE * extra_vv * dt, s["pa"]
        spread = cp + variance  # The variance of the error in this case.
        weight = prior * math.exp(squared / 2 * (1 / widest - 1 / spread)) / spread ** (model.axes / 2)
        gp, gv, ga = cp / spread, cv / spread, ca / spread  # The Kalman gains of this case.
        total += weight
        kp, kv, ka = kp + weight * gp, kv + weight * gv, ka + weight * ga
        # Second moments about the old state, so that doubt between the cases counts as variance too.
        excess = squared / model.axes - spread
        pp, pv = pp + weight * (cp + excess * gp * gp), pv + weight * (cv + excess * gp * gv)
        pa, vv = pa + weight * (ca + excess * gp * ga), vv + weight * (s["vv"] + extra_vv + excess * gv * gv)
        va, aa = va + weight * (s["va"] + excess * gv * ga), aa + weight * (s["aa"] + extra_aa + excess * ga * ga)
    kp, kv, ka = kp / total, kv / total, ka / total
    moved = squared / model.axes
    s["p"], s["v"], s["a"] = s["p"] + kp * error, s["v"] + kv * error, s["a"] + ka * error
    s["pp"], s["pv"], s["pa"] = pp / total - moved * kp * kp, pv / total - moved * kp * kv, pa / total - moved * kp * ka
    s["vv"], s["va"], s["aa"] = vv / total - moved * kv * kv, va / total - moved * kv * ka, aa / total - moved * ka * ka
