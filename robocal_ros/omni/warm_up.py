"""Compiles this capability's kernels, or loads them from the cache, by using them once on a drawing of a field."""

from functools import partial

import cv2
import numpy as np

from robocal_ros.field_lines.projection import draw_markings
from robocal_ros.files.documents import read_field
from robocal_ros.omni.calibration.calibrate import PosedImage, calibrate
from robocal_ros.omni.localisation.locate import Locator
from robocal_ros.omni.localisation.obstacles import ObstacleScanner
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping
from robocal_ros.omni.settings import MirrorCalibrationSettings


def warm_up() -> None:
    """Every kernel, with those of the paper's method."""
    from robocal_ros.omni.paper.method import compile_kernels

    warm_up_defaults()
    compile_kernels()


def warm_up_defaults() -> None:
    """The kernels of the default calibration and of the localiser."""
    field = read_field("msl_12x8")
    pose = np.array([3.0, 1.0, 0.0])
    mapping = Mapping((240.0, 240.0), 200.0, 0.6 - 0.48 * PROFILE_RADII**2)
    carpet = cv2.circle(np.full((480, 480, 3), (40, 120, 40), np.uint8), (240, 240), 40, (0, 0, 0), cv2.FILLED)
    bgr = draw_markings(carpet, field, partial(mapping.field_to_pixels, pose), colour=(255, 255, 255))
    calibration = calibrate([PosedImage(bgr, tuple(pose))], field, MirrorCalibrationSettings.model_validate({}))
    locator = Locator(calibration, field)
    seen = locator.see(bgr)
    locator.locate(seen)
    ObstacleScanner(mapping, bgr.shape).scan(bgr, seen.carpet, locator.clear_from)
