"""Whether a fit deserves to be used. A good score proves nothing, so each check looks for one way of being wrong."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial import cKDTree

from robocal_ros.arrays import Floats
from robocal_ros.errors import RefusedError
from robocal_ros.field_lines.matching import BY_X, BY_Y, MARKING, MISS, farthest_corner
from robocal_ros.field_lines.misses import pixels_per_metre
from robocal_ros.field_lines.projection import trace
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.pose2d import from_field, to_field, wrap_angle
from robocal_ros.omni.calibration.proportions import evidence_of_another_field
from robocal_ros.omni.calibration.refine import TOLERANCE, WORKING_RANGE, Refined, working_area
from robocal_ros.omni.calibration.view import MirrorView
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping
from robocal_ros.omni.settings import MAX_TURN

_LEAST_EXPLAINED = 0.72
"""Of the line points. Cables, and lines that the field file lacks, take up to a fifth of them."""
_MOST_MISSING = 0.2
"""Of the markings in plain view. A lab's field may lack an area or the corner arcs."""
_ANOTHER_FIELD = 30.0
"""Log odds. One line of a small field that lies 20 cm from where its file says comes to about this."""
_MOST_DISPLACED = 0.45
"""Metres: 20 cm from placing the robot by hand, and as much again from a field that is not quite as its file says."""
_MOST_TURNED = MAX_TURN + math.radians(3)
_MOST_UNCERTAIN = {3: 0.065, 4: 0.09}
"""Metres, by the number of markings seen. The estimate allows for every bias at once and is about twice the true
error; but among few markings a bias, or the wrong field, has nothing to contradict it."""
_FEW, _STRAINED = 4, (5.0, 0.09, 0.3)
"""So few markings fit almost any field, so among them less is forgiven: these log odds of another field,
metres of a marking's shift, and metres from the stated position."""
_WITH_FAR_EDGE = {2: 0.075}
"""A further entry for `_MOST_UNCERTAIN` if the carpet's far edge agrees with the markings, and so vouches for them."""
_MOST_WRONG = 0.08
"""Metres between a mapping and the least-squares fit, which has an error of its own."""
_POINTS_ON_A_MARKING = 25
_NEAR_AXIS = 0.25
"""Metres from an axis of the field within which the robot's mirror image would also pass as the stated pose."""
_THINNEST = 0.9
"""Units. A line that would look thinner than this need not be seen."""
_SECTORS, _FOLDS = 18, 6
"""For the held-out error the image is cut into sectors, and every sixth of them is left out in turn."""
_MORE_LINES = (
    "check the field, stand the robot about 1 m from the corner of a penalty area, or add an image from another pose"
)
_CHECK = "check the pose, the field, and that the image shows that field; then try again"


class NoFitError(RefusedError):
    """The line points and the field do not agree. Other line points from the same image still may."""


@dataclass(frozen=True)
class Findings:
    explained: float
    """The share of the line points that lie on a marking."""
    error: float
    """Metres: the median distance of those points from their markings, when they are left out of the fit."""
    uncertainty: float
    """Metres: the mean standard deviation of the mapping over the working range."""
    supported: tuple[float, float]
    """Metres between which lines were seen."""
    outermost: float
    """The radius, in the mapping's units, of the farthest of them."""
    largest_shift: float
    """Metres: of a marking from where the field has it."""
    rocking: float
    """Radians: the most that the robot leant in a view, from its mean."""


def judge(refined: Refined, views: Sequence[MirrorView], stated: Floats, field: Field) -> Findings:
    """Raises RefusedError unless every check is passed."""
    model, fit, mapping, good = refined.model, refined.fit, refined.mapping, refined.explained
    # The image with the most lines led the search, so if it is at fault the others cannot fit either.
    for index in sorted(range(len(views)), key=lambda index: -len(views[index].points)):
        view, pose = views[index], refined.poses[index]
        image = f"image {index + 1}" if len(views) > 1 else "the image"
        if (share := good[model.owners == index].mean()) < _LEAST_EXPLAINED:
            raise NoFitError(f"only {share:.0%} of the lines in {image} fit the field at the stated pose; {_CHECK}")
        as_seen = model.mapping(model.in_view(fit.parameters, index))
        if (share := _missing_share(view, as_seen, pose, field)) > _MOST_MISSING:
            raise NoFitError(f"{image} shows bare carpet where {share:.0%} of the field's lines should be; {_CHECK}")
        _check_pose(pose, stated[index], image)

    markings = int(np.sum(np.bincount(fit.matches[good, MARKING].astype(int)) >= _POINTS_ON_A_MARKING))
    shift = float(np.abs(model.shifts(fit.parameters)).max())
    _check_proportions(refined, stated, markings, shift)

    offsets = model.points[:, :2] - mapping.centre
    outermost = float(np.percentile(np.hypot(*offsets[good].T), 99.5)) / mapping.radius
    elevations = np.arctan2(PROFILE_RADII, mapping.profile)[(PROFILE_RADII > 0.3) & (outermost > PROFILE_RADII)]
    if (np.diff(elevations) <= 0).any():
        raise NoFitError(f"the lines fit only a mirror that folds back on itself; {_CHECK}")
    near, far = np.nanpercentile(np.hypot(*mapping.to_ground(model.points[good, :2]).T), [0.5, 99])
    uncertainty = _checked_uncertainty(refined, markings, far)
    sectors = (np.arctan2(*offsets.T) % math.tau / math.tau * _SECTORS).astype(int)
    misses = np.abs(fit.held_out_misses(refined.blend.likeliest, sectors % _FOLDS))[good]
    error = float(np.median(misses / pixels_per_metre(fit.matches[good])))
    rocking = mapping.height * float(np.hypot(*model.leans(fit.parameters).T).max())
    return Findings(float(good.mean()), error, uncertainty, (float(near), float(far)), outermost, shift, rocking)


