"""From sightings of a target to calibrated cameras that have proved themselves."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Protocol

import numpy as np

from robocal_ros.arrays import Floats, Ints
from robocal_ros.camera.calibration import verdict
from robocal_ros.camera.calibration.multi_camera import board_samples, join
from robocal_ros.camera.calibration.result import CameraCalibration, describe_camera
from robocal_ros.camera.calibration.single_camera import best_lens, survey
from robocal_ros.camera.calibration.uncertainty import camera_covariances
from robocal_ros.camera.paper.population import OPTIMISERS, evolve
from robocal_ros.camera.paper.zhang import closed_form
from robocal_ros.camera.settings import CameraCalibrationSettings
from robocal_ros.camera.targets.target import Sighting
from robocal_ros.errors import SettingError
from robocal_ros.files.storage import errors_about
from robocal_ros.geometry.adjustment import FreeParameters, adjust
from robocal_ros.geometry.bundle import POSE, Bundle, Observations
from robocal_ros.geometry.fit import FEWEST_POINTS, BundleFit
from robocal_ros.geometry.held_out import HeldOut, held_out
from robocal_ros.geometry.lens_models import MODELS

View = Sequence[Sighting | None]
"""What each camera saw at one moment."""

_POPULATION_FOLDS = 4
"""Each costs a whole search."""


class Board(Protocol):
    """A `Target`, or any other flat set of points."""

    @property
    def points(self) -> Floats: ...

    @property
    def turns(self) -> Sequence[Ints]: ...


def calibrate(
    views: Sequence[View], board: Board, sizes: Sequence[tuple[int, int]], settings: CameraCalibrationSettings
) -> CameraCalibration:
    """Calibrate one camera for each of the `sizes`, or raise a RefusedError."""
    several = len(sizes) > 1
    if several and settings.method != "default":
        raise SettingError(f"the method '{settings.method}' calibrates one camera; use the default for several")
    fits, numbers, offered = [], [], []
    for camera, size in enumerate(sizes):
        with errors_about(f"camera {camera + 1}") if several else nullcontext():
            seen, own = observations([view[camera] for view in views], board.points)
            verdict.check_count(len(own))
            surveyed = survey(seen, board.points, size)
            verdict.check_survey(surveyed, size)
        fits.append(best_lens(surveyed, size, settings.model) if settings.method == "default" else surveyed)
        numbers.append(own)
        offered.append(seen)
    if settings.method == "default":
        fit = join(fits, numbers, board.turns, sizes, settings.model == "auto") if several else fits[0]
        held = fit.held_out()
    else:
        whole_views = offered[0].only(np.isin(offered[0].view, fits[0].seen.view))
        fit, held = _by_named_method(whole_views, board.points, sizes[0], settings)
    cameras = []
    # A search that got stuck in one fold would pass for views that leave the lens open.
    for camera, covariance in enumerate(camera_covariances(fit, None if settings.method in OPTIMISERS else held)):
        covariance[:POSE, :POSE] += np.outer(fits[camera].doubt, fits[camera].doubt)
        cameras.append(
            describe_camera(fit, held, camera, sizes[camera], covariance, offered[camera], fits[camera].rivals)
        )
        with errors_about(f"camera {camera + 1}") if several else nullcontext():
            verdict.check_error(cameras[-1].error, sizes[camera])
            verdict.check_focal_length(fit.bundle.lenses[camera], covariance)
    warp = float(np.linalg.norm(fit.bundle.true_points - board.points, axis=1).max())
    return CameraCalibration(tuple(cameras), settings.method, warp, board_samples(fit, held) if several else None)


def observations(sightings: Sequence[Sighting | None], points: Floats) -> tuple[Observations, Ints]:
    """One camera's usable sightings as views numbered from 0, and where in `sightings` each of those is."""
    usable = {place: s for place, s in enumerate(sightings) if s is not None and fixes_a_pose(s, points)}
    view = np.arange(len(usable)).repeat([len(sighting.ids) for sighting in usable.values()])
    ids = np.concatenate([np.empty(0, int), *(sighting.ids for sighting in usable.values())])
    pixels = np.concatenate([np.empty(0, complex), *(sighting.pixels for sighting in usable.values())])
    return Observations(np.zeros_like(view), view, ids, pixels), np.array(list(usable), int)


def fixes_a_pose(sighting: Sighting, points: Floats) -> bool:
    """Part of a ChArUco board may be too little, or all but one of its points on a line."""
    if len(sighting.ids) < FEWEST_POINTS:
        return False
    spanned, extents, _ = np.linalg.svd(points[sighting.ids] + np.array([0, 0, np.ptp(points)]), full_matrices=False)
    return bool(extents[2] > 1e-6 * extents[0] and np.square(spanned).sum(axis=1).max() < 0.999)


def _by_named_method(
    seen: Observations, points: Floats, size: tuple[int, int], settings: CameraCalibrationSettings
) -> tuple[BundleFit, HeldOut]:
    """As the paper does it: one model, a flat board, every point, and no polishing."""
    model = MODELS.get(settings.model, MODELS["radial" if settings.method == "zhang" else "pinhole"])
    free, start = FreeParameters((model,)), closed_form(seen, points, size)

    def refit(some: Observations) -> Bundle:
        if settings.method == "zhang":
            return adjust(start, some, free)
        return evolve(start, some, model, OPTIMISERS[settings.method], settings.seed)[0]

    return BundleFit(refit(seen), seen, free), held_out(seen, refit, _POPULATION_FOLDS)
