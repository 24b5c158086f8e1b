"""The paper's sector pattern. The sectors of robots that touch merge, so each robot is cut out by a circle."""

import math

import numpy as np

from robocal_ros.arrays import Ints, Table
from robocal_ros.geometry.helmert import fit_helmert
from robocal_ros.imaging.colours import CLASS_COUNT
from robocal_ros.imaging.runs import CLASS, END, ROW, START, Classifier, SampleGrid, encode_runs
from robocal_ros.imaging.sampling import Raster, sample_points
from robocal_ros.imaging.segments import segments_of_runs, unite_runs
from robocal_ros.imaging.white import WhiteSamples
from robocal_ros.kernels import kernel, non_literal
from robocal_ros.overhead.colour_learning.learning import VenuePrior, learn_venue
from robocal_ros.overhead.colour_learning.palette import paler
from robocal_ros.overhead.detection.detector import Detector
from robocal_ros.overhead.detection.robots import (
    MAX_ROBOTS,
    MIN_ROBOT_DISTANCE,
    MeasuredRobots,
    first_robots,
    is_on_robot,
    new_robots,
)
from robocal_ros.overhead.pattern import Pattern
from robocal_ros.overhead.settings import SegmenterSettings

_SATURATIONS = 1.0, 0.7, 0.45  # Shares of the nominal saturation that a survey tries, for vivid and pale cameras.
_SAMPLES_PER_RADIUS = 24  # Of the pattern. More samples would only take more time.
_MIN_RADIUS = 8.0  # Pixels. A smaller pattern cannot be told from noise.
_MIN_FILL = 0.5  # The share of its area that each sector must show. With less, the colour may be a neighbour's.
_MAX_RESIDUAL = 0.08  # Pattern radii, RMS, after the Helmert fit. Sectors in the wrong order leave far more.


def find_by_nominal_colours(
    raster: Raster, white_samples: WhiteSamples, prior: VenuePrior, settings: SegmenterSettings
) -> MeasuredRobots:
    """The robots for a survey. Sectors have no dark plate around them, so they cannot be found by shape alone."""
    no_robots = new_robots(0, len(prior.pattern.centres))
    attempts = []
    for saturation in _SATURATIONS:
        guess = learn_venue(raster, no_robots, white_samples, prior._replace(palette=paler(prior.palette, saturation)))
        attempts.append(Detector(guess, prior.pattern, settings).detect(raster, np.ones(3), no_robots).measured)
    return max(attempts, key=lambda robots: robots.size)


def find_sector_robots(raster: Raster, coarse: Table, classifier: Classifier, pattern: Pattern) -> MeasuredRobots:
    """The robots around the coarse segments that have a team's colour (Ußfeller, section 3.4)."""
    teams = coarse[pattern.colour_masks[0] >> coarse["color"] & 1 > 0]
    robots = new_robots(min(len(teams), MAX_ROBOTS), len(pattern.centres))
    radii = pattern.radius * np.sqrt(teams["area"] / pattern.areas[0])
    usable = (radii > _MIN_RADIUS / 2) & (radii < raster.height / 2)
    found = 0
    for segment in teams[usable][np.argsort(-radii[usable])][:MAX_ROBOTS]:
        if not is_on_robot(robots, found, complex(segment["u"], segment["v"]), MIN_ROBOT_DISTANCE * pattern.radius):
            found += _measure_robot(raster, classifier, pattern, segment, robots, found)
    return first_robots(robots, found)


def _measure_robot(
    raster: Raster, classifier: Classifier, pattern: Pattern, team_marker: np.void, robots: MeasuredRobots, row: int
) -> bool:
    """Measure the robot around a coarse segment into `row` of `robots`. Return whether it is one."""
    centre = complex(team_marker["u"], team_marker["v"])
    radius = float(pattern.radius * np.sqrt(team_marker["area"] / pattern.areas[0]))
    grid = _grid_around(raster, centre, 1.6 * radius + 8, max(int(radius / _SAMPLES_PER_RADIUS), 1))
    runs = encode_runs(raster, classifier, grid)
    fine = unite_runs(runs, grid, raster.origin)
    fine = fine[(fine["color"] == team_marker["color"]) & (np.abs(fine["u"] + 1j * fine["v"] - centre) < radius / 3)]
    if not len(fine):
        return False
    marker = fine[fine["area"].argmax()]
    centre = complex(marker["u"], marker["v"])
    scale = math.sqrt(marker["area"] / pattern.areas[0])
    # The team marker gives the circle's size only roughly; the sectors' centres of gravity then give it well, since
    # a circle that is too large gains no area of their colours.
    for _ in range(3):
        classes = classes_in_circle(runs, grid, raster.origin, centre, scale * pattern.radius * 1.05)
        fills = classes["area"][pattern.codes] / (scale**2 * pattern.areas[1:])
        codes = pattern.codes[fills.min(axis=1) > _MIN_FILL]
        if not len(codes) or scale * pattern.radius < _MIN_RADIUS:
            return False
        seen = np.insert((classes["u"] + 1j * classes["v"])[codes].astype(complex), 0, centre, axis=1)
        fits = [fit_helmert(pattern.centres, markers, np.ones(len(markers))) for markers in seen]
        best = int(np.argmin([residual for _, _, residual in fits]))
        origin, axis, residual = fits[best]
        scale = abs(axis)
    residual /= _MAX_RESIDUAL * scale * pattern.radius
    robots.origins[row], robots.axes[row], robots.markers[row] = origin, axis, seen[best]
    robots.misfits[row] = residual
    robots.areas[row] = marker["area"], *classes["area"][codes[best]]
    robots.colours[row] = [sample_points(raster, at + np.arange(-1, 2) * (1 + 1j)).mean(axis=0) for at in seen[best]]
    robots.net_colours[row] = robots.colours[row]
    return residual < 1


def _grid_around(raster: Raster, centre: complex, reach: float, stride: int) -> SampleGrid:
    x0, y0 = max(int(centre.real - reach), 0), max(int(centre.imag - reach), 0)
    x1, y1 = min(int(centre.real + reach), raster.width - 1), min(int(centre.imag + reach), raster.height - 1)
    return SampleGrid(x0, y0, stride, (x1 - x0) // stride + 1, (y1 - y0) // stride + 1)


@kernel
def classes_in_circle(runs: Ints, grid: SampleGrid, origin: float, centre: complex, radius: float) -> Table:
    """Row c is one segment of everything that has Colour c within `radius` pixels of `centre` (section 3.4)."""
    middle = (centre - complex(grid.x0 + origin, grid.y0 + origin)) * (1 / grid.stride)
    inside = runs.copy()
    labels = np.empty(len(runs), np.int64)
    for i in range(len(runs)):
        reach = math.sqrt(max((radius / grid.stride) ** 2 - (runs[i, ROW] - middle.imag) ** 2, 0.0))
        inside[i, START] = max(runs[i, START], math.ceil(middle.real - reach))
        inside[i, END] = min(runs[i, END], math.ceil(middle.real + reach))
        labels[i] = runs[i, CLASS]
    return segments_of_runs(inside, labels, non_literal(CLASS_COUNT), grid, origin)
