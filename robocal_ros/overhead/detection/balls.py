"""Balls: round, free-standing spots on the carpet, of a hue between the venue's pink and its yellow."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Floats, Table
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.imaging.carpet import CarpetColour, has_carpet_colour
from robocal_ros.imaging.colours import Colour, Rgb, chroma, chromas, colour_distance
from robocal_ros.imaging.gain import gain_at
from robocal_ros.imaging.sampling import Raster, distance_to_edge, sample_at
from robocal_ros.imaging.segments import SEGMENT, centre_of, set_segment
from robocal_ros.imaging.spots import CLIPPED, NO_COLOUR, Spot, measure_spot, new_patch
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel, non_literal
from robocal_ros.overhead.detection.robots import MeasuredRobots, is_on_robot
from robocal_ros.overhead.pattern import BALL_RADIUS, Pattern
from robocal_ros.overhead.venue import MARKER_LEVEL, Venue

_CANDIDATE_CLASSES = int(Colour.ORANGE), int(Colour.PINK), int(Colour.YELLOW)  # The table may miss by one class.
_MAX_BALLS = 64  # In a frame. Training uses some dozens at most.
_MAX_MEASURED = 300  # Candidates in a frame. It bounds the time that clutter takes.

# Colour
_PINK_MARGIN = math.radians(12)  # Of hue. Pink markers vary by about half of this across an image.
_YELLOW_MARGIN = math.radians(10)  # The same for yellow markers.
_MAX_HUE = math.radians(80)  # From pink. Some yellow markers look greenish, which must not make the others balls.
_MIN_YELLOW_GREEN = 225.0  # Camera level. A yellow marker whose red is clipped has more green than this.
_MIN_SATURATION = 0.45  # Over that of pink. Skin and bare wood have less.
_MIN_ADDED_RED = 0.12  # Above the carpet's red, over a marker's brightness. Balls in dark corners have twice this.
_MAX_GAIN = 1.5  # Amplifying by a larger factor would make balls of the noise in black surroundings.

# Shape. Areas are over that of a ball.
_AREA_RANGE = 0.2, 2.4  # Shading and a dribbling robot hide some of a ball, and motion blur smears it.
_MIN_AREA_BY_HUE = 0.5  # When it is measured by hue alone. A mosaic gives thin lines smaller patches of false colour.
_PARTIAL_AREA = 0.4  # Shading alone leaves more, so a smaller spot is measured again by its hue.
_MAX_ELONGATION = 2.8  # The motion blur of a fast shot gives this.
_MAX_RIM_SHARE = 0.12  # See Spot. A ball may touch a line or a robot, but does not continue as a stripe does.
_BODY_RADIUS = 0.45  # Ball radii. This is well inside a ball.
_WINDOW_RADIUS = 1.7  # Ball radii. This holds a ball with motion blur.

# Surroundings
_RING = np.exp(2j * np.pi * np.arange(16) / 16)  # The directions in which they are sampled.
_RING_RADIUS = 2.2  # Ball radii. This is clear of the ball.
_MIN_CARPET_SAMPLES = 4  # Lines and robots may cover the rest of the ring.
_MIN_CARPET_SAMPLES_UNSCALED = 14  # Until a robot has shown a ball's size, only a ball in the open is believed.
_MAX_ALIKE_SAMPLES = 4  # Of the candidate's own colour. With more, it is a part of something larger.
_CARPET_TINT = 0.22  # Radians in colour space by which the carpet around a ball may differ from the usual.
_CARPET_SHADING = 2.3  # The same as a factor in brightness, for the shadows of robots.


class BallModel(NamedTuple):
    """What a ball looks like at a venue. `scales`, `black` and `carpet` are the venue's."""

    hue: complex  # The middle of its range of hue, with length 1.
    half_range: float  # Radians of hue.
    min_saturation: float
    min_added_red: float  # Colour levels.
    min_carpet_samples: int
    scales: Floats
    black: Floats
    carpet: CarpetColour
    hidden_radius: float  # Metres from a robot's centre within which a ball would be hidden.


def ball_hues(palette: Floats) -> tuple[float, float]:
    """The least and greatest hue of a ball, in radians."""
    pink, yellow = np.angle(chromas(palette)[[Colour.PINK, Colour.YELLOW]])
    return pink + _PINK_MARGIN, min(yellow - _YELLOW_MARGIN, pink + _MAX_HUE)


