"""Checking proposed robots against the pixels: bright discs on a dark plate, in the pattern's places.

Colour plays no part, so the same check serves before and after the venue's colours are known. It measures all the
markers, also those that the proposal lacked because they are too dark or run into a neighbour's.
"""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.geometry.helmert import fit_affine, fit_helmert, squared_norm
from robocal_ros.imaging.colours import colour_distance
from robocal_ros.imaging.sampling import Raster, Rgb, sample_at
from robocal_ros.imaging.spots import measure_spot, new_patch
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel
from robocal_ros.overhead.pattern import Pattern

MAX_ROBOTS = 256
MIN_DISTANCE = 1.3
"""Pattern radii between two robots' centres. Robots that touch front to front are about 1.7 apart."""

WINDOW = 1.3
"""Marker radii. The plate ends 1.25 radii from the centre of a league marker."""
_MIN_CONTRAST = 2.0
"""A typical marker's height above the plate, over that of the plate's brighter gaps."""
_AREA_RANGE = 0.3, 1.9
"""Over the nominal area. Blur shrinks a dim marker, and overexposure spreads a bright one."""
_SAME_SIZE, _NEAR_SIZE = 1.25, 2.0
"""Factors in area between a proposal and its fit: within which the windows suited the markers, and within which a
second look may."""
_MAX_SKEW = 0.36
"""A view slanted by 62° gives this."""
_MAX_CONTRAST_RATIO = 4.0
"""Between a robot's id markers. A fainter one is the sliver of a marker that is hidden."""

# Each flaw counts in units of its own figure below, and the misfit is the root of the sum of their squares. Real robots
# seldom have more than one flaw and score about 0.3; the best of clutter and noise has several and scores above 1.05.
_GAP = 0.06
"""Pattern radii, RMS, after an affine fit. The league's pattern turned by a quarter leaves 0.11."""
_ROUGHNESS, _LEAK, _ELONGATION = 0.3, 0.4, 0.7
"""Means over the markers; see Spot. Elongation counts from what the slant explains."""
_AREA_SPREAD = 0.5
"""Standard deviation of the logarithm of the markers' areas over their nominal ones."""
_BLOTCHES = 0.35
"""The bare plate's mean distance from its own colour, over the id markers' contrast."""
_MAX_BLOTCH = 0.6
"""The most that one point adds to that, so that screws and stickers are borne."""
MAX_MISFIT = 1.05


class Plates(NamedTuple):
    """The robots in a frame, as measured. Colours are the camera's, from 0 to 255."""

    origins: Complexes
    axes: Complexes
    """Each robot's x axis in the image, in pixels per metre."""
    markers: Complexes
    """(robots, markers)."""
    areas: Floats
    """(robots, markers)."""
    colours: Floats
    """(robots, markers, 3)."""
    tints: Floats
    """(robots, markers, 3): the markers' own colours, free of the plate's and of overexposure."""
    grounds: Floats
    """(robots, 3): the colour of the bare plate."""
    misfits: Floats
    """(robots,): from 0 for a perfect pattern to MAX_MISFIT."""


