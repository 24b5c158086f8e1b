"""Compiles the calibration's kernels, or loads them from the cache, by calibrating from a drawn field."""

import numpy as np

from robocal_ros.field_lines.projection import draw_markings
from robocal_ros.files.documents import read_field
from robocal_ros.overhead.calibration.calibrate import calibrate
from robocal_ros.overhead.calibration.settings import OverheadCalibrationSettings


def warm_up() -> None:
    field = read_field("ssl_div_b")
    carpet = np.full((300, 400, 3), (50, 110, 40), np.uint8)
    bgr = draw_markings(carpet, field, lambda metres: 40 * metres + (200, 150), colour=(230, 230, 230))
    settings = OverheadCalibrationSettings(height=6.0)
    calibrate(bgr, field, settings, calibrate(bgr, field, settings).lens)