def ball_model(venue: Venue, pattern: Pattern) -> BallModel:
    low, high = ball_hues(venue.palette)
    return BallModel(
        hue=cmath.rect(1, (low + high) / 2),
        half_range=max((high - low) / 2, 1e-3),
        min_saturation=_MIN_SATURATION * abs(chromas(venue.palette)[Colour.PINK]),
        min_added_red=max(_MIN_ADDED_RED * MARKER_LEVEL * (1 if venue.has_seen_robots else 4), 4 * venue.carpet.noise),
        min_carpet_samples=_MIN_CARPET_SAMPLES if venue.has_seen_robots else _MIN_CARPET_SAMPLES_UNSCALED,
        scales=venue.scales,
        black=venue.black,
        carpet=venue.carpet,
        hidden_radius=0.9 * pattern.radius,
    )


@kernel
def find_balls(
    raster: Raster, coarse: Table, robots: MeasuredRobots, model: BallModel, gain: Floats, level: Floats
) -> Table:
    """The balls among the coarse segments, measured at full resolution, as SEGMENT rows."""
    balls = np.zeros(_MAX_BALLS, SEGMENT)
    patch = new_patch()
    found = measured = non_literal(0)
    for wanted in _CANDIDATE_CLASSES:
        for i in range(len(coarse)):
            if coarse[i]["color"] != wanted or found == _MAX_BALLS or measured == _MAX_MEASURED:
                continue
            at, area = centre_of(coarse[i]), coarse[i]["area"]
            radii = model.scales[0] * BALL_RADIUS, model.scales[1] * BALL_RADIUS, model.scales[2] * BALL_RADIUS
            radius = radii[1] or max(math.sqrt(area / math.pi), 3.0)
            radii = radii if radii[1] else (radius, radius, radius)  # No robot has shown the scale yet.
            too_large = area > 3 * _AREA_RANGE[1] * math.pi * radii[2] ** 2
            if too_large or is_on_robot(robots, len(robots.origins), at, model.hidden_radius):
                continue
            local = gain_at(gain, at)
            gains = level[0] * local, level[1] * local, level[2] * local
            if not _has_body(raster, at, radius, gains, model):
                continue
            ground, carpet_samples = _surroundings(raster, at, radius, gains, model.carpet)
            if carpet_samples < model.min_carpet_samples:
                continue
            measured += 1
            red_gain = gains[0] * min(_MAX_GAIN / local, 1.0)
            spot, misfit = _measure(raster, at, radii, ground, gains, red_gain, model, patch)
            for j in range(found):  # A ball that has been found already is not added again.
                misfit += squared_norm(centre_of(balls[j]) - spot.centre) < radius**2
            fits = misfit < 1 and distance_to_edge(raster, spot.centre) > radius / 2
            if fits and not is_on_robot(robots, len(robots.origins), spot.centre, model.hidden_radius):
                set_segment(balls, found, spot.centre, spot.area, non_literal(_CANDIDATE_CLASSES[0]), 1 - misfit**2 / 2)
                found += 1
    return balls[:found]


@leaf_kernel
def _measure(
    raster: Raster, at: complex, radii: Rgb, ground: Rgb, gains: Rgb, red_gain: float, model: BallModel, patch: Floats
) -> tuple[Spot, float]:
    """The spot at `at` and its misfit, which is below 1 for a ball. `radii` are a ball's least, typical and greatest.

    It is first measured by its whole colour, which suits a pale ball in the open. A ball that touches a line then
    merges with it, or seems too small, and is measured again by hue alone.
    """
    window = _WINDOW_RADIUS * radii[1]
    spot = measure_spot(raster, at, radii[1], window, ground, NO_COLOUR, patch)
    misfit = _misfit(spot, radii, _AREA_RANGE[0], ground, gains, red_gain, model)
    partial = misfit < 1 and spot.area < _PARTIAL_AREA * math.pi * radii[1] ** 2
    if not partial and (misfit < 1 or spot.rim_share < _MAX_RIM_SHARE / 4):
        return spot, misfit
    length = math.sqrt(gains[0] ** -2 + gains[1] ** -2 + gains[2] ** -2)
    white = 1 / (gains[0] * length), 1 / (gains[1] * length), 1 / (gains[2] * length)
    by_hue = measure_spot(raster, at, radii[1], window, ground, white, patch)
    hue_misfit = _misfit(by_hue, radii, _MIN_AREA_BY_HUE, ground, gains, red_gain, model)
    return (by_hue, hue_misfit) if hue_misfit < 1 else (spot, misfit)


