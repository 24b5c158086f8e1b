"""Fitting any camera to line points: robust least squares that chooses each point's marking anew at every step."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from robocal_ros.arrays import Floats, Ints
from robocal_ros.field_lines.matching import COST, GRADIENT, MARKING, RESIDUAL, LineMap, match_all, match_scores

# A camera model. Takes parameters and (n, 2) pixels. Gives (n, 2) metres on the field, or NaN above the horizon.
GroundFunction = Callable[[Floats, Floats], Floats]

PARAMETER_STEP = 1e-6  # For finite differences. Parameters are of the order of one.
_PIXEL_STEP = 1e-3  # Pixels, for finite differences.
_OUTLIER = 2.0  # Tolerances. A point with a larger residual keeps under 4 % of its weight.
_MIN_NOISE = 0.05  # Pixels. No line point is better than this, whatever the residuals say.


@dataclass(frozen=True)
class GaussianPrior:
    """What the parameters are expected to be before any line is seen. It holds those in place that no line fixes."""

    mean: Floats  # (p,)
    deviation: Floats  # (p,) the standard deviation of each parameter by itself.
    modes: Floats | None = None  # (k, p) further standard deviations, in each of which parameters vary together.

    @classmethod
    def zero_mean(cls, deviation: Sequence[float] | Floats) -> "GaussianPrior":
        return cls(np.zeros(len(deviation)), np.array(deviation))

    @classmethod
    def joined(cls, parts: Sequence["GaussianPrior"]) -> "GaussianPrior":
        """From independent priors for consecutive blocks of the parameters."""
        mean = np.concatenate([part.mean for part in parts])
        modes, first = [], 0
        for part in parts:
            if part.modes is not None:
                modes.append(np.zeros((len(part.modes), len(mean))))
                modes[-1][:, first : first + len(part.mean)] = part.modes
            first += len(part.mean)
        return cls(mean, np.concatenate([part.deviation for part in parts]), np.vstack(modes) if modes else None)

    @cached_property
    def precision(self) -> Floats:
        """(p, p) the inverse of the covariance."""
        if self.modes is None:
            return np.diag(self.deviation**-2.0)
        return np.linalg.inv(np.diag(self.deviation**2) + self.modes.T @ self.modes)


@dataclass(frozen=True)
class LineFit:
    """The least-squares problem, linearised at `parameters`."""

    parameters: Floats  # (p,)
    matches: Floats  # (n, 5), as `match_all` gives them.
    jacobian: Floats  # (n, p) the derivatives of the residuals.
    weights: Floats  # (n,) the inverse variance of each residual. An outlier has next to none.

    def with_rows(self, residuals: Floats, jacobian: Floats) -> "LineFit":
        """With (k,) further residuals, which are given in standard deviations and belong to no marking."""
        matches = np.zeros((len(residuals), self.matches.shape[1]))
        matches[:, RESIDUAL] = residuals
        matches[:, MARKING] = -1
        weights = np.concatenate([self.weights, np.ones(len(residuals))])
        return LineFit(
            self.parameters, np.vstack([self.matches, matches]), np.vstack([self.jacobian, jacobian]), weights
        )

    @cached_property
    def normal_equations(self) -> tuple[Floats, Floats]:
        """The (p, p) Hessian and the (p,) gradient of half the weighted sum of squared residuals."""
        weighted = self.jacobian.T * self.weights
        return weighted @ self.jacobian, weighted @ self.matches[:, RESIDUAL]

    def solve(self, prior: GaussianPrior) -> tuple[Floats, Floats]:
        """The (p,) step to the best parameters under `prior`, and the (p, p) inverse of their covariance."""
        hessian, gradient = self.normal_equations
        information = hessian + prior.precision
        return np.linalg.solve(information, prior.precision @ (prior.mean - self.parameters) - gradient), information

    def held_out_residuals(self, prior: GaussianPrior, folds: Ints) -> Floats:
        """(n,) each point's residual in pixels when the points with its label in `folds` are left out of the fit."""
        residuals = self.matches[:, RESIDUAL].copy()
        for fold in np.unique(folds):
            left_out = folds == fold
            step, _ = replace(self, weights=self.weights * ~left_out).solve(prior)
            residuals[left_out] += self.jacobian[left_out] @ step
        return residuals


