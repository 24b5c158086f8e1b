"""The samples from which a venue's colour table is built."""

import cv2
import numpy as np
from scipy.spatial import cKDTree

from robocal_ros.arrays import Floats
from robocal_ros.imaging.colours import Colour, ColourSamples
from robocal_ros.overhead.carpet import Carpet, within_carpet_noise
from robocal_ros.overhead.detection.balls import ball_hues
from robocal_ros.overhead.detection.palette import MARKER_LEVEL
from robocal_ros.overhead.pattern import Pattern

_BRIGHTNESSES = np.array([0.5, 0.7, 1.0, 1.3])[:, None, None]
"""Each marker is repeated at these, for its rim and for places where no robot has been yet."""
_SHADED_BALL = 0.35
"""A further brightness, for the side of a ball that faces away from the light."""
_FAINT_BALL = 0.4
"""A small ball in a dark corner only adds this much of its hue to the carpet."""
_BRIGHTER_FLOOR = 1.25
"""The gain map is this far out where the carpet meets another floor."""
_CLEARANCE = 15.0
"""Levels around the colour of a marker that was seen, which no background may claim."""
_LITTER_CLEARANCE = 45.0
"""Levels around each class's typical colours, which only a background that covers much of the image may claim."""
_COMMON = 0.01
"""The share of the image that counts as much."""
_DARKEST_PAPER = 0.45
"""Of MARKER_LEVEL. A brighter background would hide a white marker."""


def marker_samples(
    seen: ColourSamples, palette: Floats, pattern: Pattern, black: Floats, carpet: Carpet
) -> ColourSamples:
    """The markers `seen`, the palette for those not seen, and the range of colours that a ball can have."""
    used = np.flatnonzero(np.bitwise_or.reduce(pattern.allowed) >> np.arange(len(Colour)) & 1).repeat(3)
    colours = black + _BRIGHTNESSES * np.concatenate([seen.colours - black, palette[used]])
    labels = np.tile(np.concatenate([seen.labels, used]), len(_BRIGHTNESSES))
    balls = (black + np.append(_BRIGHTNESSES, _SHADED_BALL)[:, None, None] * _oranges(palette)).reshape(-1, 3)
    faint = carpet.colour + _FAINT_BALL * (_oranges(palette) - _oranges(palette).min(axis=1, keepdims=True))
    balls = np.concatenate([balls, 0.7 * balls + 0.3 * carpet.colour, faint])
    samples = join(
        ColourSamples(colours.reshape(-1, 3), labels), ColourSamples(balls, np.full(len(balls), Colour.ORANGE))
    )
    distinct = ~within_carpet_noise(samples.colours, carpet)
    return ColourSamples(samples.colours[distinct], samples.labels[distinct])


def residue_samples(
    background: Floats, seen: ColourSamples, palette: Floats, pattern: Pattern, black: Floats, carpet: Carpet
) -> ColourSamples:
    """The `background` colours, less those that would hide a marker or a ball."""
    background = np.concatenate([background, _BRIGHTER_FLOOR * background[::3]]).clip(0, 255)
    vivid = black + _BRIGHTNESSES[1:] * np.concatenate([palette[Colour.YELLOW : Colour.CYAN], _oranges(palette)])
    suspects = np.flatnonzero(cKDTree(vivid.reshape(-1, 3)).query(background)[0] < _LITTER_CLEARANCE)
    company = cKDTree(background).query_ball_point(background[suspects], _CLEARANCE, return_length=True)
    keep = cKDTree(seen.colours.clip(0, 255)).query(background)[0] > _CLEARANCE
    keep[suspects[company < _COMMON * len(background)]] = False
    if pattern.is_sectors:  # only what lies in a robot's circle counts, so lines may as well be white
        keep &= background.max(axis=1) < _DARKEST_PAPER * MARKER_LEVEL
    elif pattern.allowed.max() >> Colour.WHITE:
        keep &= background.min(axis=1) < _DARKEST_PAPER * MARKER_LEVEL
    keep |= within_carpet_noise(background, carpet)
    return ColourSamples(background[keep], np.full(keep.sum(), Colour.RESIDUE))


def join(first: ColourSamples, second: ColourSamples) -> ColourSamples:
    labels = np.concatenate([first.labels, second.labels]).astype(np.uint8)
    return ColourSamples(np.concatenate([first.colours, second.colours]), labels)


def _oranges(palette: Floats) -> Floats:
    saturation = 1 - palette[Colour.PINK].min() / MARKER_LEVEL
    hsv = [(np.degrees(hue) % 360, s * saturation, 1) for hue in np.linspace(*ball_hues(palette), 6) for s in (0.7, 1)]
    return MARKER_LEVEL * cv2.cvtColor(np.array([hsv], np.float32), cv2.COLOR_HSV2RGB)[0]