@leaf_kernel
def _misfit(
    spot: Spot, radii: Rgb, min_area: float, ground: Rgb, gains: Rgb, red_gain: float, model: BallModel
) -> float:
    net = spot.net_colour
    core = _hue(spot.colour, gains, model)
    edge = _hue((ground[0] + net[0], ground[1] + net[1], ground[2] + net[2]), gains, model)
    hue_error = min(abs(cmath.phase(core)), abs(cmath.phase(edge)))
    if core.imag > 0 and spot.colour[1] < _MIN_YELLOW_GREEN and spot.colour[0] > CLIPPED:
        hue_error /= 2  # With its red clipped, a ball looks more yellow than it is.
    flaws = (  # Each is 1 at its limit.
        hue_error / model.half_range,
        model.min_saturation / (max(abs(core), abs(edge)) + 1e-9),
        model.min_added_red / max((spot.colour[0] - ground[0]) * red_gain, 1e-9),
        (spot.elongation - 1) / (_MAX_ELONGATION - 1),
        spot.rim_share / _MAX_RIM_SHARE,
        min_area * math.pi * radii[0] ** 2 / (spot.area + 1e-9),
        spot.area / (_AREA_RANGE[1] * math.pi * radii[2] ** 2),
    )
    misfit = 0.0
    for flaw in flaws:  # the worst counts most, but several that are near their limits add up
        misfit += flaw**4
    return misfit**0.25


@inline_kernel
def _hue(colour: Rgb, gains: Rgb, model: BallModel) -> complex:
    """The chroma, turned so that the middle of the ball's range of hue has the angle 0."""
    red, green = max(colour[0] * gains[0] - model.black[0], 0.0), max(colour[1] * gains[1] - model.black[1], 0.0)
    return chroma(red, green, max(colour[2] * gains[2] - model.black[2], 0.0)) * model.hue.conjugate()


@leaf_kernel
def _has_body(raster: Raster, at: complex, radius: float, gains: Rgb, model: BallModel) -> bool:
    """Whether a reddish colour extends from `at` in two directions at right angles. A line's fringe has only one."""
    reddish = 0  # One bit for each of eight directions.
    steepness = 1 / math.tan(model.half_range + _YELLOW_MARGIN)
    for i in range(8):
        colour = sample_at(raster, at + _RING[2 * i] * (_BODY_RADIUS * radius))
        hue = _hue(colour, gains, model)
        bleached = colour[0] > CLIPPED and hue.real > 0.1
        reddish |= (bleached or hue.real > max(0.7 * model.min_saturation, steepness * abs(hue.imag))) << i
    return reddish & (reddish >> 2 | reddish << 6) != 0


@leaf_kernel
def _surroundings(raster: Raster, at: complex, radius: float, gains: Rgb, carpet: CarpetColour) -> tuple[Rgb, int]:
    """The camera's mean colour of the carpet on a ring around `at`, and how many of the ring's samples are carpet.

    The count is 0 if the colour at `at` continues through the ring, as at the edge of a wooden floor.
    """
    centre = sample_at(raster, at)
    to_carpet = colour_distance(centre, (carpet.rgb[0] / gains[0], carpet.rgb[1] / gains[1], carpet.rgb[2] / gains[2]))
    red = green = blue = 0.0
    count = alike = 0
    for i in range(len(_RING)):
        r, g, b = sample_at(raster, at + _RING[i] * (_RING_RADIUS * radius))
        if has_carpet_colour((r * gains[0], g * gains[1], b * gains[2]), carpet, _CARPET_TINT, _CARPET_SHADING, 1.0):
            red, green, blue = red + r, green + g, blue + b
            count += 1
        else:
            alike += colour_distance((r, g, b), centre) < to_carpet / 2
    mean = red / max(count, 1), green / max(count, 1), blue / max(count, 1)
    return mean, count if alike <= _MAX_ALIKE_SAMPLES else 0
