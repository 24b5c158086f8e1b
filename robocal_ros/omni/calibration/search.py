"""The global search: thousands of random mirrors each slide downhill, and the best of them breed.

It works on a stiff model of eleven parameters and on a sample of the line points. All it has to find is the basin.
"""

import math

import numpy as np

from robocal_ros.arrays import Floats, Ints
from robocal_ros.field_lines.matching import LineMap, agreement, farthest_corner, line_map, match
from robocal_ros.geometry.field import Field
from robocal_ros.kernels import kernel, non_literal
from robocal_ros.omni.calibration.view import MirrorView
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping, image_axes, stiff_profiles, stiff_weights

X, Y, TURN, CENTRE_A, CENTRE_B, TILT_A, TILT_B, NEAR, FAR, BEND, TWIST = range(11)
"""A candidate: the pose of the image's axes on the field; the mirror's axis and tilt as in `Mapping`; and the profile,
by its value at radius 0 and at radius 1 and two departures from the parabola between those."""

_SPREAD = np.array([0.13, 0.13, 0.15, 0.05, 0.05, 0.03, 0.03])
"""How far a candidate is expected to lie from the stated pose, the middle of the robot's body and no tilt."""
_SHAPE_SPREAD = np.array([0.35, 0.15])
"""Of BEND and TWIST, as shares of NEAR. Hyperbolic mirrors have next to none."""
_NEAR_RANGE = 0.6, 9.0
"""Metres at which the farthest line would lie if the scale at the robot held throughout."""
_FAR_RANGE = 0.25, 1.2
"""The distance of the farthest line seen, as a share of that of the field's farthest corner."""
_STARTS = 5000
_DESCENT = ((1.0, 60, (14, 10, 7)), (0.3, 120, (7, 5, 4)), (0.08, 240, (4, 3, 2.5)))
"""Stages: the share of the candidates that is still in the race, the points used, and each step's tolerance."""
_FINAL = ((1.0, 500, (2.5, 2.0)),)
_GENERATIONS, _PARENTS, _CHILDREN = 3, 10, 400
_ALIKE, _MOST, _COMPARED = 0.06, 0.88, 60
"""Candidates count as one if their distances agree to within this share, on this share of this many points. A far line
that is taken for its neighbour moves few of them."""
_HOPELESS = 0.06
"""A basin that scores this much less than the best is not worth a closer look."""
_INDEPENDENT = 60
"""However many they are, the points count as this many independent ones with an error of the tolerance."""
_STRAIN_COST = 0.004
"""The agreement that a candidate loses for each squared spread by which it departs from the expected."""
_DAMPING = 0.002
"""Levenberg and Marquardt's; it keeps a candidate that few points agree with from leaping."""


def search(
    view: MirrorView,
    field: Field,
    pose: Floats,
    mirrored: bool,
    rng: np.random.Generator,
    previous: Mapping | None = None,
    stretch: float = 0.0,
) -> list[tuple[Mapping, Floats]]:
    """Different mappings, each with the pose of its axes, best first. With `previous`, only its neighbourhood.

    The pixels' `stretch` along the image's axes is not searched, but taken as given.
    """
    axes, unit = image_axes(mirrored) * [1 + stretch, 1 - stretch], view.unit / view.reach
    points = rng.permutation(
        np.hstack([(view.points[:, :2] - view.centre) / view.reach @ axes, view.points[:, 2:4] @ axes])
    )
    lines = line_map(field, unit)
    expected = np.concatenate([pose, np.zeros(8)])
    if previous is None:
        starts = _random(expected, farthest_corner(field, pose), rng)
        starts, scores = _descend(starts, expected, points, lines, unit)
        best = starts[_distinct(starts, scores, points)]
    else:
        scale = previous.radius / view.reach
        centre = (previous.centre - view.centre) / view.reach @ axes
        best = np.r_[pose, centre, previous.tilt, stiff_weights(scale * PROFILE_RADII, scale * previous.profile)][None]
    for _ in range(_GENERATIONS if previous is None else 1):
        children = _mutate(best[rng.integers(len(best), size=_CHILDREN)], rng)
        family = np.vstack([best, _descend(children, expected, points, lines, unit)[0]])
        family, scores = _descend(family, expected, points, lines, unit, _FINAL)
        chosen = _distinct(family, scores, points)
        best = family[chosen]
    found = []
    for p in best[scores[chosen] > scores.max() - _HOPELESS]:
        centre = view.centre + view.reach * p[CENTRE_A : CENTRE_B + 1] @ np.linalg.inv(axes)
        profile, tilt = p[NEAR:] @ stiff_profiles(PROFILE_RADII), (p[TILT_A], p[TILT_B])
        mapping = Mapping((centre[0], centre[1]), view.reach, profile, mirrored, tilt=tilt, stretch=(stretch, 0.0))
        found.append((mapping, p[:3]))
    return found


