"""The carpet's colour, and what may pass for it."""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Floats
from robocal_ros.kernels import inline_kernel, kernel

_SHADING = 1.35
"""The factor in brightness that the gain map leaves. A green marker on a green carpet may differ in little else."""


class Carpet(NamedTuple):
    colour: Floats
    """(3,)."""
    noise: float
    """The median distance of its pixels from the line through black and `colour`."""


def learn_carpet(colours: Floats, least_noise: float) -> Carpet:
    """From (n, 3) colours of which most are carpet."""
    colour = np.median(colours, axis=0)
    off_line = np.linalg.norm(np.cross(colours, colour), axis=1) / (np.linalg.norm(colour) + 1e-6)
    return Carpet(colour, float(np.median(off_line)) + least_noise)


@inline_kernel
def is_carpet(
    red: float, green: float, blue: float, carpet: Carpet, tint: float, shading: float, noises: float
) -> bool:
    """Whether a colour is the carpet's, give or take some radians of tint, a factor of shading and its noise."""
    c, slack = carpet.colour, noises * carpet.noise
    brightness = math.sqrt(c[0] ** 2 + c[1] ** 2 + c[2] ** 2) + 1e-6
    along = (red * c[0] + green * c[1] + blue * c[2]) / brightness
    on_line = red**2 + green**2 + blue**2 - along**2 < (tint * along + slack) ** 2
    return on_line and brightness / shading - slack < along < brightness * shading + slack


@kernel
def within_carpet_noise(colours: Floats, carpet: Carpet) -> Bools:
    """Which of (n, 3) colours noise alone makes of the carpet, in one pixel of some thousands."""
    within = np.empty(len(colours), np.bool_)
    for i in range(len(colours)):
        within[i] = is_carpet(colours[i, 0], colours[i, 1], colours[i, 2], carpet, 0.0, _SHADING, 3.0)
    return within
