"""Why a mirror calibration is refused.

The mirror's model is flexible enough to fit wrong lines, so each check in `judge` looks for one way of being wrong.
Outside `judge`, a calibration is refused if:

- a stated position is off the field (`check_on_field`);
- an image is too dark or shows no carpet (`imaging/carpet.py`), or shows too few lines (`view.py`);
- the images differ in size (`calibrate.py`);
- the lines fit only with the other value of `mirrored` (`_with_retries` in `calibrate.py`);
- with a paper's method, its mapping is far from the least-squares fit (`omni/paper/calibrate.py`).

A marking is a line or an arc of the field file. A line point is a point on a line in the image, and an inlier is one
that the fit puts on a marking. Stated means given by the user. `omni/image_scale.py` defines reference pixels.
"""

import math
from functools import partial

import cv2
import numpy as np
from scipy.spatial import cKDTree

from robocal_ros.arrays import Floats
from robocal_ros.errors import RefusedError
from robocal_ros.field_lines.averaging import log_evidence
from robocal_ros.field_lines.findings import Findings, median_errors
from robocal_ros.field_lines.fit import gauss_newton
from robocal_ros.field_lines.matching import MARKING
from robocal_ros.field_lines.projection import project_markings
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.pose2d import wrap_angle
from robocal_ros.omni.calibration import priors
from robocal_ros.omni.calibration.refine import INLIER_TOLERANCE, RefinedFit
from robocal_ros.omni.mapping import PROFILE_RADII
from robocal_ros.omni.settings import MAX_TURN, OFF_FIELD

# The lines in each image
_MIN_INLIERS = 0.72  # Share of the line points. Cables, and lines that the field file lacks, take up to a fifth.
_MAX_MISSING = 0.2  # Share of the markings in plain view. A lab's field may lack an area or the corner arcs.
_MIN_VISIBLE_WIDTH = 0.9  # Reference pixels. A marking that would look thinner need not be seen.

# The pose in each image
_MAX_DISPLACEMENT = 0.45  # Metres: 20 cm from placing the robot by hand, and as much from a field that is laid badly.
_MAX_FOUND_TURN = MAX_TURN + math.radians(3)  # The margin lets a turn of just `MAX_TURN` pass.

# The proportions of the field
_MAX_OTHER_FIELD_ODDS = 30.0  # Log odds. One line of a small field that is 20 cm out of place gives about this.
# Shares of the field's length by which the markings of another field are out of place. The fit uses the first: with
# more freedom its scale wanders, and close lines are taken for each other.
_OTHER_FIELD_SHIFTS = 0.01, 0.03
_OTHER_FIELD_TOLERANCES = 4, 3, 2, 2  # Reference pixels, one for each step of that fit.

# Few markings fit almost any field, so stricter limits hold for them
_MIN_MARKING_POINTS = 25  # Inliers on a marking, from which it counts as seen.
_FEW_MARKINGS = 4  # The three limits below hold if at most this many markings are seen.
_FEW_MAX_ODDS = 5.0  # Log odds of another field.
_FEW_MAX_SHIFT = 0.09  # Metres between a marking and its place in the field file.
_FEW_MAX_DISPLACEMENT = 0.3  # Metres between the robot and its stated position.

# The uncertainty of the mapping. Its estimate allows for every bias at once, and is about twice the true error.
_MAX_UNCERTAINTY = 0.09  # Metres, with four markings or more.
_MAX_UNCERTAINTY_WITH_EDGE = 0.075  # Metres, with two or three markings that the carpet's far edge confirms.
_MAX_UNCERTAINTY_OF_THREE = 0.065  # Metres, with three markings alone. Little could then contradict a bias.

# The report
_SECTORS = 18  # Around the mirror's axis. The held-out error leaves whole sectors out, as neighbours err together.
_FOLDS = 6  # Every sixth sector is left out in turn.
_NEAR_AXIS = 0.25  # Metres from an axis of the field. Nearer, the mirror image of a pose would pass as that pose.

_MORE_LINES = (
    "check the field, stand the robot about 1 m from the corner of a penalty area, or add an image from another pose"
)
_CHECK_INPUT = "check the pose, the field, and that the image shows that field; then try again"


