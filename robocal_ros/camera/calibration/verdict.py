"""The reasons for which a calibration is refused. Each check raises a RefusedError."""

import math

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.camera.calibration.single_camera import STRETCH, with_modes
from robocal_ros.camera.calibration.uncertainty import camera_covariances
from robocal_ros.errors import RefusedError
from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.lens import FX, FY

MIN_VIEWS = 4  # Three views fix a lens with something to spare, and one is left out to test it.
_MIN_TILT = math.radians(8)  # Between two of the boards. Parallel boards cannot tell focal length from distance.
_MAX_ERROR = 1 / 400  # Of the image's diagonal, or 2 px at 640x480. Usable views have far less noise.
_MAX_FOCAL_DEVIATION = 0.03  # Of the focal length. Distances measured with the lens are off by the same share.
_ROBUST_FIT_LENIENCY = 3.0  # Times that deviation for the robust fit, which has more parameters than the final one.
_MAX_STRETCH = 0.03  # Of the board's aspect ratio. Printers stretch a page by up to about 1 %.
# The factor by which a real stretch lowers the error. With few points or little tilt, a false one only trades itself
# against the pixels' aspect ratio, and gains almost nothing.
_MIN_STRETCH_GAIN = 1.3
_TILT_ADVICE = "add views with the board tilted 30 degrees or so to the left, right, up and down"


def check_robust_fit(fit: BundleFit, size: tuple[int, int]) -> None:
    check_count(len(np.unique(fit.seen.view)), "the points fit a rigid board in")
    check_tilt(fit)
    check_error(fit.error, size)
    check_focal_length(fit.bundle.lenses[0], camera_covariances(fit)[0], _ROBUST_FIT_LENIENCY)
    _check_stretch(fit)


def check_count(views: int, what: str = "the target was found in") -> None:
    if views < MIN_VIEWS:
        raise RefusedError(f"too few views: {what} {views}, and {MIN_VIEWS} are needed; 10 to 20 are better")


def check_tilt(fit: BundleFit) -> None:
    normals = fit.bundle.rig_from_target[np.unique(fit.seen.view), :, 2]
    if (normals @ normals.T).min() > math.cos(_MIN_TILT):
        raise RefusedError(f"all views show the board at one angle, which leaves the focal length open; {_TILT_ADVICE}")


def check_error(error: float, size: tuple[int, int]) -> None:
    if not error <= (limit := _MAX_ERROR * math.hypot(*size)):
        raise RefusedError(
            f"the lens model misses the points by {error:.1f} px, over the limit of {limit:.1f}; use the default model "
            "and method, a flat board of the stated size, and sharp views at one zoom and focus"
        )


def check_focal_length(lens: Floats, covariance: Floats, leniency: float = 1.0) -> None:
    share = np.sqrt(np.abs(covariance.diagonal()[[FX, FY]] / lens[[FX, FY]] ** 2)).max()
    if not share <= leniency * _MAX_FOCAL_DEVIATION:
        raise RefusedError(
            f"the views are too nearly at one angle, or too far away: the focal length is uncertain by {share:.0%}; "
            + _TILT_ADVICE
        )


def _check_stretch(fit: BundleFit) -> None:
    half_width = np.ptp(fit.bundle.points, axis=0).max() / 2
    ratio = (half_width - fit.bundle.warp[STRETCH]) / (half_width + fit.bundle.warp[STRETCH])
    if abs(ratio - 1) > _MAX_STRETCH and with_modes(fit, STRETCH).solved().error > _MIN_STRETCH_GAIN * fit.error:
        raise RefusedError(
            f"the target's size is given wrong: its rows are {ratio:.3f} times as far apart as stated, against its "
            "columns; correct the row pitch, or print it without stretching"
        )
