"""Compiles this capability's kernels by using them once, on a drawing of a field."""

import cv2
import numpy as np

from robocal_ros.files.documents import read_field
from robocal_ros.omni.calibration.calibrate import PosedImage, calibrate
from robocal_ros.omni.calibration.view import mirror_view
from robocal_ros.omni.localisation.locate import Locator
from robocal_ros.omni.localisation.obstacles import ObstacleScanner
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping
from robocal_ros.omni.paper.method import paper_problem
from robocal_ros.omni.pictures import overlay
from robocal_ros.omni.settings import MirrorCalibrationSettings


def warm_up() -> None:
    field, pose = read_field("msl_12x8"), np.array([3.0, 1.0, 0.0])
    mapping = Mapping((240.0, 240.0), 200.0, 0.6 - 0.48 * PROFILE_RADII**2)
    carpet = cv2.circle(np.full((480, 480, 3), (40, 120, 40), np.uint8), (240, 240), 40, (0, 0, 0), cv2.FILLED)
    bgr = overlay(carpet, mapping, pose, field, colour=(255, 255, 255))
    calibration = calibrate([PosedImage(bgr, tuple(pose))], field, MirrorCalibrationSettings.model_validate({}))
    locator = Locator(calibration, field)
    seen = locator.see(bgr)
    locator.locate(seen)
    ObstacleScanner(mapping, bgr.shape).scan(bgr, seen.carpet, locator.clear_from)
    problem = paper_problem(mirror_view(bgr), field, pose, True, 0.0, mapping)
    problem.objective(problem.lower[None], 1.0)
