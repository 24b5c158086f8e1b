"""From a guess at where the field lies to the camera that fits the line points best."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.geometry.camera import Camera
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.line_fit import LineFit, Prior, derivatives, descend, fit_to_lines, linearised, sight
from robocal_ros.geometry.line_map import LineMap
from robocal_ros.geometry.rigid import nearest_rotation
from robocal_ros.overhead.calibration.cover import Cover, cover
from robocal_ros.overhead.calibration.model import HEIGHT, Model, as_complex
from robocal_ros.overhead.calibration.search import squeezes, transformed
from robocal_ros.overhead.calibration.straights import Flatten

ROUGH, FINE = (8.0, 6, 4, 3, 2, 2), (3.0, 2, 1.5, 1.5, 1.5)
"""Tolerances in units, one for each step."""
UNKNOWN, MEASURED = 0.5, 0.003
"""The doubt about a height, as a share of it: while the lines are left to tell it, and if a tape has."""
ROUGH_POINTS = 500

_USUAL_FOCAL = 1.3
"""Half diagonals."""
_USUAL_SQUEEZE = 0.02
_GUESS_ERROR, _CORNER_ERROR = 2.0, 3.0
"""Units."""
_STEEPEST = math.cos(math.radians(80))


@dataclass(frozen=True)
class Fitted:
    model: Model
    field: Field
    lines: LineMap
    fit: LineFit
    """Its first rows are the view's line points; any others are given corners."""
    prior: Prior

    @cached_property
    def camera(self) -> Camera:
        return self.model.camera(self.fit.parameters)

    @cached_property
    def cover(self) -> Cover:
        return cover(self.model.view, self.camera, self.field, self.lines)

    @property
    def height(self) -> float:
        return math.exp(self.fit.parameters[HEIGHT])


def from_homography(model: Model, flatten: Flatten, guess: Floats, focals: Floats, height: float) -> Floats | None:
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
    ground = transformed(guess, flat[ahead])[:, None].view(float)

    def linearise(parameters: Floats, error: float) -> LineFit:
        nothing = LineFit(parameters, np.empty((0, 5)), np.empty((0, len(parameters))), np.empty(0))
        return _pinned(nothing, model, pixels[ahead], ground, error)

    prior = model.prior(start, height or positions[best, 2], UNKNOWN)
    return descend(linearise, start, prior, [_GUESS_ERROR * each for each in (8, 3, 1, 1)]).parameters


def rough(model: Model, field: Field, lines: LineMap, start: Floats, height: float) -> Fitted:
    """Quick, on some of the points; good enough to choose among guesses."""
    view, prior = model.view.thinned(ROUGH_POINTS), model.prior(start, height or math.exp(start[HEIGHT]), UNKNOWN)
    fit = fit_to_lines(model.ground, start, prior, lines, view.points, view.pieces, view.unit * np.array(ROUGH))
    return Fitted(model, field, lines, fit, prior)


def fine(fitted: Fitted, prior: Prior, corners: Complexes, box: Complexes) -> Fitted:
    """On all points, and on the pixels of any given `corners`, each of which shows the nearest point of `box`."""
    model, view, pixels = fitted.model, fitted.model.view, corners[:, None].view(float)
    seen = as_complex(model.ground(fitted.fit.parameters, pixels))
    ground = box[np.abs(seen[:, None] - box).argmin(axis=1)][:, None].view(float)

    def linearise(parameters: Floats, tolerance: float) -> LineFit:
        fit = linearised(model.ground, fitted.lines, view.points, view.pieces, parameters, tolerance * view.unit)
        return _pinned(fit, model, pixels, ground, _CORNER_ERROR) if len(pixels) else fit

    return replace(fitted, fit=descend(linearise, fitted.fit.parameters, prior, FINE), prior=prior)


def _pinned(fit: LineFit, model: Model, pixels: Floats, ground: Floats, error: float) -> LineFit:
    """`fit`, with the knowledge that (n, 2) pixels show those points of the field, to `error` units."""
    seen = sight(partial(model.ground, fit.parameters), np.pad(pixels, ((0, 0), (0, 2))))
    known = np.isfinite(seen).all(axis=1)
    per_metre = np.linalg.pinv(seen[known, 2:6].reshape(-1, 2, 2)) / (error * model.view.unit)
    moves = derivatives(model.ground, fit.parameters, pixels[known]).transpose(1, 2, 0)
    misses = per_metre @ (seen[:, :2] - ground)[known, :, None]
    return fit.with_rows(misses.ravel(), (per_metre @ moves).reshape(-1, len(fit.parameters)))
