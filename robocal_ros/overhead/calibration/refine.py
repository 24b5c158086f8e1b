"""From a guess at where the field lies to the camera that fits the line points best."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.field_lines.averaging import log_evidence
from robocal_ros.field_lines.fit import FAR_OFF, GaussianPrior, LineFit, back_project, derivatives, descend, linearised
from robocal_ros.field_lines.matching import COST, LineMap
from robocal_ros.field_lines.misses import by_shifts
from robocal_ros.geometry.camera import Camera
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.rigid import nearest_rotation
from robocal_ros.overhead.calibration.cover import Cover, cover
from robocal_ros.overhead.calibration.model import CameraModel, as_complex, as_pairs
from robocal_ros.overhead.calibration.search import squeezes, transformed
from robocal_ros.overhead.calibration.straights import Flatten
from robocal_ros.overhead.calibration.view import FieldView

_ROUGH, _FINE = (6.0, 5, 4, 3, 2, 2), (4.0, 3, 2, 2, 2)
"""Tolerances in units, one for each step."""
UNKNOWN, MEASURED = 0.5, 0.003
"""The doubt about a height, as a share of it: while the lines are left to tell it, and if a tape has."""

_USUAL_FOCAL = 1.3
"""Half diagonals: 75 degrees of view."""
_USUAL_SQUEEZE = 0.02
"""Of `squeezes`, for a guess from four lines of the right field."""
_GUESS_ERROR, _CORNER_ERROR = 2.0, 3.0
"""Units."""
_LAYINGS = 0.0003, 0.001, 0.003, 0.008
"""Metres: rival standard deviations of a marking from its place."""
_STEEPEST = math.cos(math.radians(80))
"""From the vertical. A camera that is slanted further does not look at the floor."""


@dataclass(frozen=True)
class Fitted:
    model: CameraModel
    field: Field
    lines: LineMap
    fit: LineFit
    """Its first rows are the view's line points, and any others are given corners. In a fine fit the camera's
    parameters are followed by the metres by which each marking is out of place."""
    prior: GaussianPrior

    @property
    def parameters(self) -> Floats:
        return self.fit.parameters[: self.model.count]

    @property
    def shifts(self) -> Floats:
        return self.fit.parameters[self.model.count :]

    @cached_property
    def covariance(self) -> Floats:
        """Of the camera's parameters."""
        return np.linalg.inv(self.fit.solve(self.prior)[1])[: self.model.count, : self.model.count]

    @cached_property
    def camera(self) -> Camera:
        return self.model.camera(self.parameters)

    @cached_property
    def cover(self) -> Cover:
        return cover(self.model.view, self.camera, self.field, self.lines)

    @property
    def height(self) -> float:
        return float(self.camera.position[2])


def from_homography(
    model: CameraModel, flatten: Flatten, guess: Floats, focals: Floats, height: float
) -> Floats | None:
    """The parameters of the camera that comes nearest to a guess, if that looks at the floor. `height` may be 0."""
    view, flat_from_field = model.view, np.linalg.inv(guess)
    pixels = view.thinned(60).points[:, :2].copy()
    flat = flatten(as_complex(pixels))
    ahead = guess[2, 0] * flat.real + guess[2, 1] * flat.imag + guess[2, 2] > 0
    poses = flat_from_field / np.column_stack([focals, focals, np.ones(len(focals))])[:, :, None]
    poses /= np.sqrt(np.square(poses[:, :, :2]).sum(axis=(1, 2)) / 2)[:, None, None]
    rotations = nearest_rotation(poses * (1, 1, 0)).swapaxes(1, 2)
    positions = -(rotations @ poses[:, :, 2:])[..., 0]
    possible = (positions[:, 2] > 0) & (-rotations[:, 2, 2] > _STEEPEST)
    if not (possible.any() and ahead.any()):
        return None
    unusual = np.log(np.abs(positions[:, 2]) / height if height else focals / _USUAL_FOCAL) / UNKNOWN
    costs = (squeezes(flat_from_field[None], focals)[0] / _USUAL_SQUEEZE) ** 2 + unusual**2
    best = np.where(possible, costs, np.inf).argmin()
    start = model.parameters(rotations[best], positions[best], focals[best] * view.radius)
    ground = as_pairs(transformed(guess, flat[ahead]))

    def linearise(parameters: Floats, error: float) -> LineFit:
        nothing = LineFit(parameters, np.empty((0, 5)), np.empty((0, len(parameters))), np.empty(0))
        return _pinned(nothing, model, pixels[ahead], ground, error)

    prior = model.prior(start, height or positions[best, 2], UNKNOWN)
    return descend(linearise, start, prior, [_GUESS_ERROR * each for each in (8, 3, 1, 1)]).parameters


