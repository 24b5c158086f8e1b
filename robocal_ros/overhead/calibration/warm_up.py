"""Compiles the calibration's kernels, or loads them from the cache, by calibrating from a drawn field."""

import cv2
import numpy as np

from robocal_ros.files.documents import read_field
from robocal_ros.overhead.calibration.calibrate import calibrate
from robocal_ros.overhead.calibration.settings import OverheadCalibrationSettings

_SIZE, _PIXELS_PER_METRE, _HEIGHT = (400, 300), 40, 6.0


def warm_up() -> None:
    field, bgr = read_field("ssl_div_b"), np.full((*_SIZE[::-1], 3), (50, 110, 40), np.uint8)
    curves = [np.rint(_PIXELS_PER_METRE * curve + np.divide(_SIZE, 2)) for curve in field.polylines(0.2)]
    cv2.polylines(bgr, [curve.astype(np.int32) for curve in curves], False, (230, 230, 230), 1, cv2.LINE_AA)
    settings = OverheadCalibrationSettings(height=_HEIGHT)
    calibrate(bgr, field, settings, calibrate(bgr, field, settings).lens)
