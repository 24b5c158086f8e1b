"""Bundle adjustment: Levenberg-Marquardt, with the target's poses eliminated by a Schur complement."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats
from robocal_ros.geometry.bundle import PER_CAMERA, POSE, Bundle, NormalEquations, Observations
from robocal_ros.geometry.lens_models import LensModel

# Iterating
_CONVERGED = 1e-3  # Of one mean squared residual. A step that gains less moves by a 30th of a standard deviation.
_ROUNDING = 1e-14  # Square pixels per point. Exact data leave this much cost, which no step can remove.
_MIN_DAMPING = 1e-12  # Of the diagonal. The step is then a Gauss-Newton step.
_MAX_DAMPING = 1e6  # Of the diagonal. If so short a step does not lower the cost, none will.
# Of the cost. One step finishes a refit if it misses its predicted gain by less. More would sway the choice of a model.
_LINEAR = 1e-5

# Outliers
_OUTLIER_DEVIATIONS = 6.0  # Along one axis. Real residuals have long tails, and cutting into those flatters the fit.
_MIN_OUTLIER = 1.0  # Pixels. On very clean images, the faults of a printed target would otherwise count as outliers.


@dataclass(frozen=True)
class FreeParameters:
    """What an adjustment may change. By default, only the poses of the target."""

    lenses: tuple[LensModel | None, ...] = ()  # For each camera the model to fit, or None to keep its lens.
    cameras: tuple[int, ...] = ()  # The cameras that may move.
    views: bool | Bools = True  # Whether the target may move; or (views, 6), for each entry of an `update_pose` step.
    modes: int = 0  # How many of the target's warp modes are fitted, counted from the first.

    def basis(self, bundle: Bundle) -> Floats:
        """(bundle.size, free parameters): how each free parameter changes the shared ones."""
        groups = [
            [PER_CAMERA * camera + index for index in group]
            for camera, model in enumerate(self.lenses)
            if model
            for group in model.groups
        ]
        groups += [[PER_CAMERA * camera + POSE + axis] for camera in self.cameras for axis in range(6)]
        groups += [[PER_CAMERA * len(bundle.lenses) + mode] for mode in range(self.modes)]
        basis = np.zeros((bundle.size, len(groups)))
        for column, group in enumerate(groups):
            basis[group, column] = 1
        return basis

    def with_all_terms(self) -> "FreeParameters":
        return replace(self, lenses=tuple(model and model.with_all_terms() for model in self.lenses))


class SchurComplement(NamedTuple):
    """The normal equations of the free shared parameters, with the target's poses eliminated."""

    matrix: Floats  # (free, free).
    gradient: Floats  # (free,).
    back_substitution: Floats  # (views, 6, free + 1). A pose's step is minus this times (the shared step, 1).


class _Adjustment:
    """One least-squares problem: the observations, the free parameters and the priors on the lenses."""

    def __init__(self, bundle: Bundle, seen: Observations, free: FreeParameters, scale: float = math.inf) -> None:
        self.seen, self.free, self.scale = seen, free, scale
        self.basis = free.basis(bundle)
        self.basis_with_residual = np.zeros(np.add(self.basis.shape, 1))
        self.basis_with_residual[:-1, :-1] = self.basis
        self.basis_with_residual[-1, -1] = 1

    def prior(self, bundle: Bundle) -> Floats:
        """(rows, size + 1): the Jacobian of the lens models' priors, with their residuals as the last column."""
        parts = [np.empty((0, bundle.size + 1))]
        for camera, model in enumerate(self.free.lenses):
            if model and len(model.prior):
                parts.append(rows := np.zeros((len(model.prior), bundle.size + 1)))
                rows[:, PER_CAMERA * camera : PER_CAMERA * camera + POSE] = model.prior[:, :-1]
                rows[:, -1] = model.prior[:, :-1] @ bundle.lenses[camera, :POSE] - model.prior[:, -1]
        return np.concatenate(parts)

    def equations(self, bundle: Bundle) -> NormalEquations:
        equations = bundle.equations(self.seen, self.scale)
        if not len(rows := self.prior(bundle)):
            return equations
        return equations._replace(shared=equations.shared + rows.T @ rows, cost=equations.cost + _squares(rows[:, -1]))

    def steps(self, equations: NormalEquations, damping: float) -> tuple[Floats, Floats]:
        """The (size,) step of the shared parameters, and the (views, 6) steps of the target's poses."""
        matrix, gradient, back_substitution = self.eliminate_poses(equations, damping)
        step = -np.linalg.solve(matrix, gradient)
        return self.basis @ step, -(back_substitution @ np.append(step, 1))

    def eliminate_poses(self, equations: NormalEquations, damping: float) -> SchurComplement:
        shared = self.basis_with_residual.T @ equations.shared @ self.basis_with_residual
        shared.flat[:: len(shared) + 1] = shared.diagonal() * (1 + damping) + 1e-30
        back_substitution = np.zeros((len(equations.views), 6, len(shared)))
        if self.free.views is not False:
            coupling = equations.coupling @ self.basis_with_residual
            blocks = equations.views.copy()
            if self.free.views is not True:
                coupling *= self.free.views[:, :, None]
                blocks *= self.free.views[:, :, None] & self.free.views[:, None]
            diagonals = blocks.reshape(-1, 36)[:, ::7]
            # The tiny terms keep a block invertible where no data fix it: a wand's spin, or a view without points.
            diagonals += damping * diagonals + 1e-11 * diagonals[:, :3].max(axis=1, keepdims=True) + 1e-30
            back_substitution = np.linalg.inv(blocks) @ coupling
            shared -= coupling.reshape(-1, len(shared)).T @ back_substitution.reshape(-1, len(shared))
        return SchurComplement(shared[:-1, :-1], shared[:-1, -1], back_substitution)