def check_agreement(mapping: Mapping, pose: Floats, refined: Refined, findings: Findings) -> Findings:
    """The findings for another mapping, which is refused unless it is close to the one that was judged."""
    ground = working_area(findings.supported[1])
    gaps = to_field(pose, mapping.to_ground(refined.mapping.to_pixels(ground))) - to_field(refined.poses[0], ground)
    gap = float(np.nan_to_num(np.hypot(*gaps.T), nan=WORKING_RANGE[1]).mean())
    if gap > _MOST_WRONG:
        raise RefusedError(f"its mapping is {100 * gap:.0f} cm from the one that fits the lines best")
    good = refined.explained
    matches = refined.fit.matches[good]
    pixels = refined.model.points[good, :2]
    shifts = to_field(pose, mapping.to_ground(pixels)) - to_field(refined.poses[0], refined.mapping.to_ground(pixels))
    misses = matches[:, MISS] + np.sum(shifts * matches[:, BY_X : BY_Y + 1], axis=1)
    error = np.nanmedian(np.abs(misses) / pixels_per_metre(matches))
    return replace(findings, error=max(float(error), findings.error), uncertainty=math.hypot(gap, findings.uncertainty))


def assumptions(poses: Floats, mirrored: bool) -> tuple[str, ...]:
    """What the field's symmetry hides from these poses."""
    on_axis = np.abs(poses[:, :2]) < _NEAR_AXIS
    assumed = {
        f"the image is {'' if mirrored else 'not '}mirrored": on_axis.any(axis=1).all(),
        "front and back are as stated": on_axis.all(),
    }
    return tuple(what for what, hidden in assumed.items() if hidden)


def _check_proportions(refined: Refined, stated: Floats, markings: int, shift: float) -> None:
    evidence = evidence_of_another_field(refined, stated)
    if evidence > _ANOTHER_FIELD:
        raise RefusedError(
            "the lines in the image do not have the proportions of the stated field; check the field's name, or "
            "measure the field and correct its file"
        )
    displacement = float(np.hypot(*(refined.poses - stated)[:, :2].T).max())
    if markings <= _FEW and np.greater((evidence, shift, displacement), _STRAINED).any():
        raise RefusedError(
            f"too few lines fit to tell whether the field and the pose are as stated ({markings} markings, which "
            f"suit them poorly); {_MORE_LINES}"
        )


def _checked_uncertainty(refined: Refined, markings: int, far: float) -> float:
    """As far as the lines reach, which is `far` metres, or further if they are few."""
    if markings <= min(_MOST_UNCERTAIN):  # they may all be near, with most of the field beyond them
        far = max(far, farthest_corner(refined.model.field, refined.poses))
    uncertainty, limits = refined.uncertainty(far), _MOST_UNCERTAIN | (_WITH_FAR_EDGE if refined.has_far_edge else {})
    if not any(markings >= needed and uncertainty <= most for needed, most in limits.items()):
        raise RefusedError(
            f"too few lines fit to fix the mapping ({markings} markings, uncertain by {100 * uncertainty:.0f} cm); "
            + _MORE_LINES
        )
    return uncertainty


def _check_pose(found: Floats, stated: Floats, image: str) -> None:
    if (distance := math.dist(found[:2], stated[:2])) > _MOST_DISPLACED:
        raise RefusedError(
            f"the lines in {image} put the robot at x {found[0]:.2f} m, y {found[1]:.2f} m, which is {distance:.2f} m "
            "from the stated pose; check the pose and the field"
        )
    if abs(turn := wrap_angle(found[2] - stated[2])) > _MOST_TURNED:
        raise RefusedError(
            f"{image} is turned by {turn:.2f} rad from the stated pose; check the heading, or set 'mount_yaw' if the "
            "camera is mounted that way"
        )


def _missing_share(view: MirrorView, mapping: Mapping, pose: Floats, field: Field) -> float:
    """By length in the image. Markings that are hidden, or too far away to show, count neither way."""
    pixels, lengths, widths, _ = trace(field, lambda ground: mapping.to_pixels(from_field(pose, ground)))
    cells = (pixels + 0.5) / view.carpet.scale
    plain = (
        (widths > _THINNEST * view.unit) & (cells >= 0).all(axis=1) & (cells < view.carpet.mask.shape[::-1]).all(axis=1)
    )
    seen = cKDTree(view.points[:, :2]).query(pixels[plain])[0] < 1.5 * TOLERANCE * view.unit
    columns, rows = cells[plain].astype(int).T
    bare = ~seen & (cv2.erode(view.carpet.mask.view(np.uint8), np.ones((2, 2), np.uint8))[rows, columns] > 0)
    return float(lengths[plain] @ bare / (lengths[plain] @ (bare | seen) + 1e-9))
