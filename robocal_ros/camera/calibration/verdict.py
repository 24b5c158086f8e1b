"""The reasons for which a calibration is refused."""

import math
from dataclasses import replace

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.camera.calibration.single_camera import STRETCH
from robocal_ros.camera.calibration.uncertainty import camera_covariances
from robocal_ros.errors import RefusedError
from robocal_ros.geometry.adjustment import adjust, without_warp
from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.held_out import rms
from robocal_ros.geometry.lens import FX, FY

FEWEST_VIEWS = 4
"""Three fix a lens with something to spare, and one is left out to prove it."""

_LEAST_TILT = math.radians(8)
_MOST_FOCAL_DEVIATION = 0.03
"""Of the focal length."""
_MOST_STRETCH = 0.03
"""Printers stretch a page by up to about 1 %."""
_STRETCH_GAIN = 1.3
_WORST_ERROR = 1 / 400
"""Of the image's diagonal: 2 px at 640x480."""
_TILT = "add views with the board tilted 30 degrees or so to the left, right, up and down"


def check_count(views: int, what: str = "the target was found in") -> None:
    if views < FEWEST_VIEWS:
        raise RefusedError(f"too few views: {what} {views}, and {FEWEST_VIEWS} are needed; 10 to 20 are better")


def check_survey(fit: BundleFit, size: tuple[int, int]) -> None:
    check_count(len(np.unique(fit.seen.view)), "the points fit a rigid board in")
    check_tilt(fit)
    check_error(rms(fit.bundle.residuals(fit.seen)), size)
    check_focal_length(fit.bundle.lenses[0], camera_covariances(fit)[0], 3.0)
    half_width = np.ptp(fit.bundle.points, axis=0).max() / 2
    ratio = (half_width - fit.bundle.warp[STRETCH]) / (half_width + fit.bundle.warp[STRETCH])
    if abs(ratio - 1) > _MOST_STRETCH and _needs_stretch(fit):
        raise RefusedError(
            f"the target's size is given wrong: its rows are {ratio:.3f} times as far apart as stated, against its "
            "columns; correct the row pitch, or print it without stretching"
        )


def check_tilt(fit: BundleFit) -> None:
    normals = fit.bundle.rig_from_target[np.unique(fit.seen.view), :, 2]
    if (normals @ normals.T).min() > math.cos(_LEAST_TILT):
        raise RefusedError(f"all views show the board at one angle, which leaves the focal length open; {_TILT}")


def _needs_stretch(fit: BundleFit) -> bool:
    """With few points or little tilt, a stretch trades itself against the pixels' aspect, and gains next to nothing."""
    plain = adjust(without_warp(fit.bundle), fit.seen, replace(fit.free, modes=STRETCH))
    return rms(plain.residuals(fit.seen)) > _STRETCH_GAIN * rms(fit.bundle.residuals(fit.seen))


def check_error(error: float, size: tuple[int, int]) -> None:
    if not error <= (limit := _WORST_ERROR * math.hypot(*size)):
        raise RefusedError(
            f"the lens model misses the points by {error:.1f} px, over the limit of {limit:.1f}; use the default model "
            "and method, a flat board of the stated size, and sharp views at one zoom and focus"
        )


def check_focal_length(lens: Floats, covariance: Floats, leniency: float = 1.0) -> None:
    share = np.sqrt(np.abs(covariance.diagonal()[[FX, FY]] / lens[[FX, FY]] ** 2)).max()
    if not share <= leniency * _MOST_FOCAL_DEVIATION:
        raise RefusedError(
            f"the views are too nearly at one angle, or too far away: the focal length is uncertain by {share:.0%}; "
            + _TILT
        )
