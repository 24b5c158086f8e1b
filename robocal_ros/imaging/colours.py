"""The colour classes, and hue and saturation as they are used to tell them apart."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Bytes, Complexes, Floats, Ints
from robocal_ros.kernels import inline_kernel, kernel

Rgb = tuple[float, float, float]


class Colour(IntEnum):
    """The colour classes, as in the column `color` of segments. Residue is all the rest. Ußfeller's magenta is PINK."""

    RESIDUE = 0
    ORANGE = 1
    YELLOW = 2
    BLUE = 3
    PINK = 4
    GREEN = 5
    CYAN = 6
    WHITE = 7


CLASS_COUNT = len(Colour)  # For kernels, which cannot take the length of an enum.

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
"""(classes, 3): the RGB in which a white-balanced camera typically shows each class."""


class ColourSamples(NamedTuple):
    """Colours whose class is known."""

    colours: Floats
    """(n, 3) RGB from 0 to 255."""
    labels: Bytes
    """(n,) values of Colour."""

    def select(self, keep: Bools) -> "ColourSamples":
        return ColourSamples(self.colours[keep], self.labels[keep])


def classes_in(masks: Ints) -> Ints:
    """The classes that are in any of these bit masks, where bit c stands for Colour c."""
    return np.flatnonzero(np.bitwise_or.reduce(masks, axis=None) >> np.arange(len(Colour)) & 1)


@inline_kernel
def chroma(red: float, green: float, blue: float) -> complex:
    """A colour without its brightness: the angle is the hue (red 0°, green 120°), and the length the saturation."""
    return complex(red - (green + blue) / 2, math.sqrt(0.75) * (green - blue)) / max(red, green, blue, 1e-6)


@inline_kernel
def colour_distance(a: Rgb, b: Rgb) -> float:
    return math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2)


def chromas(colours: Floats) -> Complexes:
    """The `chroma` of (..., 3) RGB colours, as (...) complex numbers."""
    return _chromas(np.ascontiguousarray(colours, float).reshape(-1, 3)).reshape(colours.shape[:-1])


@kernel
def _chromas(colours: Floats) -> Complexes:
    result = np.empty(len(colours), np.complex128)
    for i in range(len(colours)):
        result[i] = chroma(colours[i, 0], colours[i, 1], colours[i, 2])
    return result
