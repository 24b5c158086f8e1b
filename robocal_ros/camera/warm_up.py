"""Compiles this capability's kernels by using them once, on made-up views."""

import cv2
import numpy as np

from robocal_ros.camera.calibration.calibrate import View, calibrate, observations
from robocal_ros.camera.calibration.initial_guess import bundle_with_lens
from robocal_ros.camera.settings import CameraCalibrationSettings
from robocal_ros.camera.targets.artwork import draw_target
from robocal_ros.camera.targets.find import find_target
from robocal_ros.camera.targets.target import Sighting, parse_target
from robocal_ros.geometry.lens import project_points
from robocal_ros.geometry.lens_models import MODELS, ideal_lens
from robocal_ros.geometry.rigid import IDENTITY, apply, updated_poses

_SIZE = 640, 480
_LENS = ideal_lens(500, _SIZE)
_BOARD = parse_target("chessboard:5x4:1")


def warm_up_calibrator() -> None:
    """The kernels that find targets, and those of the default method."""
    for target in (parse_target("circles:5x4:1"), _BOARD):
        find_target(cv2.GaussianBlur(draw_target(target, 40), (0, 0), 1), target)
    calibrate(_stereo_views(), _BOARD, [_SIZE] * 2, CameraCalibrationSettings(method="default", model="radial", seed=0))


def warm_up() -> None:
    """All kernels, with the paper's."""
    from robocal_ros.camera.paper.population import Reprojection

    warm_up_calibrator()
    seen, _ = observations([view[0] for view in _stereo_views()], _BOARD.points)
    objective = Reprojection(bundle_with_lens(_LENS, seen, _BOARD.points), seen, MODELS["radial"])
    objective(_LENS[None, objective.places])


def _stereo_views() -> list[View]:
    rng = np.random.default_rng(0)
    ids = np.arange(len(_BOARD.points))
    poses = updated_poses(np.array([IDENTITY] * 6), rng.normal((0, 0, 0, -2, -1.5, 9), 0.4, (6, 6)))
    return [
        [Sighting(ids, project_points(_LENS, points - (x, 0, 0)) + rng.normal(0, 0.1, len(ids))) for x in (0, 1)]
        for points in apply(poses, _BOARD.points)
    ]