class LinesMismatchError(RefusedError):
    """The line points and the field do not agree. With another colour of the carpet, the same image still may."""


def judge(refined: RefinedFit, stated: Floats) -> Findings:
    """Raises RefusedError at the first check that fails. `stated` is (views, 3), as `refined.poses` is."""
    views = refined.model.views
    # The image with the most lines comes first. It led the search, so if it is at fault the others cannot fit either.
    for index in sorted(range(len(views)), key=lambda index: -len(views[index].points)):
        image = f"image {index + 1}" if len(views) > 1 else "the image"
        _check_lines_lie_on_markings(refined, index, image)
        _check_markings_are_seen(refined, index, image)
        _check_pose_is_as_stated(refined.poses[index], stated[index], image)

    inliers_per_marking = np.bincount(refined.fit.matches[refined.inliers, MARKING].astype(int))
    markings = int(np.sum(inliers_per_marking >= _MIN_MARKING_POINTS))
    _check_field_has_stated_proportions(refined, stated, markings)
    _check_distance_grows_outwards(refined)
    uncertainty = _check_uncertainty(refined, markings)
    return Findings(*_held_out_errors(refined), uncertainty, float(refined.inliers.mean()))


def check_on_field(stated: Floats, field: Field) -> None:
    for x, y, _ in stated:
        if abs(x) > field.length / 2 + OFF_FIELD or abs(y) > field.width / 2 + OFF_FIELD:
            raise RefusedError(f"the position {x:g}, {y:g} is off the field; give it in metres from the centre spot")


def assumptions(poses: Floats, mirrored: bool) -> tuple[str, ...]:
    """The statements that no check can test from these (views, 3) poses, because the field is symmetric."""
    on_axis = np.abs(poses[:, :2]) < _NEAR_AXIS
    assumed = {
        f"the image is {'' if mirrored else 'not '}mirrored": on_axis.any(axis=1).all(),
        "front and back are as stated": on_axis.all(),
    }
    return tuple(what for what, hidden in assumed.items() if hidden)


def _check_lines_lie_on_markings(refined: RefinedFit, index: int, image: str) -> None:
    share = refined.inliers[refined.model.view_slices[index]].mean()
    if share < _MIN_INLIERS:
        raise LinesMismatchError(
            f"only {share:.0%} of the lines in {image} fit the field at the stated pose; {_CHECK_INPUT}"
        )


def _check_markings_are_seen(refined: RefinedFit, index: int, image: str) -> None:
    """Markings count by their length in the image. Those that are hidden, or too far away to show, do not count."""
    view, mapping = refined.model.views[index], refined.model.view_mapping(refined.fit.parameters, index)
    expected = project_markings(refined.model.field, partial(mapping.field_to_pixels, refined.poses[index]))
    cells = (expected.pixels + 0.5) / view.carpet.scale
    in_image = ((cells >= 0) & (cells < view.carpet.mask.shape[::-1])).all(axis=1)
    in_view = in_image & (expected.widths > _MIN_VISIBLE_WIDTH * view.pixel_scale)
    seen = cKDTree(view.points[:, :2]).query(expected.pixels[in_view])[0] < 1.5 * INLIER_TOLERANCE * view.pixel_scale
    columns, rows = cells[in_view].astype(int).T
    missing = ~seen & (cv2.erode(view.carpet.mask.view(np.uint8), np.ones((2, 2), np.uint8))[rows, columns] > 0)
    share = expected.lengths[in_view] @ missing / (expected.lengths[in_view] @ (missing | seen) + 1e-9)
    if share > _MAX_MISSING:
        raise LinesMismatchError(
            f"{image} shows bare carpet where {share:.0%} of the field's lines should be; {_CHECK_INPUT}"
        )


def _check_pose_is_as_stated(found: Floats, stated: Floats, image: str) -> None:
    if (distance := math.dist(found[:2], stated[:2])) > _MAX_DISPLACEMENT:
        raise RefusedError(
            f"the lines in {image} put the robot at x {found[0]:.2f} m, y {found[1]:.2f} m, which is {distance:.2f} m "
            "from the stated pose; check the pose and the field"
        )
    if abs(turn := wrap_angle(found[2] - stated[2])) > _MAX_FOUND_TURN:
        raise RefusedError(
            f"{image} is turned by {turn:.2f} rad from the stated pose; check the heading, or set 'mount_yaw' if the "
            "camera is mounted that way"
        )


