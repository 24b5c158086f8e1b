"""Cameras that are fixed in a room, from a board that is too small in their images to show each lens by itself."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.camera.calibration import verdict
from robocal_ros.camera.calibration.calibrate import Board, View, observations
from robocal_ros.camera.calibration.initial_guess import initial_bundle, with_best_poses
from robocal_ros.camera.calibration.level_boards import check_heights, check_level, from_first_board, levelled, moved
from robocal_ros.camera.calibration.multi_camera import agreed, board_samples
from robocal_ros.camera.calibration.uncertainty import camera_covariances
from robocal_ros.files.storage import errors_about
from robocal_ros.geometry.adjustment import FreeParameters, adjust
from robocal_ros.geometry.bundle import Observations
from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.held_out import PointSamples, rms
from robocal_ros.geometry.lens import FISHEYE, FX, FY
from robocal_ros.geometry.lens_choice import best_model, plausible_models
from robocal_ros.geometry.lens_models import MODELS, LensModel

_ROUGH = [LensModel("rough", (0,), fisheye, ((FX, FY),)) for fisheye in (False, True)]
_FISHEYE_GAIN = 0.7
"""A rough fisheye is taken if its cost is below this share of the other's."""


class FixedCameras(NamedTuple):
    lenses: Floats
    camera_from_rig: Floats
    sizes: Sequence[tuple[int, int]]
    samples: PointSamples
    outliers: int


def fixed_cameras(
    views: Sequence[View], board: Board, sizes: Sequence[tuple[int, int]], heights: Floats
) -> FixedCameras:
    """`heights` has one for each view if the board lay level, and is empty if it was held up.

    Level boards give a frame with z up and its origin below the first point; else it is the first camera's.
    """
    fits, numbers = [], []
    for camera, size in enumerate(sizes):
        with errors_about(f"camera {camera + 1}"):
            seen, own = observations([view[camera] for view in views], board.points)
            verdict.check_count(len(own))
            fit = _rough(seen, board.points, size)
            if len(heights):
                check_heights(heights[own])
                fit = levelled(fit, heights[own])
                fit = moved(fit, fit.bundle.camera_from_rig[0])
        model = MODELS["fisheye2" if fit.bundle.lenses[0, FISHEYE] else "radial"]
        fits.append(replace(fit, free=FreeParameters((model,))))
        numbers.append(own)
    fit = agreed(fits, numbers, board.turns, sizes)
    if len(heights):
        loose, fit = fit, levelled(fit, heights[: len(fit.bundle.rig_from_target)]).solved()
        check_level(fit, loose, sizes[0])
    # Bending a lens to reach corners that the board never did would cost accuracy in the volume.
    fit, held = best_model(fit, (), plausible_models(fit))
    if len(heights):
        fit = from_first_board(fit)
    else:
        verdict.check_tilt(fit)
        for camera, covariance in enumerate(camera_covariances(fit)):
            with errors_about(f"camera {camera + 1}"):
                verdict.check_focal_length(fit.bundle.lenses[camera], covariance)
    verdict.check_error(rms(held.nominal), max(sizes))
    outliers = sum(len(each.seen.pixel) for each in fits) - len(fit.seen.pixel)
    return FixedCameras(fit.bundle.lenses, fit.bundle.camera_from_rig, sizes, board_samples(fit, held), outliers)


def _rough(seen: Observations, points: Floats, size: tuple[int, int]) -> BundleFit:
    trials = []
    for model in _ROUGH:
        start, free = with_best_poses(initial_bundle(seen, points, size, model.fisheye), seen), FreeParameters((model,))
        trials.append(BundleFit(with_best_poses(adjust(start, seen, free, scale=2.0, steps=10), seen), seen, free))
    plain, fisheye = (trial.bundle.equations(seen, 2.0).cost for trial in trials)
    return trials[fisheye < _FISHEYE_GAIN * plain]


def first_shared_view(views: Sequence[View], board: Board) -> Complexes:
    """(points, cameras) pixels of the first of the views that most cameras have."""
    view = max(views, key=lambda view: sum(map(bool, view)))
    pixels = np.full((len(board.points), len(view)), np.nan, complex)
    for column, sighting in zip(pixels.T, view, strict=True):
        if sighting:
            column[sighting.ids] = sighting.pixels
    return pixels
