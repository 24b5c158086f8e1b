"""How well a fit is determined: its parameters, and where in the image it sends a ray."""

from dataclasses import replace

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.geometry.adjustment import covariance
from robocal_ros.geometry.bundle import PER_CAMERA, POSE
from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.held_out import HeldOut
from robocal_ros.geometry.lens import CY, FX, project_points, unproject_pixels

_TINY = 1e-4


def camera_covariances(fit: BundleFit, held: HeldOut | None = None) -> Floats:
    """(cameras, PER_CAMERA, PER_CAMERA).

    Terms that were left at zero are not known to be zero, so they count as free. Real errors go together
    within a view: where the folds scatter more than independent noise explains, the covariance grows to match.
    """
    free = replace(fit.free, lenses=tuple(model and model.in_full() for model in fit.free.lenses))
    whole = covariance(fit.bundle, fit.seen, free)
    starts = PER_CAMERA * np.arange(len(fit.bundle.lenses))
    blocks = np.array([whole[start : start + PER_CAMERA, start : start + PER_CAMERA] for start in starts])
    if held is None:
        return blocks
    matrices = np.array([bundle.lenses[:, FX : CY + 1] for _, bundle in held.folds])
    jackknife = (len(matrices) - 1) * matrices.var(axis=0)
    ratio = (jackknife / blocks.diagonal(axis1=1, axis2=2)[:, FX : CY + 1]).mean(axis=1)
    return blocks * np.maximum(ratio, 1)[:, None, None]


def pixel_deviations(lens: Floats, covariance: Floats, pixels: Complexes, observed: Complexes) -> Floats:
    """The standard deviation, in pixels, of where the rays of `pixels` land.

    What a turn of the whole camera would undo at the `observed` pixels does not count: users measure that turn anyway.
    """
    rays = unproject_pixels(lens, np.concatenate([pixels, observed]))
    values, vectors = np.linalg.eigh(covariance[:POSE, :POSE])
    steps = np.pad((vectors * np.sqrt(np.abs(values))).T, ((0, 0), (0, 1)))
    here = project_points(lens, rays)
    shifts = np.array([project_points(lens + _TINY * step, rays) - here for step in steps]) / _TINY
    turns = np.array([project_points(lens, rays + _TINY * np.cross(axis, rays)) - here for axis in np.eye(3)])
    by_turn, by_lens = (np.nan_to_num(part[:, len(pixels) :]).view(float).T for part in (turns, shifts))
    shifts -= np.linalg.lstsq(by_turn, by_lens, rcond=None)[0].T @ turns
    return np.linalg.norm(shifts[:, : len(pixels)], axis=0)
