"""Balls: round, free-standing spots on the carpet, of a hue between the venue's pink and its yellow."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Floats, Table
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.imaging.colours import Colour, chroma, chromas, colour_distance
from robocal_ros.imaging.gain import gain_at
from robocal_ros.imaging.sampling import Raster, Rgb, sample_at
from robocal_ros.imaging.segments import SEGMENT, centre_of, set_segment
from robocal_ros.imaging.spots import CLIPPED, Spot, measure_spot, new_patch
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel, non_literal
from robocal_ros.overhead.carpet import Carpet, is_carpet
from robocal_ros.overhead.detection.palette import MARKER_LEVEL
from robocal_ros.overhead.detection.plates import Plates, is_on_robot
from robocal_ros.overhead.pattern import BALL_RADIUS, Pattern
from robocal_ros.overhead.venue import Venue

MAX_BALLS = 64

_ORANGE, _PINK, _YELLOW = int(Colour.ORANGE), int(Colour.PINK), int(Colour.YELLOW)
_HUE_MARGINS = math.radians(12), math.radians(10)
"""Kept clear of pink and of yellow, whose papers vary by about half of this across an image."""
_MAX_HUE = math.radians(80)
"""From pink; some yellow papers look greenish, which does not make the others balls."""
_CLIPPED_GREEN = 225.0
"""Camera level. Yellow paper whose red is clipped has more green than this."""
_MIN_SATURATION = 0.45
"""Over that of pink. Skin and bare wood have less."""
_MIN_REDDENING = 0.12
"""How much a ball adds to the carpet's red, over a marker's brightness. Balls in dark corners have twice this."""
_MAX_GAIN = 1.5
"""Amplifying more than this would make balls of the noise in black surroundings."""
_AREA_RANGE = 0.2, 2.4
"""Over a ball's. Shading and a dribbling robot hide some of a ball, and motion blur smears it."""
_MIN_HUE_AREA = 0.5
"""Of a ball that only its hue sets off. Smaller patches of hue are the beads along a thin line in a mosaic."""
_PARTIAL_AREA = 0.4
"""Over a ball's. Shading alone leaves more, so a smaller spot is measured again by its hue."""
_MAX_ELONGATION = 2.8
"""Of a ball that a fast shot smears."""
_MAX_LEAK = 0.12
"""See Spot. A ball may touch a line or a robot, but not run on as a stripe does."""
_BODY, _WINDOW, _SURROUNDINGS = 0.45, 1.7, 2.2
"""Ball radii: well inside a ball, around a smeared one, and clear of it."""
_RING = np.exp(2j * np.pi * np.arange(16) / 16)
_MIN_CARPET, _MIN_CARPET_BLIND = 4, 14
"""Samples of the ring. Lines and robots may cover the rest, but not while a ball's size is unknown."""
_MAX_ALIKE = 4
"""Samples of the ring that may have the candidate's own colour."""
_CARPET_TINT, _CARPET_SHADING = 0.22, 2.3
"""Radians in colour space, and a factor in brightness, by which the carpet may differ around a ball."""
_BUDGET = 300
"""Candidates that are measured in full in one frame."""


class BallModel(NamedTuple):
    hue: complex
    """The middle of the ball's range of hue, with modulus 1."""
    half_range: float
    min_saturation: float
    min_reddening: float
    min_carpet: int
    scales: Floats
    black: Floats
    carpet: Carpet
    covered: float
    """Metres from a robot's centre within which a ball would be hidden."""


def ball_hues(palette: Floats) -> tuple[float, float]:
    """The least and greatest hue of a ball."""
    pink, yellow = np.angle(chromas(palette)[[Colour.PINK, Colour.YELLOW]])
    return pink + _HUE_MARGINS[0], min(yellow - _HUE_MARGINS[1], pink + _MAX_HUE)


