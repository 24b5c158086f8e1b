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

INDIVIDUALS, ITERATIONS = 100, 1000
OPTIMISERS: dict[str, Optimiser] = {
    "ide-pso": IdePso(size=INDIVIDUALS),
    "pso": ParticleSwarm(size=INDIVIDUALS),
    "de": DifferentialEvolution(size=INDIVIDUALS),
    "ga": GeneticAlgorithm(size=INDIVIDUALS),
}
_TERM_REACH = 0.6, 1.0, 0.02, 0.02, 1.0
"""How far k1, k2, p1, p2 and k3 are searched from zero."""
_MATRIX_REACH = 0.2
"""How far the matrix is searched from the start's, in focal lengths."""


class Reprojection:
    """The RMS reprojection error of a whole population of lenses.

    Each view's pose is predicted from the lens by the linearisation at `start`. Two Gauss-Newton steps, which keep
    that linearisation's derivatives but project the board exactly, then remove what the prediction missed.
    """

    def __init__(self, start: Bundle, seen: Observations, model: LensModel) -> None:
        """`seen` is sorted by view."""
        self.places = [place for (place,) in model.groups]
        self._start, self._seen = adjust(start, seen, FreeParameters()), seen
        views = np.unique(seen.view)
        self._poses, self._edges = self._start.rig_from_target[views], np.searchsorted(seen.view, [*views, np.inf])
        self._following = -linearise(self._start, seen, FreeParameters((model,))).following[views, :, :-1]
        here, tiny = self._start.residuals(seen), 1e-7
        steps = [np.tile(tiny * axis, (len(start.rig_from_target), 1)) for axis in np.eye(6)]
        by_pose = np.array([self._start.stepped(np.zeros(start.size), step).residuals(seen) - here for step in steps])
        factors = [np.linalg.qr(part.T) for part in np.split(by_pose.view(float) / tiny, 2 * self._edges[1:-1], axis=1)]
        spanned = np.hstack([q.T for q, _ in factors])
        self._undoing = -np.linalg.inv([r for _, r in factors])
        board, pixels = start.points[seen.point].T[:2], (seen.pixel.real, seen.pixel.imag)
        self._columns = np.array([*board, *pixels, *spanned[:, ::2], *spanned[:, 1::2]])

    def __call__(self, population: Floats) -> Floats:
        lenses = self._start.lenses.repeat(len(population), axis=0)
        steps = self._following.reshape(-1, len(self.places)) @ (population - lenses[0, self.places]).T
        lenses[:, self.places] = population
        steps = np.ascontiguousarray(steps.T).reshape(len(population), -1, 6)
        return _errors(lenses, self._poses, steps, self._undoing, self._columns, self._edges)

    def bundle(self, solution: Floats) -> Bundle:
        """This lens as it is, with the poses solved in full."""
        lens = self._start.lenses[0].copy()
        lens[self.places] = solution
        return adjust(replace(self._start, lenses=lens[None]), self._seen, FreeParameters())


def evolve(
    start: Bundle, seen: Observations, model: LensModel, optimiser: Optimiser, seed: int
) -> tuple[Bundle, Outcome]:
    """Search the bounds around `start`, with a first population that fills them."""
    objective, lens = Reprojection(start, seen, model), start.lenses[0]
    reach = np.zeros_like(lens)
    reach[: len(_TERM_REACH)], reach[[FX, FY, CX, CY]] = _TERM_REACH, _MATRIX_REACH * lens[FX]
    problem = Problem(exact(objective), (lens - reach)[objective.places], (lens + reach)[objective.places])
    outcome = minimise(problem, optimiser, INDIVIDUALS * ITERATIONS, seed)
    return objective.bundle(outcome.solution), outcome


@kernel
def _errors(lenses: Floats, poses: Floats, steps: Floats, undoing: Floats, columns: Floats, edges: Ints) -> Floats:
    errors, predicted, pose = np.zeros(len(lenses)), np.empty((3, 4)), np.empty((3, 4))
    along, step = np.empty(6), np.empty(6)
    for i in range(len(lenses)):
        for view in range(len(poses)):
            first, last = unsigned(edges[view]), unsigned(edges[view + 1])
            update_pose(poses[view], steps[i, view], predicted)
            _view_squares(lenses[i], predicted, columns, first, last, along)
            step[:] = 0
            for j in range(6):
                for k in range(6):
                    step[j] += undoing[view, j, k] * along[k]
            update_pose(predicted, step, pose)
            errors[i] += _view_squares(lenses[i], pose, columns, first, last, along)
        errors[i] = math.sqrt(abs(errors[i]) / columns.shape[1])
    return errors


@leaf_kernel
def _view_squares(lens: Floats, pose: Floats, c: Floats, first: int, last: int, along: Floats) -> float:
    """The squared residuals, less their parts `along` the six orthonormal ways in which the pose can change them."""
    squares = a0 = a1 = a2 = a3 = a4 = a5 = 0.0
    for j in range(first, last):
        x, y, z = transform_point(pose, c[0, j], c[1, j], 0.0)
        gap = scale_to_pixels(lens, distort(lens, False, complex(x / z, y / z))[0]) + complex(
            lens[CX] - c[2, j], lens[CY] - c[3, j]
        )
        u, v = gap.real, gap.imag
        squares += squared_norm(gap)
        a0, a1, a2 = a0 + c[4, j] * u + c[10, j] * v, a1 + c[5, j] * u + c[11, j] * v, a2 + c[6, j] * u + c[12, j] * v
        a3, a4, a5 = a3 + c[7, j] * u + c[13, j] * v, a4 + c[8, j] * u + c[14, j] * v, a5 + c[9, j] * u + c[15, j] * v
    along[0], along[1], along[2], along[3], along[4], along[5] = a0, a1, a2, a3, a4, a5
    return squares - (a0 * a0 + a1 * a1 + a2 * a2 + a3 * a3 + a4 * a4 + a5 * a5)
