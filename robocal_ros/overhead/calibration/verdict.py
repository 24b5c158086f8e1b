"""Whether a fit deserves to be used. Each check looks for one way of being wrong."""

import math

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.errors import RefusedError
from robocal_ros.field_lines.fit import derivatives
from robocal_ros.field_lines.misses import pixels_per_metre
from robocal_ros.geometry.camera import floor_pixels
from robocal_ros.overhead.calibration.cover import ON_MARKING
from robocal_ros.overhead.calibration.model import AXIS_U, HEIGHT, OBLONG
from robocal_ros.overhead.calibration.refine import Fitted
from robocal_ros.overhead.calibration.result import Findings

_LEAST_ON_FIELD, _LEAST_OF_ALL = 0.7, 0.4
"""Of the lines on the field, and of all in the image, that must lie on a marking. The rest are cables, other games'
lines, goals and barriers."""
_MOST_BARE = 0.3
"""Of the markings in plain view: one long line of a quarter's six may be missing."""
_MOST_SWAPPED = 0.06
"""Lines may be missing, and there may be others; but both at once are the sign of another field. This share of the
length may be both, beyond one missing marking."""
_MOST_LOST, _NEARBY = 0.02, 0.07
"""The share of the length that may be missing beside a stray line; and what counts as beside, in field lengths."""
_SEEN = 25
"""Units of length from which a marking counts as seen."""
_FEWEST, _FEWEST_WITH_CORNERS = 5, 3
"""Markings. Any four lines fit some camera, so only a fifth proves anything."""
_MOST_ERROR = 1.0, 0.015
"""Pixels and metres; the held-out error must exceed both to be refused."""
_MOST_OBLONG, _MOST_OFF_AXIS = 0.012, 0.15
"""Of the pixels' sides, and in half diagonals from the image's middle. A lens beyond these stands in for a field with
other proportions."""
_CROPPED, _PROOF = 0.075, 3
"""Half diagonals from the middle within which a whole image has its axis; and the standard deviations that prove."""
_WIDEST = 0.27
"""The shortest focal length, in half diagonals: 150 degrees of view."""
_MOST_UNCERTAIN = 0.02
"""Metres, the root mean square over the field in view: about a ball's radius."""
_HEIGHT_DOUBT = 0.03
"""Of the height. It moves a robot 4 m from below a camera 6 m up by 3 mm."""
_ROBOT_HEIGHT, _GRID = 0.15, 24
_TILES, _FOLDS = 100, 5
"""For the held-out error the image is cut into squares of this many units, and every fifth is left out in turn."""
CHECK_FIELD = "check the field's name or the sizes in its file"
_CHECK_VIEW = f"{CHECK_FIELD}, and that enough of it is in view"
MORE_LINES = "let the camera see more of the field, or give 'corners'"


def check_match(fitted: Fitted, has_corners: bool) -> None:
    """Raises RefusedError unless the lines in the image are this field's."""
    cover = fitted.cover
    found, stray, bare = cover.found.sum() + 1e-9, cover.stray.sum(), cover.bare.sum()
    mismatch = "the lines in the image do not match the field"
    if found < _LEAST_ON_FIELD * (found + stray) or found < _LEAST_OF_ALL * (found + stray + cover.beside):
        share = found / (found + stray + cover.beside)
        raise RefusedError(f"{mismatch}: at best {share:.0%} of them lie on its markings; {_CHECK_VIEW}")
    if misplaced := _misplaced(fitted):
        raise RefusedError(f"{mismatch}: {misplaced}; {_CHECK_VIEW}")
    if bare > _MOST_BARE * (found + bare) or min(stray, bare - cover.bare.max()) > _MOST_SWAPPED * found:
        raise RefusedError(
            f"{mismatch}: {bare / (found + bare):.0%} of its markings in view are missing; {_CHECK_VIEW}"
        )
    if not _has_proportions(fitted):
        raise RefusedError(
            f"{mismatch}: they have other proportions; {CHECK_FIELD}, or give the lens if the image is cropped"
        )
    markings = int(np.sum(cover.found > _SEEN * fitted.model.view.unit))
    if markings < (_FEWEST_WITH_CORNERS if has_corners else _FEWEST):
        raise RefusedError(f"too few field lines are in view to prove a calibration ({markings}); {MORE_LINES}")


def proves_crop(fitted: Fitted) -> bool:
    """Whether the lines by themselves put the axis off the middle."""
    off_axis, doubt = _bounded(fitted, slice(AXIS_U, OBLONG))
    return off_axis - doubt > _CROPPED


def excludes_crop(fitted: Fitted) -> bool:
    return sum(_bounded(fitted, slice(AXIS_U, OBLONG))) < _CROPPED


