"""Cross-validation: the errors on views that were left out of a fit."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats
from robocal_ros.geometry.adjustment import FreeParameters, adjust
from robocal_ros.geometry.bundle import UNSEEN_ERROR, Bundle, Observations

_MAX_FOLDS = 16  # Up to this many views are left out one by one. More are left out in groups, which bounds the time.
_CLEAR_GAIN = 0.02  # Of the RMS error. It needs no proof: with few views, a gain that matters is seldom significant.


class PointSamples(NamedTuple):
    """Points in space that a rig has seen."""

    pixels: Complexes  # (n, cameras). NaN where a camera does not see the point.
    points: Floats  # (n, 3) metres, in the rig's frame.
    errors: Floats  # (n,) metres, with each point left out of the fit. NaN where that was not tried.


class HeldOut(NamedTuple):
    """The residual of each observation when its view is left out, and only that view's pose is solved."""

    nominal: Complexes  # (n,) pixels, against the target as it was meant to be made.
    warped: Complexes  # (n,) pixels, against the target with the warp that the other views show.
    folds: list[tuple[Bools, Bundle]]  # Which observations were left out together, and the fit to the rest.


def held_out(
    seen: Observations, refit: Callable[[Observations], Bundle], folds: int = _MAX_FOLDS, views: bool | Bools = True
) -> HeldOut:
    """`refit` solves a subset of the views. `views` says, as in `FreeParameters`, how a left-out target may move."""
    rank = np.unique(seen.view, return_inverse=True)[1]
    result = HeldOut(np.empty_like(seen.pixel), np.empty_like(seen.pixel), [])
    for fold in range(min(folds, rank.max() + 1)):
        left_out = rank % folds == fold
        bundle = refit(seen.only(~left_out))
        result.folds.append((left_out, bundle))
        result.nominal[left_out] = result.warped[left_out] = reposed_residuals(bundle, seen.only(left_out), views)
        if bundle.warp.any():
            result.nominal[left_out] = reposed_residuals(bundle.without_warp(), seen.only(left_out), views)
    return result


def reposed_residuals(bundle: Bundle, seen: Observations, views: bool | Bools = True) -> Complexes:
    """(n,) pixels: the residuals after the target's poses, and nothing else, are fitted to `seen`."""
    posed = bundle if views is False else adjust(bundle, seen, FreeParameters(views=views))
    return np.nan_to_num(posed.residuals(seen), nan=UNSEEN_ERROR)


def rms(residuals: Complexes | Floats) -> float:
    return math.sqrt(np.mean(np.abs(residuals) ** 2))


def clearly_better(new: HeldOut, old: HeldOut, seen: Observations, min_gain: float = 0.0) -> bool:
    """Whether the RMS error is clearly lower; or lower by the share `min_gain`, and by a standard error over views."""
    gain = 1 - rms(new.warped) / rms(old.warped)
    rank = np.unique(seen.view, return_inverse=True)[1]
    by_view = np.bincount(rank, np.abs(old.warped) ** 2 - np.abs(new.warped) ** 2)
    return gain > _CLEAR_GAIN or (gain > min_gain and by_view.mean() * math.sqrt(len(by_view)) > by_view.std(ddof=1))
