"""What the local fit varies: a supple mirror, every image's pose, and where each marking really lies."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from robocal_ros.arrays import Floats, Ints
from robocal_ros.field_lines.fit import PARAMETER_STEP, LineFit, back_project, derivatives, miss_derivatives
from robocal_ros.field_lines.matching import BY_X, BY_Y, line_map, match_all
from robocal_ros.field_lines.misses import by_shifts
from robocal_ros.field_lines.points import IMBALANCE, WIDTH
from robocal_ros.field_lines.strokes import cut_strokes, mean_along
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.pose2d import from_field, rotation, to_field
from robocal_ros.omni.calibration.view import MirrorView
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping, stiff_profiles, stiff_weights

BUMPS = np.arange(0.1, 1.11, 0.125)
"""The radii of the bell curves that let the profile take any smooth shape."""
_CENTRE, _TILT, _PERSPECTIVE, _STRETCH, _PROFILE = slice(2), slice(2, 4), slice(4, 6), slice(6, 8), slice(8, 23)
_CROWDED, _BIAS_RUN = 4.0, 30
"""Pixels within which another line's blur shifts a line point; and the points along a line that share such a bias."""
_PER_IMBALANCE, _IF_CROWDED, _PER_WIDTH = 1.2, 0.6, 0.008
"""Pixels of bias: between unequal edges, beside another line, and in a wide line."""
_EVEN, _IF_COVERED = 0.09, 0.8
"""Beyond this imbalance a strut or the body may cover one edge of a line; the bias grows by these widths per unit."""
_COARSE, _SHORT = 0.6, 20.0
"""Metres per unit, and units of stroke length, at which a point is doubted by a pixel: it may be part of the hall."""
_OUTER, _LEAST_SLOPE = 60, 0.6
"""From this entry outwards, the profile's slope by the squared radius keeps this share of its steepest."""
_SQUARE_STEPS = np.diff(PROFILE_RADII[_OUTER:] ** 2)
_PIECE = 12
"""Units. Line points within this distance along a stroke share their error."""


