"""From a guess at where the field lies to the camera that fits the line points best."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.field_lines.averaging import log_evidence
from robocal_ros.field_lines.fit import (
    GaussianPrior,
    LineFit,
    back_project,
    fit_to_lines,
    gauss_newton,
    ground_derivatives,
    linearise,
)
from robocal_ros.field_lines.matching import LineMap, shift_derivatives
from robocal_ros.geometry.camera import Camera
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.rigid import nearest_rotation
from robocal_ros.overhead.calibration.coverage import Coverage, measure_coverage
from robocal_ros.overhead.calibration.model import CameraModel, as_complex, as_pairs
from robocal_ros.overhead.calibration.search import anisotropy, transformed
from robocal_ros.overhead.calibration.straight_lines import Undistortion

# The standard deviation of the camera's height, as a share of it
GUESSED_HEIGHT = 0.5  # While the lines are left to tell the height.
MEASURED_HEIGHT = 0.003  # If it was measured with a tape.

# From a homography to a camera
_MAX_SLANT = math.radians(80)  # From the vertical. A camera that is slanted further does not look at the floor.
_USUAL_FOCAL = 1.3  # Half diagonals. It gives 75 degrees of view, and is preferred where the homography says little.
_USUAL_ANISOTROPY = 0.02  # A homography from four lines of the right field has about this much.
_HOMOGRAPHY_ERRORS = 16.0, 6.0, 2.0, 2.0  # Reference pixels, one for each step. The last is that of the guess.

# Fitting the lines
_ROUGH_TOLERANCES = np.array([6.0, 5, 4, 3, 2, 2])  # Reference pixels, one for each step.
_FINE_TOLERANCES = np.array([4.0, 3, 2, 2, 2])  # The same, starting from a rough fit.
_CORNER_ERROR = 3.0  # Reference pixels. A person points at a corner about this well.
_SHIFT_DEVIATIONS = 0.0003, 0.001, 0.003, 0.008  # Metres of a marking from its place: from surveyed to laid carelessly.


@dataclass(frozen=True)
class CameraFit:
    model: CameraModel
    field: Field
    lines: LineMap
    # Its first rows are the view's line points, and any others are given corners. In a fine fit, the camera's
    # parameters are followed by the metres by which each marking is out of place.
    fit: LineFit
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
    def coverage(self) -> Coverage:
        return measure_coverage(self.model.view, self.camera, self.field, self.lines)

    @property
    def height(self) -> float:
        return float(self.camera.position[2])


def from_homography(
    model: CameraModel, undistort: Undistortion, field_from_image: Floats, focals: Floats, height: float
) -> Floats | None:
    """The parameters of the camera that comes nearest to a (3, 3) homography, if such a camera looks at the floor.

    It starts with the best of the `focals`, which are in half diagonals. `height` is in metres, or 0 if unknown.
    """
    pixels = model.view.thinned(60).points[:, :2].copy()
    points = undistort(as_complex(pixels))
    ahead = field_from_image[2, 0] * points.real + field_from_image[2, 1] * points.imag + field_from_image[2, 2] > 0
    image_from_field = np.linalg.inv(field_from_image)
    poses = image_from_field / np.column_stack([focals, focals, np.ones(len(focals))])[:, :, None]
    poses /= np.sqrt(np.square(poses[:, :, :2]).sum(axis=(1, 2)) / 2)[:, None, None]
    rotations = nearest_rotation(poses * (1, 1, 0)).swapaxes(1, 2)
    positions = -(rotations @ poses[:, :, 2:])[..., 0]
    possible = (positions[:, 2] > 0) & (-rotations[:, 2, 2] > math.cos(_MAX_SLANT))
    if not (possible.any() and ahead.any()):
        return None
    unusual = np.log(np.abs(positions[:, 2]) / height if height else focals / _USUAL_FOCAL) / GUESSED_HEIGHT
    costs = (anisotropy(image_from_field[None], focals)[0] / _USUAL_ANISOTROPY) ** 2 + unusual**2
    best = np.where(possible, costs, np.inf).argmin()
    start = model.parameters(rotations[best], positions[best], focals[best] * model.view.half_diagonal)
    ground = as_pairs(transformed(field_from_image, points[ahead]))

    def linearised(parameters: Floats, error: float) -> LineFit:
        empty = LineFit(parameters, np.empty((0, 5)), np.empty((0, len(parameters))), np.empty(0))
        return _with_known_points(empty, model, pixels[ahead], ground, error)

    prior = model.prior(start, height or positions[best, 2], GUESSED_HEIGHT)
    return gauss_newton(linearised, start, prior, _HOMOGRAPHY_ERRORS).parameters


def rough_fit(
    model: CameraModel, field: Field, lines: LineMap, start: Floats, height: float, points: int = 500
) -> CameraFit:
    """A quick fit to that many `points`, which is good enough to choose among guesses."""
    view = model.view.thinned(points)
    prior = model.prior(start, height or model.camera(start).position[2], GUESSED_HEIGHT)
    tolerances = view.pixel_scale * _ROUGH_TOLERANCES
    fit = fit_to_lines(model.ground, start, prior, lines, view.points, view.strokes, tolerances, drop_outliers=True)
    return CameraFit(model, field, lines, fit, prior)


def fine_fit(
    fitted: CameraFit, height: float, height_deviation: float, corners: Complexes, rectangle: Floats
) -> CameraFit:
    """A fit to all points, and to any given `corners`, which are pixels that show the corners of `rectangle`.

    Markings may be out of place by as much as the evidence suggests. Held rigid, they would distort the lens instead.
    """
    model, view, lines = fitted.model, fitted.model.view, fitted.lines
    markings = len(lines.markings)
    on_field = (rectangle[::2] + 1j * rectangle[1::2, None]).ravel()
    seen = as_complex(model.ground(fitted.parameters, as_pairs(corners)))
    nearest = as_pairs(on_field[np.abs(seen[:, None] - on_field).argmin(axis=1)])

    def linearised(parameters: Floats, tolerance: float) -> LineFit:
        own, shifts = np.split(parameters, [model.count])
        fit = linearise(model.ground, lines.shifted(shifts), view.points, view.strokes, True, own, tolerance)
        if len(corners):
            fit = _with_known_points(fit, model, as_pairs(corners), nearest, _CORNER_ERROR)
        jacobian = np.hstack([fit.jacobian, shift_derivatives(fit.matches, markings)])
        return LineFit(parameters, fit.matches, jacobian, fit.weights)

    camera = model.prior(fitted.parameters, height, height_deviation)
    priors = [GaussianPrior.joined([camera, GaussianPrior.zero_mean([each] * markings)]) for each in _SHIFT_DEVIATIONS]
    parameters = np.pad(fitted.fit.parameters, (0, model.count + markings - len(fitted.fit.parameters)))
    for tolerance in view.pixel_scale * _FINE_TOLERANCES:
        fit = linearised(parameters, tolerance)
        likeliest = priors[log_evidence(fit, [[(1.0, prior) for prior in priors]]).argmax()]
        parameters = parameters + fit.solve(likeliest)[0]
    return replace(fitted, fit=linearised(parameters, tolerance), prior=likeliest)


def _with_known_points(fit: LineFit, model: CameraModel, pixels: Floats, ground: Floats, error: float) -> LineFit:
    """`fit`, with the knowledge that (n, 2) pixels show those points of the field, to `error` reference pixels."""
    seen = back_project(partial(model.ground, fit.parameters), np.pad(pixels, ((0, 0), (0, 2))))
    known = np.isfinite(seen).all(axis=1)
    per_metre = np.linalg.pinv(seen[known, 2:6].reshape(-1, 2, 2)) / (error * model.view.pixel_scale)
    derivatives = ground_derivatives(model.ground, fit.parameters, pixels[known]).transpose(1, 2, 0)
    residuals = per_metre @ (seen[:, :2] - ground)[known, :, None]
    return fit.with_rows(residuals.ravel(), (per_metre @ derivatives).reshape(-1, len(fit.parameters)))
