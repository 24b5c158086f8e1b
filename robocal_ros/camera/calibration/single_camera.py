"""One camera's lens: which observations to trust, whether the board is warped, and which model predicts best."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Floats, Ints
from robocal_ros.camera.calibration.initial_guess import ROUGH_ERROR, initial_bundle, with_best_poses
from robocal_ros.geometry.adjustment import FreeParameters, adjust
from robocal_ros.geometry.bundle import POSE, Observations
from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.held_out import clearly_better, rms
from robocal_ros.geometry.lens_choice import best_model, convert_fit, possible_models
from robocal_ros.geometry.lens_models import MODELS

# The robust fit
_FINE_ERROR = 1.0  # Pixels. Once the warp is fitted too, larger residuals are suspect and lose weight.

# The board's warp
STRETCH = 3  # Index of the warp mode that makes the board wider and less high.
_MODE_COUNTS = 2, 3, 5  # Tried in turn: the two bows; also the twist; also the stretch and the shear.
_MIN_WARP_GAIN = 0.005  # Of the held-out error. A warp that gains less is not worth its parameters.
# For these shares by which a warp lowers the error, the shares by which it may raise the error on the nominal board.
# A warp that gains little and loses much has only taken over a part of the lens's distortion.
_ALLOWED_LOSS = (0.0, 0.2, 0.4, 0.5), (0.002, 0.03, 0.03, 10.0)


class SingleCamera(NamedTuple):
    """A camera that was fitted by itself."""

    fit: BundleFit
    size: tuple[int, int]
    offered: Observations  # With the outliers.
    moments: Ints  # For each of its views, the number of that moment among those of all cameras.
    warp_bias: Floats = np.zeros(POSE)  # How the lens would change with a warp that was likely, but was not taken.


def warp_modes(points: Floats) -> Floats:
    """(5, points, 3), of size 1 at the board's edge: bows along x and y, a twist, and a printer's stretch and shear."""
    low, high = points[:, :2].min(axis=0), points[:, :2].max(axis=0)
    x, y = ((2 * points[:, :2] - low - high) / (high - low).max()).T
    bow_x, bow_y = 1 - (x / x.max()) ** 2, 1 - (y / y.max()) ** 2
    zero = np.zeros_like(x)
    modes = np.array([[zero, zero, bow_x], [zero, zero, bow_y], [zero, zero, x * y], [x, -y, zero], [y, x, zero]])
    return modes.swapaxes(1, 2).copy()


def robust_fit(seen: Observations, points: Floats, size: tuple[int, int]) -> BundleFit:
    """A fit without the outliers. Lens and board are flexible, so that a model's faults do not pass for outliers."""
    free = FreeParameters((MODELS["fisheye"],))  # Its four terms can imitate any other lens.
    bundle = with_best_poses(adjust(initial_bundle(seen, points, size, fisheye=True), seen, free, ROUGH_ERROR), seen)
    modes = warp_modes(points)
    bundle = replace(bundle, modes=modes, warp=np.zeros(len(modes)))
    fit = BundleFit(bundle, seen, replace(free, modes=len(modes))).solved(_FINE_ERROR)
    starts = [fit, *(convert_fit(fit, model) for model in possible_models(fit, [MODELS["rational"]]))]
    trials = [start.solved(_FINE_ERROR) for start in starts]
    return min(trials, key=lambda trial: trial.bundle.equations(seen, _FINE_ERROR).cost).without_outliers()


def choose_model_and_warp(camera: SingleCamera, model_name: str) -> SingleCamera:
    """With the simplest fit that no other clearly beats on left-out views. The model's name may be 'auto'."""
    models = [MODELS[model_name]] if model_name in MODELS else possible_models(camera.fit, MODELS.values())
    best, best_held = best_model(with_modes(camera.fit, 0), [camera.size], models)
    for count in _MODE_COUNTS:
        trial = with_modes(best, count).solved()
        held = trial.held_out()
        if not clearly_better(held, best_held, best.seen, _MIN_WARP_GAIN):
            continue
        gain = 1 - rms(held.warped) / rms(best_held.warped)
        loss = rms(held.nominal) / rms(best_held.nominal) - 1
        if loss < np.interp(gain, *_ALLOWED_LOSS):
            best, best_held = trial, held
        camera = camera._replace(warp_bias=(trial.bundle.lenses - best.bundle.lenses)[0, :POSE])
    if best.free.modes:  # With the warp, another model may be the best.
        best, _ = best_model(with_modes(camera.fit, best.free.modes), [camera.size], models)
    return camera._replace(fit=best)


def with_modes(fit: BundleFit, count: int) -> BundleFit:
    """A start for fitting the first `count` warp modes, from a flat board."""
    return replace(fit, bundle=fit.bundle.without_warp(), free=replace(fit.free, modes=count))
