"""Bundle adjustment: Levenberg-Marquardt, with the views eliminated by a Schur complement."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats
from robocal_ros.geometry.bundle import PER_CAMERA, POSE, Bundle, Equations, Observations
from robocal_ros.geometry.lens_models import LensModel

_SETTLED = 1e-3
"""The fit ends when a step gains less than this much of one residual's square: a 30th of a standard deviation."""
_EXACT = 1e-14
"""Square pixels of cost per point that are rounding error."""
_LEAST_DAMPING, _MOST_DAMPING = 1e-12, 1e6
_LINEAR = 1e-5
"""Of the cost. A step that misses its promised gain by less is the whole fit. More would sway the choice of a lens."""
_OUTLIER = 6.0
"""Standard deviations along one axis. Real residuals have long tails, and cutting into those flatters the fit."""
_NEVER_OUTLIER = 1.0
"""Pixels. On very clean images, the faults of a printed target would otherwise count as outliers."""


@dataclass(frozen=True)
class FreeParameters:
    """What an adjustment may change. By default, only the poses of the target."""

    lenses: tuple[LensModel | None, ...] = ()
    """For each camera, the model to fit; None keeps the lens."""
    cameras: tuple[int, ...] = ()
    """Those that may move."""
    views: bool | Bools = True
    """Whether the target's poses may change; or, for each view, which of the six parts of a `nudge` may."""
    modes: int = 0
    """How many of the target's modes, from the first."""

    def basis(self, bundle: Bundle) -> Floats:
        """(bundle.size, free parameters): how each free parameter changes the shared ones."""
        groups = [
            [PER_CAMERA * camera + place for place in group]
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


class Reduced(NamedTuple):
    """The equations of the free shared parameters, when each view follows them as well as it can."""

    matrix: Floats
    gradient: Floats
    following: Floats
    """(views, 6, free + 1): a view's step is minus this times the shared step with a 1 appended."""


@dataclass
class _Adjustment:
    seen: Observations
    free: FreeParameters
    scale: float
    basis: Floats
    extended: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.extended = np.zeros(np.add(self.basis.shape, 1))
        self.extended[:-1, :-1], self.extended[-1, -1] = self.basis, 1

    def prior(self, bundle: Bundle) -> Floats:
        """(rows, size + 1): the derivatives of the lens models' own residuals, and last those residuals."""
        parts = [np.empty((0, bundle.size + 1))]
        for camera, model in enumerate(self.free.lenses):
            if model and len(model.prior):
                parts.append(rows := np.zeros((len(model.prior), bundle.size + 1)))
                rows[:, PER_CAMERA * camera : PER_CAMERA * camera + POSE] = model.prior[:, :-1]
                rows[:, -1] = model.prior[:, :-1] @ bundle.lenses[camera, :POSE] - model.prior[:, -1]
        return np.concatenate(parts)

    def equations(self, bundle: Bundle) -> Equations:
        equations, rows = bundle.equations(self.seen, self.scale), self.prior(bundle)
        if not len(rows):
            return equations
        return equations._replace(shared=equations.shared + rows.T @ rows, cost=equations.cost + _squares(rows[:, -1]))

    def steps(self, equations: Equations, damping: float) -> tuple[Floats, Floats]:
        """Of the shared parameters, and of the views."""
        matrix, gradient, following = self.reduce(equations, damping)
        step = -np.linalg.solve(matrix, gradient)
        return self.basis @ step, -(following @ np.append(step, 1))

    def reduce(self, equations: Equations, damping: float) -> Reduced:
        shared = self.extended.T @ equations.shared @ self.extended
        shared.flat[:: len(shared) + 1] = shared.diagonal() * (1 + damping) + 1e-30
        following = np.zeros((len(equations.views), 6, len(shared)))
        if self.free.views is not False:
            coupling, own = equations.coupling @ self.extended, equations.views.copy()
            if self.free.views is not True:
                coupling *= self.free.views[:, :, None]
                own *= self.free.views[:, :, None] & self.free.views[:, None]
            diagonal = own.reshape(-1, 36)[:, ::7]
            # The second part holds what nothing else does: a wand's spin, or a view without observations.
            diagonal += damping * diagonal + 1e-11 * diagonal[:, :3].max(axis=1, keepdims=True) + 1e-30
            following = np.linalg.inv(own) @ coupling
            shared -= coupling.reshape(-1, len(shared)).T @ following.reshape(-1, len(shared))
        return Reduced(shared[:-1, :-1], shared[:-1, -1], following)


def adjust(
    bundle: Bundle, seen: Observations, free: FreeParameters, scale: float = math.inf, steps: int = 100
) -> Bundle:
    """The bundle that explains `seen` best. With a `scale` in pixels, larger residuals lose their pull."""
    problem = _Adjustment(seen, free, scale, free.basis(bundle))
    equations, damping = problem.equations(bundle), 1e-6
    for _ in range(steps):
        trial = bundle.stepped(*problem.steps(equations, damping))
        tried = problem.equations(trial)
        gain = equations.cost - tried.cost
        if gain > 0:
            bundle, equations = trial, tried
        if abs(gain) < _SETTLED * equations.cost / len(seen.pixel) / 2 + _EXACT * len(seen.pixel) and damping < 1:
            break
        damping = max(damping / 10, _LEAST_DAMPING) if gain > 0 else max(damping * 10, 1e-7)
        if damping > _MOST_DAMPING:
            break
    return bundle


def refitter(bundle: Bundle, seen: Observations, free: FreeParameters) -> Callable[[Observations], Bundle]:
    """Adjusts a solved bundle to some of its views, many times over.

    Their equations are those of all, less those of the rest, and with many points one step serves.
    """
    problem = _Adjustment(seen, free, math.inf, free.basis(bundle))
    whole = problem.equations(bundle)

    def refit(some: Observations) -> Bundle:
        kept = np.bincount(some.view, minlength=len(whole.views)) > 0
        rest, mask = bundle.equations(seen.only(~kept[seen.view])), kept[:, None, None]
        own = Equations(whole.shared - rest.shared, whole.coupling * mask, whole.views * mask, whole.cost - rest.cost)
        shared, views = problem.steps(own, _LEAST_DAMPING)
        promised = -(own.shared[:-1, -1] @ shared + np.vdot(own.coupling[:, :, -1], views))
        trial = bundle.stepped(shared, views)
        cost = _squares(trial.residuals(some)) + _squares(problem.prior(trial)[:, -1])
        if abs(own.cost - cost - promised) < _LINEAR * cost:
            return trial
        return adjust(bundle, some, free)

    return refit


def _squares(values: Floats | Complexes) -> float:
    return float(np.vdot(values, values).real)


def adjust_robustly(bundle: Bundle, seen: Observations, free: FreeParameters) -> tuple[Bundle, Bools]:
    """Adjust without the observations that are too far off to be noise; also say which were kept."""
    for _ in range(2):
        bundle = adjust(bundle, seen, free, 2 * _noise(bundle, seen), 25)
    kept = np.abs(bundle.residuals(seen)) < max(_OUTLIER * _noise(bundle, seen), _NEVER_OUTLIER)
    return adjust(bundle, seen.only(kept), free), kept


def _noise(bundle: Bundle, seen: Observations) -> float:
    """The standard deviation along one axis, from the median length of the residuals."""
    lengths = np.nan_to_num(np.abs(bundle.residuals(seen)), nan=1e4)
    return float(np.median(lengths)) / math.sqrt(2 * math.log(2)) + 1e-6


def linearise(bundle: Bundle, seen: Observations, free: FreeParameters) -> Reduced:
    problem = _Adjustment(seen, free, math.inf, free.basis(bundle))
    return problem.reduce(problem.equations(bundle), _LEAST_DAMPING)


def covariance(bundle: Bundle, seen: Observations, free: FreeParameters) -> Floats:
    """(size, size), of the shared parameters at a solution, if its residuals are independent noise."""
    basis, matrix = free.basis(bundle), linearise(bundle, seen, free).matrix
    poses = np.broadcast_to(free.views, (len(bundle.rig_from_target), 6))[np.unique(seen.view)]
    spare = 2 * len(seen.pixel) - len(matrix) - int(poses.sum())
    return basis @ np.linalg.inv(matrix) @ basis.T * (bundle.equations(seen).cost / max(spare, 1))


def without_warp(bundle: Bundle) -> Bundle:
    return replace(bundle, warp=np.zeros_like(bundle.warp))
