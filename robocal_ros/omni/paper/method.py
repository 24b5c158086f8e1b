"""The calibration of Heinemann, Streichert, Sehnke and Zell: nine parameters, scored by white pixels that hit lines."""

import math
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
from scipy.optimize import least_squares

from robocal_ros.arrays import Bytes, Floats
from robocal_ros.evolution.minimise import Objective, Optimiser, Problem, minimise
from robocal_ros.evolution.mutation import LazyParticles
from robocal_ros.evolution.optimisers import EvolutionStrategy, GeneticAlgorithm, ParticleFilter
from robocal_ros.field_lines.points import WIDTH
from robocal_ros.geometry.field import Field
from robocal_ros.kernels import kernel
from robocal_ros.omni.calibration.view import MirrorView
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping, image_axes

EVALUATIONS = 1000  # Of the fitness on all points. It is the paper's budget.
OPTIMISERS: dict[str, Optimiser] = {
    "paper": EvolutionStrategy(mu=2, size=100, share=0.1, mutation=LazyParticles()),
    "paper_static": EvolutionStrategy(
        mu=2, size=100, share=0.1, mutation=LazyParticles(0.2, 0.15, (0.005, 0.005), (32, 32))
    ),
    "paper_es": EvolutionStrategy(mu=5, size=400, share=0.1),
    "paper_ga": GeneticAlgorithm(size=100, share=0.1),
    "paper_pf": ParticleFilter(size=100, share=0.1),
}

# The mapping: the seven parameters of equation 3, and then the two of the centre
_LOWER = np.array([20, -10, 60, 1, 30, -1, 0.05, -0.02, -0.02])  # The paper's bounds.
_UPPER = np.array([25, -2, 100, 25, 70, 1, 0.3, 0.02, 0.02])
_FARTHEST_RADIUS = 0.24  # The paper's r at the farthest lines. It has no unit, but the bounds put the horizon near 0.3.

# The fitness
_DELTA = 8.0  # The δ of equation 6.
_MIN_HITS = 1e-3  # Share of the points. Without hits, equation 6 would divide by zero.
_POINTS = 3200  # White pixels. The paper has up to 50,000, which takes longer.
_MIN_POINTS = 16  # White pixels that a lazy evaluation tests at least.
_BLUR = 2.0  # Pixels that blur adds to the width of a line.
_CELL = 0.02  # Metres, in the map of the paint. A line is several cells wide.
_PENALTY_LINE_JOINS = 2 / 3  # Share of the evaluations. Earlier, the goal line would be mapped onto the penalty line.
# Share of a point's distance. Until the penalty line joins, a point that misses a line by less counts in part. With
# hits alone, a search from nothing has no slope to follow.
_SLACK = 0.15

# The first guess, where there is no previous calibration
_GUESSES = (
    (6000, 0.01),
    (200, 0.1),
)  # For each round: the random mappings, and the share of the points that scores them.
_GUESSED_RANGE = 0.4, 1.1  # The distance of their farthest lines, as shares of that of the field's farthest corner.
_GUESSED_CENTRE = 0.4  # Share of the bounds. The middle of the robot's body is seldom farther from the axis.


def paper_problem(
    view: MirrorView,
    field: Field,
    pose: Floats,
    mirrored: bool,
    free_turn: float,
    previous: Mapping | None = None,
    seed: int = 0,
    horizon: float = math.inf,
    slack: float = _SLACK,
) -> Problem:
    """The nine parameters, and a tenth that turns the image by up to `free_turn` radians.

    A finite `horizon` is the paper's d_max, beyond which points are dropped. That rewards pushing hard points over it,
    so by default every point counts. With no `slack`, only hits count from the start, as in the paper.
    """
    rng = np.random.default_rng(seed)
    widths = np.maximum(view.points[:, WIDTH] - _BLUR, 1)
    chosen = rng.choice(len(widths), _POINTS, p=widths / widths.sum())
    across = widths[chosen] * rng.uniform(-0.5, 0.5, _POINTS)
    white = view.points[chosen, :2] + across[:, None] * view.points[chosen, 2:4]
    offsets = (white - view.centre) @ image_axes(mirrored) * _FARTHEST_RADIUS / view.radius
    points = np.tile(np.column_stack([offsets, np.hypot(*offsets.T)]), (2, 1))  # twice, so that any window fits

    def objective(penalty_line: bool, slack: float) -> Objective:
        def score(population: Floats, share: float) -> Floats:
            first = rng.integers(_POINTS)
            window = points[first : first + round(share * _POINTS)]
            return _fitness(population, window, pose, _paint_distances(field, penalty_line), slack, horizon)

        return score

    start = None if previous is None else np.append(_closest_parameters(previous, view), 0.0)
    bounds = np.append(_LOWER, -free_turn), np.append(_UPPER, free_turn)
    second_stage = _PENALTY_LINE_JOINS, objective(True, 0.0)
    return Problem(objective(False, slack), *bounds, start, _MIN_POINTS / _POINTS, second_stage)


def paper_search(problem: Problem, method: str, farthest: float, seed: int) -> Floats:
    """The best parameters after `EVALUATIONS`. The field's farthest corner is `farthest` metres away."""
    if problem.start is not None:
        return minimise(problem, OPTIMISERS[method], EVALUATIONS, seed).solution
    start = _first_guess(problem, farthest, np.random.default_rng(seed))
    left = EVALUATIONS - sum(count * share for count, share in _GUESSES)
    return minimise(replace(problem, start=start), OPTIMISERS[method], left, seed).solution


