"""Checking proposed robots against the pixels: bright discs on a dark plate, in the pattern's places.

Colour plays no part, so the same check serves before and after the venue's colours are known. It measures all the
markers, also those that the proposal lacked because they are too dark or run into a neighbour's.
"""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.geometry.helmert import fit_affine, fit_helmert, norm
from robocal_ros.imaging.sampling import Raster, Rgb, sample_at
from robocal_ros.imaging.spots import measure_spot, new_patch
from robocal_ros.kernels import inlined, kernel, leaf
from robocal_ros.overhead.pattern import Pattern

MAX_ROBOTS = 256
MIN_DISTANCE = 1.3
"""Pattern radii between two robots' centres. Robots that touch front to front are about 1.7 apart."""

_WINDOW = 1.3
"""Marker radii. The plate ends 1.25 radii from the centre of a league marker."""
_MIN_CONTRAST = 2.0
"""A typical marker's height above the plate, over that of the plate's brighter gaps."""
_AREA_RANGE = 0.3, 1.9
"""Over the nominal area. Blur shrinks a dim marker, and overexposure spreads a bright one."""
_MAX_GAP = 0.055
"""Pattern radii, RMS, after an affine fit. The league's pattern turned by a quarter leaves 0.11."""
_MAX_SKEW = 0.3
"""A view slanted by 57° gives this."""
_MAX_ROUGHNESS = 0.3
_MAX_LEAK = 0.3
_MAX_ELONGATION = 1.6
"""These three are means over the markers; see Spot. Four pieces of line around a crossing are more drawn out."""
_MAX_CONTRAST_RATIO = 4.0
"""Between a robot's id markers. A fainter one is the sliver of a marker that is hidden."""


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
    qualities: Floats
    """(robots,): from 0 to 1."""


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
        np.ones(robots),
    )


@kernel
def first_plates(plates: Plates, n: int) -> Plates:
    origins, axes, markers, areas, colours, tints, grounds, qualities = plates
    return Plates(origins[:n], axes[:n], markers[:n], areas[:n], colours[:n], tints[:n], grounds[:n], qualities[:n])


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
            ground, promising = _read_gaps(raster, origin, axis, pattern, probes)
            if not promising:
                break
            budget -= 1
            quality = _read_markers(raster, origin, axis, pattern, ground, patch, plates, found, trust)
            if trust.sum() < 3:
                break
            expected = axis
            origin, axis, _ = fit_helmert(pattern.centres, plates.markers[found], trust)
            if quality > 0 and 0.8 < norm(axis) / norm(expected) < 1.25:
                plates.origins[found], plates.axes[found], plates.qualities[found] = origin, axis, quality
                plates.grounds[found, 0], plates.grounds[found, 1], plates.grounds[found, 2] = ground
                found += 1
                break
            if not 0.5 < norm(axis) / norm(expected) < 2:
                break
    return found


@inlined
def is_on_robot(plates: Plates, count: int, at: complex, radius: float) -> bool:
    """Whether `at` is within `radius` metres of the centre of one of the first `count` robots."""
    for i in range(count):  # noqa: SIM110
        if norm(plates.origins[i] - at) < norm(plates.axes[i]) * radius**2:
            return True
    return False


@leaf
def _read_gaps(raster: Raster, origin: complex, axis: complex, pattern: Pattern, probes: Floats) -> tuple[Rgb, bool]:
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


@leaf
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
    """Measure the markers into `row` of `plates`; set `trust` to 1 for the plausible ones. Quality 0 is no robot."""
    scale, count = math.sqrt(norm(axis)), len(pattern.centres)
    roughness, leak, elongation, faintest, strongest = 0.0, 0.0, 0.0, np.inf, 0.0
    for m in range(count):
        radius = scale * pattern.radii[m]
        spot = measure_spot(
            raster, origin + axis * pattern.centres[m], radius, _WINDOW * radius, ground, (0.0, 0.0, 0.0), patch
        )
        plates.markers[row, m], plates.areas[row, m] = spot.at, spot.area
        plates.colours[row, m, 0], plates.colours[row, m, 1], plates.colours[row, m, 2] = spot.colour
        for channel in range(3):
            plates.tints[row, m, channel] = max(spot.tint[channel], 0.0)
        fits = _AREA_RANGE[0] < spot.area / (scale**2 * pattern.areas[m]) < _AREA_RANGE[1]
        trust[m] = fits and max(spot.tint) > spot.contrast / 2
        roughness, leak = roughness + spot.roughness / count, leak + spot.leak / count
        if m:  # the team marker may be very dark
            elongation += spot.elongation / (count - 1)
            faintest, strongest = min(faintest, spot.contrast), max(strongest, spot.contrast)
    if trust.sum() < count:
        return 0.0
    _, axis, skew, gap = fit_affine(pattern.centres, plates.markers[row])
    slant = math.sqrt(norm(skew) / norm(axis))
    worst = max(
        gap / (_MAX_GAP * scale * pattern.radius),
        slant / _MAX_SKEW,
        roughness / _MAX_ROUGHNESS,
        leak / _MAX_LEAK,
        (elongation * (1 - slant) / (1 + slant) - 1) / (_MAX_ELONGATION - 1),
        strongest / faintest / _MAX_CONTRAST_RATIO,
    )
    return 1 - worst**2 / 2 if worst < 1 else 0.0
