"""Balls: round, free-standing spots on the carpet, of a hue between the venue's pink and its yellow."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Floats, Table
from robocal_ros.geometry.helmert import norm
from robocal_ros.imaging.colours import Colour, chroma, chromas
from robocal_ros.imaging.gain import gain_at
from robocal_ros.imaging.sampling import Raster, Rgb, sample_at
from robocal_ros.imaging.segments import SEGMENT, set_segment
from robocal_ros.imaging.spots import measure_spot, new_patch
from robocal_ros.kernels import kernel, variable
from robocal_ros.overhead.pattern import BALL_RADIUS
from robocal_ros.overhead.plates import Plates, is_taken
from robocal_ros.overhead.venue import Venue

MAX_BALLS = 64

_ORANGE, _PINK = int(Colour.ORANGE), int(Colour.PINK)
_HUE_MARGINS = math.radians(13), math.radians(12)
"""Kept clear of pink and of yellow, whose papers vary by about half of this across an image."""
_MIN_SATURATION = 0.45
"""Over that of pink. Skin and bare wood have less."""
_AREA_RANGE = 0.2, 2.4
"""Over a ball's. Shading and a dribbling robot hide some of a ball, and motion blur smears it."""
_MAX_ELONGATION = 2.8
_MAX_LEAK = 0.12
_MIN_CONTRAST = 4.0
"""Over the carpet's noise."""
_WINDOW = 1.7
"""Ball radii; also where the ring begins on which the ball's surroundings are read."""
_RING = np.exp(2j * np.pi * np.arange(16) / 16) * (_WINDOW + 0.5)
_MIN_CARPET = 4
"""Samples of the ring. Lines and robots may cover the rest."""
_CARPET_TINT = 0.22
"""Radians in colour space by which the carpet may differ from place to place."""
_BUDGET = 300
"""Candidates that are measured in full in one frame."""


class BallModel(NamedTuple):
    hue: complex
    """The middle of the ball's range of hue, with modulus 1."""
    half_range: float
    min_saturation: float
    scales: Floats
    black: Floats
    carpet: Floats
    carpet_noise: float


def ball_hues(palette: Floats) -> tuple[float, float]:
    """The least and greatest hue of a ball."""
    pink, yellow = np.angle(chromas(palette)[[Colour.PINK, Colour.YELLOW]])
    return pink + _HUE_MARGINS[0], yellow - _HUE_MARGINS[1]


def ball_model(venue: Venue) -> BallModel:
    low, high = ball_hues(venue.palette)
    saturation = _MIN_SATURATION * abs(chromas(venue.palette)[Colour.PINK])
    middle = cmath.rect(1, (low + high) / 2)
    return BallModel(middle, (high - low) / 2, saturation, venue.scales, venue.black, venue.carpet, venue.carpet_noise)


@kernel
def find_balls(raster: Raster, coarse: Table, plates: Plates, model: BallModel, gain: Floats, level: Floats) -> Table:
    """The balls among the coarse segments, measured at full resolution."""
    balls, centres = np.zeros(MAX_BALLS, SEGMENT), np.empty(MAX_BALLS, np.complex128)
    patch, markers = new_patch(), plates.markers.reshape(-1)
    least, typical, greatest = (
        model.scales[0] * BALL_RADIUS,
        model.scales[1] * BALL_RADIUS,
        model.scales[2] * BALL_RADIUS,
    )
    found, budget = variable(0), _BUDGET
    for i in range(len(coarse)):
        if coarse[i]["color"] != _ORANGE and coarse[i]["color"] != _PINK:
            continue
        at, radius = complex(coarse[i]["u"], coarse[i]["v"]), typical
        if not typical:  # no robot has shown the scale yet
            least = greatest = radius = max(math.sqrt(coarse[i]["area"] / math.pi), 3.0)
        if coarse[i]["area"] > 3 * _AREA_RANGE[1] * math.pi * greatest**2 or is_taken(
            markers, len(markers), at, radius
        ):
            continue
        local = gain_at(gain, at)
        amplify = level[0] * local, level[1] * local, level[2] * local
        if _hue_error(sample_at(raster, at.real, at.imag), amplify, model, 0.5) > 2:
            continue
        ground, on_carpet = _surroundings(raster, at, radius, amplify, model)
        if on_carpet < _MIN_CARPET:
            continue
        spot = measure_spot(raster, at, radius, _WINDOW * radius, ground, patch)
        size = spot.area / math.pi
        worst = max(
            _hue_error(spot.colour, amplify, model, 1.0),
            (spot.elongation - 1) / (_MAX_ELONGATION - 1),
            spot.leak / _MAX_LEAK,
            _AREA_RANGE[0] * least**2 / (size + 1e-9),
            size / (_AREA_RANGE[1] * greatest**2),
            _MIN_CONTRAST * model.carpet_noise / (spot.contrast * amplify[1] + 1e-9),
        )
        if worst < 1 and not (
            is_taken(centres, found, spot.at, radius) or is_taken(markers, len(markers), spot.at, radius)
        ):
            set_segment(balls, found, spot.at, spot.area, variable(_ORANGE), 1 - worst**2 / 2)
            centres[found] = spot.at
            found += 1
        budget -= 1
        if found == MAX_BALLS or not budget:
            break
    return balls[:found]


@kernel
def _hue_error(colour: Rgb, amplify: Rgb, model: BallModel, saturation_needed: float) -> float:
    """Below 1 for a ball's colour."""
    red, green = max(colour[0] * amplify[0] - model.black[0], 0.0), max(colour[1] * amplify[1] - model.black[1], 0.0)
    seen = chroma(red, green, max(colour[2] * amplify[2] - model.black[2], 0.0))
    if norm(seen) < (saturation_needed * model.min_saturation) ** 2:
        return np.inf
    return abs(cmath.phase(seen * model.hue.conjugate())) / max(model.half_range, 1e-3)


@kernel
def _surroundings(raster: Raster, at: complex, radius: float, amplify: Rgb, model: BallModel) -> tuple[Rgb, int]:
    """The camera's mean colour of the carpet on a ring around `at`, and how many of the ring's samples are carpet."""
    carpet = model.carpet
    brightness = math.sqrt(carpet[0] ** 2 + carpet[1] ** 2 + carpet[2] ** 2) + 1e-6
    red, green, blue, count = 0.0, 0.0, 0.0, 0
    for direction in _RING:
        colour = sample_at(raster, at.real + radius * direction.real, at.imag + radius * direction.imag)
        r, g, b = colour[0] * amplify[0], colour[1] * amplify[1], colour[2] * amplify[2]
        along = (r * carpet[0] + g * carpet[1] + b * carpet[2]) / brightness
        off = math.sqrt(abs(r * r + g * g + b * b - along**2))
        if (
            off < _CARPET_TINT * along + model.carpet_noise
            and 0.4 * brightness < along + model.carpet_noise < 2.2 * brightness + 2 * model.carpet_noise
        ):
            red, green, blue, count = red + colour[0], green + colour[1], blue + colour[2], count + 1
    return (red / max(count, 1), green / max(count, 1), blue / max(count, 1)), count
