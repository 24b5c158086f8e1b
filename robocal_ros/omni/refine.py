"""The local fit: a supple mirror and every image's pose, by robust least squares on all line points.

How much freedom the profile, the pixels' shape and the robot's position get is decided by the lines themselves: of
several priors, the one with the highest evidence is used.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.spatial import cKDTree

from robocal_ros.arrays import Bools, Floats, Ints
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.line_fit import LineFit, Prior, fit_to_lines, sight
from robocal_ros.geometry.line_map import COST, LineMap, agreement, line_map
from robocal_ros.geometry.line_pose import SETTLING, from_field, slide, to_field
from robocal_ros.imaging.line_points import IMBALANCE, WIDTH
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping, stiff_profiles, stiff_weights
from robocal_ros.omni.view import View

TOLERANCE = 2.5
"""Units. A point that matches a marking at less cost than this is explained by it."""

_BUMPS = np.arange(0.1, 1.11, 0.125)
"""The radii of the bell curves that let the profile take any smooth shape."""
_CENTRE, _TILT, _PERSPECTIVE, _STRETCH, _PROFILE = slice(2), slice(2, 4), slice(4, 6), slice(6, 8), slice(8, 23)
_POSES = _PROFILE.stop
_FORMS = (0.04, 0.01, 0.003), (0.15, 0.06, 0.02), (0.5, 0.25, 0.12), (1.0, 0.4, 0.2)
"""Standard deviations of the profile's bend, twist and curl: from a hyperboloid's, through a sphere's, to any."""
_RIPPLES = (0.002, 0.0005), (0.03, 0.004), (0.2, 0.025)
"""Of its pointed tip and its bumps."""
_SQUINTS = 0.004, 0.015
"""Of the perspective."""
_SQUARE, _OBLONG, _CLEARLY_OBLONG = 0.0003, 0.03, 0.009
"""Of the pixels' stretch; and the least stretch that is believed, which is below that of any analogue camera."""
_DECISIVE = 6.0
"""The log evidence that oblong pixels need over square ones."""
_ROUGH = (0.6, 0.3, 0.15), (0.08, 0.012), 0.006
_BY_RULER, _BY_EYE = 0.004, 0.12
"""Metres: the standard deviation of a robot's position."""
_AS_STATED = 0.05
"""Metres. A robot that is found this near to its stated position may have been placed exactly."""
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
_RIVALS = 3
"""How many of the search's basins get a fit of their own."""
_PIECE = 12
"""Units. Line points within this distance along a stroke share their error."""


@dataclass(frozen=True)
class Refined:
    model: "Model"
    fit: LineFit
    prior: Prior

    @property
    def mapping(self) -> Mapping:
        """With no mounting yaw: that is still part of each pose."""
        return self.model.mapping(self.fit.parameters)

    @property
    def poses(self) -> Floats:
        return self.fit.parameters[_POSES:].reshape(-1, 3)

    @property
    def stretch(self) -> float:
        """The freedom that the pixels' shape was given."""
        return float(self.prior.deviation[_STRETCH][0])

    @property
    def score(self) -> float:
        return float(agreement(self.fit.matches[:, COST].copy(), 2 * self.model.unit).mean())

    @property
    def explained(self) -> Bools:
        return self.fit.matches[:, COST] < (TOLERANCE * self.model.unit) ** 2


