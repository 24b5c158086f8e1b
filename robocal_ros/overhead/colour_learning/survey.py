"""Learning a venue with no colour set-up: find the patterns by their geometry, then take the colours from them."""

from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.imaging.colours import chromas
from robocal_ros.imaging.peaks import find_peaks
from robocal_ros.imaging.sampling import Raster
from robocal_ros.imaging.white import Ridges, find_ridges
from robocal_ros.overhead.colour_learning.learning import VenuePrior, learn_venue
from robocal_ros.overhead.detection.matching import match_pattern
from robocal_ros.overhead.detection.palette import name_markers, paler
from robocal_ros.overhead.detection.plates import MAX_ROBOTS, Plates, add_plates, first_plates, new_plates
from robocal_ros.overhead.detection.reader import Reader
from robocal_ros.overhead.pattern import Pattern
from robocal_ros.overhead.settings import SegmenterSettings

_SIZE_MARGINS = 0.6, 1.5
"""On the radius to which one level of peaks is tuned. Neighbouring levels overlap."""
_BUDGET = 3000
"""Proposals of one size that are measured in full."""
_SATURATIONS = 1.0, 0.7, 0.45
"""Shares of the nominal papers' saturation, from a vivid camera to a washed-out one."""
_SIZE_SPREAD = 2.5
"""No view shows a robot this many times smaller or larger than the typical one."""


class Survey(NamedTuple):
    reader: Reader
    plates: Plates
    """The robots that it was learnt from."""
    candidates: Plates
    """Everything that has the pattern's shape and a robot's size, whatever its colours."""
    ridges: Ridges


def survey(raster: Raster, prior: VenuePrior, settings: SegmenterSettings) -> Survey:
    pattern, ridges = prior.pattern, find_ridges(raster)
    plates = (
        _find_sectors(raster, ridges, prior, settings)
        if pattern.is_sectors
        else _find_discs(raster, pattern, 255 / ridges.white())
    )
    venue = learn_venue(raster, plates, ridges, prior)
    real = name_markers(plates, pattern.allowed, venue.level, chromas(venue.palette))[1] > 0
    candidates = plates
    if real.any():
        sized = np.abs(np.log(np.abs(plates.axes) / np.median(np.abs(plates.axes[real])))) < np.log(_SIZE_SPREAD)
        candidates = Plates._make(column[sized] for column in plates)
        real &= sized
    if not real.all():
        plates = Plates._make(column[real] for column in plates)
        venue = learn_venue(raster, plates, ridges, prior)
    return Survey(Reader(venue, pattern, settings), plates, candidates, ridges)


def _find_sectors(raster: Raster, ridges: Ridges, prior: VenuePrior, settings: SegmenterSettings) -> Plates:
    """No dark plate sets sectors off, so they are first found by their papers' usual colours, more or less pale."""
    none, found = new_plates(0, len(prior.pattern.centres)), []
    for saturation in _SATURATIONS:
        guess = learn_venue(raster, none, ridges, prior._replace(palette=paler(prior.palette, saturation)))
        found.append(Reader(guess, prior.pattern, settings).read(raster, np.ones(3), none).plates)
    return max(found, key=lambda plates: len(plates.origins))


def _find_discs(raster: Raster, pattern: Pattern, level: Floats) -> Plates:
    """One marker of a robot may be missing among the peaks: a dark blue one, or one that touches a neighbour's."""
    marker = pattern.radii[1:].mean()
    plates, found = new_plates(MAX_ROBOTS, len(pattern.centres)), 0
    for radius, peaks in find_peaks(raster, level, min(raster.width, raster.height) * marker / (2 * pattern.radius)):
        scales = np.full((len(peaks), 2), _SIZE_MARGINS) * radius / marker
        matches = match_pattern(peaks, np.full(len(peaks), -1), scales, pattern, len(pattern.centres) - 1)
        found = add_plates(plates, found, raster, matches.origins, matches.axes, pattern, _BUDGET)
    return first_plates(plates, found)