def _random(expected: Floats, farthest: float, rng: np.random.Generator) -> Floats:
    starts = np.tile(expected, (_STARTS, 1))
    starts[:, :NEAR] += 0.7 * _SPREAD * rng.standard_normal((_STARTS, NEAR))
    starts[:, FAR] = 1 / (farthest * rng.permutation(np.geomspace(*_FAR_RANGE, _STARTS)))
    starts[:, NEAR] = np.maximum(1 / np.geomspace(*_NEAR_RANGE, _STARTS), starts[:, FAR])
    starts[:, BEND:] = starts[:, [NEAR]] * 0.6 * _SHAPE_SPREAD * rng.standard_normal((_STARTS, 2))
    return starts


def _mutate(parents: Floats, rng: np.random.Generator) -> Floats:
    """The usual trap is a far line taken for its neighbour, so the far end of the profile changes most."""
    noise = rng.standard_normal(parents.shape) * rng.uniform(0.1, 1, (len(parents), 1))
    children = parents.copy()
    children[:, :NEAR] += 0.5 * _SPREAD * noise[:, :NEAR]
    children[:, NEAR:BEND] *= np.exp(noise[:, NEAR:BEND] * (0.2, 0.4))
    children[:, BEND:] *= rng.uniform(0, 1.2, (len(parents), 1))
    children[:, BEND:] += parents[:, [NEAR]] * 0.5 * _SHAPE_SPREAD * noise[:, BEND:]
    return children


def _descend(
    candidates: Floats,
    expected: Floats,
    points: Floats,
    lines: LineMap,
    unit: float,
    stages: tuple[tuple[float, int, tuple[float, ...]], ...] = _DESCENT,
) -> tuple[Floats, Floats]:
    """The survivors after Gauss-Newton steps, and their scores."""
    entered, diagonal = len(candidates), np.arange(11)
    scores: Floats = np.zeros(entered)
    for share, count, tolerances in stages:
        kept = np.argsort(-scores, kind="stable")[: math.ceil(share * entered)]
        if share < 1:  # the widest basin would otherwise take every place, and it need not be the deepest
            kept = np.union1d(kept, _distinct(candidates, scores, points))
        candidates = candidates[kept]
        sample = points[:count]
        for tolerance in tolerances:
            near = np.maximum(candidates[:, [NEAR]], 1 / _NEAR_RANGE[1])
            spread = np.hstack([np.tile(_SPREAD, (len(near), 1)), near * [10, 10, *_SHAPE_SPREAD]])
            strain = (candidates - expected) / spread
            equations, scores = _normal_equations(candidates, sample, lines, tolerance * unit)
            equations *= _INDEPENDENT / len(sample) / (tolerance * unit) ** 2
            matrix = equations[:, :11, :11]
            matrix[:, diagonal, diagonal] = (1 + _DAMPING) * matrix[:, diagonal, diagonal] + spread**-2
            gradient = equations[:, 11, :11] + strain / spread
            candidates = candidates - np.linalg.solve(matrix, gradient[..., None])[..., 0]
            scores = scores - _STRAIN_COST * np.sum(strain**2, axis=1)
    return candidates, scores