def fit_to_lines(
    to_ground: GroundFunction,
    start: Floats,
    prior: GaussianPrior,
    lines: LineMap,
    points: Floats,
    pieces: Ints,
    tolerances: Iterable[float],
    drop_outliers: bool = False,
) -> LineFit:
    """Fit a camera to (n, 7) line points, with one step for each of the `tolerances`, which are in pixels."""
    return gauss_newton(partial(linearise, to_ground, lines, points, pieces, drop_outliers), start, prior, tolerances)


def gauss_newton(
    linearised: Callable[[Floats, float], LineFit], start: Floats, prior: GaussianPrior, tolerances: Iterable[float]
) -> LineFit:
    """One step for each of the `tolerances`. The result is linearised after the last step."""
    parameters = start
    for tolerance in tolerances:
        parameters = parameters + linearised(parameters, tolerance).solve(prior)[0]
    return linearised(parameters, tolerance)


def linearise(
    to_ground: GroundFunction,
    lines: LineMap,
    points: Floats,
    pieces: Ints,
    drop_outliers: bool,
    parameters: Floats,
    tolerance: float,
) -> LineFit:
    """Match (n, 7) line points with a `tolerance` in pixels, and take the derivatives numerically.

    With `drop_outliers` those have no weight at all. However faintly, a barrier would pull a missing line to itself.
    """
    ground = back_project(partial(to_ground, parameters), points)
    matches = match_all(lines, ground, tolerance)
    # Derivatives are taken on the markings. Beside them, they would say that shrinking the world shrinks the residuals.
    by_x, by_y = matches[:, GRADIENT].T[..., None]
    normals = np.nan_to_num(by_x * ground[:, 2:4] + by_y * ground[:, 4:6])
    on_markings = points[:, :2] - normals * matches[:, [RESIDUAL]].clip(-_OUTLIER * tolerance, _OUTLIER * tolerance)
    jacobian = residual_derivatives(ground_derivatives(to_ground, parameters, on_markings), matches[:, GRADIENT])
    weights = robust_weights(matches, pieces, tolerance)
    if drop_outliers:
        weights *= matches[:, COST] < (_OUTLIER * tolerance) ** 2
    return LineFit(parameters, matches, jacobian, weights)


def robust_weights(matches: Floats, pieces: Ints, tolerance: float, bias_variances: Floats | float = 0.0) -> Floats:
    """(n,) inverse variances for (n, 5) matches: Geman and McClure's weights, over the noise that the residuals show.

    Points with the same label in `pieces` are neighbours on a line. They err together, and so count for less.
    `bias_variances` are added to the noise, in square pixels.
    """
    weights = match_scores(matches, tolerance) ** 2
    trusted = weights / (1 + bias_variances)
    noise = np.sum(np.bincount(pieces, trusted * matches[:, RESIDUAL]) ** 2) / (np.sum(trusted**2) + 1e-9)
    return weights / (2 * noise + _MIN_NOISE**2 + bias_variances)


def back_project(to_ground: Callable[[Floats], Floats], points: Floats) -> Floats:
    """(n, 8) ground points, as `matching` describes them, of points whose first four columns are pixel and normal."""
    pixels = np.ascontiguousarray(points[:, :2])
    positions = to_ground(pixels)
    ground = np.empty((len(points), 8))
    ground[:, :2] = positions
    for axis, step in enumerate(_PIXEL_STEP * np.eye(2)):
        ground[:, 2 + axis : 6 : 2] = (to_ground(pixels + step) - positions) / _PIXEL_STEP
    ground[:, 6:] = points[:, 2:4]
    return ground


def ground_derivatives(to_ground: GroundFunction, parameters: Floats, pixels: Floats) -> Floats:
    """(p, n, 2) metres by which the floor under each pixel moves with each parameter; 0 where there is no floor."""
    moved = np.array([to_ground(parameters + step, pixels) for step in PARAMETER_STEP * np.eye(len(parameters))])
    moved -= to_ground(parameters, pixels)
    moved[np.isnan(moved)] = 0
    return moved / PARAMETER_STEP


def residual_derivatives(derivatives: Floats, gradients: Floats) -> Floats:
    """(n, p), by the chain rule from `ground_derivatives` and the (n, 2) derivatives of each residual by x and y."""
    return (derivatives[..., 0] * gradients[:, 0] + derivatives[..., 1] * gradients[:, 1]).T
