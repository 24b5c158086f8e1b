"""Errors on views that a fit did not see."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats
from robocal_ros.geometry.adjustment import FreeParameters, adjust, without_warp
from robocal_ros.geometry.bundle import Bundle, Observations

Refit = Callable[[Observations], Bundle]

MOST_FOLDS = 16
"""Up to this many views, each is left out alone; more are left out in this many groups."""


class PointSamples(NamedTuple):
    """Points in space that a rig has seen."""

    pixels: Complexes
    """(n, cameras); NaN where a camera does not see the point."""
    points: Floats
    """(n, 3)."""
    errors: Floats
    """(n,) metres, with each point left out of the fit; NaN where that was not tried."""


class HeldOut(NamedTuple):
    """Residuals in pixels, one for each observation, with each left-out view's pose solved again."""

    nominal: Complexes
    """Against the board as it was meant to be."""
    warped: Complexes
    """Against the board as the other views show it."""
    folds: list[tuple[Bools, Bundle]]
    """Which observations were left out together, and the fit to the rest."""


def held_out(seen: Observations, refit: Refit, most: int = MOST_FOLDS, views: bool | Bools = True) -> HeldOut:
    """`views` says, as in `FreeParameters`, what of a left-out view's pose is solved again."""
    rank = np.unique(seen.view, return_inverse=True)[1]
    result = HeldOut(np.empty_like(seen.pixel), np.empty_like(seen.pixel), [])
    for fold in range(min(most, rank.max() + 1)):
        left_out = rank % most == fold
        bundle, unseen = refit(seen.only(~left_out)), seen.only(left_out)
        result.folds.append((left_out, bundle))
        result.nominal[left_out] = result.warped[left_out] = reposed_residuals(bundle, unseen, views)
        if bundle.warp.any():
            result.nominal[left_out] = reposed_residuals(without_warp(bundle), unseen, views)
    return result


def reposed_residuals(bundle: Bundle, seen: Observations, views: bool | Bools = True) -> Complexes:
    posed = bundle if views is False else adjust(bundle, seen, FreeParameters(views=views))
    return np.nan_to_num(posed.residuals(seen), nan=1e4)


def rms(residuals: Complexes | Floats) -> float:
    return math.sqrt(np.mean(np.abs(residuals) ** 2))


def clearly_better(challenger: Complexes, holder: Complexes, seen: Observations, least_gain: float = 0.0) -> bool:
    """Whether held-out residuals are smaller by `least_gain` of their RMS, and by more than luck among the views.

    A gain of 2 % needs no proof: with few views, one that matters is seldom significant.
    """
    gain = 1 - rms(challenger) / rms(holder)
    rank = np.unique(seen.view, return_inverse=True)[1]
    by_view = np.bincount(rank, np.abs(holder) ** 2 - np.abs(challenger) ** 2)
    return gain > 0.02 or (gain > least_gain and by_view.mean() * math.sqrt(len(by_view)) > by_view.std(ddof=1))
