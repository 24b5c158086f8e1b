"""The local fit: a supple mirror and every image's pose, by robust least squares on all line points.

How much freedom the profile, the pixels' shape, the robot's position and the markings get is decided by the lines
themselves: rival priors count by their evidence.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from robocal_ros.arrays import Bools, Floats
from robocal_ros.field_lines.alignment import ALIGNMENT_TOLERANCES, align_poses
from robocal_ros.field_lines.averaging import PriorAverage, average_over_priors, log_evidence
from robocal_ros.field_lines.fit import LineFit, back_project, descend
from robocal_ros.field_lines.matching import COST, LineMap, agreement
from robocal_ros.geometry.field import Field
from robocal_ros.omni.calibration import priors
from robocal_ros.omni.calibration.far_edge import Edge, far_edge
from robocal_ros.omni.calibration.model import MirrorModel
from robocal_ros.omni.calibration.view import MirrorView
from robocal_ros.omni.mapping import Mapping

TOLERANCE = 2.5
"""Units. A point that matches a marking at less cost than this is explained by it."""
WORKING_RANGE = 0.5, 6.0
"""Metres over which a mapping's error is judged, as far as the lines reach."""

_CLEARLY_OBLONG = 0.009
"""The least stretch of the pixels that is believed, which is below that of any analogue camera."""
_DECISIVE = 6.0
"""The log evidence that oblong pixels need over square ones."""
_RIVALS, _TIE = 3, 0.015
"""How many of the search's basins get a rough fit; and how near the best score one must come to get a full one."""
_CERTAIN = 0.02, 0.05
"""Metres of uncertainty above which the carpet's far edge is looked for; and above which it is looked for again, from
the mapping that it gave."""
_ROUGH_POINTS, _ROUGH_TOLERANCES = 500, (6, 4, 3, 2.5, 2)
"""Of a rough fit: the most points of each view, and the units for each step."""
_CLOSE = 2
"""Units: the tolerance once the basin is found, by which fits are also compared."""
_BLENDS, _LAST_TOLERANCE = 2, 1.5
"""Steps under the rival priors, and their tolerance in units."""


@dataclass(frozen=True)
class Fitted:
    model: MirrorModel
    fit: LineFit

    @property
    def mapping(self) -> Mapping:
        """With no mounting yaw: that is still part of each pose."""
        return self.model.mapping(self.fit.parameters)

    @property
    def poses(self) -> Floats:
        return self.model.poses(self.fit.parameters)

    @property
    def score(self) -> float:
        return float(agreement(self.fit.matches[:, COST].copy(), _CLOSE * self.model.unit).mean())

    @property
    def explained(self) -> Bools:
        return self.fit.matches[:, COST] < (TOLERANCE * self.model.unit) ** 2


@dataclass(frozen=True)
class Refined(Fitted):
    average_over_priors: PriorAverage
    stretch: float
    """The freedom that the pixels' shape was given."""
    has_far_edge: bool
    """Whether the carpet's far edge was seen, agreed with the lines, and is part of the fit."""

    def uncertainty(self, far: float) -> float:
        """Metres: the mapping's mean standard deviation over the working range, or up to `far` if that is less."""
        moves = self.model.moves(self.fit.parameters, self.mapping.to_pixels(working_area(far)))
        covariance = self.blend.covariance[: len(moves), : len(moves)]
        return float(np.sqrt(np.einsum("pnk,pnk->n", moves, np.tensordot(covariance, moves, 1))).mean())


def refine(
    basins: Sequence[tuple[Mapping, Floats]],
    lead: int,
    views: Sequence[MirrorView],
    stated: Floats,
    field: Field,
    height: float,
) -> Refined:
    """The best fit from mappings and poses that were found for `views[lead]`. `stated` has a pose for each view."""
    rivals = [
        _rough(replace(mapping, height=height), pose[None], [views[lead]], stated[[lead]], field)
        for mapping, pose in basins[:_RIVALS]
    ]
    least = max(rival.score for rival in rivals) - _TIE
    fits = (_full(rival, lead, views, stated, field) for rival in rivals if rival.score >= least)
    return max(fits, key=lambda fit: fit.score)


