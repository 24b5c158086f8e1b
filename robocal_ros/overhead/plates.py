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
from robocal_ros.kernels import kernel, variable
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
"""These two are means over the markers; see Spot."""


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
        np.zeros((robots, 3)),
        np.ones(robots),
    )


@kernel
def first_plates(plates: Plates, n: int) -> Plates:
    origins, axes, markers, areas, colours, grounds, qualities = plates
    return Plates(origins[:n], axes[:n], markers[:n], areas[:n], colours[:n], grounds[:n], qualities[:n])


@kernel
def is_taken(origins: Complexes, count: int, at: complex, distance: float) -> bool:
    """Whether one of the first `count` origins is within `distance` of `at`."""
    for i in range(count):  # noqa: SIM110, as Numba has no generator expressions
        if norm(origins[i] - at) < distance**2:
            return True
    return False


@kernel
def read_plates(raster: Raster, origins: Complexes, axes: Complexes, pattern: Pattern, budget: int) -> Plates:
    """The proposals that hold, tried in order. At most `budget` of them are measured in full."""
    plates = new_plates(min(len(origins), MAX_ROBOTS), len(pattern.centres))
    patch, probes, trust = new_patch(), np.empty((len(pattern.gaps), 4)), np.empty(len(pattern.centres))
    found = variable(0)
    for i in range(len(origins)):
        if found == MAX_ROBOTS or budget <= 0:
            break
        origin, axis = origins[i], axes[i]
        for _ in range(2):  # a rough proposal gets a second chance, from the markers that the first one found
            distance = MIN_DISTANCE * pattern.radius * math.sqrt(norm(axis))
            if is_taken(plates.origins, found, origin, distance):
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
    return first_plates(plates, found)


@kernel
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


@kernel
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
    roughness, leak = 0.0, 0.0
    for m in range(count):
        radius = scale * pattern.radii[m]
        spot = measure_spot(raster, origin + axis * pattern.centres[m], radius, _WINDOW * radius, ground, patch)
        plates.markers[row, m], plates.areas[row, m] = spot.at, spot.area
        plates.colours[row, m, 0], plates.colours[row, m, 1], plates.colours[row, m, 2] = spot.colour
        brighter = max(spot.colour[0] - ground[0], spot.colour[1] - ground[1], spot.colour[2] - ground[2])
        fits = _AREA_RANGE[0] < spot.area / (scale**2 * pattern.areas[m]) < _AREA_RANGE[1]
        trust[m] = fits and brighter > spot.contrast / 2
        roughness, leak = roughness + spot.roughness / count, leak + spot.leak / count
    if trust.sum() < count:
        return 0.0
    _, axis, skew, gap = fit_affine(pattern.centres, plates.markers[row])
    gap /= _MAX_GAP * scale * pattern.radius
    worst = max(gap, roughness / _MAX_ROUGHNESS, leak / _MAX_LEAK, norm(skew) / norm(axis) / _MAX_SKEW**2)
    return 1 - worst**2 / 2 if worst < 1 else 0.0