def _distinct(candidates: Floats, scores: Floats, points: Floats) -> Ints:
    """The indices of the best candidate of each of the best basins."""
    order = np.argsort(-scores, kind="stable")[:_CHILDREN]
    candidates, sample = candidates[order], points[:_COMPARED, :2]
    offsets = sample - candidates[:, None, CENTRE_A : CENTRE_B + 1]
    radii = np.linalg.norm(offsets, axis=2)
    descents = np.einsum("ck,kcn->cn", candidates[:, NEAR:], stiff_profiles(radii))
    descents += np.einsum("ck,cnk->cn", candidates[:, TILT_A : TILT_B + 1], offsets)
    nearness = descents / np.maximum(radii, 1e-9)  # a line point may lie on a candidate's centre
    chosen: list[int] = []
    left = np.ones(len(candidates), bool)
    while left.any() and len(chosen) < _PARENTS:
        chosen.append(int(left.argmax()))
        alike = np.abs(nearness - nearness[chosen[-1]]) <= _ALIKE * np.abs(nearness[chosen[-1]])
        left &= alike.sum(axis=1) < _MOST * len(sample)
    return order[chosen]


@kernel
def _normal_equations(candidates: Floats, points: Floats, lines: LineMap, tolerance: float) -> tuple[Floats, Floats]:
    """For each candidate, the weighted (12, 12) products of the derivatives and the miss; and its mean agreement."""
    equations, scores = np.empty((len(candidates), 12, 12)), np.zeros(len(candidates))
    rows = np.empty((12, len(points)), np.float32)
    for c in range(len(candidates)):
        p = candidates[c]
        cos, sin, used = math.cos(p[TURN]), math.sin(p[TURN]), non_literal(0)
        for i in range(len(points)):
            a, b = points[i, 0] - p[CENTRE_A], points[i, 1] - p[CENTRE_B]
            s = a * a + b * b
            bend = s * (1 - s)
            shape = p[BEND] + p[TWIST] * (2 * s - 1)
            profile = p[NEAR] * (1 - s) + p[FAR] * s + bend * shape
            slope = 2 * (p[FAR] - p[NEAR] + (1 - 2 * s) * shape + 2 * bend * p[TWIST])
            descent = profile + p[TILT_A] * a + p[TILT_B] * b
            levels_off = s > 0.4 and slope * s > profile - 0.8 * p[NEAR]
            if levels_off or not (descent > 1e-3 and profile > slope * s):  # above the horizon, or folded back
                continue
            k, descent_a, descent_b = 1 / descent, slope * a + p[TILT_A], slope * b + p[TILT_B]
            x, y = k * (cos * a - sin * b), k * (sin * a + cos * b)
            x_a, x_b = k * (cos - x * descent_a), k * (-sin - x * descent_b)
            y_a, y_b = k * (sin - y * descent_a), k * (cos - y * descent_b)
            sighting = p[X] + x, p[Y] + y, x_a, x_b, y_a, y_b, points[i, 2], points[i, 3]
            miss, cost, by_x, by_y, _ = match(lines, sighting, tolerance)
            root = agreement(cost, tolerance)
            scores[c] += root / len(points)
            by_x, by_y = root * by_x, root * by_y
            by_descent = -k * (by_x * x + by_y * y)
            rows[X, used], rows[Y, used], rows[TURN, used] = by_x, by_y, by_y * x - by_x * y
            rows[CENTRE_A, used], rows[CENTRE_B, used] = -by_x * x_a - by_y * y_a, -by_x * x_b - by_y * y_b
            rows[TILT_A, used], rows[TILT_B, used] = by_descent * a, by_descent * b
            rows[NEAR, used], rows[FAR, used] = by_descent * (1 - s), by_descent * s
            rows[BEND, used], rows[TWIST, used] = by_descent * bend, by_descent * bend * (2 * s - 1)
            rows[11, used] = root * miss
            used += 1
        _products(rows, used, equations[c])
    return equations, scores


@kernel
def _products(rows: Floats, used: int, products: Floats) -> None:
    for j in range(len(rows)):
        for k in range(j + 1):
            total = np.float32(0)
            for i in range(used):
                total += rows[j, i] * rows[k, i]
            products[j, k] = products[k, j] = total