def paper_mapping(x: Floats, view: MirrorView, mirrored: bool) -> Mapping:
    """Equations 3 and 4 as a profile. Its `mount_yaw` is the tenth parameter."""
    radii = np.maximum(PROFILE_RADII, PROFILE_RADII[1])
    distances = np.maximum(_distances(x, _FARTHEST_RADIUS * radii), 0.1 * radii)
    profile = np.where(distances < 100, radii / distances, 0.0)
    u, v = view.centre + image_axes(mirrored) @ x[7:9] * view.radius / _FARTHEST_RADIUS
    return Mapping((u, v), view.radius, profile, mirrored, float(x[9]))


def compile_kernels() -> None:
    population = np.append(_LOWER, 0.0)[None]
    _distances(population[0], PROFILE_RADII)
    _fitness(population, np.ones((1, 3)), np.zeros(3), np.zeros((1, 1), np.uint8), 0.0, math.inf)


def _first_guess(problem: Problem, farthest: float, rng: np.random.Generator) -> Floats:
    """Stands in for a previous calibration: the fittest of random mappings that put the farthest lines on the field.

    Few within the bounds do. On a large field the others draw the search to an optimum that is over a metre wrong.
    """
    x = rng.uniform(problem.lower, problem.upper, (_GUESSES[0][0], len(problem.lower)))
    x[:, 7:9] *= _GUESSED_CENTRE
    far = farthest * np.geomspace(*_GUESSED_RANGE, len(x))
    exponential = far / x[:, 6] - (
        x[:, 3] * _FARTHEST_RADIUS**2 + x[:, 4] * _FARTHEST_RADIUS + x[:, 5]
    )  # equation 3, solved for x[1]
    x[:, 1] = np.log(np.maximum(exponential / x[:, 0], 1e-9)) - x[:, 2] * _FARTHEST_RADIUS**2
    x = np.clip(x, problem.lower, problem.upper)
    for count, share in _GUESSES:
        x = x[:count][np.argsort(problem.objective(x[:count], share))]
    return x[0]


def _closest_parameters(previous: Mapping, view: MirrorView) -> Floats:
    usable = (PROFILE_RADII > 0.15) & (PROFILE_RADII <= 1) & (previous.profile > 0)
    radii, distances = PROFILE_RADII[usable][::4], (PROFILE_RADII[usable] / previous.profile[usable])[::4]
    scale = _FARTHEST_RADIUS / view.radius
    fit = least_squares(
        lambda x: _distances(x, radii * previous.radius * scale) / distances - 1,
        (_LOWER + _UPPER)[:7] / 2,
        bounds=(_LOWER[:7], _UPPER[:7]),
        x_scale=(_UPPER - _LOWER)[:7],
        max_nfev=25,
    )
    return np.concatenate([fit.x, (previous.centre - view.centre) @ image_axes(previous.mirrored) * scale])


@lru_cache(maxsize=4)
def _paint_distances(field: Field, penalty_line: bool) -> Bytes:
    """For each cell, how many cells away the nearest paint is."""
    size = np.array([field.length, field.width]) + 2
    white = np.zeros((int(size[1] / _CELL), int(size[0] / _CELL)), np.uint8)
    for curve in field.polylines(0.1):
        from_goal = field.length / 2 - np.abs(curve[:, 0])
        area = field.penalty_area
        if penalty_line or not area or np.abs(from_goal - area.depth).max() > field.line_width:
            cells = np.rint(16 * (curve / _CELL + np.array(white.shape[::-1]) / 2 - 0.5)).astype(np.int32)
            cv2.polylines(white, [cells], False, 1, max(1, round(field.line_width / _CELL)), shift=4)
    return cv2.convertScaleAbs(cv2.distanceTransform(1 - white, cv2.DIST_L2, 3))


@kernel
def _distances(x: Floats, radii: Floats) -> Floats:
    return np.array([_distance(x, r) for r in radii])


@kernel
def _distance(x: Floats, r: float) -> float:
    """Equation 3."""
    return (x[0] * math.exp(x[1] + x[2] * r * r) + x[3] * r * r + x[4] * r + x[5]) * x[6]


@kernel
def _fitness(population: Floats, points: Floats, pose: Floats, paint: Bytes, slack: float, horizon: float) -> Floats:
    """Equations 4 to 6, with the bearing too taken about the corrected centre."""
    fitness = np.empty(len(population))
    rows, columns = paint.shape
    for n in range(len(population)):
        x = population[n]
        cos, sin = math.cos(pose[2] + x[9]), math.sin(pose[2] + x[9])
        total = hits = 0.0
        for i in range(len(points)):
            a, b = points[i, 0] - x[7], points[i, 1] - x[8]
            r = math.sqrt(a * a + b * b)
            distance = _distance(x, r)
            if distance < horizon:
                total += points[i, 2]
                column = (pose[0] + distance / r * (cos * a - sin * b)) / _CELL + columns / 2
                row = (pose[1] + distance / r * (sin * a + cos * b)) / _CELL + rows / 2
                if 0 <= row < rows and 0 <= column < columns:
                    hits += points[i, 2] * max(1 - paint[int(row), int(column)] / (1 + slack * distance / _CELL), 0.0)
        fitness[n] = 1 / max(hits / (total + 1e-12), _MIN_HITS) - _DELTA
    return fitness
