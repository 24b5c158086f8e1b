"""The global search: thousands of random mirrors are improved by Gauss-Newton steps, and the best of them are mutated.

It uses a simple model of eleven parameters, and a sample of the line points. It only has to find the basin of the right
optimum. Offsets a and b are forwards and left in the image, in units of the view's radius.
"""

import math

import numpy as np

from robocal_ros.arrays import Floats, Ints
from robocal_ros.field_lines.matching import LineMap, line_map, match, match_score
from robocal_ros.geometry.field import Field
from robocal_ros.kernels import kernel, non_literal
from robocal_ros.omni.calibration.view import MirrorView
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping, image_axes, polynomial_basis, polynomial_weights

# A candidate: the pose of the image's axes on the field; the mirror's axis and tilt, as in `Mapping`; and the profile,
# as the weights of `polynomial_basis`.
X, Y, YAW, CENTRE_A, CENTRE_B, TILT_A, TILT_B, NEAR, FAR, QUADRATIC, CUBIC = range(11)

# Where candidates are expected
# Standard deviations of the first seven parameters about the stated pose, the middle of the robot's body and no tilt.
_SPREAD = np.array([0.13, 0.13, 0.15, 0.05, 0.05, 0.03, 0.03])
_SHAPE_SPREAD = np.array([0.35, 0.15])  # Of QUADRATIC and CUBIC, as shares of NEAR. Hyperbolic mirrors have hardly any.
_NEAR_RANGE = 0.6, 9.0  # Metres at which the farthest line would lie if the scale at the robot held throughout.
_FAR_RANGE = 0.25, 1.2  # The distance of the farthest line seen, as shares of that of the field's farthest corner.
_PRIOR_COST = 0.004  # The score that a candidate loses for each squared spread by which it departs from the expected.
_INDEPENDENT_POINTS = 60  # Against the prior, the points count as this many independent ones, however many they are.

# Improving candidates
# For each stage: the share of the candidates that is kept, the points used, and each step's reference pixels.
_STAGES = ((1.0, 60, (14, 10, 7)), (0.3, 120, (7, 5, 4)), (0.08, 240, (4, 3, 2.5)))
_FINAL_STAGES = ((1.0, 500, (2.5, 2.0)),)  # The same, for comparing parents with their children.
_DAMPING = 0.002  # Levenberg and Marquardt's. It keeps a candidate with few inliers from leaping.

# The population
_STARTS = 5000  # Random candidates. The right basin is narrow, so few of them start in it.
_GENERATIONS = 3  # Rounds of mutation.
_PARENTS = 10  # Candidates that are mutated, each from another basin.
_CHILDREN = 400  # Mutated candidates in each generation.
_SAME_DISTANCE = 0.06  # Two candidates agree about a point if its distances differ by less than this share.
_SAME_SHARE = 0.88  # They share a basin if they agree about this share. Mistaking a far line moves few points.
_COMPARED_POINTS = 60  # The sample on which that is judged.
_MAX_SCORE_GAP = 0.06  # A basin whose mean match score is this far below the best is not worth refining.


def search(
    view: MirrorView,
    field: Field,
    pose: Floats,
    mirrored: bool,
    rng: np.random.Generator,
    previous: Mapping | None = None,
    stretch: float = 0.0,
) -> list[tuple[Mapping, Floats]]:
    """Different mappings, best first, each with the x, y and yaw of its axes on the field. `pose` is the stated one.

    With a `previous` mapping, only its neighbourhood is searched. The pixels' `stretch` is taken as given.
    """
    axes = image_axes(mirrored) * [1 + stretch, 1 - stretch]
    pixel_size = view.pixel_scale / view.radius
    offsets = (view.points[:, :2] - view.centre) / view.radius @ axes
    points = rng.permutation(np.hstack([offsets, view.points[:, 2:4] @ axes]))
    lines = line_map(field, pixel_size)
    expected = np.concatenate([pose, np.zeros(8)])
    if previous is None:
        starts = _random_candidates(expected, field.farthest_corner(pose), rng)
        starts, scores = _improve(starts, expected, points, lines, pixel_size)
        best = starts[_best_of_each_basin(starts, scores, points)]
    else:
        scale = previous.radius / view.radius
        centre = (previous.centre - view.centre) / view.radius @ axes
        weights = polynomial_weights(scale * PROFILE_RADII, scale * previous.profile)
        best = np.concatenate([pose, centre, previous.tilt, weights])[None]
    for _ in range(_GENERATIONS if previous is None else 1):
        children = _mutate(best[rng.integers(len(best), size=_CHILDREN)], rng)
        family = np.vstack([best, _improve(children, expected, points, lines, pixel_size)[0]])
        family, scores = _improve(family, expected, points, lines, pixel_size, _FINAL_STAGES)
        chosen = _best_of_each_basin(family, scores, points)
        best = family[chosen]
    found = []
    for p in best[scores[chosen] > scores.max() - _MAX_SCORE_GAP]:
        centre = view.centre + view.radius * p[CENTRE_A : CENTRE_B + 1] @ np.linalg.inv(axes)
        profile = p[NEAR:] @ polynomial_basis(PROFILE_RADII)
        tilt = p[TILT_A], p[TILT_B]
        mapping = Mapping((centre[0], centre[1]), view.radius, profile, mirrored, tilt=tilt, stretch=(stretch, 0.0))
        found.append((mapping, p[:3]))
    return found


