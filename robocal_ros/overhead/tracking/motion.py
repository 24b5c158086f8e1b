"""A Kalman filter on position, velocity and acceleration that also expects swerves and blows.

One filter serves a point in the plane, whose two axes share their covariance, and a heading.
"""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import inline_kernel, leaf_kernel

MOTION = np.dtype(
    [*((name, "c16") for name in "pva"), *((name, "f8") for name in ("pp", "pv", "pa", "vv", "va", "aa", "time"))]
)
"""Position, velocity and acceleration at `time`, and their covariances."""


class Agility(NamedTuple):
    """Standard deviations along one axis, in metres or radians, and seconds."""

    axes: int
    acceleration: float
    blow: float
    """The change of velocity in a collision or a kick."""


DRIVING, ROLLING, TURNING = Agility(2, 2.0, 1.5), Agility(2, 1.0, 4.0), Agility(1, 12.0, 6.0)

_PERSISTENCE = 0.4
"""Seconds for which an acceleration lasts."""
_SWERVES, _BLOWS = 0.6, 0.1
"""A second. A swerve reverses the acceleration; a blow changes the velocity at once."""
_SWERVE_TIME = 0.025
"""Seconds for which a swerve goes on before it shows in the positions."""
_LEVER = 0.42
"""The covariance of a sudden change of velocity with the displacement that it leaves, over its variance and the
frame's period. It is 1/2 for a change at any time in the period; those that are noticed came early in it."""


@leaf_kernel
def begin(motion: np.void, time: float, at: complex, noise: float, agility: Agility) -> None:
    motion["p"], motion["v"], motion["a"], motion["time"] = at, 0j, 0j, time
    motion["pp"], motion["vv"], motion["aa"] = noise, agility.blow**2, agility.acceleration**2
    motion["pv"] = motion["pa"] = motion["va"] = 0.0


@inline_kernel
def _transition(step: float) -> tuple[float, float, float]:
    """What an acceleration adds to the position and the velocity, and what is left of it. Backwards, nothing fades."""
    if step <= 0:
        return step * step / 2, step, 1.0
    faded = -math.expm1(-step / _PERSISTENCE)
    return _PERSISTENCE * (step - _PERSISTENCE * faded), _PERSISTENCE * faded, 1 - faded


@inline_kernel
def _jerk(agility: Agility) -> float:
    return 2 * agility.acceleration**2 / _PERSISTENCE


@leaf_kernel
def foresee(motion: np.void, time: float, agility: Agility) -> tuple[complex, complex, float, float]:
    """Position and velocity at another time, and their variances."""
    m, t = motion, time - motion["time"]
    f, g, _ = _transition(t)
    pp = m["pp"] + t * t * m["vv"] + f * f * m["aa"] + 2 * (t * m["pv"] + f * m["pa"] + t * f * m["va"])
    vv, jerk = m["vv"] + 2 * g * m["va"] + g * g * m["aa"], _jerk(agility) * abs(t) ** 3
    return m["p"] + t * m["v"] + f * m["a"], m["v"] + g * m["a"], pp + jerk * t * t / 20, vv + jerk / 3


@leaf_kernel
def advance(motion: np.void, time: float, agility: Agility) -> None:
    m, t = motion, time - motion["time"]
    f, g, left = _transition(t)
    jerk = _jerk(agility) * abs(t)
    p, v, pp, vv = foresee(m, time, agility)
    with_v, with_a = m["pv"] + t * m["vv"] + f * m["va"], m["pa"] + t * m["va"] + f * m["aa"]
    m["pv"], m["pa"] = with_v + g * with_a + jerk * t**3 / 8, left * with_a + jerk * t * t / 6
    m["va"], m["aa"] = left * (m["va"] + g * m["aa"]) + jerk * t / 2, left * left * m["aa"] + jerk
    m["p"], m["v"], m["a"], m["pp"], m["vv"], m["time"] = p, v, left * m["a"], pp, vv, time


@leaf_kernel
def correct(motion: np.void, error: complex, noise: float, period: float, agility: Agility) -> None:
    """Take in a position that lies `error` from the filter's, `period` seconds after the one before.

    The updates for steady motion, a swerve and a blow are blended by how well each explains the error.
    """
    m, swerve = motion, (2 * agility.acceleration) ** 2
    cases = (
        (1.0, 0.0, 0.0),
        (_SWERVES * period, swerve * _SWERVE_TIME**2, swerve),
        (_BLOWS * period, agility.blow**2, swerve),
    )
    squared, widest = squared_norm(error), m["pp"] + noise + agility.blow**2 * period**2 / 3
    total = kp = kv = ka = pp = pv = pa = vv = va = aa = 0.0
    for prior, speed, acceleration in cases:
        cp, cv, ca = m["pp"] + speed * period**2 / 3, m["pv"] + _LEVER * speed * period, m["pa"]
        spread = cp + noise
        weight = prior * math.exp(squared / 2 * (1 / widest - 1 / spread)) / spread ** (agility.axes / 2)
        gp, gv, ga = cp / spread, cv / spread, ca / spread
        total, kp, kv, ka = total + weight, kp + weight * gp, kv + weight * gv, ka + weight * ga
        # Second moments about the old state, so that doubt between the cases counts as variance too.
        excess = squared / agility.axes - spread
        pp, pv = pp + weight * (cp + excess * gp * gp), pv + weight * (cv + excess * gp * gv)
        pa, vv = pa + weight * (ca + excess * gp * ga), vv + weight * (m["vv"] + speed + excess * gv * gv)
        va, aa = va + weight * (m["va"] + excess * gv * ga), aa + weight * (m["aa"] + acceleration + excess * ga * ga)
    kp, kv, ka, moved = kp / total, kv / total, ka / total, squared / agility.axes
    m["p"], m["v"], m["a"] = m["p"] + kp * error, m["v"] + kv * error, m["a"] + ka * error
    m["pp"], m["pv"], m["pa"] = pp / total - moved * kp * kp, pv / total - moved * kp * kv, pa / total - moved * kp * ka
    m["vv"], m["va"], m["aa"] = vv / total - moved * kv * kv, va / total - moved * kv * ka, aa / total - moved * ka * ka
