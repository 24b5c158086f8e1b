"""A venue from one frame and the robots that were found in it, which label their own colours."""

from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats
from robocal_ros.imaging.colours import NOMINAL, ColourSamples, chromas
from robocal_ros.imaging.gain import gains_at, learn_gain
from robocal_ros.imaging.light import read_probes
from robocal_ros.imaging.sampling import Raster, sample_points
from robocal_ros.imaging.white import Ridges
from robocal_ros.overhead.carpet import learn_carpet
from robocal_ros.overhead.colour_learning.training import join, marker_samples, residue_samples
from robocal_ros.overhead.detection.palette import (
    MARKER_LEVEL,
    at_marker_level,
    learn_balance,
    learn_palette,
    name_markers,
)
from robocal_ros.overhead.detection.plates import Plates
from robocal_ros.overhead.pattern import Pattern
from robocal_ros.overhead.venue import Venue

_FLOOR_SAMPLES, _LINE_SAMPLES = 2000, 1200
_LINE_FRINGE = 1.5
"""Pixels. This close to a thin line, interpolation makes up colours that must be known as background too."""
_AROUND = 2.2 * np.exp(1j * np.arange(44))
"""Pattern radii from a robot's centre, where there is mostly carpet."""


class VenuePrior(NamedTuple):
    """What is known before a frame is looked at."""

    pattern: Pattern
    labelled: ColourSamples | None = None
    """A user's samples, in the camera's levels. They replace what would be learnt of their classes."""
    palette: Floats = NOMINAL.astype(float)
    """Assumed for the classes that no robot shows."""


def learn_venue(raster: Raster, plates: Plates, ridges: Ridges, prior: VenuePrior) -> Venue:
    pattern, rng = prior.pattern, np.random.default_rng(0)
    ridges = ridges.only(_off_robots(ridges.pixels, plates, pattern))
    anywhere = rng.random((_FLOOR_SAMPLES, 2)) @ (raster.width, 1j * raster.height)
    if len(plates.origins):
        scales = np.percentile(np.abs(plates.axes), [0, 50, 100])
        on_carpet = (plates.origins[:, None] + plates.axes[:, None] * pattern.radius * _AROUND).ravel()
    else:
        scales, on_carpet = np.zeros(3), anywhere / 2 + complex(raster.width, raster.height) / 4
    gain = learn_gain(raster, 2 * pattern.radius * scales[2] or raster.width / 16, on_carpet)
    local = gains_at(gain, plates.origins)[:, None]
    level, black, palette = _learn_colours(plates, local, ridges, prior)

    def read(pixels: Complexes) -> Floats:
        return sample_points(raster, pixels) * gains_at(gain, pixels)[:, None] * level

    # Rounding to whole levels is the least noise. With 10 to 14 of 16 bits in use, a level is that much smaller.
    step = 4 ** np.ceil(np.log2(ridges.white().max() / 256) / 2) if raster.has_16_bits else 1.0
    carpet = learn_carpet(read(on_carpet), least_noise=float(step * level.mean()) / 2)
    labels, _ = name_markers(plates, pattern.allowed, level, chromas(palette))
    seen = ColourSamples((plates.colours * local[..., None] * level).reshape(-1, 3), labels.ravel().astype(np.uint8))
    if len(lines := ridges.line_pixels()):
        fringe = rng.normal(0, _LINE_FRINGE, (_LINE_SAMPLES, 2)) @ (1, 1j)
        anywhere = np.concatenate([anywhere, rng.choice(lines, _LINE_SAMPLES) + fringe])
    background = read(anywhere[_off_robots(anywhere, plates, pattern)])
    samples = marker_samples(seen, palette, pattern, black, carpet)
    if prior.labelled:
        learnt = ~np.isin(samples.labels, prior.labelled.labels)
        given = ColourSamples(prior.labelled.colours * level, prior.labelled.labels)
        samples = join(ColourSamples(samples.colours[learnt], samples.labels[learnt]), given)
    samples = join(samples, residue_samples(background, seen, palette, pattern, black, carpet))
    samples = ColourSamples(samples.colours.clip(0, 255).round(), samples.labels)
    probes = read_probes(raster)
    return Venue(raster.width, raster.height, level, gain, scales, palette, black, carpet, probes, samples)


def possible_whites(ridges: Ridges) -> Floats:
    """(3, 3). Few lines may be in view, so the camera's own balance and a carpet that may be grey are tried as well."""
    return np.array([ridges.white(), np.ones(3), np.maximum(ridges.floor, ridges.floor.max() / 3) + 0.01])


def expected_papers(prior: VenuePrior, white: Floats) -> Floats:
    """(classes, 3): the usual papers, or the user's where there are samples, whatever has been learnt so far."""
    papers = NOMINAL.astype(float)
    for label, typical in _labelled_papers(prior).items():
        papers[label] = typical / white
    return at_marker_level(papers)


def _labelled_papers(prior: VenuePrior) -> dict[int, Floats]:
    if not prior.labelled:
        return {}
    colours, labels = prior.labelled
    return {label: colours[labels == label].mean(axis=0) for label in np.unique(labels)}


def _off_robots(pixels: Complexes, plates: Plates, pattern: Pattern) -> Bools:
    return np.all(np.abs(pixels[:, None] - plates.origins) > 1.1 * pattern.radius * np.abs(plates.axes), axis=1)


def _learn_colours(plates: Plates, local: Floats, ridges: Ridges, prior: VenuePrior) -> tuple[Floats, Floats, Floats]:
    """The venue's level, black and palette, from the robots and the (robots, 1) gain at each."""
    level, black, palette = MARKER_LEVEL / ridges.white(), np.zeros(3), at_marker_level(prior.palette)
    if len(plates.origins):
        markers, grounds, pure = plates.colours * local[..., None], plates.grounds * local, plates.tints
        if not prior.labelled:
            level, palette, _ = learn_balance(pure, prior.pattern.allowed, possible_whites(ridges), palette)
        level = level * MARKER_LEVEL / np.median((markers * level).max(axis=2))
        black = np.median(grounds, axis=0) * level
        palette = learn_palette(pure * level, prior.pattern.allowed, palette)
    for label, typical in _labelled_papers(prior).items():
        palette[label] = (typical * level - black).clip(0)
    return level, black, at_marker_level(palette)