def _random_candidates(expected: Floats, farthest: float, rng: np.random.Generator) -> Floats:
    starts = np.tile(expected, (_STARTS, 1))
    starts[:, :NEAR] += 0.7 * _SPREAD * rng.standard_normal((_STARTS, NEAR))
    starts[:, FAR] = 1 / (farthest * rng.permutation(np.geomspace(*_FAR_RANGE, _STARTS)))
    starts[:, NEAR] = np.maximum(1 / np.geomspace(*_NEAR_RANGE, _STARTS), starts[:, FAR])
    starts[:, QUADRATIC:] = starts[:, [NEAR]] * 0.6 * _SHAPE_SPREAD * rng.standard_normal((_STARTS, 2))
    return starts


def _mutate(parents: Floats, rng: np.random.Generator) -> Floats:
    """The usual trap is a far line taken for its neighbour, so the far end of the profile changes most."""
    noise = rng.standard_normal(parents.shape) * rng.uniform(0.1, 1, (len(parents), 1))
    children = parents.copy()
    children[:, :NEAR] += 0.5 * _SPREAD * noise[:, :NEAR]
    children[:, NEAR:QUADRATIC] *= np.exp(noise[:, NEAR:QUADRATIC] * (0.2, 0.4))
    children[:, QUADRATIC:] *= rng.uniform(0, 1.2, (len(parents), 1))
    children[:, QUADRATIC:] += parents[:, [NEAR]] * 0.5 * _SHAPE_SPREAD * noise[:, QUADRATIC:]
    return children


def _improve(
    candidates: Floats,
    expected: Floats,
    points: Floats,
    lines: LineMap,
    pixel_size: float,
    stages: tuple[tuple[float, int, tuple[float, ...]], ...] = _STAGES,
) -> tuple[Floats, Floats]:
    """The survivors after Gauss-Newton steps, and their scores."""
    entered = len(candidates)
    diagonal = np.arange(11)
    scores: Floats = np.zeros(entered)
    for share, count, tolerances in stages:
        kept = np.argsort(-scores, kind="stable")[: math.ceil(share * entered)]
        if share < 1:  # the widest basin would otherwise take every place, and it need not be the deepest
            kept = np.union1d(kept, _best_of_each_basin(candidates, scores, points))
        candidates = candidates[kept]
        sample = points[:count]
        for tolerance in tolerances:
            near = np.maximum(candidates[:, [NEAR]], 1 / _NEAR_RANGE[1])
            spread = np.hstack([np.tile(_SPREAD, (len(near), 1)), near * [10, 10, *_SHAPE_SPREAD]])
            departure = (candidates - expected) / spread
            equations, scores = _normal_equations(candidates, sample, lines, tolerance * pixel_size)
            equations *= _INDEPENDENT_POINTS / len(sample) / (tolerance * pixel_size) ** 2
            matrix = equations[:, :11, :11]
            matrix[:, diagonal, diagonal] = (1 + _DAMPING) * matrix[:, diagonal, diagonal] + spread**-2
            gradient = equations[:, 11, :11] + departure / spread
            candidates = candidates - np.linalg.solve(matrix, gradient[..., None])[..., 0]
            scores = scores - _PRIOR_COST * np.sum(departure**2, axis=1)
    return candidates, scores


