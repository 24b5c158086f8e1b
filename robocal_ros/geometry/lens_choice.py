"""Choosing among lens models by how well they predict what they were not fitted to."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from robocal_ros.geometry.fit import Fit
from robocal_ros.geometry.held_out import HeldOut, clearly_better, rms
from robocal_ros.geometry.lens_models import LensModel, converted, off_axis

_WIDEST_PERSPECTIVE = math.radians(80)
"""Points further from the axis rule out all models but the fisheyes."""
_LEAST_GAIN = 0.015
"""The share by which a model must beat a simpler one of another kind. Not every ROS node reads more than plumb_bob."""


def best_model(start: Fit, sizes: Sequence[tuple[int, int]], models: Sequence[LensModel]) -> tuple[Fit, HeldOut]:
    """The first of `models`, used for every camera, that no later one clearly beats."""
    fits = [in_model(start, model).solved().whole(sizes) for model in models]
    errors, best = [fit.held_out() for fit in fits], 0
    for trial, model in enumerate(models[1:], 1):
        other_kind = model.in_full().name != models[best].in_full().name
        if clearly_better(errors[trial].warped, errors[best].warped, start.seen, _LEAST_GAIN * other_kind):
            best = trial
    rivals = {model.name: rms(error.flat) for model, error in zip(models, errors, strict=True)}
    return replace(fits[best], rivals=rivals), errors[best]


def possible(fit: Fit, models: Iterable[LensModel]) -> list[LensModel]:
    """Those that can show all that was seen."""
    narrow = max(_widest(fit)) < _WIDEST_PERSPECTIVE
    return [model for model in models if model.fisheye or narrow]


def in_model(fit: Fit, model: LensModel) -> Fit:
    lenses = [converted(lens, model, widest) for lens, widest in zip(fit.bundle.lenses, _widest(fit), strict=True)]
    return Fit(replace(fit.bundle, lenses=np.array(lenses)), fit.seen, replace(fit.free, lenses=(model,) * len(lenses)))


def _widest(fit: Fit) -> list[float]:
    return [
        float(np.nanmax(off_axis(lens, fit.seen.pixel[fit.seen.camera == camera]), initial=0.01))
        for camera, lens in enumerate(fit.bundle.lenses)
    ]
