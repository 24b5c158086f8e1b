"""The colour classes, and hue and saturation as they are used to tell them apart."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Floats
from robocal_ros.kernels import inline_kernel, kernel


class Colour(IntEnum):
    """The values of `color` in `segments`. The paper calls pink magenta."""

    RESIDUE = 0
    ORANGE = 1
    YELLOW = 2
    BLUE = 3
    PINK = 4
    GREEN = 5
    CYAN = 6
    WHITE = 7


NOMINAL = np.array(
    [
        (0, 0, 0),
        (255, 90, 25),
        (255, 240, 50),
        (35, 100, 255),
        (255, 50, 170),
        (80, 255, 85),
        (40, 235, 255),
        (255,) * 3,
    ],
    np.uint8,
)
"""(classes, 3): how each class's paper typically looks to a white-balanced camera, as RGB."""


class ColourSamples(NamedTuple):
    colours: Floats
    """(n, 3) RGB from 0 to 255."""
    labels: Bytes
    """(n,) values of Colour."""


@inline_kernel
def chroma(red: float, green: float, blue: float) -> complex:
    """Hue as the argument (red 0, yellow 60°, green 120°) and saturation as the modulus; brightness drops out."""
    return complex(red - (green + blue) / 2, math.sqrt(0.75) * (green - blue)) / max(red, green, blue, 1e-6)


@inline_kernel
def colour_distance(a: tuple[float, float, float], b: tuple[float, float, float]) -> float:
    return math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2)


@kernel
def chromas(colours: Floats) -> Complexes:
    """`chroma` of (n, 3) colours, as (n,) complex numbers."""
    result = np.empty(len(colours), np.complex128)
    for i in range(len(colours)):
        result[i] = chroma(colours[i, 0], colours[i, 1], colours[i, 2])
    return result
