"""One camera's lens: which observations to trust, whether the board is warped, and which model predicts best."""

from dataclasses import replace

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.camera.calibration.initial_guess import initial_bundle, with_best_poses
from robocal_ros.geometry.adjustment import FreeParameters, adjust, without_warp
from robocal_ros.geometry.bundle import POSE, Observations
from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.held_out import clearly_better, rms
from robocal_ros.geometry.lens_choice import best_model, convert_fit, possible_models
from robocal_ros.geometry.lens_models import MODELS

STRETCH = 3
"""The place, among the board's modes, of the one that widens it and makes it less high."""

_WARPS = 2, 3, 5
"""The numbers of modes that are tried."""
_LEAST_WARP_GAIN = 0.005
_FLAT_LOSS = (0.0, 0.2, 0.4, 0.5), (0.002, 0.03, 0.03, 10.0)
"""By what share a warp lowers the error, against by what share it may raise the error on the nominal board.

A warp that gains little and loses much has traded itself against the lens. One that gains much is real.
"""


def board_modes(points: Floats) -> Floats:
    """Per metre at the board's edge: a bow along x, one along y, a twist, and a printer's stretch and shear."""
    low, high = points[:, :2].min(axis=0), points[:, :2].max(axis=0)
    x, y = ((2 * points[:, :2] - low - high) / (high - low).max()).T
    bow_x, bow_y, no = 1 - (x / x.max()) ** 2, 1 - (y / y.max()) ** 2, np.zeros_like(x)
    return np.array([[no, no, bow_x], [no, no, bow_y], [no, no, x * y], [x, -y, no], [y, x, no]]).swapaxes(1, 2).copy()


def survey(seen: Observations, points: Floats, size: tuple[int, int]) -> BundleFit:
    """A flexible fit without the outliers, so that a model that is too stiff cannot blame its faults on the data."""
    free = FreeParameters((MODELS["fisheye"],))  # its four terms can imitate any other lens
    bundle = with_best_poses(adjust(initial_bundle(seen, points, size, True), seen, free, scale=2.0), seen)
    modes = board_modes(points)
    fit = BundleFit(replace(bundle, modes=modes, warp=np.zeros(len(modes))), seen, replace(free, modes=len(modes)))
    fit = replace(fit, bundle=adjust(fit.bundle, seen, fit.free, scale=1.0))
    trials = [fit, *(convert_fit(fit, model) for model in possible_models(fit, [MODELS["rational"]]))]
    trials = [replace(trial, bundle=adjust(trial.bundle, seen, trial.free, scale=1.0)) for trial in trials]
    return min(trials, key=lambda trial: trial.bundle.equations(seen, 1.0).cost).without_outliers()


def best_lens(surveyed: BundleFit, size: tuple[int, int], name: str) -> BundleFit:
    """The simplest fit that no other clearly beats on views that it has not seen."""
    models = [MODELS[name]] if name in MODELS else possible_models(surveyed, MODELS.values())
    best, error = best_model(_with_modes(surveyed, 0), [size], models)
    doubt = best.doubt
    for count in _WARPS:
        trial = _with_modes(best, count).solved()
        tried = trial.held_out()
        if not clearly_better(tried.warped, error.warped, best.seen, _LEAST_WARP_GAIN):
            continue
        gain, loss = 1 - rms(tried.warped) / rms(error.warped), rms(tried.nominal) / rms(error.nominal) - 1
        if loss < np.interp(gain, *_FLAT_LOSS):
            best, error = trial, tried
        doubt = (trial.bundle.lenses - best.bundle.lenses)[0, :POSE]
    if best.free.modes:
        best = best_model(_with_modes(surveyed, best.free.modes), [size], models)[0]
    return replace(best, doubt=doubt)


def _with_modes(fit: BundleFit, count: int) -> BundleFit:
    return replace(fit, bundle=without_warp(fit.bundle), free=replace(fit.free, modes=count))
