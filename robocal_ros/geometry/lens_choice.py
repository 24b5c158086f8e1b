"""Choosing among lens models by how well they predict what they were not fitted to."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.held_out import HeldOut, clearly_better, rms
from robocal_ros.geometry.lens_models import MODELS, LensModel, convert_lens, widest_angle

_WIDEST_PERSPECTIVE = math.radians(80)
"""Points further from the axis rule out all models but the fisheyes."""
_WIDE = math.radians(40)
_LEAST_GAIN = 0.015
"""The share by which a model must beat a simpler one of another kind. Not every ROS node reads more than plumb_bob."""


def best_model(
    start: BundleFit, sizes: Sequence[tuple[int, int]], models: Sequence[LensModel]
) -> tuple[BundleFit, HeldOut]:
    """The first of `models`, used for every camera, that no later one clearly beats.

    With `sizes`, the lenses are made to reach the corners of such images.
    """
    fits = [convert_fit(start, model).solved() for model in models]
    fits = [fit.whole(sizes) for fit in fits] if sizes else fits
    errors, best = [fit.held_out() for fit in fits], 0
    for trial, model in enumerate(models[1:], 1):
        other_kind = model.in_full().name != models[best].in_full().name
        if clearly_better(errors[trial].warped, errors[best].warped, start.seen, _LEAST_GAIN * other_kind):
            best = trial
    rivals = {model.name: rms(error.nominal) for model, error in zip(models, errors, strict=True)}
    return replace(fits[best], rivals=rivals), errors[best]


def possible_models(fit: BundleFit, models: Iterable[LensModel]) -> list[LensModel]:
    """Those that can show all that was seen."""
    narrow = max(_widest(fit)) < _WIDEST_PERSPECTIVE
    return [model for model in models if model.fisheye or narrow]


def plausible_models(fit: BundleFit) -> list[LensModel]:
    """For sparse data. Unless they reach far from the axis, the two most flexible models only follow their errors."""
    wide = max(_widest(fit)) > _WIDE
    return possible_models(
        fit, (model for name, model in MODELS.items() if wide or name not in ("fisheye", "rational"))
    )


def convert_fit(fit: BundleFit, model: LensModel) -> BundleFit:
    lenses = [convert_lens(lens, model, widest) for lens, widest in zip(fit.bundle.lenses, _widest(fit), strict=True)]
    return BundleFit(
        replace(fit.bundle, lenses=np.array(lenses)), fit.seen, replace(fit.free, lenses=(model,) * len(lenses))
    )


def _widest(fit: BundleFit) -> list[float]:
    return [widest_angle(lens, fit.seen.pixel[fit.seen.camera == c]) for c, lens in enumerate(fit.bundle.lenses)]
