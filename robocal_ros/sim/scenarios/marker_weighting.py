"""Ußfeller's experiment (section 4.3): the error of the Helmert fit when markers lose area, for each weighting."""

from typing import get_args

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.geometry.helmert import Weighting, fit_helmert, weight_exponents
from robocal_ros.kernels import kernel
from robocal_ros.overhead.pattern import pattern_from, read_pattern_file, sector_moments

WEIGHTINGS: tuple[Weighting, ...] = get_args(Weighting)
FILE = read_pattern_file("sectors")


def disturbed_centre(rng: np.random.Generator, quality: Floats) -> Complexes:
    """Algorithm 4: the centre of a smaller disc that lies within the marker."""
    room = FILE.team_marker_radius * (1 - np.sqrt(quality))
    x = rng.uniform(-room, room)
    return x + 1j * rng.uniform(-1, 1, len(x)) * np.sqrt(room**2 - x**2)


def disturbed_sector(rng: np.random.Generator, quality: Floats, start: float, end: float) -> tuple[Complexes, Floats]:
    """Algorithm 5: centre of gravity and area of a smaller sector within the marker.

    As printed it ends the sector at θ0' + Δθ; only θ0' + Δθ' gives the area that was asked for.
    """
    inner, outer, whole = FILE.team_marker_radius, FILE.radius, end - start
    area = quality * sector_moments(inner, outer, start, end)[1]
    angle = rng.uniform(quality * whole, whole)
    new_outer = rng.uniform(np.minimum(np.sqrt(2 * area / angle + inner**2), outer), outer)
    new_start = start + rng.random(len(quality)) * (whole - angle)
    return sector_moments(np.sqrt(new_outer**2 - 2 * area / angle), new_outer, new_start, new_start + angle)


@kernel
def errors(model: Complexes, seen: Complexes, weights: Floats) -> Floats:
    """Equation 40 for each row of `seen`, whose true pose is zero."""
    scores = np.empty(len(seen))
    for i in range(len(seen)):
        origin, axis, _ = fit_helmert(model, seen[i], weights[i])
        scores[i] = np.hypot(abs(origin) / 0.04, np.angle(axis) / np.arctan(0.2 / 3))
    return scores


def experiment(batches: int, batch: int) -> dict[str, tuple[Floats, Floats]]:
    """For each weighting, the mean and the greatest error in each 1 % class of quality; NaN for an empty class."""
    rng = np.random.default_rng(0)
    pattern = pattern_from(FILE)
    counts, sums, tops = np.zeros(100), np.zeros((3, 100)), np.zeros((3, 100))
    for _ in range(batches):
        quality = 1 - rng.random((4, batch))
        angles = [np.radians([sector.start_degrees, sector.end_degrees]) for sector in FILE.sectors]
        sectors = [disturbed_sector(rng, q, *ends)[0] for q, ends in zip(quality[1:], angles, strict=True)]
        seen = np.column_stack([disturbed_centre(rng, quality[0]), *sectors])
        areas = quality.T * pattern.areas
        classes = np.minimum(100 * areas.sum(axis=1) / pattern.areas.sum(), 99).astype(int)
        counts += np.bincount(classes, minlength=100)
        for row, weighting in enumerate(WEIGHTINGS):
            measured, nominal = weight_exponents(weighting)
            scores = errors(
                pattern.centres.conj(), seen, np.ascontiguousarray(areas**measured * pattern.areas**nominal)
            )
            sums[row] += np.bincount(classes, scores, 100)
            np.maximum.at(tops[row], classes, scores)
    counts[counts == 0] = np.nan
    return {name: (sums[row] / counts, tops[row] + 0 * counts) for row, name in enumerate(WEIGHTINGS)}


def quality_needed(curve: Floats) -> int:
    """The percentage from which on the error stays at or below 1."""
    return int(np.flatnonzero(curve > 1).max()) + 1
