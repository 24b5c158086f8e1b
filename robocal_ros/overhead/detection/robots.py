"""Checking proposed robots against the pixels: bright discs on a dark plate, in the pattern's places.

The plate is the robot's top, which carries the markers. A proposal is a pose at which a robot may be.
The check uses no colour classes, so it serves before and after the venue's colours are known. It measures all the
markers, also those that the proposal lacked because they are too dark or run into a neighbour's.
"""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats
from robocal_ros.geometry.helmert import fit_affine, fit_helmert, squared_norm
from robocal_ros.imaging.colours import Rgb, colour_distance
from robocal_ros.imaging.sampling import Raster, sample_at
from robocal_ros.imaging.spots import NO_COLOUR, measure_spot, new_patch
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel
from robocal_ros.overhead.pattern import Pattern

MAX_ROBOTS = 256  # In a frame. It bounds the memory, and is far more than play in any league.
MIN_ROBOT_DISTANCE = 1.3  # Pattern radii between two centres. Robots that touch front to front are about 1.7 apart.

# Measuring the markers
MARKER_WINDOW = 1.3  # Marker radii. The plate ends 1.25 radii from the centre of a league marker.
_MIN_CONTRAST = 2.0  # A marker is this many times further above the plate than the plate's own bright points are.
_AREA_RANGE = 0.3, 1.9  # Over the nominal area. Blur shrinks a dim marker, and overexposure spreads a bright one.
_SAME_SIZE = 1.25  # Factor in area between a proposal and its fit, within which the windows suited the markers.
_NEAR_SIZE = 2.0  # The same factor, within which measuring again from the fit may succeed.
_MAX_SKEW = 0.36  # Over the axis of the affine fit. A view slanted by 62° gives this.
_MAX_CONTRAST_RATIO = 4.0  # Between a robot's id markers. A fainter one is the edge of a marker that is hidden.

# The misfit: each flaw is divided by its scale below, and the results are added as squares.
# Roughness, rim share and elongation are fields of `Spot` in `imaging/spots.py`.
MAX_MISFIT = 1.05  # Real robots seldom have two flaws, and score about 0.3. Clutter has several, and scores above this.
_RESIDUAL_SCALE = 0.06  # Pattern radii, RMS, after an affine fit. The league's pattern turned by 90° leaves 0.11.
_ROUGHNESS_SCALE = 0.3  # The markers' mean roughness. Paper is even, and noise is not.
_RIM_SHARE_SCALE = 0.4  # The markers' mean rim share. Markers stand free, and parts of lines do not.
_ELONGATION_SCALE = 0.7  # The id markers' mean elongation, beyond what the slant of the view explains.
_AREA_SPREAD_SCALE = 0.5  # The standard deviation of the log of the markers' areas over their nominal ones.
_UNEVENNESS_SCALE = 0.35  # The bare plate's mean distance from its own colour, over the id markers' contrast.
_MAX_UNEVENNESS = 0.6  # The most that one point counts in that mean, so that screws and stickers do not lose a robot.


class MeasuredRobots(NamedTuple):
    """The robots in a frame, before their colours are classified. Positions are pixels, and colours the camera's."""

    origins: Complexes  # (robots,)
    axes: Complexes  # (robots,): each one's x axis in the image, in pixels per metre.
    markers: Complexes  # (robots, markers): the centroids.
    areas: Floats  # (robots, markers)
    colours: Floats  # (robots, markers, 3)
    net_colours: Floats  # (robots, markers, 3): without the plate's colour, and corrected for overexposure.
    plate_colours: Floats  # (robots, 3)
    misfits: Floats  # (robots,): from 0 for a perfect pattern to MAX_MISFIT.

    @property
    def size(self) -> int:
        return len(self.origins)

    def select(self, keep: Bools) -> "MeasuredRobots":
        return MeasuredRobots._make(column[keep] for column in self)


@kernel
def new_robots(robots: int, markers: int) -> MeasuredRobots:
    """Empty rows for kernels to fill. `first_robots` then cuts off those that were not used."""
    return MeasuredRobots(
        np.empty(robots, np.complex128),
        np.empty(robots, np.complex128),
        np.empty((robots, markers), np.complex128),
        np.empty((robots, markers)),
        np.empty((robots, markers, 3)),
        np.empty((robots, markers, 3)),
        np.zeros((robots, 3)),
        np.zeros(robots),
    )


@kernel
def first_robots(robots: MeasuredRobots, n: int) -> MeasuredRobots:
    origins, axes, markers, areas, colours, nets, plates, misfits = robots
    return MeasuredRobots(origins[:n], axes[:n], markers[:n], areas[:n], colours[:n], nets[:n], plates[:n], misfits[:n])


@kernel
def measure_proposals(
    robots: MeasuredRobots,
    found: int,
    raster: Raster,
    origins: Complexes,
    axes: Complexes,
    pattern: Pattern,
    limit: int,
) -> int:
    """Measure the proposed poses in order, and add the real robots to `robots`, whose first `found` rows are in use.

    At most `limit` proposals are measured. Return the new number of rows in use.
    """
    patch = new_patch()
    samples = np.empty((len(pattern.gaps), 4))
    plausible = np.empty(len(pattern.centres))
    for i in range(len(origins)):
        if found == len(robots.origins) or limit <= 0:
            break
        origin, axis = origins[i], axes[i]
        for _ in range(2):  # A rough proposal is measured again, from the markers that the first pass found.
            if is_on_robot(robots, found, origin, MIN_ROBOT_DISTANCE * pattern.radius):
                break
            plate, promising = read_plate(raster, origin, axis, pattern, samples)
            if not promising:
                break
            limit -= 1
            misfit = _measure_markers(raster, origin, axis, pattern, plate, patch, robots, found, plausible)
            if plausible.sum() < 3:
                break
            expected = axis
            origin, axis, _ = fit_helmert(pattern.centres, robots.markers[found], plausible)
            growth = squared_norm(axis) / squared_norm(expected)
            if misfit < MAX_MISFIT and 1 / _SAME_SIZE < growth < _SAME_SIZE:
                robots.origins[found], robots.axes[found], robots.misfits[found] = origin, axis, misfit
                robots.plate_colours[found, 0], robots.plate_colours[found, 1], robots.plate_colours[found, 2] = plate
                found += 1
                break
            if not 1 / _NEAR_SIZE < growth < _NEAR_SIZE:
                break
    return found