class Model:
    """Turns a vector of parameters into a mapping near `start`, and a pose for each view."""

    def __init__(self, start: Mapping, views: Sequence[View], every: int) -> None:
        self.start, self.unit, self._body = start, views[0].unit, views[0].centre
        self.points = np.vstack([view.points[::every] for view in views])
        self.owners: Ints = np.concatenate([np.full(len(view.points[::every]), i) for i, view in enumerate(views)])
        self._splits = np.searchsorted(self.owners, np.arange(1, len(views)))
        strokes = np.concatenate([view.strokes[::every] for view in views])
        self._lengths = np.concatenate([np.bincount(view.strokes)[view.strokes[::every]] for view in views])
        cells = (self.points[:, :2] // (_PIECE * self.unit)).astype(int)
        keys = ((self.owners * (strokes.max() + 1) + strokes) * 1024 + cells[:, 0]) * 1024 + cells[:, 1]
        self.pieces = np.unique(keys, return_inverse=True)[1]
        self.doubts: Floats = np.zeros(len(self.points))
        self._near = max(float(start.profile[0]), 0.1)  # the search may have found nothing sensible
        size = np.maximum(np.interp(_BUMPS, PROFILE_RADII, start.profile), 0.2 * self._near)
        bumps = size[:, None] * np.exp(-0.5 * ((PROFILE_RADII - _BUMPS[:, None]) / 0.13) ** 2)
        tip = np.maximum(1 - PROFILE_RADII, 0) ** 2
        stiff = stiff_profiles(PROFILE_RADII)
        curl = stiff[2] * (1 - 5 * stiff[2])
        self._curves = np.vstack([self._near * np.vstack([stiff, curl, tip]), bumps])

    def parameters(self, poses: Floats) -> Floats:
        weights = stiff_weights(PROFILE_RADII, self.start.profile) / self._near
        terms = self.start.tilt, self.start.perspective, self.start.stretch
        return np.concatenate(
            [
                (self.start.centre - self._body) / self.start.radius,
                *terms,
                weights,
                np.zeros(2 + len(_BUMPS)),
                poses.ravel(),
            ]
        )

    def mapping(self, parameters: Floats) -> Mapping:
        axis = self._body + self.start.radius * parameters[_CENTRE]
        parts = axis, parameters[_TILT], parameters[_PERSPECTIVE], parameters[_STRETCH]
        centre, tilt, perspective, stretch = (tuple(part.tolist()) for part in parts)
        profile = _without_flattening(parameters[_PROFILE] @ self._curves)
        return replace(self.start, centre=centre, profile=profile, tilt=tilt, perspective=perspective, stretch=stretch)

    def camera(self, parameters: Floats, pixels: Floats) -> Floats:
        """Takes one pixel for each of `points`."""
        grounds = np.split(self.mapping(parameters).to_ground(pixels), self._splits)
        return np.vstack([to_field(*pair) for pair in zip(parameters[_POSES:].reshape(-1, 3), grounds, strict=True)])

    def prior(
        self,
        stated: Floats,
        form: Sequence[float],
        ripple: Sequence[float],
        squint: float,
        stretch: float,
        placement: float = _BY_EYE,
    ) -> Prior:
        optics = [0.03, 0.03, 0.035, 0.035, squint, squint, stretch, min(stretch, 0.001), 3, 3, *form, ripple[0]]
        poses = np.tile([placement, placement, 0.3], len(stated))
        deviation = np.concatenate([optics, np.full(len(_BUMPS), ripple[1]), poses])
        return Prior(np.concatenate([np.zeros(_POSES), stated.ravel()]), deviation)

    def priors(self, stated: Floats, stretch: float, placement: float = _BY_EYE) -> list[Prior]:
        """One for each kind of mirror."""
        return [self.prior(stated, *kind, stretch, placement) for kind in product(_FORMS, _RIPPLES, _SQUINTS)]

    def unbias(self, parameters: Floats, field: Field) -> None:
        """With the mapping roughly known: move each point to where the middle of its line's paint is seen, and doubt
        those that the blur of something else may have shifted."""
        mapping, points = self.mapping(parameters), self.points
        pixels, normals = points[:, :2], points[:, 2:4]
        per_pixel = np.hypot(*(mapping.to_ground(pixels + normals / 2) - mapping.to_ground(pixels - normals / 2)).T)
        half = normals * np.fmin(points[:, WIDTH], field.line_width / per_pixel)[:, None] / 2
        middles = mapping.to_pixels((mapping.to_ground(pixels + half) + mapping.to_ground(pixels - half)) / 2)
        points[:, :2] = np.where(np.abs(middles - pixels) < _CROWDED, middles, pixels)

        crowded, curves = np.zeros(len(points), bool), field.polylines(field.length / 600)
        markings = np.concatenate([np.full(len(curve), i) for i, curve in enumerate(curves)])
        for owner, pose in enumerate(parameters[_POSES:].reshape(-1, 3)):
            drawn, own = np.nan_to_num(mapping.to_pixels(from_field(pose, np.vstack(curves)))), self.owners == owner
            distinct = np.unique(np.rint(drawn) @ [1, 1e4] + 1e8 * markings, return_index=True)[1]
            distances, nearest = cKDTree(drawn[distinct]).query(points[own, :2], 12)
            neighbours = markings[distinct][nearest]
            crowded[own] = ((neighbours != neighbours[:, :1]) & (distances < _CROWDED)).any(axis=1)
        imbalance = (np.bincount(self.pieces, points[:, IMBALANCE]) / np.bincount(self.pieces))[self.pieces]
        biases = (
            _PER_IMBALANCE * imbalance,
            _IF_COVERED * np.maximum(imbalance - _EVEN, 0) * points[:, WIDTH],
            _IF_CROWDED * crowded,
            _PER_WIDTH * points[:, WIDTH],
            (np.fmin(per_pixel, 10.0) * self.unit / _COARSE) ** 2,
            (_SHORT * self.unit / self._lengths) ** 2,
        )
        self.doubts = _BIAS_RUN * np.sum(np.square(biases), axis=0)


def _without_flattening(profile: Floats) -> Floats:
    """Towards its rim a mirror goes on rising to the horizon. One that levelled off could take the hall for lines."""
    slopes = np.diff(profile[_OUTER:]) / _SQUARE_STEPS
    slopes = np.minimum(slopes, _LEAST_SLOPE * np.minimum.accumulate(slopes))
    profile[_OUTER + 1 :] = profile[_OUTER] + np.cumsum(slopes * _SQUARE_STEPS)
    return profile


def refine(
    basins: Sequence[tuple[Mapping, Floats]],
    lead: int,
    views: Sequence[View],
    stated: Floats,
    field: Field,
    height: float,
) -> Refined:
    """The best fit from mappings and poses that were found for `views[lead]`. `stated` has a pose for each view."""
    lines = line_map(field, views[0].unit)
    rivals = [
        _rough(replace(mapping, height=height), pose[None], [views[lead]], stated[[lead]], lines)
        for mapping, pose in basins[:_RIVALS]
    ]
    rough = max(rivals, key=lambda rival: rival.score)
    if len(views) > 1:
        turned = stated + np.array([0, 0, rough.poses[0, 2] - stated[lead, 2]])
        poses = [_nearby_pose(rough.mapping, view, pose, lines) for view, pose in zip(views, turned, strict=True)]
        rough = _rough(rough.mapping, np.array(poses), views, stated, lines)
    model = Model(rough.model.start, views, every=1)
    model.unbias(rough.fit.parameters, field)
    refined = _fitted(model, rough.fit.parameters, rough.prior, lines, (2, 2))
    stretch = _OBLONG
    square, oblong = (refined.fit.solve(model.prior(stated, *_ROUGH, option))[2] for option in (_SQUARE, _OBLONG))
    if oblong < square + _DECISIVE or abs(refined.mapping.stretch[0]) < _CLEARLY_OBLONG:
        stretch = _SQUARE
        refined = _fitted(model, refined.fit.parameters, model.prior(stated, *_ROUGH, stretch), lines, (2, 2))
    placements = [_BY_EYE]
    for _ in range(2):
        prior, _ = max((_likely_prior(refined, stated, stretch, p) for p in placements), key=lambda pair: pair[1])
        refined = _fitted(model, refined.fit.parameters, prior, lines, (1.5, 1.5))
        if np.hypot(*(refined.poses - stated)[:, :2].T).max() < _AS_STATED:
            placements.append(_BY_RULER)
    return refined


def _likely_prior(refined: Refined, stated: Floats, stretch: float, placement: float) -> tuple[Prior, float]:
    """All priors blended by their evidence, so that a freedom which the lines leave open stays; and that evidence."""
    priors = refined.model.priors(stated, stretch, placement)
    evidence = np.array([refined.fit.solve(prior)[2] for prior in priors])
    weights = np.exp(evidence - evidence.max())
    deviation = np.average([prior.deviation for prior in priors], axis=0, weights=weights)
    return Prior(priors[0].mean, deviation), float(evidence.max() + np.log(weights.sum()))


def _rough(start: Mapping, poses: Floats, views: Sequence[View], stated: Floats, lines: LineMap) -> Refined:
    """Quick, on some of the points; good enough to choose among basins."""
    model = Model(start, views, every=1 + sum(len(view.points) for view in views) // (500 * len(views)))
    prior = model.prior(stated, *_ROUGH, _OBLONG / 2)
    return _fitted(model, model.parameters(poses), prior, lines, (6, 4, 3, 2.5, 2))


def _nearby_pose(mapping: Mapping, view: View, pose: Floats, lines: LineMap) -> Floats:
    starts = pose + np.array(list(product((-0.2, 0, 0.2), (-0.2, 0, 0.2), (-0.15, 0, 0.15))))
    sightings = sight(mapping.to_ground, view.points[::4])
    poses, scores, _ = slide(lines, sightings[np.isfinite(sightings).all(axis=1)], starts, view.unit * SETTLING)
    return poses[scores.argmax()]


def _fitted(model: Model, start: Floats, prior: Prior, lines: LineMap, tolerances: Sequence[float]) -> Refined:
    pixels = [tolerance * model.unit for tolerance in tolerances]
    return Refined(
        model, fit_to_lines(model.camera, start, prior, lines, model.points, model.pieces, pixels, model.doubts), prior
    )
