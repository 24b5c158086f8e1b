"""Why a fitted overhead camera is refused. Each check looks for one way of being wrong, and raises RefusedError."""

import math
from functools import partial

import numpy as np

from robocal_ros.errors import RefusedError
from robocal_ros.field_lines.findings import Findings, median_errors, position_variances
from robocal_ros.field_lines.fit import ground_derivatives
from robocal_ros.geometry.camera import floor_pixels
from robocal_ros.overhead.calibration import orientation
from robocal_ros.overhead.calibration.coverage import MAX_MARKING_OFFSET
from robocal_ros.overhead.calibration.model import AXIS_U, HEIGHT, STRETCH
from robocal_ros.overhead.calibration.refine import CameraFit
from robocal_ros.overhead.calibration.settings import OverheadCalibrationSettings

# The lines match the field. Shares are of lengths in the image.
_MIN_FOUND_ON_FIELD = 0.7  # Share of the lines on the field that lie on a marking. Others are cables and other games'.
_MIN_FOUND_IN_IMAGE = 0.4  # The same share of all lines in the image, among which are goals and barriers.
_MAX_MISSING = 0.3  # Share of the markings in plain view. One long line of a quarter's six may be missing.
# Share of the found lines, beyond one missing marking. Lines may be missing, and lines may be stray; but both at once
# are the sign of another field.
_MAX_MISSING_AND_STRAY = 0.06
_MAX_MISPLACED = 0.02  # Share of the found lines that may be missing where a stray line runs nearby.
_NEARBY = 0.07  # Share of the field's length. A stray line that is farther from a marking has nothing to do with it.
_MIN_MARKING_LENGTH = 25  # Reference pixels of found line, from which a marking counts as seen.
_MIN_MARKINGS = 5  # Any four lines fit some camera, so only a fifth proves anything.
_MIN_MARKINGS_WITH_CORNERS = 3  # Given corners already say which line is which.

# The lens is a real one. Beyond these limits, it stands in for a field with other proportions.
_MAX_STRETCH = 0.012  # The share by which the sides of a pixel differ.
_MAX_OFF_AXIS = 0.15  # Half diagonals between the optical axis and the middle of the image.
_CROP_OFFSET = 0.075  # The same. An image whose axis is proved to lie farther out has been cropped.
_PROOF = 3  # Standard deviations that count as a proof.
_MIN_FOCAL = 0.27  # Half diagonals. It gives 150 degrees of view.

# The camera is accurate
_MAX_HEIGHT_DEVIATION = 0.03  # Share of the height. It moves a robot 4 m from below a camera 6 m up by 3 mm.
_MAX_PIXEL_ERROR = 1.0  # Pixels of held-out error. A coarse image may exceed the next limit, if it keeps this one.
_MAX_GROUND_ERROR = 0.015  # Metres of held-out error. A fine image may exceed the last limit, if it keeps this one.
_MAX_UNCERTAINTY = 0.02  # Metres, as the root mean square over the field in view. It is about a ball's radius.
_ROBOT_HEIGHT = 0.15  # Metres. The uncertainty is that of a robot's pattern, which depends on the camera's height.
_TILE = 100  # Reference pixels. The held-out error leaves out whole squares, as neighbouring points err together.
_FOLDS = 5  # Every fifth square is left out in turn.

CHECK_FIELD = "check the field's name or the sizes in its file"
MORE_LINES = "let the camera see more of the field, or give 'corners'"
_CHECK_VIEW = f"{CHECK_FIELD}, and that enough of it is in view"
_MISMATCH = "the lines in the image do not match the field"