def _best_of_each_basin(candidates: Floats, scores: Floats, points: Floats) -> Ints:
    """The indices of the best candidate of each of the best basins."""
    order = np.argsort(-scores, kind="stable")[:_CHILDREN]
    candidates, sample = candidates[order], points[:_COMPARED_POINTS, :2]
    offsets = sample - candidates[:, None, CENTRE_A : CENTRE_B + 1]
    radii = np.linalg.norm(offsets, axis=2)
    divisors = np.einsum("ck,kcn->cn", candidates[:, NEAR:], polynomial_basis(radii))
    divisors += np.einsum("ck,cnk->cn", candidates[:, TILT_A : TILT_B + 1], offsets)
    nearness = divisors / np.maximum(radii, 1e-9)  # a line point may lie on a candidate's centre
    chosen: list[int] = []
    left = np.ones(len(candidates), bool)
    while left.any() and len(chosen) < _PARENTS:
        chosen.append(int(left.argmax()))
        alike = np.abs(nearness - nearness[chosen[-1]]) <= _SAME_DISTANCE * np.abs(nearness[chosen[-1]])
        left &= alike.sum(axis=1) < _SAME_SHARE * len(sample)
    return order[chosen]


@kernel
def _normal_equations(candidates: Floats, points: Floats, lines: LineMap, tolerance: float) -> tuple[Floats, Floats]:
    """For each candidate, the (12, 12) weighted sum of the outer products of each point's row, and its mean score.

    A row is the residual's eleven derivatives, and then the residual. The divisor is g(|d|) + tilt . d of `mapping`.
    """
    equations, scores = np.empty((len(candidates), 12, 12)), np.zeros(len(candidates))
    rows = np.empty((12, len(points)), np.float32)
    for c in range(len(candidates)):
        p = candidates[c]
        cos, sin = math.cos(p[YAW]), math.sin(p[YAW])
        used = non_literal(0)
        for i in range(len(points)):
            a, b = points[i, 0] - p[CENTRE_A], points[i, 1] - p[CENTRE_B]
            s = a * a + b * b
            quadratic = s * (1 - s)
            shape = p[QUADRATIC] + p[CUBIC] * (2 * s - 1)
            profile = p[NEAR] * (1 - s) + p[FAR] * s + quadratic * shape
            slope = 2 * (p[FAR] - p[NEAR] + (1 - 2 * s) * shape + 2 * quadratic * p[CUBIC])
            divisor = profile + p[TILT_A] * a + p[TILT_B] * b
            levels_off = s > 0.4 and slope * s > profile - 0.8 * p[NEAR]
            if levels_off or not (divisor > 1e-3 and profile > slope * s):  # above the horizon, or folded back
                continue
            k = 1 / divisor
            divisor_a, divisor_b = slope * a + p[TILT_A], slope * b + p[TILT_B]
            x, y = k * (cos * a - sin * b), k * (sin * a + cos * b)
            x_a, x_b = k * (cos - x * divisor_a), k * (-sin - x * divisor_b)
            y_a, y_b = k * (sin - y * divisor_a), k * (cos - y * divisor_b)
            on_field = p[X] + x, p[Y] + y, x_a, x_b, y_a, y_b, points[i, 2], points[i, 3]
            residual, cost, by_x, by_y, _ = match(lines, on_field, tolerance)
            score = match_score(cost, tolerance)
            scores[c] += score / len(points)
            by_x, by_y = score * by_x, score * by_y
            by_divisor = -k * (by_x * x + by_y * y)
            rows[X, used], rows[Y, used], rows[YAW, used] = by_x, by_y, by_y * x - by_x * y
            rows[CENTRE_A, used], rows[CENTRE_B, used] = -by_x * x_a - by_y * y_a, -by_x * x_b - by_y * y_b
            rows[TILT_A, used], rows[TILT_B, used] = by_divisor * a, by_divisor * b
            rows[NEAR, used], rows[FAR, used] = by_divisor * (1 - s), by_divisor * s
            rows[QUADRATIC, used], rows[CUBIC, used] = by_divisor * quadratic, by_divisor * quadratic * (2 * s - 1)
            rows[11, used] = score * residual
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
