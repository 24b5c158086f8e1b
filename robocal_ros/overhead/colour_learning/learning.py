"""A venue from one frame and the robots in it. The pattern says which colours each marker can have."""

from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats
from robocal_ros.imaging.carpet import learn_carpet_colour
from robocal_ros.imaging.colours import NOMINAL, ColourSamples, chromas
from robocal_ros.imaging.gain import gains_at, learn_gain
from robocal_ros.imaging.light import read_probes
from robocal_ros.imaging.sampling import Raster, sample_points
from robocal_ros.imaging.white import WhiteSamples
from robocal_ros.overhead.colour_learning.palette import at_marker_level, learn_balance, learn_palette
from robocal_ros.overhead.colour_learning.training import join, marker_samples, residue_samples
from robocal_ros.overhead.detection.marker_colours import classify_markers
from robocal_ros.overhead.detection.robots import MeasuredRobots
from robocal_ros.overhead.pattern import Pattern
from robocal_ros.overhead.venue import MARKER_LEVEL, Venue

_FLOOR_SAMPLES = 2000  # Random pixels that show the background's colours, down to those of 0.1 % of the image.
_LINE_SAMPLES = 1200  # Further ones beside the lines, which random pixels would mostly miss.
_LINE_FRINGE = 1.5  # Pixels. This close to a thin line, interpolation gives false colours, which are background too.
_AROUND_ROBOT = 2.2 * np.exp(1j * np.arange(44))  # Pattern radii from a robot's centre, where there is mostly carpet.


class VenuePrior(NamedTuple):
    """What is known before a frame is looked at."""

    pattern: Pattern
    labelled: ColourSamples | None = None  # A user's samples, in the camera's levels. Their classes are not learnt.
    palette: Floats = NOMINAL.astype(float)  # Assumed for the classes that no robot shows.


def learn_venue(raster: Raster, robots: MeasuredRobots, white_samples: WhiteSamples, prior: VenuePrior) -> Venue:
    pattern = prior.pattern
    rng = np.random.default_rng(0)
    white_samples = white_samples.select(_off_robots(white_samples.pixels, robots, pattern))
    anywhere = rng.random((_FLOOR_SAMPLES, 2)) @ (raster.width, 1j * raster.height)
    if robots.size:
        scales = np.percentile(np.abs(robots.axes), [0, 50, 100])
        on_carpet = (robots.origins[:, None] + robots.axes[:, None] * pattern.radius * _AROUND_ROBOT).ravel()
    else:
        scales = np.zeros(3)
        on_carpet = anywhere / 2 + complex(raster.width, raster.height) / 4  # The middle of the image.

    # The light, and the colours of the markers
    gain = learn_gain(raster, 2 * pattern.radius * scales[2] or raster.width / 16, on_carpet)
    local = gains_at(gain, robots.origins)[:, None]
    level, black, palette = _learn_colours(robots, local, white_samples, prior)
    labels, _ = classify_markers(robots, pattern.colour_masks, level, chromas(palette))
    seen = ColourSamples((robots.colours * local[..., None] * level).reshape(-1, 3), labels.ravel().astype(np.uint8))

    def colours_at(pixels: Complexes) -> Floats:
        return sample_points(raster, pixels) * gains_at(gain, pixels)[:, None] * level

    # The background. Its noise is at least that of rounding, which is finer if only 10 to 14 of 16 bits are in use.
    step = 4 ** np.ceil(np.log2(white_samples.white().max() / 256) / 2) if raster.has_16_bits else 1.0
    carpet = learn_carpet_colour(colours_at(on_carpet), min_noise=float(step * level.mean()) / 2)
    if len(lines := white_samples.line_pixels()):
        fringe = rng.normal(0, _LINE_FRINGE, (_LINE_SAMPLES, 2)) @ (1, 1j)
        anywhere = np.concatenate([anywhere, rng.choice(lines, _LINE_SAMPLES) + fringe])
    background = colours_at(anywhere[_off_robots(anywhere, robots, pattern)])

    # The samples for the colour table
    samples = marker_samples(seen, palette, pattern, black, carpet)
    if prior.labelled:
        given = ColourSamples(prior.labelled.colours * level, prior.labelled.labels)
        samples = join(samples.select(~np.isin(samples.labels, given.labels)), given)
    samples = join(samples, residue_samples(background, seen, palette, pattern, black, carpet))
    samples = ColourSamples(samples.colours.clip(0, 255).round(), samples.labels)
    probes = read_probes(raster)
    return Venue(raster.width, raster.height, level, gain, scales, palette, black, carpet, probes, samples)


def possible_whites(white_samples: WhiteSamples) -> Floats:
    """(3, 3): the lines' colour and, as few lines may be in view, the camera's own white and the floor's colour."""
    floor = white_samples.floor
    return np.array([white_samples.white(), np.ones(3), np.maximum(floor, floor.max() / 3) + 0.01])


def expected_palette(prior: VenuePrior, white: Floats) -> Floats:
    """(classes, 3): the nominal colours, or the user's where there are samples. Nothing that was learnt is used."""
    palette = NOMINAL.astype(float)
    for label, typical in _labelled_means(prior).items():
        palette[label] = typical / white
    return at_marker_level(palette)


def _labelled_means(prior: VenuePrior) -> dict[int, Floats]:
    if not prior.labelled:
        return {}
    colours, labels = prior.labelled
    return {label: colours[labels == label].mean(axis=0) for label in np.unique(labels)}


def _off_robots(pixels: Complexes, robots: MeasuredRobots, pattern: Pattern) -> Bools:
    return np.all(np.abs(pixels[:, None] - robots.origins) > 1.1 * pattern.radius * np.abs(robots.axes), axis=1)


def _learn_colours(
    robots: MeasuredRobots, local: Floats, white_samples: WhiteSamples, prior: VenuePrior
) -> tuple[Floats, Floats, Floats]:
    """The venue's level, black and palette, from the robots and the (robots, 1) gain at each."""
    level = MARKER_LEVEL / white_samples.white()
    black = np.zeros(3)
    palette = at_marker_level(prior.palette)
    if robots.size:
        masks = prior.pattern.colour_masks
        if not prior.labelled:
            level, palette, _ = learn_balance(robots.net_colours, masks, possible_whites(white_samples), palette)
        level = level * MARKER_LEVEL / np.median((robots.colours * local[..., None] * level).max(axis=2))
        black = np.median(robots.plate_colours * local, axis=0) * level
        palette = learn_palette(robots.net_colours * level, masks, palette)
    for label, typical in _labelled_means(prior).items():
        palette[label] = (typical * level - black).clip(0)
    return level, black, at_marker_level(palette)
