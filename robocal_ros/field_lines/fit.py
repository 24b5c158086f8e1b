"""Fitting any camera to line points: robust least squares that chooses each point's marking anew at every step."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from robocal_ros.arrays import Floats, Ints
from robocal_ros.field_lines.matching import BY_X, BY_Y, COST, MARKING, MISS, LineMap, agreement, match_all

GroundFunction = Callable[[Floats, Floats], Floats]
"""Takes parameters and (n, 2) pixels; gives (n, 2) points on the field, NaN where a pixel does not show the ground."""

PARAMETER_STEP, _PIXEL_STEP = 1e-6, 1e-3
"""For finite differences; parameters are of the order of one."""
FAR_OFF = 2.0
"""Tolerances. A point that misses by more keeps under 4 % of its weight."""
_LEAST_NOISE = 0.05
"""Pixels. No line point is better than this, whatever the residuals say."""


@dataclass(frozen=True)
class GaussianPrior:
    """What the parameters are expected to be before any line is seen; it holds those that no line fixes."""

    mean: Floats
    deviation: Floats
    together: Floats | None = None
    """(k, parameters): further standard deviations, each of a way in which several parameters vary at once."""

    @classmethod
    def joined(cls, parts: Sequence["GaussianPrior"]) -> "GaussianPrior":
        """From independent priors for consecutive blocks of the parameters."""
        mean, deviation = np.concatenate([part.mean for part in parts]), np.concatenate([p.deviation for p in parts])
        rows, first = [np.empty((0, len(mean)))], 0
        for part in parts:
            if part.together is not None:
                rows.append(np.zeros((len(part.together), len(mean))))
                rows[-1][:, first : first + len(part.mean)] = part.together
            first += len(part.mean)
        return cls(mean, deviation, np.vstack(rows) if len(rows) > 1 else None)

    @cached_property
    def precision(self) -> Floats:
        """The inverse of the covariance."""
        if self.together is None:
            return np.diag(self.deviation**-2.0)
        return np.linalg.inv(np.diag(self.deviation**2) + self.together.T @ self.together)


@dataclass(frozen=True)
class LineFit:
    parameters: Floats
    matches: Floats
    """(n, 5), as in `line_map`."""
    jacobian: Floats
    """(n, parameters): how each point's miss changes."""
    weights: Floats
    """(n,) the inverse variance that each point was given; next to nothing for an outlier."""

    @classmethod
    def weighed(
        cls,
        parameters: Floats,
        matches: Floats,
        jacobian: Floats,
        pieces: Ints,
        tolerance: float,
        doubts: Floats | float,
    ) -> "LineFit":
        """With robust weights, and the noise that the misses show.

        Points with the same label in `pieces` are neighbours on a line. They err together, and so count for less.
        `doubts` is further variance, in square pixels, for points that may be biased.
        """
        weights = agreement(matches[:, COST].copy(), tolerance) ** 2
        trusted = weights / (1 + doubts)
        shared = np.sum(np.bincount(pieces, trusted * matches[:, MISS]) ** 2) / (np.sum(trusted**2) + 1e-9)
        return cls(parameters, matches, jacobian, weights / (2 * shared + _LEAST_NOISE**2 + doubts))

    def with_rows(self, misses: Floats, jacobian: Floats) -> "LineFit":
        """With further observations, which are given in standard deviations and belong to no marking."""
        matches = np.zeros((len(misses), self.matches.shape[1]))
        matches[:, MISS], matches[:, MARKING] = misses, -1
        weights = np.concatenate([self.weights, np.ones(len(misses))])
        return LineFit(
            self.parameters, np.vstack([self.matches, matches]), np.vstack([self.jacobian, jacobian]), weights
        )

    @cached_property
    def normal_equations(self) -> tuple[Floats, Floats]:
        """The second and the first derivatives of half the weighted sum of squared misses."""
        weighted = self.jacobian.T * self.weights
        return weighted @ self.jacobian, weighted @ self.matches[:, MISS]

    def solve(self, prior: GaussianPrior) -> tuple[Floats, Floats]:
        """The step to the best parameters under `prior`, and their inverse covariance."""
        matrix, vector = self.normal_equations
        information = matrix + prior.precision
        return np.linalg.solve(information, prior.precision @ (prior.mean - self.parameters) - vector), information

    def held_out_misses(self, prior: GaussianPrior, folds: Ints) -> Floats:
        """(n,) pixels by which each point misses a camera that is fitted without the point's fold, to first order."""
        misses = self.matches[:, MISS].copy()
        for fold in np.unique(folds):
            out = folds == fold
            step, _ = LineFit(self.parameters, self.matches, self.jacobian, self.weights * ~out).solve(prior)
            misses[out] += self.jacobian[out] @ step
        return misses