def ball_model(venue: Venue, pattern: Pattern) -> BallModel:
    low, high = ball_hues(venue.palette)
    return BallModel(
        hue=cmath.rect(1, (low + high) / 2),
        half_range=max((high - low) / 2, 1e-3),
        min_saturation=_MIN_SATURATION * abs(chromas(venue.palette)[Colour.PINK]),
        min_reddening=max(_MIN_REDDENING * MARKER_LEVEL * (4 if venue.is_blind else 1), 4 * venue.carpet.noise),
        min_carpet=_MIN_CARPET_BLIND if venue.is_blind else _MIN_CARPET,
        scales=venue.scales,
        black=venue.black,
        carpet=venue.carpet,
        covered=0.9 * pattern.radius,
    )


@kernel
def find_balls(raster: Raster, coarse: Table, plates: Plates, model: BallModel, gain: Floats, level: Floats) -> Table:
    """The balls among the coarse segments, measured at full resolution."""
    balls, patch = np.zeros(MAX_BALLS, SEGMENT), new_patch()
    found, budget, robots = non_literal(0), _BUDGET, len(plates.origins)
    for wanted in (_ORANGE, _PINK, _YELLOW):  # the table may put a ball in a class next to its own
        for i in range(len(coarse)):
            if coarse[i]["color"] != wanted or found == MAX_BALLS or not budget:
                continue
            at, area = centre_of(coarse[i]), coarse[i]["area"]
            radii = model.scales[0] * BALL_RADIUS, model.scales[1] * BALL_RADIUS, model.scales[2] * BALL_RADIUS
            radius = radii[1] or max(math.sqrt(area / math.pi), 3.0)
            radii = radii if radii[1] else (radius, radius, radius)  # no robot has shown the scale yet
            if area > 3 * _AREA_RANGE[1] * math.pi * radii[2] ** 2 or is_on_robot(plates, robots, at, model.covered):
                continue
            local = gain_at(gain, at)
            amplify = level[0] * local, level[1] * local, level[2] * local
            if not _has_body(raster, at, radius, amplify, model):
                continue
            ground, on_carpet = _surroundings(raster, at, radius, amplify, model.carpet)
            if on_carpet < model.min_carpet:
                continue
            budget -= 1
            spot, misfit = _measure(raster, at, radii, ground, amplify, min(_MAX_GAIN / local, 1.0), model, patch)
            for j in range(found):
                misfit += squared_norm(centre_of(balls[j]) - spot.at) < radius**2
            margin = min(spot.at.real, spot.at.imag, raster.width - spot.at.real, raster.height - spot.at.imag)
            if misfit < 1 and margin > radius / 2 and not is_on_robot(plates, robots, spot.at, model.covered):
                set_segment(balls, found, spot.at, spot.area, non_literal(_ORANGE), 1 - misfit**2 / 2)
                found += 1
    return balls[:found]


@leaf_kernel
def _measure(
    raster: Raster, at: complex, radii: Rgb, ground: Rgb, amplify: Rgb, trust: float, model: BallModel, patch: Floats
) -> tuple[Spot, float]:
    """The spot at `at` and its misfit, below 1 for a ball. `radii` are a ball's least, typical and greatest.

    Brightness helps with a pale ball in the open. One that touches a line runs into it, or shows only the part that
    the line brightens, unless hue alone sets it off.
    """
    spot = measure_spot(raster, at, radii[1], _WINDOW * radii[1], ground, (0.0, 0.0, 0.0), patch)
    misfit = _misfit(spot, radii, _AREA_RANGE[0], ground, amplify, trust, model)
    partial = misfit < 1 and spot.area < _PARTIAL_AREA * math.pi * radii[1] ** 2
    if not partial and (misfit < 1 or spot.leak < _MAX_LEAK / 4):
        return spot, misfit
    length = math.sqrt(amplify[0] ** -2 + amplify[1] ** -2 + amplify[2] ** -2)
    white = 1 / (amplify[0] * length), 1 / (amplify[1] * length), 1 / (amplify[2] * length)
    by_hue = measure_spot(raster, at, radii[1], _WINDOW * radii[1], ground, white, patch)
    hue_misfit = _misfit(by_hue, radii, _MIN_HUE_AREA, ground, amplify, trust, model)
    return (by_hue, hue_misfit) if hue_misfit < 1 else (spot, misfit)


