"""Learning a venue with no colour set-up: find the patterns by their geometry, then take the colours from them."""

from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.imaging.colours import chromas
from robocal_ros.imaging.peaks import find_peaks
from robocal_ros.imaging.sampling import Raster
from robocal_ros.imaging.white import WhiteSamples, find_white_samples
from robocal_ros.overhead.colour_learning.learning import VenuePrior, learn_venue
from robocal_ros.overhead.detection.detector import Detector
from robocal_ros.overhead.detection.marker_colours import classify_markers
from robocal_ros.overhead.detection.matching import SCALE_MARGINS, match_pattern
from robocal_ros.overhead.detection.robots import (
    MAX_ROBOTS,
    MeasuredRobots,
    first_robots,
    measure_proposals,
    new_robots,
)
from robocal_ros.overhead.pattern import Pattern
from robocal_ros.overhead.settings import SegmenterSettings

_MAX_MEASURED = 3000  # Proposals of one size. It bounds the time that a cluttered frame takes.
_MAX_SIZE_RATIO = 2.5  # No view shows a robot this many times smaller or larger than the typical one.


class Survey(NamedTuple):
    detector: Detector
    robots: MeasuredRobots  # Those that the venue was learnt from.
    candidates: MeasuredRobots  # All that has the pattern's shape and a robot's size, whatever its colours.
    white_samples: WhiteSamples


def survey(raster: Raster, prior: VenuePrior, settings: SegmenterSettings) -> Survey:
    pattern = prior.pattern
    white_samples = find_white_samples(raster)
    if pattern.is_sectors:
        from robocal_ros.overhead.paper.sectors import find_by_nominal_colours

        robots = find_by_nominal_colours(raster, white_samples, prior, settings)
    else:
        robots = _find_by_shape(raster, pattern, 255 / white_samples.white())
    venue = learn_venue(raster, robots, white_samples, prior)
    # What does not have a robot's colours or size is clutter, and the venue is learnt again without it.
    real = classify_markers(robots, pattern.colour_masks, venue.level, chromas(venue.palette))[1] > 0
    candidates = robots
    if real.any():
        sizes = np.abs(robots.axes)
        right_size = np.abs(np.log(sizes / np.median(sizes[real]))) < np.log(_MAX_SIZE_RATIO)
        candidates = robots.select(right_size)
        real &= right_size
    if not real.all():
        robots = robots.select(real)
        venue = learn_venue(raster, robots, white_samples, prior)
    return Survey(Detector(venue, pattern, settings), robots, candidates, white_samples)


def _find_by_shape(raster: Raster, pattern: Pattern, level: Floats) -> MeasuredRobots:
    """Match the pattern to bright spots of any colour. One marker may be missing, as a dark blue one often is."""
    marker = pattern.radii[1:].mean()
    robots = new_robots(MAX_ROBOTS, len(pattern.centres))
    found = 0
    for radius, peaks in find_peaks(raster, level, min(raster.width, raster.height) * marker / (2 * pattern.radius)):
        scales = np.full((len(peaks), 2), SCALE_MARGINS) * radius / marker
        matches = match_pattern(peaks, np.full(len(peaks), -1), scales, pattern, len(pattern.centres) - 1)
        found = measure_proposals(robots, found, raster, matches.origins, matches.axes, pattern, _MAX_MEASURED)
    return first_robots(robots, found)
