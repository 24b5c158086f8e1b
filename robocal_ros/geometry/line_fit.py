"""Fitting any camera to line points: robust least squares that chooses each point's marking anew at every step."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from robocal_ros.arrays import Floats, Ints
from robocal_ros.geometry.line_map import BY_X, BY_Y, COST, MISS, LineMap, agreement, match_all

Camera = Callable[[Floats, Floats], Floats]
"""Takes parameters and (n, 2) pixels; gives (n, 2) points on the field, NaN where a pixel does not show the ground."""

_PARAMETER_STEP, _PIXEL_STEP = 1e-6, 1e-3
"""For finite differences; parameters are of the order of one."""
_LEAST_NOISE = 0.05
"""Pixels. No line point is better than this, whatever the residuals say."""


@dataclass(frozen=True)
class Prior:
    """What the parameters are expected to be before any line is seen; it holds those that no line fixes."""

    mean: Floats
    deviation: Floats


@dataclass(frozen=True)
class LineFit:
    parameters: Floats
    matches: Floats
    """(n, 5), as in `line_map`."""
    jacobian: Floats
    """(n, parameters): how each point's miss changes."""
    weights: Floats
    """(n,) the inverse variance that each point was given; next to nothing for an outlier."""

    @cached_property
    def _normal_equations(self) -> tuple[Floats, Floats]:
        weighted = self.jacobian.T * self.weights
        return weighted @ self.jacobian, weighted @ self.matches[:, MISS]

    def solve(self, prior: Prior) -> tuple[Floats, Floats, float]:
        """The step to the best parameters under `prior`, their inverse covariance, and the prior's log evidence."""
        (matrix, vector), pull = self._normal_equations, (prior.mean - self.parameters) / prior.deviation
        information, gradient = matrix + np.diag(prior.deviation**-2.0), pull / prior.deviation - vector
        step = np.linalg.solve(information, gradient)
        volume = np.linalg.slogdet(information)[1] + 2 * np.log(prior.deviation).sum()
        return step, information, float(step @ gradient - pull @ pull - volume) / 2

    def held_out_misses(self, prior: Prior, folds: Ints) -> Floats:
        """(n,) pixels by which each point misses a camera that is fitted without the point's fold, to first order."""
        misses = self.matches[:, MISS].copy()
        for fold in np.unique(folds):
            out = folds == fold
            step, _, _ = LineFit(self.parameters, self.matches, self.jacobian, self.weights * ~out).solve(prior)
            misses[out] += self.jacobian[out] @ step
        return misses


def sight(to_ground: Callable[[Floats], Floats], points: Floats) -> Floats:
    """(n, 8) sightings of line points, whose first columns are the pixel and the normal."""
    pixels = np.ascontiguousarray(points[:, :2])
    ground = to_ground(pixels)
    sightings = np.empty((len(points), 8))
    sightings[:, :2], sightings[:, 6:] = ground, points[:, 2:4]
    for axis, step in enumerate(_PIXEL_STEP * np.eye(2)):
        sightings[:, 2 + axis : 6 : 2] = (to_ground(pixels + step) - ground) / _PIXEL_STEP
    return sightings


def derivatives(camera: Camera, parameters: Floats, pixels: Floats) -> Floats:
    """(parameters, n, 2): how the ground under each pixel moves with each parameter; 0 where there is none."""
    moved = np.array([camera(parameters + step, pixels) for step in _PARAMETER_STEP * np.eye(len(parameters))])
    moved -= camera(parameters, pixels)
    moved[np.isnan(moved)] = 0
    return moved / _PARAMETER_STEP


def fit_to_lines(
    camera: Camera,
    start: Floats,
    prior: Prior,
    lines: LineMap,
    points: Floats,
    pieces: Ints,
    tolerances: Iterable[float],
    doubts: Floats | float = 0.0,
) -> LineFit:
    """One Gauss-Newton step for each of the `tolerances`, in pixels. The result is linearised after the last step.

    Points with the same label in `pieces` are neighbours on a line. They err together, and so count for less.
    `doubts` is further variance, in square pixels, for points that may be biased.
    """
    pixels = np.ascontiguousarray(points[:, :2])

    def linearise(parameters: Floats, tolerance: float) -> LineFit:
        matches = match_all(lines, sight(partial(camera, parameters), points), tolerance)
        moves = derivatives(camera, parameters, pixels)
        jacobian = (moves[..., 0] * matches[:, BY_X] + moves[..., 1] * matches[:, BY_Y]).T
        weights = agreement(matches[:, COST].copy(), tolerance) ** 2
        trusted = weights / (1 + doubts)
        shared = np.sum(np.bincount(pieces, trusted * matches[:, MISS]) ** 2) / (np.sum(trusted**2) + 1e-9)
        return LineFit(parameters, matches, jacobian, weights / (2 * shared + _LEAST_NOISE**2 + doubts))

    parameters = start
    for tolerance in tolerances:
        parameters = parameters + linearise(parameters, tolerance).solve(prior)[0]
    return linearise(parameters, tolerance)