@leaf_kernel
def _misfit(
    spot: Spot, radii: Rgb, least_area: float, ground: Rgb, amplify: Rgb, trust: float, model: BallModel
) -> float:
    core = _hue(spot.colour, amplify, model)
    edge = _hue((ground[0] + spot.tint[0], ground[1] + spot.tint[1], ground[2] + spot.tint[2]), amplify, model)
    turn = min(abs(cmath.phase(core)), abs(cmath.phase(edge)))
    if core.imag > 0 and spot.colour[1] < _CLIPPED_GREEN and spot.colour[0] > CLIPPED:
        turn /= 2  # with its red cut off, a ball looks more yellow than it is
    flaws = (
        turn / model.half_range,
        model.min_saturation / (max(abs(core), abs(edge)) + 1e-9),
        model.min_reddening / max((spot.colour[0] - ground[0]) * amplify[0] * trust, 1e-9),
        (spot.elongation - 1) / (_MAX_ELONGATION - 1),
        spot.leak / _MAX_LEAK,
        least_area * math.pi * radii[0] ** 2 / (spot.area + 1e-9),
        spot.area / (_AREA_RANGE[1] * math.pi * radii[2] ** 2),
    )
    misfit = 0.0
    for flaw in flaws:  # the worst counts most, but several that are near their limits add up
        misfit += flaw**4
    return misfit**0.25


@inline_kernel
def _hue(colour: Rgb, amplify: Rgb, model: BallModel) -> complex:
    """The chroma, turned so that the middle of the ball's range has argument 0."""
    red, green = max(colour[0] * amplify[0] - model.black[0], 0.0), max(colour[1] * amplify[1] - model.black[1], 0.0)
    return chroma(red, green, max(colour[2] * amplify[2] - model.black[2], 0.0)) * model.hue.conjugate()


@leaf_kernel
def _has_body(raster: Raster, at: complex, radius: float, amplify: Rgb, model: BallModel) -> bool:
    """Whether something reddish extends from `at` in two directions at right angles, as a line's fringe does not."""
    reddish, steepness = 0, 1 / math.tan(model.half_range + _HUE_MARGINS[1])
    for i in range(8):
        beside = at + _RING[2 * i] * (_BODY * radius)
        colour = sample_at(raster, beside.real, beside.imag)
        hue = _hue(colour, amplify, model)
        bleached = colour[0] > CLIPPED and hue.real > 0.1
        reddish |= (bleached or hue.real > max(0.7 * model.min_saturation, steepness * abs(hue.imag))) << i
    return reddish & (reddish >> 2 | reddish << 6) != 0


@leaf_kernel
def _surroundings(raster: Raster, at: complex, radius: float, amplify: Rgb, carpet: Carpet) -> tuple[Rgb, int]:
    """The camera's mean colour of the carpet on a ring around `at`, and how many of the ring's samples are carpet.

    None count if the colour at `at` carries on through the ring, as at the edge of a wooden floor.
    """
    centre, alike = sample_at(raster, at.real, at.imag), 0
    to_carpet = colour_distance(
        centre, (carpet.colour[0] / amplify[0], carpet.colour[1] / amplify[1], carpet.colour[2] / amplify[2])
    )
    red, green, blue, count = 0.0, 0.0, 0.0, 0
    for i in range(len(_RING)):
        beside = at + _RING[i] * (_SURROUNDINGS * radius)
        r, g, b = sample_at(raster, beside.real, beside.imag)
        if is_carpet(r * amplify[0], g * amplify[1], b * amplify[2], carpet, _CARPET_TINT, _CARPET_SHADING, 1.0):
            red, green, blue, count = red + r, green + g, blue + b, count + 1
        else:
            alike += colour_distance((r, g, b), centre) < to_carpet / 2
    return (red / max(count, 1), green / max(count, 1), blue / max(count, 1)), count if alike <= _MAX_ALIKE else 0
