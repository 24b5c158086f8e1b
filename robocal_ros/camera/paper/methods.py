"""Calibration as the paper does it: one model, a flat board, every point, and no refinement afterwards."""

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.camera.calibration.single_camera import SingleCamera
from robocal_ros.camera.calibration.uncertainty import camera_covariances
from robocal_ros.camera.paper.population import OPTIMISERS, evolve
from robocal_ros.camera.paper.zhang import closed_form
from robocal_ros.camera.settings import CameraCalibrationSettings
from robocal_ros.geometry.adjustment import FreeParameters, adjust
from robocal_ros.geometry.bundle import Bundle, Observations
from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.held_out import HeldOut, held_out
from robocal_ros.geometry.lens_models import MODELS

_FOLDS = 4  # Of the cross-validation. They are few, because each costs a whole search.


def fit_by_named_method(camera: SingleCamera, settings: CameraCalibrationSettings) -> tuple[BundleFit, HeldOut, Floats]:
    """The fit to all points of the views that the robust fit kept, its held-out errors, and its covariances."""
    seen = camera.offered.only(np.isin(camera.offered.view, camera.fit.seen.view))
    optimiser = OPTIMISERS.get(settings.method)  # Zhang's method has none: it goes on by least squares.
    model = MODELS.get(settings.model, MODELS["pinhole" if optimiser else "radial"])
    free = FreeParameters((model,))
    start = closed_form(seen, camera.fit.bundle.points, camera.size)

    def refit(subset: Observations) -> Bundle:
        return evolve(start, subset, model, optimiser, settings.seed)[0] if optimiser else adjust(start, subset, free)

    fit = BundleFit(refit(seen), seen, free)
    held = held_out(seen, refit, _FOLDS)
    # A search that got stuck in one fold must not make the lens look uncertain.
    return fit, held, camera_covariances(fit, None if optimiser else held)
