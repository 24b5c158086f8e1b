"""From sightings of a target to calibrated cameras, with their errors on views that they were not fitted to."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from robocal_ros.arrays import Floats, Ints
from robocal_ros.camera.calibration import verdict
from robocal_ros.camera.calibration.multi_camera import board_samples, join_cameras, refine_rig
from robocal_ros.camera.calibration.result import CalibratedCamera, CameraCalibration
from robocal_ros.camera.calibration.single_camera import SingleCamera, choose_model_and_warp, robust_fit
from robocal_ros.camera.calibration.uncertainty import camera_covariances
from robocal_ros.camera.settings import CameraCalibrationSettings
from robocal_ros.camera.targets.target import BoardPoints, Sighting, Target
from robocal_ros.errors import SettingError
from robocal_ros.files.storage import errors_about
from robocal_ros.geometry.bundle import Observations
from robocal_ros.geometry.fit import MIN_POINTS

View = Sequence[Sighting | None]  # What each camera saw at one moment.
Board = Target | BoardPoints


def calibrate(
    views: Sequence[View], board: Board, sizes: Sequence[tuple[int, int]], settings: CameraCalibrationSettings
) -> CameraCalibration:
    """Calibrate one camera for each (width, height) in `sizes`, or raise a RefusedError.

    Each view holds a sighting, or None, for each camera. Poses are in the first camera's optical frame, in metres.
    """
    several = len(sizes) > 1
    if several and settings.method != "default":
        raise SettingError(f"the method '{settings.method}' calibrates one camera; use the default for several")

    # 1. Fit each camera alone, to find the outliers and to refuse views that cannot fix a lens.
    singles = [_fit_alone(views, camera, board, sizes) for camera in range(len(sizes))]

    if settings.method == "default":
        # 2. Choose each lens's model, and the board's warp, by cross-validation.
        singles = [choose_model_and_warp(single, settings.model) for single in singles]
        # 3. Solve several cameras together, with their poses.
        fit = singles[0].fit
        if several:
            fit = refine_rig(join_cameras(singles, board.symmetries), sizes, may_add_terms=settings.model == "auto")
        # 4. Measure the error on left-out views, and the uncertainty of the parameters.
        held = fit.held_out()
        covariances = camera_covariances(fit, held)
    else:
        from robocal_ros.camera.paper.methods import fit_by_named_method

        fit, held, covariances = fit_by_named_method(singles[0], settings)

    # 5. Refuse a result that predicts badly or is too uncertain.
    cameras = [CalibratedCamera.of(single, fit, held, n, covariances[n]) for n, single in enumerate(singles)]
    for number, camera in enumerate(cameras):
        with about_camera(number, len(cameras)):
            verdict.check_error(camera.error, camera.size)
            verdict.check_focal_length(camera.lens, camera.covariance)
    warp = float(np.linalg.norm(fit.bundle.true_points - board.points, axis=1).max())
    return CameraCalibration(tuple(cameras), settings.method, warp, board_samples(fit, held) if several else None)


def _fit_alone(views: Sequence[View], camera: int, board: Board, sizes: Sequence[tuple[int, int]]) -> SingleCamera:
    with about_camera(camera, len(sizes)):
        seen, moments = observations([view[camera] for view in views], board.points)
        verdict.check_count(len(moments))
        fit = robust_fit(seen, board.points, sizes[camera])
        verdict.check_robust_fit(fit, sizes[camera])
    return SingleCamera(fit, sizes[camera], seen, moments)


def about_camera(camera: int, cameras: int) -> AbstractContextManager[None]:
    """Puts the camera's number in front of a refusal, if there are several cameras."""
    return errors_about(f"camera {camera + 1}") if cameras > 1 else nullcontext()


def observations(sightings: Sequence[Sighting | None], points: Floats) -> tuple[Observations, Ints]:
    """One camera's usable sightings as views numbered from 0, and the index in `sightings` of each of those views."""
    usable = {index: each for index, each in enumerate(sightings) if each is not None and fixes_a_pose(each, points)}
    view = np.arange(len(usable)).repeat([len(sighting.ids) for sighting in usable.values()])
    ids = np.concatenate([np.empty(0, int), *(sighting.ids for sighting in usable.values())])
    pixels = np.concatenate([np.empty(0, complex), *(sighting.pixels for sighting in usable.values())])
    return Observations(np.zeros_like(view), view, ids, pixels), np.array(list(usable), int)


def fixes_a_pose(sighting: Sighting, points: Floats) -> bool:
    """False for a part of a ChArUco board that has too few points, or has all but one of them on a line."""
    if len(sighting.ids) < MIN_POINTS:
        return False
    homogeneous = points[sighting.ids] + np.array([0, 0, np.ptp(points)])
    left, singular_values, _ = np.linalg.svd(homogeneous, full_matrices=False)
    leverages = np.square(left).sum(axis=1)  # The only point off a line has a leverage of 1.
    return bool(singular_values[2] > 1e-6 * singular_values[0] and leverages.max() < 0.999)
