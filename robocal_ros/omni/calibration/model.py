"""What the local fit varies: a flexible mirror, every image's pose, and where each marking really lies."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.spatial import cKDTree

from robocal_ros.arrays import Bools, Floats
from robocal_ros.field_lines.fit import (
    PARAMETER_STEP,
    LineFit,
    back_project,
    ground_derivatives,
    residual_derivatives,
    robust_weights,
)
from robocal_ros.field_lines.matching import GRADIENT, line_map, match_all, shift_derivatives
from robocal_ros.field_lines.points import IMBALANCE, NORMAL, WIDTH
from robocal_ros.field_lines.view import cut_strokes, mean_by_label
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.pose2d import rotation
from robocal_ros.omni.calibration.view import MirrorView
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping, polynomial_basis, polynomial_weights

# The mapping's parameters
_CENTRE, _TILT, _PERSPECTIVE, _STRETCH = (slice(first, first + 2) for first in range(0, 8, 2))
_PROFILE = slice(8, 23)  # The weights of `MirrorModel.basis`.

# The profile
BUMP_RADII = np.arange(0.1, 1.11, 0.125)  # Of the bell curves that let the profile take any smooth shape.
_RIM = 60  # The index in `PROFILE_RADII` from which the profile may not level off.
_MIN_RIM_SLOPE = 0.6  # Share of its steepest slope so far, by the squared radius, that the profile keeps there.
_RIM_STEPS = np.diff(PROFILE_RADII[_RIM:] ** 2)

# The errors of line points
_PIECE_LENGTH = 12  # Reference pixels. Points that are this near along a stroke share their noise.
_BIAS_RUN = 30  # Points along a line that share one bias, so that averaging them does not remove it.
_BLUR_REACH = 4.0  # Pixels within which the blur of another line shifts a point.
_NEIGHBOUR_BIAS = 0.6  # Pixels by which it does so.
_IMBALANCE_BIAS = 1.2  # Pixels for each unit of imbalance between a line's two edges.
_WIDTH_BIAS = 0.008  # Share of the line's width.
_COVERED_IMBALANCE = 0.09  # With more imbalance, a strut or the body may cover one edge of the line.
_COVERED_BIAS = 0.8  # Line widths for each unit of imbalance beyond that.
_FAR_PIXEL_SIZE = 0.6  # Metres per reference pixel. So far away, a point may be of the hall, and gets a pixel of bias.
_SHORT_STROKE = 20.0  # Reference pixels. A stroke this short gets the same, for the same reason.


class MirrorModel:
    """The parameters are, in order: the optics and the profile of a mapping near `start`; a pose for each view; a
    further tilt for each view; and the metres by which each marking is shifted sideways."""

    def __init__(self, start: Mapping, views: Sequence[MirrorView], field: Field, every: int) -> None:
        """Only one in `every` line points is used."""
        self.start, self.views, self.field = start, views, field
        self.pixel_scale = views[0].pixel_scale
        self.lines = line_map(field, self.pixel_scale)
        self._first_lean = _PROFILE.stop + 3 * len(views)
        self._first_shift = self._first_lean + 2 * len(views)

        self.points = np.vstack([view.points[::every] for view in views])
        counts = [len(view.points[::every]) for view in views]
        self.view_slices = [slice(*ends) for ends in pairwise(np.cumsum([0, *counts]))]  # Each view's rows of `points`.
        strokes = np.concatenate([view.strokes[::every] for view in views])
        strokes = strokes + (strokes.max() + 1) * np.repeat(np.arange(len(views)), counts)
        self._pieces = cut_strokes(self.points, strokes, _PIECE_LENGTH * self.pixel_scale)
        self._stroke_lengths = np.concatenate([np.bincount(view.strokes)[view.strokes[::every]] for view in views])
        self._bias_variances: Floats = np.zeros(len(self.points))

        self._profile_scale = max(float(start.profile[0]), 0.1)  # the search may have found nothing sensible
        polynomials = polynomial_basis(PROFILE_RADII)
        fourth_degree = polynomials[2] * (1 - 5 * polynomials[2])
        pointed_tip = np.maximum(1 - PROFILE_RADII, 0) ** 2
        heights = np.maximum(np.interp(BUMP_RADII, PROFILE_RADII, start.profile), 0.2 * self._profile_scale)
        bumps = heights[:, None] * np.exp(-0.5 * ((PROFILE_RADII - BUMP_RADII[:, None]) / 0.13) ** 2)
        # (15, radii). The profile is a weighted sum of these curves.
        self.basis = np.vstack([self._profile_scale * np.vstack([polynomials, fourth_degree, pointed_tip]), bumps])

    def parameters(self, poses: Floats) -> Floats:
        """Those of the `start` mapping at (views, 3) poses."""
        start = self.start
        optics = (start.centre - self.views[0].centre) / start.radius, start.tilt, start.perspective, start.stretch
        profile = polynomial_weights(PROFILE_RADII, start.profile) / self._profile_scale, np.zeros(2 + len(BUMP_RADII))
        return np.concatenate([*optics, *profile, poses.ravel(), np.zeros(2 * len(poses) + len(self.lines.markings))])

    def mapping(self, parameters: Floats) -> Mapping:
        return self._with_optics(parameters, _without_levelling_off(parameters[_PROFILE] @ self.basis))

    def view_mapping(self, parameters: Floats, view: int) -> Mapping:
        """The mapping, tilted as it is in one view."""
        return self.mapping(self._tilted(parameters, view))

    def poses(self, parameters: Floats) -> Floats:
        return parameters[_PROFILE.stop : self._first_lean].reshape(-1, 3)

    def leans(self, parameters: Floats) -> Floats:
        """(views, 2) each view's tilt less the mapping's, which is their mean. A robot stands unevenly on carpet."""
        leans = parameters[self._first_lean : self._first_shift].reshape(-1, 2)
        return leans - leans.mean(axis=0)

    def shifts(self, parameters: Floats) -> Floats:
        return parameters[self._first_shift :]

    def ground_derivatives(self, parameters: Floats, pixels: Floats) -> Floats:
        """(23, n, 2) metres in the robot's frame by which the floor under each pixel moves with each of the mapping's
        parameters; 0 above the horizon."""
        mapping, weights = self.mapping(parameters), parameters[_PROFILE]
        optics = ground_derivatives(
            lambda p, at: self._with_optics(p, mapping.profile).to_ground(at), parameters[: _PROFILE.start], pixels
        )
        changed = _without_levelling_off((weights + PARAMETER_STEP * np.eye(len(weights))) @ self.basis)
        profile = mapping.profile_derivatives(pixels, (changed - mapping.profile) / PARAMETER_STEP)
        return np.concatenate([optics, profile])

    def jacobian(self, parameters: Floats, view: int, pixels: Floats, gradients: Floats) -> Floats:
        """(n, parameters) derivatives of residuals at (n, 2) pixels of one view, from those by x and y on the field."""
        parameters = self._tilted(parameters, view)
        in_robot_frame = gradients @ rotation(self.poses(parameters)[view, 2])
        x, y = np.nan_to_num(self.mapping(parameters).to_ground(pixels)).T
        jacobian = np.zeros((len(pixels), len(parameters)))
        jacobian[:, : _PROFILE.stop] = residual_derivatives(self.ground_derivatives(parameters, pixels), in_robot_frame)
        pose = _PROFILE.stop + 3 * view
        jacobian[:, pose : pose + 2] = gradients
        jacobian[:, pose + 2] = in_robot_frame[:, 1] * x - in_robot_frame[:, 0] * y
        from_mean = np.eye(len(self.views))[view] - 1 / len(self.views)
        jacobian[:, self._first_lean : self._first_shift] = np.kron(from_mean, jacobian[:, _TILT])
        return jacobian

    def linearise(self, parameters: Floats, tolerance: float) -> LineFit:
        """Matches every point, with a `tolerance` in reference pixels."""
        lines = self.lines.shifted(self.shifts(parameters))
        matches, jacobian = np.empty((len(self.points), 5)), np.empty((len(self.points), len(parameters)))
        for view, (own, pose) in enumerate(zip(self.view_slices, self.poses(parameters), strict=True)):
            ground = back_project(partial(self.view_mapping(parameters, view).to_field, pose), self.points[own])
            matches[own] = match_all(lines, ground, tolerance * self.pixel_scale)
            pixels = np.ascontiguousarray(self.points[own, :2])
            jacobian[own] = self.jacobian(parameters, view, pixels, matches[own, GRADIENT])
        jacobian[:, self._first_shift :] = shift_derivatives(matches, len(lines.markings))
        weights = robust_weights(matches, self._pieces, tolerance * self.pixel_scale, self._bias_variances)
        return LineFit(parameters, matches, jacobian, weights)

    def allow_for_bias(self, parameters: Floats) -> None:
        """Once the mapping is roughly known, correct the points for perspective, and estimate what bias is left."""
        mapping = self.mapping(parameters)
        pixels, normals, widths = self.points[:, :2], self.points[:, NORMAL], self.points[:, WIDTH]
        # The far half of a line looks narrower, so the middle of its paint is not midway between its edges.
        pixel_size = np.hypot(*(mapping.to_ground(pixels + normals / 2) - mapping.to_ground(pixels - normals / 2)).T)
        to_edge = normals * np.fmin(widths, self.field.line_width / pixel_size)[:, None] / 2
        middles = mapping.to_pixels((mapping.to_ground(pixels + to_edge) + mapping.to_ground(pixels - to_edge)) / 2)
        self.points[:, :2] = np.where(np.abs(middles - pixels) < _BLUR_REACH, middles, pixels)

        imbalance = mean_by_label(self._pieces, self.points[:, IMBALANCE])
        biases = (
            _IMBALANCE_BIAS * imbalance,
            _COVERED_BIAS * np.maximum(imbalance - _COVERED_IMBALANCE, 0) * widths,
            _NEIGHBOUR_BIAS * self._near_two_markings(parameters),
            _WIDTH_BIAS * widths,
            (np.fmin(pixel_size, 10.0) * self.pixel_scale / _FAR_PIXEL_SIZE) ** 2,
            (_SHORT_STROKE * self.pixel_scale / self._stroke_lengths) ** 2,
        )
        self._bias_variances = _BIAS_RUN * np.sum(np.square(biases), axis=0)

    def _near_two_markings(self, parameters: Floats) -> Bools:
        curves = self.field.polylines(self.field.length / 600)
        markings = np.repeat(np.arange(len(curves)), [len(curve) for curve in curves])
        near_two = []
        for view, (own, pose) in enumerate(zip(self.view_slices, self.poses(parameters), strict=True)):
            drawn = np.nan_to_num(self.view_mapping(parameters, view).field_to_pixels(pose, np.vstack(curves)))
            one_per_pixel = np.unique(np.rint(drawn) @ [1, 1e4] + 1e8 * markings, return_index=True)[1]
            distances, nearest = cKDTree(drawn[one_per_pixel]).query(self.points[own, :2], 12)
            neighbours = markings[one_per_pixel][nearest]
            near_two.append(((neighbours != neighbours[:, :1]) & (distances < _BLUR_REACH)).any(axis=1))
        return np.concatenate(near_two)

    def _tilted(self, parameters: Floats, view: int) -> Floats:
        tilted = parameters.copy()
        tilted[_TILT] += self.leans(parameters)[view]
        return tilted

    def _with_optics(self, parameters: Floats, profile: Floats) -> Mapping:
        axis = self.views[0].centre + self.start.radius * parameters[_CENTRE]
        parts = axis, parameters[_TILT], parameters[_PERSPECTIVE], parameters[_STRETCH]
        centre, tilt, perspective, stretch = (tuple(part.tolist()) for part in parts)
        return replace(self.start, centre=centre, profile=profile, tilt=tilt, perspective=perspective, stretch=stretch)


def _without_levelling_off(profiles: Floats) -> Floats:
    """Towards its rim a mirror goes on rising to the horizon. One that levelled off could take the hall for lines."""
    slopes = np.diff(profiles[..., _RIM:]) / _RIM_STEPS
    slopes = np.minimum(slopes, _MIN_RIM_SLOPE * np.minimum.accumulate(slopes, axis=-1))
    profiles[..., _RIM + 1 :] = profiles[..., _RIM, None] + np.cumsum(slopes * _RIM_STEPS, axis=-1)
    return profiles
