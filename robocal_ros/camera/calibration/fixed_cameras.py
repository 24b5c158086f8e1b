"""Cameras that are fixed in a room, from a board that is too small in their images to show each lens by itself."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.camera.calibration import verdict
from robocal_ros.camera.calibration.calibrate import Board, View, about_camera, observations
from robocal_ros.camera.calibration.initial_guess import ROUGH_ERROR, initial_bundle, with_best_poses
from robocal_ros.camera.calibration.multi_camera import board_samples, join_cameras
from robocal_ros.camera.calibration.single_camera import SingleCamera
from robocal_ros.camera.calibration.uncertainty import camera_covariances
from robocal_ros.errors import RefusedError
from robocal_ros.geometry.adjustment import FreeParameters, adjust
from robocal_ros.geometry.bundle import Observations
from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.held_out import PointSamples, rms
from robocal_ros.geometry.lens import FISHEYE, FX, FY
from robocal_ros.geometry.lens_choice import best_model, plausible_models
from robocal_ros.geometry.lens_models import MODELS, LensModel
from robocal_ros.geometry.rigid import compose, invert, nearest_rotation

_FISHEYE_COST = 0.7  # Of a perspective lens's cost. A fisheye must fit this much better, as small boards fit both.

# Boards that lie level at known heights, as on a table. The heights fix the focal length, as tilts otherwise do.
_SLIDING = np.array([False, False, True, True, True, False])  # A level board can turn about z, and move in x and y.
_LEVELLING_ERROR = 3.0  # Pixels. Larger residuals lose weight, since forcing the boards level moves their points.
_MAX_ERROR_GROWTH = 2.0  # Times the error with free boards. More means that they are not level at these heights.
_TOLERATED_ERROR = 1 / 3000  # Of the image's diagonal. It is allowed on top of that, for very clean images.
_MAX_ASPECT_ERROR = 0.015  # Of fx / fy. Wrong heights can fit just as well, but only with pixels that are not square.


class FixedCameras(NamedTuple):
    lenses: Floats  # (cameras, PACKED).
    camera_from_rig: Floats  # (cameras, 3, 4).
    sizes: Sequence[tuple[int, int]]
    samples: PointSamples
    outliers: int


def fixed_cameras(
    views: Sequence[View], board: Board, sizes: Sequence[tuple[int, int]], heights: Floats
) -> FixedCameras:
    """`heights` has the metres of each view if the board lay level, and is empty if the board was held up.

    Level boards give a frame with z up and its origin below the first point. Otherwise the frame is the first camera's.
    """
    singles = []
    for camera, size in enumerate(sizes):
        with about_camera(camera, len(sizes)):
            seen, moments = observations([view[camera] for view in views], board.points)
            verdict.check_count(len(moments))
            fit = _rough_fit(seen, board.points, size)
            if len(heights):
                _check_heights(heights[moments])
                fit = _fit_level(fit, heights[moments])
                fit = _in_frame(fit, fit.bundle.camera_from_rig[0])
        model = MODELS["fisheye2" if fit.bundle.lenses[0, FISHEYE] else "radial"]
        singles.append(SingleCamera(replace(fit, free=FreeParameters((model,))), size, seen, moments))
    fit = joined = join_cameras(singles, board.symmetries)
    if len(heights):
        fit = _fit_level(joined, heights[: len(joined.bundle.rig_from_target)]).solved()
        _check_level(fit, joined, sizes[0])
    # No sizes are given: making a lens invertible in corners that the board never reached would cost accuracy.
    fit, held = best_model(fit, (), plausible_models(fit))
    if len(heights):
        fit = _with_origin_below_first_board(fit)
    else:
        verdict.check_tilt(fit)
        for camera, covariance in enumerate(camera_covariances(fit)):
            with about_camera(camera, len(sizes)):
                verdict.check_focal_length(fit.bundle.lenses[camera], covariance)
    verdict.check_error(rms(held.nominal), max(sizes))
    outliers = sum(len(single.offered.pixel) for single in singles) - len(fit.seen.pixel)
    return FixedCameras(fit.bundle.lenses, fit.bundle.camera_from_rig, sizes, board_samples(fit, held), outliers)


def _rough_fit(seen: Observations, points: Floats, size: tuple[int, int]) -> BundleFit:
    """With only a focal length and k1, of a perspective lens or of a fisheye."""
    trials = []
    for fisheye in (False, True):
        free = FreeParameters((LensModel("rough", (0,), fisheye, matrix=((FX, FY),)),))
        start = with_best_poses(initial_bundle(seen, points, size, fisheye), seen)
        trials.append(BundleFit(with_best_poses(adjust(start, seen, free, ROUGH_ERROR, steps=10), seen), seen, free))
    perspective_cost, fisheye_cost = (trial.bundle.equations(seen, ROUGH_ERROR).cost for trial in trials)
    return trials[1] if fisheye_cost < _FISHEYE_COST * perspective_cost else trials[0]


def first_shared_view(views: Sequence[View], board: Board) -> Complexes:
    """(points, cameras) pixels of the first of the views that most cameras have. NaN where a point is not seen."""
    view = max(views, key=lambda view: sum(map(bool, view)))
    pixels = np.full((len(board.points), len(view)), np.nan, complex)
    for column, sighting in zip(pixels.T, view, strict=True):
        if sighting:
            column[sighting.ids] = sighting.pixels
    return pixels


def _fit_level(fit: BundleFit, heights: Floats) -> BundleFit:
    """Solved with the boards, which are roughly parallel already, level at (views,) metres. Up is to the cameras."""
    used = np.unique(fit.seen.view)
    poses = fit.bundle.rig_from_target[used]
    up = np.median(poses[:, :, 2], axis=0)
    up *= -np.sign(np.median(poses[:, :, 3] @ up)) / np.linalg.norm(up)
    across = np.cross(up, poses[0, :, 0])
    rotation = nearest_rotation(np.array([np.cross(across, up), across, up]))
    fit = _in_frame(fit, np.column_stack([rotation, (0, 0, np.median(heights[used] - poses[:, :, 3] @ up))]))
    poses = fit.bundle.rig_from_target.copy()
    poses[:, :, :3] = nearest_rotation(poses[:, :, :3] * [[1, 1, 0], [1, 1, 0], [0, 0, 0]])
    poses[:, 2, 3] = heights
    free = FreeParameters(fit.free.lenses, tuple(range(len(fit.bundle.lenses))), np.tile(_SLIDING, (len(poses), 1)))
    return BundleFit(replace(fit.bundle, rig_from_target=poses), fit.seen, free).solved(_LEVELLING_ERROR)


def _with_origin_below_first_board(fit: BundleFit) -> BundleFit:
    first = fit.bundle.rig_from_target[fit.seen.view.min()]
    (cosine, sine), _, _, (x, y) = first[:2].T
    return _in_frame(fit, invert(np.array([[cosine, -sine, 0, x], [sine, cosine, 0, y], [0, 0, 1, 0]])))


def _in_frame(fit: BundleFit, new_from_old: Floats) -> BundleFit:
    cameras = compose(fit.bundle.camera_from_rig, invert(new_from_old))
    poses = compose(new_from_old, fit.bundle.rig_from_target)
    return replace(fit, bundle=replace(fit.bundle, camera_from_rig=cameras, rig_from_target=poses))


def _check_heights(heights: Floats) -> None:
    if (np.unique(heights, return_counts=True)[1] > 1).sum() < 2:
        raise RefusedError("its boards all lie in one plane, or all but one; show two or more at each of two heights")


def _check_level(fit: BundleFit, free_boards: BundleFit, size: tuple[int, int]) -> None:
    limit = _MAX_ERROR_GROWTH * free_boards.error + _TOLERATED_ERROR * math.hypot(*size)
    aspect_error = np.abs(fit.bundle.lenses[:, FX] / fit.bundle.lenses[:, FY] - 1).max()
    if not (fit.error < limit and aspect_error < _MAX_ASPECT_ERROR):
        raise RefusedError(
            "the boards do not lie level at the stated heights; check the heights, their order and the target's size"
        )
