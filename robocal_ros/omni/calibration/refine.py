"""The local fit: a flexible mirror and every image's pose, by robust least squares on all line points.

The lines themselves decide how much freedom the profile, the pixels' shape, the robot's position and the markings get:
each of the candidate priors counts by its evidence.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from robocal_ros.arrays import Bools, Floats
from robocal_ros.field_lines.alignment import ALIGNMENT_TOLERANCES, align_poses
from robocal_ros.field_lines.averaging import PriorAverage, average_over_priors, log_evidence
from robocal_ros.field_lines.findings import position_variances
from robocal_ros.field_lines.fit import LineFit, back_project, gauss_newton
from robocal_ros.field_lines.matching import COST, match_scores
from robocal_ros.geometry.field import Field
from robocal_ros.omni.calibration import priors
from robocal_ros.omni.calibration.far_edge import FarEdge, far_edge
from robocal_ros.omni.calibration.model import MirrorModel
from robocal_ros.omni.calibration.view import MirrorView
from robocal_ros.omni.mapping import Mapping

INLIER_TOLERANCE = 2.5  # Reference pixels. A point that is nearer to a marking lies on it.
WORKING_RANGE = 0.5, 6.0  # Metres from the robot, over which a mapping is judged as far as the lines reach.

# Rough fits, which choose among the guesses of the search
_ROUGH_FITS = 3  # The best guesses that get one.
_ROUGH_POINTS = 500  # For each view. A sample is enough to compare guesses.
_ROUGH_TOLERANCES = 6, 4, 3, 2.5, 2  # Reference pixels, one for each step.
_SCORE_TIE = 0.015  # Of the mean match score. Every rough fit that comes this near to the best gets a full one.

# The full fit
_TOLERANCE = 2  # Reference pixels, once the fit is near its optimum. Fits are also compared at this tolerance.
_MIN_STRETCH = 0.009  # The least stretch of the pixels that is believed. Every analogue camera has more.
_MIN_STRETCH_ODDS = 6.0  # Log odds that oblong pixels need over square ones, which most cameras have.
_AVERAGING_STEPS = 2  # The candidate priors depend on the fit, so they are made again after the first step.
_LAST_TOLERANCE = 1.5  # Reference pixels, in those steps.
# Metres of uncertainty. Above the first, the carpet's far edge is looked for. Above the second it is looked for again,
# from the mapping that it gave.
_FAR_EDGE_NEEDED = 0.02, 0.05


@dataclass(frozen=True)
class MirrorFit:
    model: MirrorModel
    fit: LineFit

    @cached_property
    def mapping(self) -> Mapping:
        """With no mounting yaw: that is still part of each pose."""
        return self.model.mapping(self.fit.parameters)

    @property
    def poses(self) -> Floats:
        """(views, 3) x, y and yaw of the image's axes on the field."""
        return self.model.poses(self.fit.parameters)

    @property
    def score(self) -> float:
        return float(match_scores(self.fit.matches, _TOLERANCE * self.model.pixel_scale).mean())

    @property
    def inliers(self) -> Bools:
        """(n,) which line points lie on a marking."""
        return self.fit.matches[:, COST] < (INLIER_TOLERANCE * self.model.pixel_scale) ** 2


@dataclass(frozen=True)
class RefinedFit(MirrorFit):
    average: PriorAverage
    stretch_deviation: float  # The freedom that the pixels' shape was given.
    has_far_edge: bool  # Whether the carpet's far edge was seen, agreed with the lines, and is part of the fit.

    def uncertainty(self, far: float) -> float:
        """Metres: the mapping's mean standard deviation over the working range, or up to `far` if that is less."""
        derivatives = self.model.ground_derivatives(self.fit.parameters, self.mapping.to_pixels(working_area(far)))
        covariance = self.average.covariance[: len(derivatives), : len(derivatives)]
        return float(np.sqrt(position_variances(derivatives, covariance)).mean())

    @cached_property
    def supported_range(self) -> tuple[float, float]:
        """Metres from the robot to the nearest and to the farthest inliers."""
        distances = np.hypot(*self.mapping.to_ground(self.model.points[self.inliers, :2]).T)
        near, far = np.nanpercentile(distances, [0.5, 99]).tolist()
        return near, far

    @cached_property
    def outermost_radius(self) -> float:
        """Where the farthest inliers lie in the image, as a share of the mapping's `radius`."""
        offsets = self.model.points[self.inliers, :2] - self.mapping.centre
        return float(np.percentile(np.hypot(*offsets.T), 99.5)) / self.mapping.radius

    @property
    def largest_shift(self) -> float:
        """Metres between a marking and its place in the field file."""
        return float(np.abs(self.model.shifts(self.fit.parameters)).max())

    @property
    def largest_lean(self) -> float:
        """Radians between the mirror's tilt in one view and its mean tilt."""
        return self.mapping.height * float(np.hypot(*self.model.leans(self.fit.parameters).T).max())


