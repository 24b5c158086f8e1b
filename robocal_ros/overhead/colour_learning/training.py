"""The samples from which a venue's colour table is built: learnt ones, and those that a user has labelled."""

import math
from pathlib import Path

import cv2
import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.errors import FileError
from robocal_ros.files.tables import read_columns
from robocal_ros.imaging.carpet import CarpetColour, within_carpet_noise
from robocal_ros.imaging.colour_table import nearest_colours
from robocal_ros.imaging.colours import Colour, ColourSamples, classes_in
from robocal_ros.overhead.detection.balls import ball_hues
from robocal_ros.overhead.pattern import Pattern
from robocal_ros.overhead.venue import MARKER_LEVEL

_CLASS_NAMES = {colour.name.lower(): colour for colour in Colour} | {"magenta": Colour.PINK}

# Markers and balls
_BRIGHTNESSES = np.array([0.5, 0.7, 1.0, 1.3])[:, None, None]  # Factors, for a marker's rim and for other places.
_SHADED_BALL = 0.35  # A further factor, for the side of a ball that faces away from the light.
_FAINT_BALL = 0.4  # A small ball in a dark corner adds only this share of its hue to the carpet.

# Background
_BRIGHTER_FLOOR = 1.25  # The gain map is wrong by this factor where the carpet meets another floor.
_CLEARANCE = 15.0  # Colour levels around a marker that was seen. A background sample there would hide such markers.
_RARE_CLEARANCE = 45.0  # Colour levels around a class's typical colours. Rare colours there may be loose markers.
_COMMON_SHARE = 0.01  # Of the image. A colour that covers more is real background.
_DARKEST_WHITE = 0.45  # Share of MARKER_LEVEL. A brighter background sample would hide a white marker.


def read_samples(path: Path) -> ColourSamples:
    """A user's CSV file of labelled colours, in the camera's levels."""
    table = read_columns(path, ["r", "g", "b", "color"])
    colours, names = table.numbers("rgb"), table.words("color")
    for channel, levels in zip("rgb", colours.T, strict=True):
        table.check(channel, (levels >= 0) & (levels <= 255), "from 0 to 255")
    table.check("color", np.array([name in _CLASS_NAMES for name in names]), f"one of {', '.join(_CLASS_NAMES)}")
    if colours.max(initial=0) <= 1:
        raise FileError(f"{path}: expected at least one row of r, g, b from 0 to 255 and a color")
    return ColourSamples(colours, np.array([_CLASS_NAMES[name] for name in names], np.uint8))


def marker_samples(
    seen: ColourSamples, palette: Floats, pattern: Pattern, black: Floats, carpet: CarpetColour
) -> ColourSamples:
    """The markers `seen`, the palette for those not seen, and the range of colours that a ball can have."""
    used = classes_in(pattern.colour_masks).repeat(3)
    colours = black + _BRIGHTNESSES * np.concatenate([seen.colours - black, palette[used]])
    labels = np.tile(np.concatenate([seen.labels, used]), len(_BRIGHTNESSES))
    markers = ColourSamples(colours.reshape(-1, 3), labels)
    oranges = _oranges(palette)
    balls = (black + np.append(_BRIGHTNESSES, _SHADED_BALL)[:, None, None] * oranges).reshape(-1, 3)
    faint = carpet.rgb + _FAINT_BALL * (oranges - oranges.min(axis=1, keepdims=True))
    balls = np.concatenate([balls, 0.7 * balls + 0.3 * carpet.rgb, faint])
    samples = join(markers, ColourSamples(balls, np.full(len(balls), Colour.ORANGE)))
    return samples.select(~within_carpet_noise(samples.colours, carpet))


def residue_samples(
    background: Floats, seen: ColourSamples, palette: Floats, pattern: Pattern, black: Floats, carpet: CarpetColour
) -> ColourSamples:
    """The (n, 3) `background` colours, without those that would hide a marker or a ball."""
    background = np.concatenate([background, _BRIGHTER_FLOOR * background[::3]]).clip(0, 255)
    vivid = black + _BRIGHTNESSES[1:] * np.concatenate([palette[Colour.YELLOW : Colour.CYAN], _oranges(palette)])
    keep = _distance_to(seen.colours.clip(0, 255), background) > _CLEARANCE
    suspects = _distance_to(vivid.reshape(-1, 3), background) < _RARE_CLEARANCE
    many = math.ceil(_COMMON_SHARE * len(background))
    keep[suspects] &= _distance_to(background, background[suspects], many) <= _CLEARANCE
    if pattern.is_sectors:  # Only what is inside a robot's circle counts, so lines may be classified as white.
        keep &= background.max(axis=1) < _DARKEST_WHITE * MARKER_LEVEL
    elif Colour.WHITE in classes_in(pattern.colour_masks):
        keep &= background.min(axis=1) < _DARKEST_WHITE * MARKER_LEVEL
    keep |= within_carpet_noise(background, carpet)
    return ColourSamples(background[keep], np.full(keep.sum(), Colour.RESIDUE))


def join(first: ColourSamples, second: ColourSamples) -> ColourSamples:
    labels = np.concatenate([first.labels, second.labels]).astype(np.uint8)
    return ColourSamples(np.concatenate([first.colours, second.colours]), labels)


def _distance_to(colours: Floats, queries: Floats, k: int = 1) -> Floats:
    """From each query to the k-th nearest of `colours`; infinite if there are none."""
    if not len(colours) or not len(queries):
        return np.full(len(queries), np.inf)
    return nearest_colours(colours, queries, k)[0][:, -1]


def _oranges(palette: Floats) -> Floats:
    """(12, 3): colours across a ball's range of hue, as saturated as the venue's pink and somewhat paler."""
    saturation = 1 - palette[Colour.PINK].min() / MARKER_LEVEL
    hsv = [(np.degrees(hue) % 360, s * saturation, 1) for hue in np.linspace(*ball_hues(palette), 6) for s in (0.7, 1)]
    return MARKER_LEVEL * cv2.cvtColor(np.array([hsv], np.float32), cv2.COLOR_HSV2RGB)[0]
