"""A venue from one frame and the robots that were found in it, which label their own colours."""

import cv2
import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.imaging.colours import NOMINAL, Colour, Samples, chromas
from robocal_ros.imaging.gain import gains_at, learn_gain
from robocal_ros.imaging.light import read_probes
from robocal_ros.imaging.sampling import Raster, interpolate, sample_points
from robocal_ros.overhead.balls import ball_hues
from robocal_ros.overhead.palette import MARKER_LEVEL, learn_balance, learn_palette, name_markers
from robocal_ros.overhead.pattern import Pattern
from robocal_ros.overhead.plates import Plates
from robocal_ros.overhead.venue import Venue

_WHITE_LEVEL = 200.0
"""Where the lines are put on the table's scale until a marker has been seen."""
_LINE_SHARE = 0.004
"""The share of an image that is surely line, even with few and thin ones in view."""
_MIN_LINE_CONTRAST = 1.4
"""Over the floor. With less, no line is in view."""
_BRIGHTNESSES = np.array([0.5, 0.7, 1.0, 1.3])[:, None, None]
"""Each sample is repeated at these, for the rim of a marker and for places where no robot has been yet."""
_FLOOR_SAMPLES, _LINE_SAMPLES = 2500, 300
_CLEARANCE = 12.0
"""Levels around a marker's own colour that no background sample may claim."""