def check_lines_match_field(fitted: CameraFit, settings: OverheadCalibrationSettings) -> None:
    coverage = fitted.coverage
    found, stray = coverage.found.sum() + 1e-9, coverage.stray.sum()
    share_of_image = found / (found + stray + coverage.off_field)
    if found < _MIN_FOUND_ON_FIELD * (found + stray) or share_of_image < _MIN_FOUND_IN_IMAGE:
        raise RefusedError(f"{_MISMATCH}: at best {share_of_image:.0%} of them lie on its markings; {_CHECK_VIEW}")
    if misplaced := _misplaced_marking(fitted):
        raise RefusedError(f"{_MISMATCH}: {misplaced}; {_CHECK_VIEW}")
    missing_and_stray = min(stray, coverage.missing.sum() - coverage.missing.max())
    if coverage.missing_share > _MAX_MISSING or missing_and_stray > _MAX_MISSING_AND_STRAY * found:
        raise RefusedError(
            f"{_MISMATCH}: {coverage.missing_share:.0%} of its markings in view are missing; {_CHECK_VIEW}"
        )
    if not _has_real_lens(fitted):
        raise RefusedError(
            f"{_MISMATCH}: they have other proportions; {CHECK_FIELD}, or give the lens if the image is cropped"
        )
    markings = int(np.sum(coverage.found > _MIN_MARKING_LENGTH * fitted.model.view.pixel_scale))
    if markings < (_MIN_MARKINGS_WITH_CORNERS if settings.corners else _MIN_MARKINGS):
        raise RefusedError(f"too few field lines are in view to prove a calibration ({markings}); {MORE_LINES}")


def check_place(fitted: CameraFit, settings: OverheadCalibrationSettings, ambiguous: bool) -> None:
    """The lines must fit the field in one place only, and that must be the stated part."""
    if ambiguous:
        raise RefusedError(f"too few field lines are in view: they fit the field in two places; {MORE_LINES}")
    if not orientation.shows_part(fitted.camera, fitted.field, settings):
        seen = orientation.part_seen(fitted.camera, fitted.field)
        raise RefusedError(
            f"the image shows the part '{seen}' of the field, not '{settings.part}'; check "
            "'part' and 'x_towards' (seen from above, +y is a quarter turn anticlockwise from +x)"
        )


def check_height(fitted: CameraFit, stated: float) -> None:
    """For a fit that left the height to the lines. They must fix it if none is `stated`, and else not contradict it."""
    deviation = math.sqrt(fitted.covariance[HEIGHT, HEIGHT])
    if not stated and deviation > _MAX_HEIGHT_DEVIATION:
        raise RefusedError(
            "the camera looks too straight down for the lines to tell its height from its focal length; measure from "
            "the floor to the lens and give that as 'height' (--height METRES), or give the camera's calibrated lens"
        )
    if stated and abs(math.log(fitted.height / stated)) > 2 * _MAX_HEIGHT_DEVIATION + 4 * deviation:
        raise RefusedError(
            f"the lines put the camera {fitted.height:.2f} m above the floor, not {stated:g} m; check the height, the "
            "field's sizes and any given lens"
        )


def check_accuracy(fitted: CameraFit) -> Findings:
    """The camera must be known well enough wherever it sees the field."""
    pixel_error, ground_error = _held_out_errors(fitted)
    if pixel_error > _MAX_PIXEL_ERROR and ground_error > _MAX_GROUND_ERROR:
        raise RefusedError(
            f"the lines in the image miss the field's by {pixel_error:.1f} px ({1e3 * ground_error:.0f} mm); "
            f"{CHECK_FIELD}, and for a very wide lens give its calibration"
        )
    if not fitted.model.lens and fitted.camera.lens.matrix[0, 0] < _MIN_FOCAL * fitted.model.view.half_diagonal:
        raise RefusedError(f"no lens sees this much of the field from {fitted.height:.2f} m; check the height")
    uncertainty = _uncertainty(fitted)
    if not uncertainty <= _MAX_UNCERTAINTY:
        raise RefusedError(
            f"too few field lines are in view to fix the camera (uncertain by {1e3 * uncertainty:.0f} mm); let it see "
            "more of the field, or give its calibrated lens"
        )
    found = fitted.coverage.found.sum()
    return Findings(pixel_error, ground_error, uncertainty, float(found / (found + fitted.coverage.stray.sum())))


