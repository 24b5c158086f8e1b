"""How well a fit is determined: its parameters, and the pixel to which it projects a ray."""

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.geometry.adjustment import covariance
from robocal_ros.geometry.bundle import PER_CAMERA, POSE
from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.held_out import HeldOut
from robocal_ros.geometry.lens import CY, FX, project_points, unproject_pixels

_STEP = 1e-4  # Standard deviations, or radians: the step of the finite differences.


def camera_covariances(fit: BundleFit, held: HeldOut | None = None) -> Floats:
    """(cameras, PER_CAMERA, PER_CAMERA), of each camera's packed lens and then its pose.

    Terms that were left at zero are not known to be zero, so they count as free. Real errors are correlated within a
    view. So if the folds of `held` scatter more than independent noise explains, the covariance grows to match.
    """
    joint = covariance(fit.bundle, fit.seen, fit.free.with_all_terms())
    starts = PER_CAMERA * np.arange(len(fit.bundle.lenses))
    blocks = np.array([joint[start : start + PER_CAMERA, start : start + PER_CAMERA] for start in starts])
    if held is None:
        return blocks
    matrices = np.array([bundle.lenses[:, FX : CY + 1] for _, bundle in held.folds])
    jackknife = (len(matrices) - 1) * matrices.var(axis=0)
    ratio = (jackknife / blocks.diagonal(axis1=1, axis2=2)[:, FX : CY + 1]).mean(axis=1)
    return blocks * np.maximum(ratio, 1)[:, None, None]


def pixel_deviations(lens: Floats, covariance: Floats, pixels: Complexes, observed: Complexes) -> Floats:
    """(n,) pixels: the standard deviation of the projection of the rays through the (n,) `pixels`.

    What a rotation of the camera would undo at the `observed` pixels does not count: users measure the rotation anyway.
    """
    rays = unproject_pixels(lens, np.concatenate([pixels, observed]))
    variances, axes = np.linalg.eigh(covariance[:POSE, :POSE])
    lens_steps = np.pad((axes * np.sqrt(np.abs(variances))).T, ((0, 0), (0, 1)))  # One deviation along each axis.
    here = project_points(lens, rays)
    by_lens = np.array([project_points(lens + _STEP * step, rays) - here for step in lens_steps]) / _STEP
    by_rotation = np.array([project_points(lens, rays + _STEP * np.cross(axis, rays)) - here for axis in np.eye(3)])
    design, shifts = (np.nan_to_num(part[:, len(pixels) :]).view(float).T for part in (by_rotation, by_lens))
    by_lens -= np.linalg.lstsq(design, shifts, rcond=None)[0].T @ by_rotation
    return np.linalg.norm(by_lens[:, : len(pixels)], axis=0)
