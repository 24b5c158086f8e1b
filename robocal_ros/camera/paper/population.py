"""Calibration by a population method: the lens is searched, and the poses are solved inside the objective."""

import math
from dataclasses import replace

import numpy as np

from robocal_ros.arrays import Floats, Ints
from robocal_ros.evolution.minimise import Optimiser, Outcome, Problem, exact, minimise
from robocal_ros.evolution.optimisers import GeneticAlgorithm
from robocal_ros.evolution.swarm import DifferentialEvolution, IdePso, ParticleSwarm
from robocal_ros.geometry.adjustment import FreeParameters, adjust, linearise
from robocal_ros.geometry.bundle import Bundle, Observations
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.geometry.lens import CX, CY, FX, FY, distort, scale_to_pixels
from robocal_ros.geometry.lens_models import LensModel
from robocal_ros.geometry.rigid import transform_point, update_pose
from robocal_ros.kernels import kernel, leaf_kernel, unsigned

_INDIVIDUALS = 100  # Of every optimiser, so that they are compared at the same cost.
_ITERATIONS = 1000  # Likewise.
OPTIMISERS: dict[str, Optimiser] = {
    "ide-pso": IdePso(size=_INDIVIDUALS),
    "pso": ParticleSwarm(size=_INDIVIDUALS),
    "de": DifferentialEvolution(size=_INDIVIDUALS),
    "ga": GeneticAlgorithm(size=_INDIVIDUALS),
}
_TERM_BOUNDS = 0.6, 1.0, 0.02, 0.02, 1.0  # k1, k2, p1, p2 and k3 are searched this far to either side of zero.
_MATRIX_BOUND = 0.2  # Focal lengths. The matrix's entries are searched this far to either side of the start's.


class Reprojection:
    """The RMS reprojection error of a whole population of lenses.

    Each view's pose is predicted from the lens by the linearisation at `start`. Two Gauss-Newton steps, which keep
    that linearisation's derivatives but project the board exactly, then remove what the prediction missed.
    """

    def __init__(self, start: Bundle, seen: Observations, model: LensModel) -> None:
        """`seen` is sorted by view."""
        self.places = [index for (index,) in model.groups]  # The entries of a packed lens that an individual holds.
        self._start = adjust(start, seen, FreeParameters())
        self._seen = seen
        views = np.unique(seen.view)
        self._poses = self._start.rig_from_target[views]
        self._edges = np.searchsorted(seen.view, [*views, np.inf])  # Where each view's points begin and end.
        self._pose_by_lens = -linearise(self._start, seen, FreeParameters((model,))).back_substitution[views, :, :-1]
        # Each view's Jacobian by its pose, from finite differences, is factored as QR. A step is then -R⁻¹ Qᵀ r.
        tiny = 1e-7
        steps = [np.tile(tiny * axis, (len(start.rig_from_target), 1)) for axis in np.eye(6)]
        moved = np.array([self._start.stepped(np.zeros(start.size), step).residuals(seen) for step in steps])
        jacobian = (moved - self._start.residuals(seen)).view(float) / tiny
        factors = [np.linalg.qr(part.T) for part in np.split(jacobian, 2 * self._edges[1:-1], axis=1)]
        q_transposed = np.hstack([q.T for q, _ in factors])
        self._minus_r_inverse = -np.linalg.inv([r for _, r in factors])
        x, y, _ = start.points[seen.point].T
        self._table = np.array([x, y, seen.pixel.real, seen.pixel.imag, *q_transposed[:, ::2], *q_transposed[:, 1::2]])

    def __call__(self, population: Floats) -> Floats:
        """(individuals,) pixels, for an (individuals, len(places)) population."""
        lenses = self._start.lenses.repeat(len(population), axis=0)
        steps = self._pose_by_lens.reshape(-1, len(self.places)) @ (population - lenses[0, self.places]).T
        lenses[:, self.places] = population
        steps = np.ascontiguousarray(steps.T).reshape(len(population), -1, 6)
        return _errors(lenses, self._poses, steps, self._minus_r_inverse, self._table, self._edges)

    def bundle(self, solution: Floats) -> Bundle:
        """The bundle with one individual's lens, and with the poses solved in full."""
        lens = self._start.lenses[0].copy()
        lens[self.places] = solution
        return adjust(replace(self._start, lenses=lens[None]), self._seen, FreeParameters())


def evolve(
    start: Bundle, seen: Observations, model: LensModel, optimiser: Optimiser, seed: int
) -> tuple[Bundle, Outcome]:
    """Search the bounds around `start`, with a first population that fills them."""
    objective = Reprojection(start, seen, model)
    lens = start.lenses[0]
    bound = np.zeros_like(lens)
    bound[: len(_TERM_BOUNDS)] = _TERM_BOUNDS
    bound[[FX, FY, CX, CY]] = _MATRIX_BOUND * lens[FX]
    problem = Problem(exact(objective), (lens - bound)[objective.places], (lens + bound)[objective.places])
    outcome = minimise(problem, optimiser, _INDIVIDUALS * _ITERATIONS, seed)
    return objective.bundle(outcome.solution), outcome


@kernel
def _errors(
    lenses: Floats, poses: Floats, steps: Floats, minus_r_inverse: Floats, table: Floats, edges: Ints
) -> Floats:
    errors = np.zeros(len(lenses))
    predicted, pose = np.empty((3, 4)), np.empty((3, 4))
    qr, step = np.empty(6), np.empty(6)
    for i in range(len(lenses)):
        for view in range(len(poses)):
            first, last = unsigned(edges[view]), unsigned(edges[view + 1])
            update_pose(poses[view], steps[i, view], predicted)
            _view_squares(lenses[i], predicted, table, first, last, qr)
            step[:] = 0
            for j in range(6):
                for k in range(6):
                    step[j] += minus_r_inverse[view, j, k] * qr[k]
            update_pose(predicted, step, pose)
            errors[i] += _view_squares(lenses[i], pose, table, first, last, qr)
        errors[i] = math.sqrt(abs(errors[i]) / table.shape[1])
    return errors


@leaf_kernel
def _view_squares(lens: Floats, pose: Floats, t: Floats, first: int, last: int, qr: Floats) -> float:
    """A view's sum of squared residuals r, less what a step of its pose would remove. Sets `qr` to Qᵀr.

    The rows of the table `t` hold the board's x and y, the seen u and v, and the six rows of Qᵀ for u and then for v.
    """
    squares = a0 = a1 = a2 = a3 = a4 = a5 = 0.0
    for j in range(first, last):
        x, y, z = transform_point(pose, t[0, j], t[1, j], 0.0)
        distorted = distort(lens, False, complex(x / z, y / z))[0]
        gap = scale_to_pixels(lens, distorted) + complex(lens[CX] - t[2, j], lens[CY] - t[3, j])
        u, v = gap.real, gap.imag
        squares += squared_norm(gap)
        a0, a1, a2 = a0 + t[4, j] * u + t[10, j] * v, a1 + t[5, j] * u + t[11, j] * v, a2 + t[6, j] * u + t[12, j] * v
        a3, a4, a5 = a3 + t[7, j] * u + t[13, j] * v, a4 + t[8, j] * u + t[14, j] * v, a5 + t[9, j] * u + t[15, j] * v
    qr[0], qr[1], qr[2], qr[3], qr[4], qr[5] = a0, a1, a2, a3, a4, a5
    return squares - (a0 * a0 + a1 * a1 + a2 * a2 + a3 * a3 + a4 * a4 + a5 * a5)