def check_height(fitted: Fitted, stated: float) -> None:
    """For a fit that left the height to the lines. They must fix it if none is `stated`, and else not contradict it."""
    doubt = math.sqrt(fitted.covariance[HEIGHT, HEIGHT])
    if not stated and doubt > _HEIGHT_DOUBT:
        raise RefusedError(
            "the camera looks too straight down for the lines to tell its height from its focal length; measure from "
            "the floor to the lens and give that as 'height' (--height METRES), or give the camera's calibrated lens"
        )
    if stated and abs(math.log(fitted.height / stated)) > 2 * _HEIGHT_DOUBT + 4 * doubt:
        raise RefusedError(
            f"the lines put the camera {fitted.height:.2f} m above the floor, not {stated:g} m; check the height, the "
            "field's sizes and any given lens"
        )


def judge(fitted: Fitted) -> Findings:
    """Raises RefusedError unless the camera is known well enough wherever it sees the field."""
    view, fit, cover = fitted.model.view, fitted.fit, fitted.cover
    count, (column, row) = len(view.points), (view.points[:, :2] // (_TILES * view.unit)).astype(int).T
    folds = np.pad((column + 2 * row) % _FOLDS, (0, len(fit.weights) - count), constant_values=_FOLDS)
    shifted = fit.jacobian[:, fitted.model.count :] @ fitted.shifts  # the error is from the field as its file has it
    misses = np.abs(fit.held_out_misses(fitted.prior, folds) - shifted)[:count][cover.on]
    per_metre = pixels_per_metre(fit.matches[:count][cover.on])
    error, ground_error = float(np.median(misses)), float(np.median(misses / per_metre))
    if error > _MOST_ERROR[0] and ground_error > _MOST_ERROR[1]:
        raise RefusedError(
            f"the lines in the image miss the field's by {error:.1f} px ({1e3 * ground_error:.0f} mm); {CHECK_FIELD}, "
            "and for a very wide lens give its calibration"
        )
    if not fitted.model.lens and fitted.camera.lens.matrix[0, 0] < _WIDEST * view.radius:
        raise RefusedError(f"no lens sees this much of the field from {fitted.height:.2f} m; check the height")
    uncertainty = _uncertainty(fitted)
    if not uncertainty <= _MOST_UNCERTAIN:
        raise RefusedError(
            f"too few field lines are in view to fix the camera (uncertain by {1e3 * uncertainty:.0f} mm); let it see "
            "more of the field, or give its calibrated lens"
        )
    found = cover.found.sum()
    explained, missing = found / (found + cover.stray.sum()), cover.bare.sum() / (found + cover.bare.sum())
    return Findings(
        error=error, ground_error=ground_error, uncertainty=uncertainty, explained=explained, missing=missing
    )


def _has_proportions(fitted: Fitted) -> bool:
    """Where the axis is free, the lines must prove them."""
    if fitted.model.cropped:
        return sum(_bounded(fitted, slice(OBLONG, OBLONG + 1))) <= _MOST_OBLONG
    axis, oblong = fitted.parameters[AXIS_U:OBLONG], fitted.parameters[OBLONG : OBLONG + 1]
    return bool(np.linalg.norm(axis) <= _MOST_OFF_AXIS and np.linalg.norm(oblong) <= _MOST_OBLONG)


def _bounded(fitted: Fitted, which: slice) -> tuple[float, float]:
    """The length of some parameters, and the most by which it may be wrong."""
    variance = np.abs(np.diag(fitted.covariance)[which]).max()
    return float(np.linalg.norm(fitted.parameters[which])), _PROOF * math.sqrt(variance)


def _misplaced(fitted: Fitted) -> str:
    """Names the marking that is most out of place, if any is. The fit follows a near one and loses a far one."""
    cover = fitted.cover
    lost = np.minimum(cover.stray, cover.bare)
    lost *= (lost > cover.found / 2) & (cover.offsets < _NEARBY * fitted.field.length)
    if lost.sum() > _MOST_LOST * cover.found.sum():
        worst, metres = lost.argmax(), cover.offsets[lost.argmax()]
    elif (metres := np.abs(fitted.shifts).max()) > ON_MARKING:
        worst = np.abs(fitted.shifts).argmax()
    else:
        return ""
    return f"{_named(fitted.lines.markings[worst])} is seen about {100 * metres:.0f} cm away"


def _uncertainty(fitted: Fitted) -> float:
    model, on_lines = fitted.model, fitted.model.view.points[fitted.cover.on, :2][::100]
    pixels = floor_pixels(fitted.camera, fitted.field.grid(_GRID))
    pixels = np.vstack([pixels[np.isfinite(pixels[:, 0])], on_lines])
    moves = derivatives(lambda each, at: model.ground(each, at, _ROBOT_HEIGHT), fitted.parameters, pixels)
    return math.sqrt(np.einsum("pnk,pq,qnk->", moves, fitted.covariance, moves) / len(pixels))


def _named(marking: Floats) -> str:
    x, y, radius, along_x, along_y, _ = marking
    if radius:
        return f"its arc of radius {radius:.2f} m about {x:.2f}, {y:.2f}"
    return f"its line at y = {y:.2f} m" if abs(along_x) > abs(along_y) else f"its line at x = {x:.2f} m"