@inline_kernel
def is_on_robot(robots: MeasuredRobots, count: int, at: complex, radius: float) -> bool:
    """Whether `at` is within `radius` metres of the centre of one of the first `count` robots."""
    for i in range(count):  # noqa: SIM110
        if squared_norm(robots.origins[i] - at) < squared_norm(robots.axes[i]) * radius**2:
            return True
    return False


@leaf_kernel
def read_plate(raster: Raster, origin: complex, axis: complex, pattern: Pattern, samples: Floats) -> tuple[Rgb, bool]:
    """The plate's colour at a pose, and whether the markers stand out from it. Screws may cover a quarter of it.

    `samples`, (gaps, 4), is working memory.
    """
    for i in range(len(samples)):  # Insertion sort by brightness, which is the last column.
        r, g, b = sample_at(raster, origin + axis * pattern.gaps[i])
        slot = i
        while slot and samples[slot - 1, 3] > r + g + b:
            for column in range(4):
                samples[slot, column] = samples[slot - 1, column]
            slot -= 1
        samples[slot, 0], samples[slot, 1], samples[slot, 2], samples[slot, 3] = r, g, b, r + g + b
    half = len(samples) // 2
    red = green = blue = 0.0
    for i in range(half):
        red, green, blue = red + samples[i, 0] / half, green + samples[i, 1] / half, blue + samples[i, 2] / half
    brightness = red + green + blue
    needed = brightness + _MIN_CONTRAST * (samples[3 * len(samples) // 4 - 1, 3] - brightness)
    bright = dark = 0
    for centre in pattern.centres:
        r, g, b = sample_at(raster, origin + axis * centre)
        bright += r + g + b > needed
        dark += r + g + b <= brightness
    return (red, green, blue), 2 * bright > len(pattern.centres) and dark <= 1


@leaf_kernel
def _measure_markers(
    raster: Raster,
    origin: complex,
    axis: complex,
    pattern: Pattern,
    plate: Rgb,
    patch: Floats,
    robots: MeasuredRobots,
    row: int,
    plausible: Floats,
) -> float:
    """Measure the markers into `row` of `robots`, and return the misfit. `plausible` gets 1 or 0 for each one."""
    scale = math.sqrt(squared_norm(axis))
    count = len(pattern.centres)
    roughness = rim_share = elongation = sizes = squared_sizes = contrast = strongest = 0.0
    faintest = np.inf
    for m in range(count):
        radius = scale * pattern.radii[m]
        guess = origin + axis * pattern.centres[m]
        spot = measure_spot(raster, guess, radius, MARKER_WINDOW * radius, plate, NO_COLOUR, patch)
        robots.markers[row, m], robots.areas[row, m] = spot.centre, spot.area
        for channel in range(3):
            robots.colours[row, m, channel] = spot.colour[channel]
            robots.net_colours[row, m, channel] = max(spot.net_colour[channel], 0.0)
        size = spot.area / (scale**2 * pattern.areas[m])
        plausible[m] = _AREA_RANGE[0] < size < _AREA_RANGE[1] and max(spot.net_colour) > spot.contrast / 2
        roughness += spot.roughness / count
        rim_share += spot.rim_share / count
        log_size = math.log(size + 1e-9)
        sizes += log_size / count
        squared_sizes += log_size**2 / count
        if m:  # The team marker is left out, as it may be very dark.
            elongation += spot.elongation / (count - 1)
            contrast += spot.contrast / (count - 1)
            faintest, strongest = min(faintest, spot.contrast), max(strongest, spot.contrast)
    if plausible.sum() < count or strongest > _MAX_CONTRAST_RATIO * faintest:
        return np.inf
    origin, axis, skew, residual = fit_affine(pattern.centres, robots.markers[row])
    slant = math.sqrt(squared_norm(skew) / squared_norm(axis))
    if not slant < _MAX_SKEW:
        return np.inf
    return math.sqrt(
        (residual / (_RESIDUAL_SCALE * scale * pattern.radius)) ** 2
        + (roughness / _ROUGHNESS_SCALE) ** 2
        + (rim_share / _RIM_SHARE_SCALE) ** 2
        + (max(elongation * (1 - slant) / (1 + slant) - 1, 0.0) / _ELONGATION_SCALE) ** 2
        + (squared_sizes - sizes**2) / _AREA_SPREAD_SCALE**2
        + (_unevenness(raster, origin, axis, skew, pattern.plate_points, plate, contrast) / _UNEVENNESS_SCALE) ** 2
    )


@leaf_kernel
def _unevenness(
    raster: Raster, origin: complex, axis: complex, skew: complex, points: Complexes, plate: Rgb, contrast: float
) -> float:
    total = 0.0
    for i in range(len(points)):
        at = origin + axis * points[i] + skew * points[i].conjugate()
        total += min(colour_distance(sample_at(raster, at), plate) / contrast, _MAX_UNEVENNESS)
    return total / len(points)
