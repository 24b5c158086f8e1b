"""The local fit: a supple mirror and every image's pose, by robust least squares on all line points.

How much freedom the profile, the pixels' shape and the robot's position get is decided by the lines themselves: of
several priors, the one with the highest evidence is used.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from robocal_ros.arrays import Bools, Floats, Ints
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.line_fit import LineFit, Prior, fit_to_lines, sight
from robocal_ros.geometry.line_map import COST, LineMap, agreement, line_map
from robocal_ros.geometry.line_pose import SETTLING, slide, to_field
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping, stiff_profiles, stiff_weights
from robocal_ros.omni.view import View

TOLERANCE = 2.5
"""Units. A point that matches a marking at less cost than this is explained by it."""

_BUMPS = np.arange(0.1, 1.11, 0.125)
"""The radii of the bell curves that let the profile take any smooth shape."""
_CENTRE, _TILT, _PERSPECTIVE, _STRETCH, _PROFILE = slice(2), slice(2, 4), slice(4, 6), slice(6, 8), slice(8, 22)
_POSES = _PROFILE.stop
_SHAPES = ((0.04, 0.01, 0.002, 0.0005), (0.15, 0.05, 0.02, 0.003), (0.4, 0.15, 0.08, 0.012), (0.6, 0.3, 0.25, 0.04))
"""From a conic section to a free form: the bend, the twist, the pointed tip and the bumps, as shares of the profile."""
_STRETCHES = {0.0005: 0.0, 0.03: -3.0}
"""Square pixels, or those of an analogue camera; with the log odds of each."""
_PLACEMENTS = {0.004: 0.0, 0.12: 0.0}
"""Metres: a robot that was placed with a ruler, or by eye."""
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
        cells = (self.points[:, :2] // (_PIECE * self.unit)).astype(int)
        keys = ((self.owners * (strokes.max() + 1) + strokes) * 1024 + cells[:, 0]) * 1024 + cells[:, 1]
        self.pieces = np.unique(keys, return_inverse=True)[1]
        self._near = float(start.profile[0])
        size = np.maximum(np.interp(_BUMPS, PROFILE_RADII, start.profile), 0.2 * self._near)
        bumps = size[:, None] * np.exp(-0.5 * ((PROFILE_RADII - _BUMPS[:, None]) / 0.13) ** 2)
        tip = np.maximum(1 - PROFILE_RADII, 0) ** 2
        self._curves = np.vstack([self._near * stiff_profiles(PROFILE_RADII), self._near * tip, bumps])

    def parameters(self, poses: Floats) -> Floats:
        weights = stiff_weights(PROFILE_RADII, self.start.profile) / self._near
        terms = self.start.tilt, self.start.perspective, self.start.stretch
        return np.concatenate(
            [
                (self.start.centre - self._body) / self.start.radius,
                *terms,
                weights,
                np.zeros(1 + len(_BUMPS)),
                poses.ravel(),
            ]
        )

    def mapping(self, parameters: Floats) -> Mapping:
        axis = self._body + self.start.radius * parameters[_CENTRE]
        parts = axis, parameters[_TILT], parameters[_PERSPECTIVE], parameters[_STRETCH]
        centre, tilt, perspective, stretch = (tuple(part.tolist()) for part in parts)
        profile = parameters[_PROFILE] @ self._curves
        return replace(self.start, centre=centre, profile=profile, tilt=tilt, perspective=perspective, stretch=stretch)

    def camera(self, parameters: Floats, pixels: Floats) -> Floats:
        """Takes one pixel for each of `points`."""
        grounds = np.split(self.mapping(parameters).to_ground(pixels), self._splits)
        return np.vstack([to_field(*pair) for pair in zip(parameters[_POSES:].reshape(-1, 3), grounds, strict=True)])

    def prior(self, stated: Floats, shape: Sequence[float], stretch: float, placement: float) -> Prior:
        bend, twist, tip, bump = shape
        optics = [0.03, 0.03, 0.06, 0.06, 0.015, 0.015, stretch, min(stretch, 0.002), 3, 3, bend, twist, tip]
        deviation = np.concatenate(
            [optics, np.full(len(_BUMPS), bump), np.tile([placement, placement, 0.3], len(stated))]
        )
        return Prior(np.concatenate([np.zeros(_POSES), stated.ravel()]), deviation)


def refine(
    basins: Sequence[tuple[Mapping, Floats]], lead: int, views: Sequence[View], stated: Floats, field: Field
) -> Refined:
    """The best fit from mappings and poses that were found for `views[lead]`. `stated` has a pose for each view."""
    lines = line_map(field, views[0].unit)
    rivals = [_rough(mapping, pose[None], [views[lead]], stated[[lead]], lines) for mapping, pose in basins[:_RIVALS]]
    rough = max(rivals, key=lambda rival: rival.score)
    if len(views) > 1:
        turned = stated + np.array([0, 0, rough.poses[0, 2] - stated[lead, 2]])
        poses = [_nearby_pose(rough.mapping, view, pose, lines) for view, pose in zip(views, turned, strict=True)]
        rough = _rough(rough.mapping, np.array(poses), views, stated, lines)
    model = Model(rough.model.start, views, every=1)
    refined = _fitted(model, rough.fit.parameters, rough.prior, lines, (2,))
    for tolerances in ((2, 1.5), (1.5, 1.5)):
        choices = [
            (model.prior(stated, shape, stretch, placement), _STRETCHES[stretch] + _PLACEMENTS[placement])
            for shape, stretch, placement in product(_SHAPES, _STRETCHES, _PLACEMENTS)
        ]
        prior, _ = max(choices, key=lambda choice: refined.fit.solve(choice[0])[2] + choice[1])
        refined = _fitted(model, refined.fit.parameters, prior, lines, tolerances)
    return refined


def _rough(start: Mapping, poses: Floats, views: Sequence[View], stated: Floats, lines: LineMap) -> Refined:
    """Quick, on some of the points; good enough to choose among basins."""
    model = Model(start, views, every=1 + sum(len(view.points) for view in views) // (500 * len(views)))
    prior = model.prior(stated, _SHAPES[2], 0.01, max(_PLACEMENTS))
    return _fitted(model, model.parameters(poses), prior, lines, (6, 4, 3, 2.5, 2))


def _nearby_pose(mapping: Mapping, view: View, pose: Floats, lines: LineMap) -> Floats:
    starts = pose + np.array(list(product((-0.2, 0, 0.2), (-0.2, 0, 0.2), (-0.15, 0, 0.15))))
    sightings = sight(mapping.to_ground, view.points[::4])
    poses, scores, _ = slide(lines, sightings[np.isfinite(sightings).all(axis=1)], starts, view.unit * SETTLING)
    return poses[scores.argmax()]


def _fitted(model: Model, start: Floats, prior: Prior, lines: LineMap, tolerances: Sequence[float]) -> Refined:
    pixels = [tolerance * model.unit for tolerance in tolerances]
    return Refined(model, fit_to_lines(model.camera, start, prior, lines, model.points, model.pieces, pixels), prior)
