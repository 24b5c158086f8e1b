"""One frame to segments, at a venue that has been learnt."""

from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Floats, Ints, Table
from robocal_ros.imaging.colour_table import build_table
from robocal_ros.imaging.colours import chromas
from robocal_ros.imaging.runs import Classifier, encode_runs, paint_runs, whole_grid
from robocal_ros.imaging.sampling import Raster
from robocal_ros.imaging.segments import SEGMENT, centre_of, set_segment, unite_runs
from robocal_ros.kernels import kernel, non_literal
from robocal_ros.overhead.detection.balls import ball_model, find_balls
from robocal_ros.overhead.detection.carrying import add_hidden_robots
from robocal_ros.overhead.detection.marker_colours import classify_markers
from robocal_ros.overhead.detection.matching import SCALE_MARGINS, joint_mask, match_pattern
from robocal_ros.overhead.detection.robots import (
    MAX_ROBOTS,
    MeasuredRobots,
    first_robots,
    is_on_robot,
    measure_proposals,
    new_robots,
)
from robocal_ros.overhead.pattern import BALL_RADIUS, Pattern
from robocal_ros.overhead.settings import SegmenterSettings
from robocal_ros.overhead.venue import Venue

# The coarse grid
_SAMPLES_PER_MARKER = 1.95  # Across the smallest marker, so that the grid cannot miss its unblurred middle.
_SAMPLES_PER_IMAGE = 700  # Across the image, until a robot has shown the markers' size.

# Proposing robots
_MIN_MARKERS = 3  # Coarse segments that propose a robot. The pixels must then show all its markers.
_MAX_SEGMENTS = 2000  # Coarse ones that are tried. With the next limit, it bounds the time that clutter takes.
_MAX_MEASURED = 200  # Proposals that are measured at full resolution, in each of the three passes.


class FrameResult(NamedTuple):
    segments: Table  # The markers of each robot, then the balls.
    robots: int
    measured: MeasuredRobots  # All that has the pattern's shape, even if it was dropped for its colours.

    @property
    def balls(self) -> int:
        return len(self.segments) - self.robots * int(self.measured.areas.shape[1])


class Detector:
    """In its methods, `light`, (3,), is each channel's brightness over that when the venue was learnt."""

    def __init__(self, venue: Venue, pattern: Pattern, settings: SegmenterSettings) -> None:
        self.venue = venue
        self._pattern = pattern
        self._table = build_table(venue.samples, settings.metric, settings.residue_threshold, settings.neighbours)
        self._class_chromas = chromas(venue.palette)
        self._ball = ball_model(venue, pattern)
        diameter = 2 * min(pattern.radii.min(), BALL_RADIUS) * venue.scales[0]
        self._stride = max(int(diameter / _SAMPLES_PER_MARKER or venue.image_width / _SAMPLES_PER_IMAGE), 1)
        self._stride -= self._stride % 2 if self._stride > 4 else 0  # An even stride reads a mosaic faster.

    def detect(self, raster: Raster, light: Floats, last_robots: MeasuredRobots) -> FrameResult:
        """The robots and balls in a frame. The poses of `last_robots` are further places to try for robots."""
        venue, pattern = self.venue, self._pattern
        # Classify a coarse grid of pixels by the colour table, and join neighbours of one class into segments.
        classifier = Classifier(venue.gain, venue.level / light, self._table)
        grid = whole_grid(raster, self._stride)
        coarse = unite_runs(encode_runs(raster, classifier, grid), grid, raster.origin)
        # Where they form the pattern, measure the markers at full resolution.
        if pattern.is_sectors:
            from robocal_ros.overhead.paper.sectors import find_sector_robots

            measured = find_sector_robots(raster, coarse, classifier, pattern)
        else:
            measured = _find_robots(raster, coarse, pattern, venue.scales, last_robots.origins, last_robots.axes)
        # Each marker's class comes from its measured colour, not from the table.
        labels, confidences = classify_markers(measured, pattern.colour_masks, classifier.level, self._class_chromas)
        balls = find_balls(raster, coarse, measured, self._ball, venue.gain, classifier.level)
        return FrameResult(*_as_segments(measured, labels, confidences, balls), measured)

    def add_hidden_robots(
        self, raster: Raster, light: Floats, result: FrameResult, followed: Table
    ) -> tuple[Table, Table]:
        """The result's segments with those of partly hidden robots, and `followed` for the next frame."""
        level = self.venue.level / light
        return add_hidden_robots(raster, *result[:2], followed, self._pattern, level, self._class_chromas)

    def classes(self, raster: Raster, light: Floats, stride: int) -> Bytes:
        """(rows, columns): the class that the colour table gives every `stride`-th pixel."""
        classifier = Classifier(self.venue.gain, self.venue.level / light, self._table)
        grid = whole_grid(raster, stride)
        return paint_runs(encode_runs(raster, classifier, grid), grid)


@kernel
def _find_robots(
    raster: Raster, coarse: Table, pattern: Pattern, known_scales: Floats, origins: Complexes, axes: Complexes
) -> MeasuredRobots:
    """Robots where all markers have a coarse segment, then where only some have, and then at the poses given."""
    markers = len(pattern.centres)
    marker_colours = joint_mask(pattern.colour_masks, markers)
    size = min(len(coarse), _MAX_SEGMENTS)
    points, masks, scales = np.empty(size, np.complex128), np.empty(size, np.int64), np.empty((size, 2))
    robots = new_robots(non_literal(MAX_ROBOTS), markers)
    found = non_literal(0)
    limit = non_literal(_MAX_MEASURED)
    for needed in (markers, _MIN_MARKERS):  # Whole patterns are quick to find, and leave few segments over.
        count = 0
        for i in range(size):
            segment = coarse[i * len(coarse) // size]
            points[count], masks[count] = centre_of(segment), 1 << segment["color"]
            own_scale = np.sqrt(segment["area"] / pattern.areas[0])
            least, greatest = (known_scales[0], known_scales[2]) if known_scales[1] else (own_scale, 1.5 * own_scale)
            scales[count, 0], scales[count, 1] = SCALE_MARGINS[0] * least, SCALE_MARGINS[1] * greatest
            if masks[count] & marker_colours and own_scale < 2 * greatest:
                count += not is_on_robot(robots, found, points[count], pattern.radius)
        matches = match_pattern(points[:count], masks[:count], scales[:count], pattern, needed)
        found = measure_proposals(robots, found, raster, matches.origins, matches.axes, pattern, limit)
    return first_robots(robots, measure_proposals(robots, found, raster, origins, axes, pattern, limit))


@kernel
def _as_segments(robots: MeasuredRobots, labels: Ints, confidences: Floats, balls: Table) -> tuple[Table, int]:
    """The markers of the robots with a confidence above 0, then the balls; and the number of those robots."""
    segments = np.zeros(labels.size + len(balls), SEGMENT)
    count = non_literal(0)
    for r in range(len(labels)):
        for m in range(labels.shape[1] if confidences[r] > 0 else 0):
            set_segment(segments, count, robots.markers[r, m], robots.areas[r, m], labels[r, m], confidences[r])
            count += 1
    for i in range(len(balls)):
        segments[count + i] = balls[i]
    return segments[: count + len(balls)], count // labels.shape[1]