class MirrorModel:
    """The parameters are, in order: the optics and the profile of a mapping near `start`, a pose for each view, a
    further tilt for each view, and the metres by which each marking is shifted sideways."""

    def __init__(self, start: Mapping, views: Sequence[MirrorView], field: Field, every: int) -> None:
        self.start, self.unit, self._body = start, views[0].unit, views[0].centre
        self.field, self.lines = field, line_map(field, self.unit)
        self.points = np.vstack([view.points[::every] for view in views])
        self.owners: Ints = np.concatenate([np.full(len(view.points[::every]), i) for i, view in enumerate(views)])
        ends = np.searchsorted(self.owners, np.arange(len(views) + 1))
        self._views = [slice(ends[i], ends[i + 1]) for i in range(len(views))]
        self._leans, self._shifts = _PROFILE.stop + 3 * len(views), _PROFILE.stop + 5 * len(views)
        strokes = np.concatenate([view.strokes[::every] for view in views])
        self._lengths = np.concatenate([np.bincount(view.strokes)[view.strokes[::every]] for view in views])
        self.pieces = cut_strokes(self.points, self.owners * (strokes.max() + 1) + strokes, _PIECE * self.unit)
        self.doubts: Floats = np.zeros(len(self.points))
        self._near = max(float(start.profile[0]), 0.1)  # the search may have found nothing sensible
        size = np.maximum(np.interp(BUMPS, PROFILE_RADII, start.profile), 0.2 * self._near)
        bumps = size[:, None] * np.exp(-0.5 * ((PROFILE_RADII - BUMPS[:, None]) / 0.13) ** 2)
        tip = np.maximum(1 - PROFILE_RADII, 0) ** 2
        stiff = stiff_profiles(PROFILE_RADII)
        curl = stiff[2] * (1 - 5 * stiff[2])
        self.curves = np.vstack([self._near * np.vstack([stiff, curl, tip]), bumps])
        """(15, radii): the profile is a weighted sum of these."""

    def parameters(self, poses: Floats) -> Floats:
        weights = stiff_weights(PROFILE_RADII, self.start.profile) / self._near
        terms = self.start.tilt, self.start.perspective, self.start.stretch
        return np.concatenate(
            [
                (self.start.centre - self._body) / self.start.radius,
                *terms,
                weights,
                np.zeros(2 + len(BUMPS)),
                poses.ravel(),
                np.zeros(2 * len(poses) + len(self.lines.markings)),
            ]
        )

    def mapping(self, parameters: Floats) -> Mapping:
        return self._with_optics(parameters, _without_flattening(parameters[_PROFILE] @ self.curves))

    def poses(self, parameters: Floats) -> Floats:
        return parameters[_PROFILE.stop : self._leans].reshape(-1, 3)

    def leans(self, parameters: Floats) -> Floats:
        """(views, 2) about the mapping's tilt, which is their mean: a robot does not stand alike on every spot."""
        leans = parameters[self._leans : self._shifts].reshape(-1, 2)
        return leans - leans.mean(axis=0)

    def in_view(self, parameters: Floats, view: int) -> Floats:
        """The parameters with the mapping tilted as it is in one view."""
        tilted = parameters.copy()
        tilted[_TILT] += self.leans(parameters)[view]
        return tilted

    def shifts(self, parameters: Floats) -> Floats:
        return parameters[self._shifts :]

    def moves(self, parameters: Floats, pixels: Floats) -> Floats:
        """(23, n, 2): how the floor under each pixel moves with each of the mapping's parameters, if it is seen."""
        mapping, weights = self.mapping(parameters), parameters[_PROFILE]
        optics = derivatives(
            lambda p, at: self._with_optics(p, mapping.profile).to_ground(at), parameters[: _PROFILE.start], pixels
        )
        changed = _without_flattening((weights + PARAMETER_STEP * np.eye(len(weights))) @ self.curves)
        return np.concatenate([optics, mapping.moves(pixels, (changed - mapping.profile) / PARAMETER_STEP)])

    @staticmethod
    def on_field(mapping: Mapping, pose: Floats, pixels: Floats) -> Floats:
        return to_field(pose, mapping.to_ground(pixels))

    def jacobian(self, parameters: Floats, view: int, pixels: Floats, per_metre: Floats) -> Floats:
        """(n, parameters): the derivatives of misses at pixels of one view, given those by x and y on the field."""
        parameters, views = self.in_view(parameters, view), len(self._views)
        per_metre_ahead, first = per_metre @ rotation(self.poses(parameters)[view, 2]), _PROFILE.stop + 3 * view
        (x, y), (by_x, by_y) = np.nan_to_num(self.mapping(parameters).to_ground(pixels)).T, per_metre_ahead.T
        jacobian = np.zeros((len(pixels), len(parameters)))
        jacobian[:, : _PROFILE.stop] = miss_derivatives(self.moves(parameters, pixels), per_metre_ahead)
        jacobian[:, first : first + 2], jacobian[:, first + 2] = per_metre, by_y * x - by_x * y
        jacobian[:, self._leans : self._shifts] = np.kron(np.eye(views)[view] - 1 / views, jacobian[:, _TILT])
        return jacobian

    def linearise(self, parameters: Floats, tolerance: float) -> LineFit:
        """Matches every point, with a `tolerance` in units."""
        lines = self.lines.shifted(self.shifts(parameters))
        matches, jacobian = np.empty((len(self.points), 5)), np.empty((len(self.points), len(parameters)))
        for view, (own, pose) in enumerate(zip(self._views, self.poses(parameters), strict=True)):
            mapping = self.mapping(self.in_view(parameters, view))
            sightings = back_project(partial(self.on_field, mapping, pose), self.points[own])
            matches[own] = match_all(lines, sightings, tolerance * self.unit)
            pixels = np.ascontiguousarray(self.points[own, :2])
            jacobian[own] = self.jacobian(parameters, view, pixels, matches[own, BY_X : BY_Y + 1])
        jacobian[:, self._shifts :] = by_shifts(matches, len(lines.markings))
        return LineFit.weighed(parameters, matches, jacobian, self.pieces, tolerance * self.unit, self.doubts)

    def unbias(self, parameters: Floats) -> None:
        """With the mapping roughly known: move each point to where the middle of its line's paint is seen, and doubt
        those that the blur of something else may have shifted."""
        mapping, points, field = self.mapping(parameters), self.points, self.field
        pixels, normals = points[:, :2], points[:, 2:4]
        per_pixel = np.hypot(*(mapping.to_ground(pixels + normals / 2) - mapping.to_ground(pixels - normals / 2)).T)
        half = normals * np.fmin(points[:, WIDTH], field.line_width / per_pixel)[:, None] / 2
        middles = mapping.to_pixels((mapping.to_ground(pixels + half) + mapping.to_ground(pixels - half)) / 2)
        points[:, :2] = np.where(np.abs(middles - pixels) < _CROWDED, middles, pixels)

        crowded, curves = np.zeros(len(points), bool), field.polylines(field.length / 600)
        markings = np.concatenate([np.full(len(curve), i) for i, curve in enumerate(curves)])
        for view, (own, pose) in enumerate(zip(self._views, self.poses(parameters), strict=True)):
            mapping = self.mapping(self.in_view(parameters, view))
            drawn = np.nan_to_num(mapping.to_pixels(from_field(pose, np.vstack(curves))))
            distinct = np.unique(np.rint(drawn) @ [1, 1e4] + 1e8 * markings, return_index=True)[1]
            distances, nearest = cKDTree(drawn[distinct]).query(points[own, :2], 12)
            neighbours = markings[distinct][nearest]
            crowded[own] = ((neighbours != neighbours[:, :1]) & (distances < _CROWDED)).any(axis=1)
        imbalance = mean_along(self.pieces, points[:, IMBALANCE])
        biases = (
            _PER_IMBALANCE * imbalance,
            _IF_COVERED * np.maximum(imbalance - _EVEN, 0) * points[:, WIDTH],
            _IF_CROWDED * crowded,
            _PER_WIDTH * points[:, WIDTH],
            (np.fmin(per_pixel, 10.0) * self.unit / _COARSE) ** 2,
            (_SHORT * self.unit / self._lengths) ** 2,
        )
        self.doubts = _BIAS_RUN * np.sum(np.square(biases), axis=0)

    def _with_optics(self, parameters: Floats, profile: Floats) -> Mapping:
        axis = self._body + self.start.radius * parameters[_CENTRE]
        parts = axis, parameters[_TILT], parameters[_PERSPECTIVE], parameters[_STRETCH]
        centre, tilt, perspective, stretch = (tuple(part.tolist()) for part in parts)
        return replace(self.start, centre=centre, profile=profile, tilt=tilt, perspective=perspective, stretch=stretch)


def _without_flattening(profiles: Floats) -> Floats:
    """Towards its rim a mirror goes on rising to the horizon. One that levelled off could take the hall for lines."""
    slopes = np.diff(profiles[..., _OUTER:]) / _SQUARE_STEPS
    slopes = np.minimum(slopes, _LEAST_SLOPE * np.minimum.accumulate(slopes, axis=-1))
    profiles[..., _OUTER + 1 :] = profiles[..., _OUTER, None] + np.cumsum(slopes * _SQUARE_STEPS, axis=-1)
    return profiles
