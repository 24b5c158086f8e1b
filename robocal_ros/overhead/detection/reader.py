"""One frame to segments, at a venue that has been learnt. This is the path that every frame takes."""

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
from robocal_ros.overhead.detection.carrying import carry
from robocal_ros.overhead.detection.matching import any_of, match_pattern
from robocal_ros.overhead.detection.palette import name_markers
from robocal_ros.overhead.detection.plates import MAX_ROBOTS, Plates, add_plates, first_plates, is_on_robot, new_plates
from robocal_ros.overhead.paper.sectors import read_sectors
from robocal_ros.overhead.pattern import BALL_RADIUS, Pattern
from robocal_ros.overhead.settings import SegmenterSettings
from robocal_ros.overhead.venue import Venue

_SAMPLES_PER_MARKER = 1.95
"""Across the smallest marker, so that the coarse grid cannot miss its unblurred middle."""
_BLIND_SAMPLES = 700
"""Across the image, while the markers' size is unknown."""
_SCALE_MARGINS = 0.6, 1.5
"""On the scales seen so far: a robot may go where the lens or a slant makes it smaller or larger."""
_MARKERS_NEEDED = 3
"""To propose a robot; the pixels must then show all of them."""
_MAX_SEEDS = 2000
_BUDGET = 200
"""Proposals that are measured in full at each step. With _MAX_SEEDS, this bounds the time that clutter takes."""


class FrameResult(NamedTuple):
    segments: Table
    """The markers of each robot, then the balls."""
    robots: int
    plates: Plates

    @property
    def balls(self) -> int:
        return len(self.segments) - self.robots * int(self.plates.areas.shape[1])


class Reader:
    def __init__(self, venue: Venue, pattern: Pattern, settings: SegmenterSettings) -> None:
        self.venue, self._pattern = venue, pattern
        self._table = build_table(venue.samples, settings.metric, settings.residue_threshold, settings.neighbours)
        self._papers, self._ball = chromas(venue.palette), ball_model(venue, pattern)
        diameter = 2 * min(pattern.radii.min(), BALL_RADIUS) * venue.scales[0]
        self._stride = max(int(diameter / _SAMPLES_PER_MARKER or venue.image_width / _BLIND_SAMPLES), 1)
        self._stride -= self._stride % 2 if self._stride > 4 else 0  # an even stride keeps to one phase of a mosaic

    def read(self, raster: Raster, light: Floats, hints: Plates) -> FrameResult:
        """`light` is each channel's brightness over that of the venue. `hints` are further places to try for robots."""
        venue, pattern = self.venue, self._pattern
        classifier, grid = Classifier(venue.gain, venue.level / light, self._table), whole_grid(raster, self._stride)
        coarse = unite_runs(encode_runs(raster, classifier, grid), grid, raster.origin)
        if pattern.is_sectors:
            plates = read_sectors(raster, coarse, classifier, pattern)
        else:
            plates = _read_discs(raster, coarse, pattern, venue.scales, hints.origins, hints.axes)
        balls = find_balls(raster, coarse, plates, self._ball, venue.gain, classifier.level)
        return FrameResult(
            *_assemble(plates, *name_markers(plates, pattern.allowed, classifier.level, self._papers), balls), plates
        )

    def carry(self, raster: Raster, light: Floats, reading: FrameResult, known: Table) -> tuple[Table, Table]:
        """The reading's segments with those of partly hidden robots, and what to pass as `known` for the next frame."""
        return carry(raster, *reading[:2], known, self._pattern, self.venue.level / light, self._papers)

    def classes(self, raster: Raster, light: Floats, stride: int) -> Bytes:
        """What the colour table makes of every `stride`-th pixel."""
        grid = whole_grid(raster, stride)
        return paint_runs(
            encode_runs(raster, Classifier(self.venue.gain, self.venue.level / light, self._table), grid), grid
        )


@kernel
def _read_discs(
    raster: Raster, coarse: Table, pattern: Pattern, known: Floats, origins: Complexes, axes: Complexes
) -> Plates:
    """Robots where marker-sized segments fall into the pattern, and at the poses given."""
    size, markers = min(len(coarse), _MAX_SEEDS), len(pattern.centres)
    points, colours, scales = np.empty(size, np.complex128), np.empty(size, np.int64), np.empty((size, 2))
    plates, found, wanted = (
        new_plates(non_literal(MAX_ROBOTS), markers),
        non_literal(0),
        any_of(pattern.allowed, markers),
    )
    for needed in (markers, _MARKERS_NEEDED):  # whole patterns are quick to find, and leave few segments over
        count = 0
        for i in range(size):
            segment = coarse[i * len(coarse) // size]
            points[count], colours[count] = centre_of(segment), 1 << segment["color"]
            own = np.sqrt(segment["area"] / pattern.areas[0])
            least, greatest = (known[0], known[2]) if known[1] else (own, 1.5 * own)
            scales[count, 0], scales[count, 1] = _SCALE_MARGINS[0] * least, _SCALE_MARGINS[1] * greatest
            if colours[count] & wanted and own < 2 * greatest:
                count += not is_on_robot(plates, found, points[count], pattern.radius)
        matches = match_pattern(points[:count], colours[:count], scales[:count], pattern, needed)
        found = add_plates(plates, found, raster, matches.origins, matches.axes, pattern, non_literal(_BUDGET))
    return first_plates(plates, add_plates(plates, found, raster, origins, axes, pattern, non_literal(_BUDGET)))


@kernel
def _assemble(plates: Plates, labels: Ints, confidences: Floats, balls: Table) -> tuple[Table, int]:
    segments, count, robots = np.zeros(labels.size + len(balls), SEGMENT), non_literal(0), 0
    for robot in range(len(labels)):
        robots += confidences[robot] > 0
        for m in range(labels.shape[1] if confidences[robot] > 0 else 0):
            set_segment(
                segments, count, plates.markers[robot, m], plates.areas[robot, m], labels[robot, m], confidences[robot]
            )
            count += 1
    for i in range(len(balls)):
        segments[count + i] = balls[i]
    return segments[: count + len(balls)], robots
