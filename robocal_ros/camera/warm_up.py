"""Compiles this capability's kernels by using them once, on drawings of targets."""

import cv2
import numpy as np

from robocal_ros.camera.calibration.calibrate import calibrate, observations
from robocal_ros.camera.calibration.initial_guess import bundle_with_lens
from robocal_ros.camera.paper.population import Reprojection
from robocal_ros.camera.settings import CameraCalibrationSettings
from robocal_ros.camera.targets.find import find_target
from robocal_ros.camera.targets.printable import draw_target
from robocal_ros.camera.targets.target import Sighting, parse_target
from robocal_ros.geometry.lens import project_points
from robocal_ros.geometry.lens_models import MODELS, ideal_lens
from robocal_ros.geometry.rigid import apply, updated_poses


def warm_up() -> None:
    for text in ("circles:5x4:1", "chessboard:5x4:1"):
        target = parse_target(text)
        find_target(cv2.GaussianBlur(draw_target(target, 40), (0, 0), 1), target)
    size, rng = (640, 480), np.random.default_rng(0)
    lens, ids = ideal_lens(500, size), np.arange(len(target.points))
    poses = updated_poses(np.array([np.eye(3, 4)] * 6), rng.normal((0, 0, 0, -2, -1.5, 9), 0.4, (6, 6)))
    views = [
        [Sighting(ids, project_points(lens, points - (x, 0, 0)) + rng.normal(0, 0.1, len(ids))) for x in (0, 1)]
        for points in apply(poses, target.points)
    ]
    calibrate(views, target, [size] * 2, CameraCalibrationSettings(method="default", model="radial", seed=0))
    seen, _ = observations([view[0] for view in views], target.points)
    objective = Reprojection(bundle_with_lens(lens, seen, target.points), seen, MODELS["radial"])
    objective(lens[None, objective.places])