def find_white(raster: Raster) -> tuple[Floats, Complexes]:
    """The camera's colour of the field lines, and pixels on them: narrow things, bright in all three channels."""
    stride = 1 + max(raster.width, raster.height) // 1000
    planes = interpolate(raster, stride)
    whiteness = (planes / (np.percentile(planes[:, ::3, ::3], 99.5, axis=(1, 2)) + 1e-3)[:, None, None]).min(axis=0)
    side = 2 * (max(whiteness.shape) // 80) + 3
    ridges = cv2.morphologyEx(whiteness.astype(np.float32), cv2.MORPH_TOPHAT, np.ones((side, side), np.uint8)).ravel()
    count = 1 + int(_LINE_SHARE * ridges.size)
    strongest = np.argpartition(-ridges, 3 * count)[: 3 * count]
    rows, columns = np.unravel_index(strongest[np.argsort(-ridges[strongest])], whiteness.shape)
    white, floor = (
        np.median(planes[:, rows[:count], columns[:count]], axis=1),
        np.median(planes[:, ::5, ::5], axis=(1, 2)),
    )
    if (white < _MIN_LINE_CONTRAST * floor).all():
        white = np.full(3, min(3 * floor.max(), np.percentile(planes, 100)))
    return white.astype(float) + 0.01, (columns + 1j * rows) * stride + complex(raster.origin, raster.origin)


def learn_venue(
    raster: Raster,
    plates: Plates,
    pattern: Pattern,
    white: tuple[Floats, Complexes],
    labelled: Samples | None,
    nominal: Floats | None = None,
) -> Venue:
    """`white` is from `find_white`. `nominal` is the palette to assume for classes that no robot shows."""
    nominal = NOMINAL.astype(float) if nominal is None else nominal.copy()
    level = _WHITE_LEVEL / white[0]
    given = [] if labelled is None else np.unique(labelled.labels)
    if len(plates.origins):
        scales = np.percentile(np.abs(plates.axes), [0, 50, 100])
        around = plates.origins[:, None] + plates.axes[:, None] * pattern.radius * 2.2 * np.exp(1j * np.arange(44))
        gain = learn_gain(raster, 2 * pattern.radius * scales[2], around.ravel())
        amplified = gains_at(gain, plates.origins)[:, None]
        colours = (plates.colours - plates.grounds[:, None]).clip(0) * amplified[..., None]
        if labelled is None:
            level = learn_balance(colours, pattern.allowed, level, nominal)
        level *= MARKER_LEVEL / np.median((plates.colours * amplified[..., None] * level).max(axis=2))
        black = np.median(plates.grounds * amplified * level, axis=0)
    else:
        scales, black, colours = np.zeros(3), np.zeros(3), plates.colours
        around = _scatter(raster, 500) / 2 + complex(raster.width, raster.height) / 4
        gain = learn_gain(raster, raster.width / 16, around)
    if labelled is not None:
        for label in given:
            nominal[label] = (labelled.colours[labelled.labels == label].mean(axis=0) * level - black).clip(0)
    palette = learn_palette(colours * level, pattern.allowed, nominal) if colours.size else _to_level(nominal)
    palette[given] = _to_level(nominal)[given]

    def read(pixels: Complexes) -> Floats:
        return sample_points(raster, pixels) * gains_at(gain, pixels)[:, None] * level

    floor = read(around.ravel())
    carpet = np.median(floor, axis=0)
    off_carpet = np.linalg.norm(np.cross(floor, carpet), axis=1) / (np.linalg.norm(carpet) + 1e-6)
    noise = float(np.median(off_carpet)) + level.mean() / 2  # half a camera level, for rounding

    labels, confidences = name_markers(plates, pattern.allowed, level, chromas(palette))
    seen = Samples((colours * level)[confidences > 0].reshape(-1, 3), labels[confidences > 0].ravel().astype(np.uint8))
    markers = _marker_samples(seen, palette, pattern, black, carpet)
    lines = white[1][:: 1 + len(white[1]) // _LINE_SAMPLES]
    elsewhere = _scatter(raster, _FLOOR_SAMPLES)
    if not pattern.allowed.max(initial=0) >> Colour.WHITE:
        elsewhere = np.concatenate([elsewhere, lines])
    background = read(elsewhere[_off_markers(elsewhere, plates, pattern)])
    samples = _join(markers, _residue(background, seen.colours + black))
    if labelled is not None:
        learnt = ~np.isin(samples.labels, given) | (samples.labels == Colour.RESIDUE)
        samples = _join(
            Samples(samples.colours[learnt], samples.labels[learnt]), Samples(labelled.colours * level, labelled.labels)
        )
    samples = Samples(samples.colours.clip(0, 255).round(), samples.labels)
    return Venue(
        raster.width, raster.height, level, gain, scales, palette, black, carpet, noise, read_probes(raster), samples
    )


def _to_level(colours: Floats) -> Floats:
    return colours * (MARKER_LEVEL / colours.max(axis=1, initial=1e-6)[:, None])


def _scatter(raster: Raster, count: int) -> Complexes:
    """Pixels all over the frame, the same each time."""
    u, v = np.random.default_rng(0).random((2, count))
    return u * raster.width + 1j * v * raster.height


def _off_markers(pixels: Complexes, plates: Plates, pattern: Pattern) -> Floats:
    reach = np.abs(plates.axes) * pattern.radius
    return (np.abs(pixels[:, None] - plates.origins) > reach).all(axis=1)


def _marker_samples(seen: Samples, palette: Floats, pattern: Pattern, black: Floats, carpet: Floats) -> Samples:
    """The markers seen, the palette for those not seen, and the range of colours that a ball can have."""
    used = np.flatnonzero(np.bitwise_or.reduce(pattern.allowed) >> np.arange(len(Colour)) & 1).repeat(3)
    colours = black + _BRIGHTNESSES * np.concatenate([seen.colours, palette[used]])
    labels = np.tile(np.concatenate([seen.labels, used]), len(_BRIGHTNESSES))
    saturation = 1 - palette[Colour.PINK].min() / MARKER_LEVEL
    hsv = [(np.degrees(hue) % 360, s * saturation, 1) for hue in np.linspace(*ball_hues(palette), 6) for s in (0.7, 1)]
    oranges = MARKER_LEVEL * cv2.cvtColor(np.array([hsv], np.float32), cv2.COLOR_HSV2RGB)[0]
    balls = (black + np.concatenate([_BRIGHTNESSES, [[[0.35]]]]) * oranges).reshape(-1, 3)
    balls = np.concatenate([balls, 0.7 * balls + 0.3 * carpet])
    return _join(Samples(colours.reshape(-1, 3), labels), Samples(balls, np.full(len(balls), Colour.ORANGE)))


def _residue(background: Floats, markers: Floats) -> Samples:
    clear = (np.abs(background.clip(0, 255)[:, None] - markers.clip(0, 255)).max(axis=2, initial=0) > _CLEARANCE).all(
        axis=1
    )
    return Samples(background[clear], np.full(clear.sum(), Colour.RESIDUE))


def _join(first: Samples, second: Samples) -> Samples:
    labels = np.concatenate([first.labels, second.labels]).astype(np.uint8)
    return Samples(np.concatenate([first.colours, second.colours]), labels)