def _check_field_has_stated_proportions(refined: RefinedFit, stated: Floats, markings: int) -> None:
    odds = _log_odds_of_another_field(refined, stated)
    if odds > _MAX_OTHER_FIELD_ODDS:
        raise RefusedError(
            "the lines in the image do not have the proportions of the stated field; check the field's name, or "
            "measure the field and correct its file"
        )
    displacement = np.hypot(*(refined.poses - stated)[:, :2].T).max()
    poor = odds > _FEW_MAX_ODDS or refined.largest_shift > _FEW_MAX_SHIFT or displacement > _FEW_MAX_DISPLACEMENT
    if markings <= _FEW_MARKINGS and poor:
        raise RefusedError(
            f"too few lines fit to tell whether the field and the pose are as stated ({markings} markings, which "
            f"suit them poorly); {_MORE_LINES}"
        )


def _log_odds_of_another_field(refined: RefinedFit, stated: Floats) -> float:
    """The log of how much likelier the lines are on a field with other proportions than on the stated one.

    Fields are nearly scaled copies of each other, and the mirror's model can bend one into another until nine points
    in ten fit. But the straightness of the lines fixes the mirror by itself, up to scale. So the fit is repeated with
    every marking free to shift sideways. On the right field, that gains nothing.
    """
    model, stretch = refined.model, refined.stretch_deviation
    other_shifts = [share * model.field.length for share in _OTHER_FIELD_SHIFTS]
    loose = priors.rough_prior(model, stated, stretch, other_shifts[0])
    fit = gauss_newton(model.linearise, refined.fit.parameters, loose, _OTHER_FIELD_TOLERANCES)
    fields = [(1.0, priors.marking_shifts(model, shift)) for shift in (priors.usual_shift(model), *other_shifts)]
    blocks = priors.optics(stretch), priors.free_forms(), priors.placements(stated, refined.poses), fields
    stated_field, *other_fields = log_evidence(fit, blocks).max(axis=(0, 1, 2))
    return float(max(other_fields) - stated_field)


def _check_distance_grows_outwards(refined: RefinedFit) -> None:
    used = (PROFILE_RADII > 0.3) & (refined.outermost_radius > PROFILE_RADII)  # The robot's body hides the middle.
    if (np.diff(np.arctan2(PROFILE_RADII, refined.mapping.profile)[used]) <= 0).any():
        raise LinesMismatchError(f"the lines fit only a mirror that folds back on itself; {_CHECK_INPUT}")


def _check_uncertainty(refined: RefinedFit, markings: int) -> float:
    """The mapping's uncertainty in metres. One marking is always refused, and so are two without the carpet's edge."""
    far = refined.supported_range[1]
    if markings < 4:  # They may all be near, with most of the field beyond them.
        far = max(far, refined.model.field.farthest_corner(refined.poses))
    uncertainty = refined.uncertainty(far)
    if (
        (markings >= 4 and uncertainty <= _MAX_UNCERTAINTY)
        or (markings >= 2 and refined.has_far_edge and uncertainty <= _MAX_UNCERTAINTY_WITH_EDGE)
        or (markings == 3 and uncertainty <= _MAX_UNCERTAINTY_OF_THREE)
    ):
        return uncertainty
    raise RefusedError(
        f"too few lines fit to fix the mapping ({markings} markings, uncertain by {100 * uncertainty:.0f} cm); "
        + _MORE_LINES
    )


def _held_out_errors(refined: RefinedFit) -> tuple[float, float]:
    """In pixels and in metres. They are reported, but no check depends on them."""
    offsets = refined.model.points[:, :2] - refined.mapping.centre
    sectors = (np.arctan2(*offsets.T) % math.tau / math.tau * _SECTORS).astype(int)
    residuals = refined.fit.held_out_residuals(refined.average.likeliest, sectors % _FOLDS)
    return median_errors(residuals, refined.fit.matches, refined.inliers)