def adjust(
    bundle: Bundle, seen: Observations, free: FreeParameters, scale: float = math.inf, steps: int = 100
) -> Bundle:
    """The bundle with the least reprojection error. Residuals beyond `scale` pixels lose weight, by Cauchy's loss."""
    problem = _Adjustment(bundle, seen, free, scale)
    equations = problem.equations(bundle)
    damping = 1e-6
    for _ in range(steps):
        trial = bundle.stepped(*problem.steps(equations, damping))
        trial_equations = problem.equations(trial)
        gain = equations.cost - trial_equations.cost
        if gain > 0:
            bundle, equations = trial, trial_equations
        if abs(gain) < _CONVERGED * equations.cost / len(seen.pixel) / 2 + _ROUNDING * len(seen.pixel) and damping < 1:
            break
        damping = max(damping / 10, _MIN_DAMPING) if gain > 0 else max(damping * 10, 1e-7)
        if damping > _MAX_DAMPING:
            break
    return bundle


def refitter(bundle: Bundle, seen: Observations, free: FreeParameters) -> Callable[[Observations], Bundle]:
    """A function that quickly adjusts a solved bundle to some of its views, for cross-validation.

    It subtracts the other views from the normal equations of all. With many points, one Gauss-Newton step is enough.
    """
    problem = _Adjustment(bundle, seen, free)
    full = problem.equations(bundle)

    def refit(subset: Observations) -> Bundle:
        kept = np.bincount(subset.view, minlength=len(full.views)) > 0
        rest = bundle.equations(seen.only(~kept[seen.view]))
        mask = kept[:, None, None]
        own = NormalEquations(full.shared - rest.shared, full.coupling * mask, full.views * mask, full.cost - rest.cost)
        shared_step, pose_steps = problem.steps(own, _MIN_DAMPING)
        predicted_gain = -(own.shared[:-1, -1] @ shared_step + np.vdot(own.coupling[:, :, -1], pose_steps))
        trial = bundle.stepped(shared_step, pose_steps)
        cost = _squares(trial.residuals(subset)) + _squares(problem.prior(trial)[:, -1])
        return trial if abs(own.cost - cost - predicted_gain) < _LINEAR * cost else adjust(bundle, subset, free)

    return refit


def _squares(values: Floats | Complexes) -> float:
    return float(np.vdot(values, values).real)


def adjust_robustly(bundle: Bundle, seen: Observations, free: FreeParameters) -> tuple[Bundle, Bools]:
    """Adjust without the observations that are too far off to be noise. Also returns (n,) which ones were kept."""
    for _ in range(2):
        bundle = adjust(bundle, seen, free, scale=2 * _noise(bundle, seen), steps=25)
    kept = np.abs(bundle.residuals(seen)) < max(_OUTLIER_DEVIATIONS * _noise(bundle, seen), _MIN_OUTLIER)
    return adjust(bundle, seen.only(kept), free), kept


def _noise(bundle: Bundle, seen: Observations) -> float:
    """Pixels: the standard deviation along one axis, from the median of the errors' Rayleigh distribution."""
    return float(np.median(bundle.errors(seen))) / math.sqrt(2 * math.log(2)) + 1e-6


def linearise(bundle: Bundle, seen: Observations, free: FreeParameters) -> SchurComplement:
    problem = _Adjustment(bundle, seen, free)
    return problem.eliminate_poses(problem.equations(bundle), _MIN_DAMPING)


def covariance(bundle: Bundle, seen: Observations, free: FreeParameters) -> Floats:
    """(size, size), of the shared parameters at a solution, if its residuals are independent noise."""
    basis = free.basis(bundle)
    matrix = linearise(bundle, seen, free).matrix
    pose_unknowns = np.broadcast_to(free.views, (len(bundle.rig_from_target), 6))[np.unique(seen.view)].sum()
    degrees_of_freedom = 2 * len(seen.pixel) - len(matrix) - int(pose_unknowns)
    return basis @ np.linalg.inv(matrix) @ basis.T * (bundle.equations(seen).cost / max(degrees_of_freedom, 1))
