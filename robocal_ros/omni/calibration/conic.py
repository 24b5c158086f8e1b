"""The profile of a mirror that is a conic section, seen along its axis by a pinhole camera."""

import numpy as np

from robocal_ros.arrays import Floats

_ACROSS = np.linspace(0.01, 1.3, 130)
"""Distances from the axis, with 1 where the mirror reflects the horizon."""
_SIZE = 0.03
"""Metres in that unit. The size moves the floor by only as much, so a usual one serves for all mirrors."""


def conic_profiles(mirrors: Floats, radii: Floats) -> Floats:
    """(m, n) profiles at n radii, for (m, 4) mirrors.

    A mirror is: how its slope levels off (-0.4 a sphere, 0 a paraboloid, 1 a hyperboloid, 5 nearly a cone); the radius
    of the horizon in the image; the angle from the camera's axis at which that is seen; and the height in metres.
    """
    levelling, horizon, view, height = mirrors.T[..., None]
    curvature = np.tan(np.pi / 4 - view / 2) * np.sqrt(1 + levelling)
    root = np.sqrt(1 + levelling * _ACROSS**2)
    rise = curvature * _ACROSS**2 / (1 + root)
    sight = _ACROSS / (1 / np.tan(view) - curvature / (1 + np.sqrt(1 + levelling)) + rise)
    from_below = 2 * np.arctan(curvature * _ACROSS / root) + np.arctan(sight)
    seen_at = horizon * sight / np.tan(view)
    profiles = seen_at / (_SIZE * _ACROSS + (height + _SIZE * rise) * np.tan(from_below))
    return np.array([np.interp(radii, *pair) for pair in zip(seen_at, profiles, strict=True)])