def rough(model: CameraModel, field: Field, lines: LineMap, start: Floats, height: float, points: int = 500) -> Fitted:
    """Quick, on some of the `points`; good enough to choose among guesses."""
    prior = model.prior(start, height or model.camera(start).position[2], UNKNOWN)
    fit = descend(partial(_linearised, model, model.view.thinned(points), lines), start, prior, _ROUGH)
    return Fitted(model, field, lines, fit, prior)


def fine(fitted: Fitted, height: float, doubt: float, corners: Complexes, box: Complexes) -> Fitted:
    """On all points, and on the pixels of any given `corners`, each of which shows the nearest point of `box`.

    Markings may be out of place by as much as the evidence suggests. Held rigid, they would bend the lens instead.
    """
    model, view, lines, pixels = fitted.model, fitted.model.view, fitted.lines, as_pairs(corners)
    seen, count = as_complex(model.ground(fitted.parameters, pixels)), len(lines.markings)
    ground = as_pairs(box[np.abs(seen[:, None] - box).argmin(axis=1)])

    def linearise(parameters: Floats, tolerance: float) -> LineFit:
        own, shifts = np.split(parameters, [model.count])
        fit = _linearised(model, view, lines.shifted(shifts), own, tolerance)
        fit = _pinned(fit, model, pixels, ground, _CORNER_ERROR) if len(pixels) else fit
        return LineFit(parameters, fit.matches, np.hstack([fit.jacobian, by_shifts(fit.matches, count)]), fit.weights)

    camera = model.prior(fitted.parameters, height, doubt)
    layings = [
        GaussianPrior.joined([camera, GaussianPrior(np.zeros(count), np.full(count, metres))]) for metres in _LAYINGS
    ]
    parameters = np.pad(fitted.fit.parameters, (0, model.count + count - len(fitted.fit.parameters)))
    for tolerance in _FINE:
        fit = linearise(parameters, tolerance)
        prior = layings[log_evidence(fit, [[(1.0, laying) for laying in layings]]).argmax()]
        parameters = parameters + fit.solve(prior)[0]
    return replace(fitted, fit=linearise(parameters, tolerance), prior=prior)


def _linearised(model: CameraModel, view: FieldView, lines: LineMap, parameters: Floats, tolerance: float) -> LineFit:
    """Points far off count for nothing: however faintly, a barrier would pull a missing line towards itself."""
    fit = linearised(model.ground, lines, view.points, view.pieces, parameters, tolerance * view.unit)
    return replace(fit, weights=fit.weights * (fit.matches[:, COST] < (FAR_OFF * tolerance * view.unit) ** 2))


def _pinned(fit: LineFit, model: CameraModel, pixels: Floats, ground: Floats, error: float) -> LineFit:
    """`fit`, with the knowledge that (n, 2) pixels show those points of the field, to `error` units."""
    seen = back_project(partial(model.ground, fit.parameters), np.pad(pixels, ((0, 0), (0, 2))))
    known = np.isfinite(seen).all(axis=1)
    per_metre = np.linalg.pinv(seen[known, 2:6].reshape(-1, 2, 2)) / (error * model.view.unit)
    moves = derivatives(model.ground, fit.parameters, pixels[known]).transpose(1, 2, 0)
    misses = per_metre @ (seen[:, :2] - ground)[known, :, None]
    return fit.with_rows(misses.ravel(), (per_metre @ moves).reshape(-1, len(fit.parameters)))