def proves_crop(fitted: CameraFit) -> bool:
    """Whether the lines by themselves put the optical axis far from the middle of the image."""
    off_axis, margin = _size_and_margin(fitted, slice(AXIS_U, STRETCH))
    return off_axis - margin > _CROP_OFFSET


def excludes_crop(fitted: CameraFit) -> bool:
    return sum(_size_and_margin(fitted, slice(AXIS_U, STRETCH))) < _CROP_OFFSET


def _has_real_lens(fitted: CameraFit) -> bool:
    """In a cropped image the axis may be anywhere, so there the lines must prove that the pixels are square."""
    if fitted.model.cropped:
        return sum(_size_and_margin(fitted, slice(STRETCH, STRETCH + 1))) <= _MAX_STRETCH
    axis, stretch = fitted.parameters[AXIS_U:STRETCH], fitted.parameters[STRETCH : STRETCH + 1]
    return bool(np.linalg.norm(axis) <= _MAX_OFF_AXIS and np.linalg.norm(stretch) <= _MAX_STRETCH)


def _size_and_margin(fitted: CameraFit, which: slice) -> tuple[float, float]:
    """The norm of some parameters, and the most by which it may be wrong."""
    variance = np.abs(np.diag(fitted.covariance)[which]).max()
    return float(np.linalg.norm(fitted.parameters[which])), _PROOF * math.sqrt(variance)


def _misplaced_marking(fitted: CameraFit) -> str:
    """Describes the marking that is most out of place, if any is.

    The fit shifts a marking that is a little out of place. One that is farther out is missing, beside a stray line.
    """
    coverage = fitted.coverage
    lost = np.minimum(coverage.stray, coverage.missing)
    lost *= (lost > coverage.found / 2) & (coverage.stray_offsets < _NEARBY * fitted.field.length)
    if lost.sum() > _MAX_MISPLACED * coverage.found.sum():
        worst = lost.argmax()
        metres = coverage.stray_offsets[worst]
    elif (metres := np.abs(fitted.shifts).max()) > MAX_MARKING_OFFSET:
        worst = np.abs(fitted.shifts).argmax()
    else:
        return ""
    x, y, radius, along_x, along_y, _ = fitted.lines.markings[worst]
    line = f"line at y = {y:.2f} m" if abs(along_x) > abs(along_y) else f"line at x = {x:.2f} m"
    marking = f"arc of radius {radius:.2f} m about {x:.2f}, {y:.2f}" if radius else line
    return f"its {marking} is seen about {100 * metres:.0f} cm away"


def _held_out_errors(fitted: CameraFit) -> tuple[float, float]:
    """In pixels and in metres, from the markings as the field file has them. Given corners are a fold of their own."""
    view, fit = fitted.model.view, fitted.fit
    column, row = (view.points[:, :2] // (_TILE * view.pixel_scale)).astype(int).T
    folds = np.pad((column + 2 * row) % _FOLDS, (0, len(fit.weights) - len(view.points)), constant_values=_FOLDS)
    from_shifts = fit.jacobian[:, fitted.model.count :] @ fitted.shifts
    residuals = fit.held_out_residuals(fitted.prior, folds) - from_shifts
    return median_errors(residuals, fit.matches, fitted.coverage.inliers)


def _uncertainty(fitted: CameraFit) -> float:
    on_grid = floor_pixels(fitted.camera, fitted.field.grid(orientation.GRID))
    on_lines = fitted.model.view.points[fitted.coverage.inliers, :2][::100]
    pixels = np.vstack([on_grid[np.isfinite(on_grid[:, 0])], on_lines])
    derivatives = ground_derivatives(partial(fitted.model.ground, height=_ROBOT_HEIGHT), fitted.parameters, pixels)
    return math.sqrt(position_variances(derivatives, fitted.covariance).mean())
