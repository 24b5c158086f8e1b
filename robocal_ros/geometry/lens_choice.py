"""Choosing among lens models by how well they predict what they were not fitted to."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.held_out import HeldOut, clearly_better, rms
from robocal_ros.geometry.lens_models import MODELS, LensModel, convert_lens, widest_angle

_FISHEYE_ONLY_ANGLE = math.radians(80)  # From the axis. Only a fisheye model can show points further out.
_WIDE_ANGLE = math.radians(40)  # From the axis. With sparse data within it, flexible models only fit the noise.
_MIN_GAIN = 0.015  # Of the error, to change the ROS distortion model. Not every node reads more than plumb_bob.


def best_model(
    start: BundleFit, sizes: Sequence[tuple[int, int]], models: Sequence[LensModel]
) -> tuple[BundleFit, HeldOut]:
    """The fit with the first of `models` that no later one clearly beats. All cameras get the same model.

    Unless `sizes` is empty, the lenses are kept invertible out to the corners of such (width, height) images.
    """
    fits = [convert_fit(start, model).solved().with_invertible_lenses(sizes) for model in models]
    errors = [fit.held_out() for fit in fits]
    best = 0
    for trial in range(1, len(models)):
        other_ros_model = models[trial].with_all_terms().name != models[best].with_all_terms().name
        if clearly_better(errors[trial], errors[best], start.seen, _MIN_GAIN if other_ros_model else 0.0):
            best = trial
    by_model = {model.name: rms(error.nominal) for model, error in zip(models, errors, strict=True)}
    return replace(fits[best], errors_by_model=by_model), errors[best]


def possible_models(fit: BundleFit, models: Iterable[LensModel]) -> list[LensModel]:
    """Those of the `models` that can show all the points that were seen."""
    narrow = max(_widest_angles(fit)) < _FISHEYE_ONLY_ANGLE
    return [model for model in models if model.fisheye or narrow]


def plausible_models(fit: BundleFit) -> list[LensModel]:
    """The models that are worth trying on sparse data."""
    wide = max(_widest_angles(fit)) > _WIDE_ANGLE
    return possible_models(fit, (model for model in MODELS.values() if wide or not model.flexible))


def convert_fit(fit: BundleFit, model: LensModel) -> BundleFit:
    """A start for fitting `model`: each lens is replaced by the most similar one in that model."""
    widest = _widest_angles(fit)
    lenses = np.array([convert_lens(lens, model, widest[camera]) for camera, lens in enumerate(fit.bundle.lenses)])
    return BundleFit(replace(fit.bundle, lenses=lenses), fit.seen, replace(fit.free, lenses=(model,) * len(lenses)))


def _widest_angles(fit: BundleFit) -> list[float]:
    return [widest_angle(lens, fit.seen.pixel[fit.seen.camera == c]) for c, lens in enumerate(fit.bundle.lenses)]