def back_project(to_ground: Callable[[Floats], Floats], points: Floats) -> Floats:
    """(n, 8) sightings of line points, whose first columns are the pixel and the normal."""
    pixels = np.ascontiguousarray(points[:, :2])
    ground = to_ground(pixels)
    sightings = np.empty((len(points), 8))
    sightings[:, :2], sightings[:, 6:] = ground, points[:, 2:4]
    for axis, step in enumerate(_PIXEL_STEP * np.eye(2)):
        sightings[:, 2 + axis : 6 : 2] = (to_ground(pixels + step) - ground) / _PIXEL_STEP
    return sightings


def derivatives(camera: GroundFunction, parameters: Floats, pixels: Floats) -> Floats:
    """(parameters, n, 2): how the ground under each pixel moves with each parameter; 0 where there is none."""
    moved = np.array([camera(parameters + step, pixels) for step in PARAMETER_STEP * np.eye(len(parameters))])
    moved -= camera(parameters, pixels)
    moved[np.isnan(moved)] = 0
    return moved / PARAMETER_STEP


def miss_derivatives(moves: Floats, per_metre: Floats) -> Floats:
    """(n, parameters), from `derivatives` and the (n, 2) derivatives of each miss by x and y."""
    return (moves[..., 0] * per_metre[:, 0] + moves[..., 1] * per_metre[:, 1]).T


def descend(
    linearise: Callable[[Floats, float], LineFit], start: Floats, prior: GaussianPrior, tolerances: Iterable[float]
) -> LineFit:
    """One Gauss-Newton step for each of the `tolerances`. The result is linearised after the last step."""
    parameters = start
    for tolerance in tolerances:
        parameters = parameters + linearise(parameters, tolerance).solve(prior)[0]
    return linearise(parameters, tolerance)


def linearised(
    camera: GroundFunction, lines: LineMap, points: Floats, pieces: Ints, parameters: Floats, tolerance: float
) -> LineFit:
    """With numerical derivatives. The `tolerance` is in pixels; `LineFit.weighed` explains `pieces`."""
    sightings = back_project(partial(camera, parameters), points)
    matches = match_all(lines, sightings, tolerance)
    # Derivatives are taken on the markings. Beside them, they would say that shrinking the world shrinks the misses.
    normals = np.nan_to_num(matches[:, [BY_X]] * sightings[:, 2:4] + matches[:, [BY_Y]] * sightings[:, 4:6])
    feet = points[:, :2] - normals * matches[:, [MISS]].clip(-FAR_OFF * tolerance, FAR_OFF * tolerance)
    moves = derivatives(camera, parameters, feet)
    return LineFit.weighed(
        parameters, matches, miss_derivatives(moves, matches[:, BY_X : BY_Y + 1]), pieces, tolerance, 0.0
    )


def fit_to_lines(
    camera: GroundFunction,
    start: Floats,
    prior: GaussianPrior,
    lines: LineMap,
    points: Floats,
    pieces: Ints,
    tolerances: Iterable[float],
) -> LineFit:
    return descend(partial(linearised, camera, lines, points, pieces), start, prior, tolerances)