def _full(rough: Fitted, lead: int, views: Sequence[MirrorView], stated: Floats, field: Field) -> Refined:
    if len(views) > 1:
        turned, lines = stated + np.array([0, 0, rough.poses[0, 2] - stated[lead, 2]]), rough.model.lines
        poses = [_nearby_pose(rough.mapping, view, pose, lines) for view, pose in zip(views, turned, strict=True)]
        rough = _rough(rough.mapping, np.array(poses), views, stated, field)
    model = MirrorModel(rough.model.start, views, field, every=1)
    model.unbias(rough.fit.parameters)
    fit, stretch = _with_pixel_shape(model, rough.fit.parameters, stated)
    refined = _blended(model, fit, stated, stretch, ())
    by_lines = refined.blend.covariance
    for certain in _CERTAIN:
        if refined.uncertainty(WORKING_RANGE[1]) < certain:
            break
        edges = (far_edge(model, refined.fit.parameters, by_lines, view, i) for i, view in enumerate(views))
        if not (seen := [edge for edge in edges if edge]):
            break
        refined = _blended(model, refined.fit, stated, stretch, seen)
    return refined


def working_area(far: float) -> Floats:
    """(n, 2) points on the floor all around the robot."""
    distances = np.linspace(WORKING_RANGE[0], min(WORKING_RANGE[1], far), 12)
    points = np.outer(distances, np.exp(1j * np.linspace(0, math.tau, 12, endpoint=False))).ravel()
    return np.column_stack([points.real, points.imag])


def _blended(model: MirrorModel, fit: LineFit, stated: Floats, stretch: float, edges: Sequence[Edge]) -> Refined:
    optics, free_forms, layings = priors.optics(stretch), priors.free_forms(), priors.layings(model)
    for _ in range(_BLENDS):
        profiles = [*free_forms, *priors.conics(model, model.mapping(fit.parameters))]
        placements = priors.placements(stated, model.poses(fit.parameters))
        for edge in edges:
            fit = edge.joined_to(fit)
        blended = average_over_priors(fit, [optics, profiles, placements, layings])
        fit = model.linearise(blended.parameters, _LAST_TOLERANCE)
    return Refined(model, fit, blended, stretch, bool(edges))


def _with_pixel_shape(model: MirrorModel, start: Floats, stated: Floats) -> tuple[LineFit, float]:
    """A fit with oblong pixels if the lines insist on them, or else with square ones; and the stretch's freedom."""
    square, oblong = (
        priors.rough_prior(model, stated, stretch, priors.as_laid(model)) for stretch in (priors.SQUARE, priors.OBLONG)
    )
    fit = descend(model.linearise, start, oblong, (_CLOSE, _CLOSE))
    gain = np.diff(log_evidence(fit, [[(1.0, square), (1.0, oblong)]]))[0]
    if gain >= _DECISIVE and abs(model.mapping(fit.parameters).stretch[0]) >= _CLEARLY_OBLONG:
        return fit, priors.OBLONG
    return descend(model.linearise, fit.parameters + fit.solve(square)[0], square, (_CLOSE,)), priors.SQUARE


def _rough(start: Mapping, poses: Floats, views: Sequence[MirrorView], stated: Floats, field: Field) -> Fitted:
    """Quick, on some of the points; good enough to choose among basins."""
    model = MirrorModel(
        start, views, field, every=1 + sum(len(view.points) for view in views) // (_ROUGH_POINTS * len(views))
    )
    prior = priors.rough_prior(model, stated, priors.OBLONG / 2, 0.0)
    return Fitted(model, descend(model.linearise, model.parameters(poses), prior, _ROUGH_TOLERANCES))


def _nearby_pose(mapping: Mapping, view: MirrorView, pose: Floats, lines: LineMap) -> Floats:
    starts = pose + np.array(list(product((-0.2, 0, 0.2), (-0.2, 0, 0.2), (-0.15, 0, 0.15))))
    sightings = back_project(mapping.to_ground, view.points[::4])
    poses, scores, _ = align_poses(
        lines, sightings[np.isfinite(sightings).all(axis=1)], starts, view.unit * ALIGNMENT_TOLERANCES
    )
    return poses[scores.argmax()]