@kernel
def new_plates(robots: int, markers: int) -> Plates:
    return Plates(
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
def first_plates(plates: Plates, n: int) -> Plates:
    origins, axes, markers, areas, colours, tints, grounds, misfits = plates
    return Plates(origins[:n], axes[:n], markers[:n], areas[:n], colours[:n], tints[:n], grounds[:n], misfits[:n])


@kernel
def add_plates(
    plates: Plates, found: int, raster: Raster, origins: Complexes, axes: Complexes, pattern: Pattern, budget: int
) -> int:
    """Try proposed poses in order, and put those that hold after the `found` robots in `plates`. Return the new count.

    At most `budget` proposals are measured in full.
    """
    patch, probes, trust = new_patch(), np.empty((len(pattern.gaps), 4)), np.empty(len(pattern.centres))
    for i in range(len(origins)):
        if found == len(plates.origins) or budget <= 0:
            break
        origin, axis = origins[i], axes[i]
        for _ in range(2):  # a rough proposal gets a second chance, from the markers that the first one found
            if is_on_robot(plates, found, origin, MIN_DISTANCE * pattern.radius):
                break
            ground, promising = read_gaps(raster, origin, axis, pattern, probes)
            if not promising:
                break
            budget -= 1
            misfit = _read_markers(raster, origin, axis, pattern, ground, patch, plates, found, trust)
            if trust.sum() < 3:
                break
            expected = axis
            origin, axis, _ = fit_helmert(pattern.centres, plates.markers[found], trust)
            growth = squared_norm(axis) / squared_norm(expected)
            if misfit < MAX_MISFIT and 1 / _SAME_SIZE < growth < _SAME_SIZE:
                plates.origins[found], plates.axes[found], plates.misfits[found] = origin, axis, misfit
                plates.grounds[found, 0], plates.grounds[found, 1], plates.grounds[found, 2] = ground
                found += 1
                break
            if not 1 / _NEAR_SIZE < growth < _NEAR_SIZE:
                break
    return found


@inline_kernel
def is_on_robot(plates: Plates, count: int, at: complex, radius: float) -> bool:
    """Whether `at` is within `radius` metres of the centre of one of the first `count` robots."""
    for i in range(count):  # noqa: SIM110
        if squared_norm(plates.origins[i] - at) < squared_norm(plates.axes[i]) * radius**2:
            return True
    return False


@leaf_kernel
def read_gaps(raster: Raster, origin: complex, axis: complex, pattern: Pattern, probes: Floats) -> tuple[Rgb, bool]:
    """The plate's colour, and whether the markers stand out from it. Screws and glints may take a quarter of it."""
    for i in range(len(probes)):
        at = origin + axis * pattern.gaps[i]
        r, g, b = sample_at(raster, at.real, at.imag)
        slot = i
        while slot and probes[slot - 1, 3] > r + g + b:
            for column in range(4):
                probes[slot, column] = probes[slot - 1, column]
            slot -= 1
        probes[slot, 0], probes[slot, 1], probes[slot, 2], probes[slot, 3] = r, g, b, r + g + b
    darker, red, green, blue = len(probes) // 2, 0.0, 0.0, 0.0
    for i in range(darker):
        red, green, blue = red + probes[i, 0] / darker, green + probes[i, 1] / darker, blue + probes[i, 2] / darker
    plate = red + green + blue
    needed = plate + _MIN_CONTRAST * (probes[3 * len(probes) // 4 - 1, 3] - plate)
    bright, dark = 0, 0
    for centre in pattern.centres:
        at = origin + axis * centre
        r, g, b = sample_at(raster, at.real, at.imag)
        bright, dark = bright + (r + g + b > needed), dark + (r + g + b <= plate)
    return (red, green, blue), 2 * bright > len(pattern.centres) and dark <= 1


@leaf_kernel
def _read_markers(
    raster: Raster,
    origin: complex,
    axis: complex,
    pattern: Pattern,
    ground: Rgb,
    patch: Floats,
    plates: Plates,
    row: int,
    trust: Floats,
) -> float:
    """Measure the markers into `row` of `plates`; set `trust` to 1 for the plausible ones. Return the misfit."""
    scale, count = math.sqrt(squared_norm(axis)), len(pattern.centres)
    roughness = leak = elongation = sizes = squared_sizes = contrast = strongest = 0.0
    faintest = np.inf
    for m in range(count):
        radius = scale * pattern.radii[m]
        spot = measure_spot(
            raster, origin + axis * pattern.centres[m], radius, WINDOW * radius, ground, (0.0, 0.0, 0.0), patch
        )
        plates.markers[row, m], plates.areas[row, m] = spot.at, spot.area
        for channel in range(3):
            plates.colours[row, m, channel] = spot.colour[channel]
            plates.tints[row, m, channel] = max(spot.tint[channel], 0.0)
        size = spot.area / (scale**2 * pattern.areas[m])
        trust[m] = _AREA_RANGE[0] < size < _AREA_RANGE[1] and max(spot.tint) > spot.contrast / 2
        roughness, leak = roughness + spot.roughness / count, leak + spot.leak / count
        size = math.log(size + 1e-9)
        sizes, squared_sizes = sizes + size / count, squared_sizes + size**2 / count
        if m:  # the team marker may be very dark
            elongation, contrast = elongation + spot.elongation / (count - 1), contrast + spot.contrast / (count - 1)
            faintest, strongest = min(faintest, spot.contrast), max(strongest, spot.contrast)
    if trust.sum() < count or strongest > _MAX_CONTRAST_RATIO * faintest:
        return np.inf
    origin, axis, skew, gap = fit_affine(pattern.centres, plates.markers[row])
    slant = math.sqrt(squared_norm(skew) / squared_norm(axis))
    if not slant < _MAX_SKEW:
        return np.inf
    return math.sqrt(
        (gap / (_GAP * scale * pattern.radius)) ** 2
        + (roughness / _ROUGHNESS) ** 2
        + (leak / _LEAK) ** 2
        + (max(elongation * (1 - slant) / (1 + slant) - 1, 0.0) / _ELONGATION) ** 2
        + (squared_sizes - sizes**2) / _AREA_SPREAD**2
        + (_blotches(raster, origin, axis, skew, pattern.bare, ground, contrast) / _BLOTCHES) ** 2
    )


@leaf_kernel
def _blotches(
    raster: Raster, origin: complex, axis: complex, skew: complex, bare: Complexes, ground: Rgb, contrast: float
) -> float:
    total = 0.0
    for i in range(len(bare)):
        at = origin + axis * bare[i] + skew * bare[i].conjugate()
        total += min(colour_distance(sample_at(raster, at.real, at.imag), ground) / contrast, _MAX_BLOTCH)
    return total / len(bare)