def refine(
    guesses: Sequence[tuple[Mapping, Floats]],
    lead: int,
    views: Sequence[MirrorView],
    stated: Floats,
    field: Field,
    height: float,
) -> RefinedFit:
    """The best fit from the mappings and poses that were guessed for `views[lead]`.

    `stated` is (views, 3) poses of the image's axes, and `height` is the mirror's in metres.
    """
    rough_fits = [
        _rough_fit(replace(mapping, height=height), pose[None], [views[lead]], stated[[lead]], field)
        for mapping, pose in guesses[:_ROUGH_FITS]
    ]
    min_score = max(rough.score for rough in rough_fits) - _SCORE_TIE
    fits = (_full_fit(rough, lead, views, stated, field) for rough in rough_fits if rough.score >= min_score)
    return max(fits, key=lambda fit: fit.score)


def working_area(far: float) -> Floats:
    """(n, 2) metres in the robot's frame: points all around it, in the working range and no farther than `far`."""
    distances = np.linspace(WORKING_RANGE[0], min(WORKING_RANGE[1], far), 12)
    points = np.outer(distances, np.exp(1j * np.linspace(0, math.tau, 12, endpoint=False))).ravel()
    return np.column_stack([points.real, points.imag])


def _rough_fit(start: Mapping, poses: Floats, views: Sequence[MirrorView], stated: Floats, field: Field) -> MirrorFit:
    every = 1 + sum(len(view.points) for view in views) // (_ROUGH_POINTS * len(views))
    model = MirrorModel(start, views, field, every)
    prior = priors.rough_prior(model, stated, priors.OBLONG_PIXELS / 2, 0.0)
    return MirrorFit(model, gauss_newton(model.linearise, model.parameters(poses), prior, _ROUGH_TOLERANCES))


def _full_fit(rough: MirrorFit, lead: int, views: Sequence[MirrorView], stated: Floats, field: Field) -> RefinedFit:
    if len(views) > 1:
        turned = stated + np.array([0, 0, rough.poses[0, 2] - stated[lead, 2]])
        poses = [_pose_near(rough, view, pose) for view, pose in zip(views, turned, strict=True)]
        rough = _rough_fit(rough.mapping, np.array(poses), views, stated, field)
    model = MirrorModel(rough.model.start, views, field, every=1)
    model.allow_for_bias(rough.fit.parameters)
    fit, stretch_deviation = _choose_pixel_shape(model, rough.fit.parameters, stated)
    refined = _averaged_fit(model, fit, stated, stretch_deviation, ())
    from_lines = refined.average.covariance
    for limit in _FAR_EDGE_NEEDED:
        if refined.uncertainty(WORKING_RANGE[1]) < limit:
            break
        edges = (far_edge(model, refined.fit.parameters, from_lines, view, i) for i, view in enumerate(views))
        if not (seen := [edge for edge in edges if edge]):
            break
        refined = _averaged_fit(model, refined.fit, stated, stretch_deviation, seen)
    return refined


def _pose_near(rough: MirrorFit, view: MirrorView, pose: Floats) -> Floats:
    starts = pose + np.array(list(product((-0.2, 0, 0.2), (-0.2, 0, 0.2), (-0.15, 0, 0.15))))
    ground = back_project(rough.mapping.to_ground, view.points[::4])
    ground = ground[np.isfinite(ground).all(axis=1)]
    poses, scores, _ = align_poses(rough.model.lines, ground, starts, view.pixel_scale * ALIGNMENT_TOLERANCES)
    return poses[scores.argmax()]


def _choose_pixel_shape(model: MirrorModel, start: Floats, stated: Floats) -> tuple[LineFit, float]:
    """A fit with oblong pixels if the lines demand them, or else with square ones; and the stretch's deviation."""
    square = priors.rough_prior(model, stated, priors.SQUARE_PIXELS, priors.usual_shift(model))
    oblong = priors.rough_prior(model, stated, priors.OBLONG_PIXELS, priors.usual_shift(model))
    fit = gauss_newton(model.linearise, start, oblong, [_TOLERANCE, _TOLERANCE])
    odds = np.diff(log_evidence(fit, [[(1.0, square), (1.0, oblong)]]))[0]
    if odds >= _MIN_STRETCH_ODDS and abs(model.mapping(fit.parameters).stretch[0]) >= _MIN_STRETCH:
        return fit, priors.OBLONG_PIXELS
    start = fit.parameters + fit.solve(square)[0]
    return gauss_newton(model.linearise, start, square, [_TOLERANCE]), priors.SQUARE_PIXELS


def _averaged_fit(
    model: MirrorModel, fit: LineFit, stated: Floats, stretch_deviation: float, edges: Sequence[FarEdge]
) -> RefinedFit:
    optics, free_forms, fields = priors.optics(stretch_deviation), priors.free_forms(), priors.field_accuracies(model)
    for _ in range(_AVERAGING_STEPS):
        profiles = [*free_forms, *priors.conics(model, model.mapping(fit.parameters))]
        placements = priors.placements(stated, model.poses(fit.parameters))
        for edge in edges:
            fit = edge.joined_to(fit)
        average = average_over_priors(fit, [optics, profiles, placements, fields])
        fit = model.linearise(average.parameters, _LAST_TOLERANCE)
    return RefinedFit(model, fit, average, stretch_deviation, bool(edges))
