"""Keeps fitted lenses one-to-one out to their images' corners, where there are seldom data to hold a polynomial."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from robocal_ros.geometry.adjustment import FreeParameters, adjust
from robocal_ros.geometry.bundle import Bundle, Observations
from robocal_ros.geometry.lens_models import continuation, reaches_corners, widest_angle

_WEIGHTS = 1e-3 * 2.0 ** np.arange(16)
"""Of the continuation against an observation. The least that serves is used."""


def unfolded(
    bundle: Bundle, seen: Observations, free: FreeParameters, sizes: Sequence[tuple[int, int]]
) -> tuple[Bundle, FreeParameters]:
    """A solved bundle, solved again with a prior on each fitted lens that folds back; and `free` with those priors."""
    for camera, model in enumerate(free.lenses):
        lens = bundle.lenses[camera]
        if model is None or reaches_corners(lens, sizes[camera]):
            continue
        rows = continuation(lens, widest_angle(lens, seen.pixel[seen.camera == camera]), sizes[camera])
        for weight in _WEIGHTS:
            held = model.with_prior(weight * rows)
            free = replace(free, lenses=(*free.lenses[:camera], held, *free.lenses[camera + 1 :]))
            bundle = adjust(bundle, seen, free)
            if reaches_corners(bundle.lenses[camera], sizes[camera]):
                break
    return bundle, free
