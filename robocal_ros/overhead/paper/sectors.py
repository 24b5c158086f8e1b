"""The paper's sector pattern. Sectors of robots that touch run together, so each robot is cut out by a circle."""

import math

import numpy as np

from robocal_ros.arrays import Table
from robocal_ros.geometry.helmert import fit_helmert
from robocal_ros.imaging.runs import Classifier, SampleGrid, encode_runs
from robocal_ros.imaging.sampling import Raster, sample_at
from robocal_ros.imaging.segments import classes_in_circle, unite_runs
from robocal_ros.overhead.detection.plates import (
    MAX_ROBOTS,
    MIN_DISTANCE,
    Plates,
    first_plates,
    is_on_robot,
    new_plates,
)
from robocal_ros.overhead.pattern import Pattern

_SAMPLES_PER_RADIUS = 24
_MIN_RADIUS = 8.0
"""Pixels; a smaller pattern cannot be told from noise."""
_MIN_FILL = 0.5
"""Share of its area that each sector must show."""
_MAX_GAP = 0.08
"""Pattern radii, RMS, after the Helmert fit."""


def read_sectors(raster: Raster, coarse: Table, classifier: Classifier, pattern: Pattern) -> Plates:
    """The robots around the team-coloured segments (Ußfeller, section 3.4)."""
    radii = pattern.radius * np.sqrt(coarse["area"] / pattern.areas[0])
    usable = (pattern.allowed[0] >> coarse["color"] & 1 > 0) & (radii > _MIN_RADIUS / 2) & (radii < raster.height / 2)
    candidates = np.flatnonzero(usable)[np.argsort(-radii[usable])][:MAX_ROBOTS]
    plates, found = new_plates(len(candidates), len(pattern.centres)), 0
    for segment, radius in zip(coarse[candidates], radii[candidates], strict=True):
        centre = complex(segment["u"], segment["v"])
        if not is_on_robot(plates, found, centre, MIN_DISTANCE * pattern.radius):
            found += _read_robot(
                raster, classifier, pattern, centre, float(radius), int(segment["color"]), plates, found
            )
    return first_plates(plates, found)


def _read_robot(
    raster: Raster,
    classifier: Classifier,
    pattern: Pattern,
    centre: complex,
    radius: float,
    team: int,
    plates: Plates,
    row: int,
) -> bool:
    """Measure the robot at about `centre` into `row` of `plates`, if it is one."""
    grid = _grid_around(raster, centre, 1.6 * radius + 8, max(int(radius / _SAMPLES_PER_RADIUS), 1))
    runs = encode_runs(raster, classifier, grid)
    fine = unite_runs(runs, grid, raster.origin)
    fine = fine[(fine["color"] == team) & (np.abs(fine["u"] + 1j * fine["v"] - centre) < radius / 3)]
    if not len(fine):
        return False
    marker = fine[fine["area"].argmax()]
    centre, scale = complex(marker["u"], marker["v"]), math.sqrt(marker["area"] / pattern.areas[0])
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
        best = int(np.argmin([gap for _, _, gap in fits]))
        origin, axis, gap = fits[best]
        scale = abs(axis)
    gap /= _MAX_GAP * scale * pattern.radius
    plates.origins[row], plates.axes[row], plates.markers[row], plates.misfits[row] = origin, axis, seen[best], gap
    plates.areas[row] = marker["area"], *classes["area"][codes[best]]
    plates.colours[row] = [
        np.mean([sample_at(raster, at.real + d, at.imag + d) for d in (-1.0, 0.0, 1.0)], axis=0) for at in seen[best]
    ]
    plates.tints[row] = plates.colours[row]
    return gap < 1


def _grid_around(raster: Raster, centre: complex, reach: float, stride: int) -> SampleGrid:
    x0, y0 = max(int(centre.real - reach), 0), max(int(centre.imag - reach), 0)
    x1, y1 = min(int(centre.real + reach), raster.width - 1), min(int(centre.imag + reach), raster.height - 1)
    return SampleGrid(x0, y0, stride, (x1 - x0) // stride + 1, (y1 - y0) // stride + 1)
