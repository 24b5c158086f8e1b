"""A rig from a wand of known length that was waved through the room, given the lenses."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.errors import RefusedError
from robocal_ros.geometry.adjustment import FreeParameters, adjust, adjust_robustly
from robocal_ros.geometry.bundle import Bundle, Observations
from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.held_out import HeldOut, PointSamples, held_out, rms
from robocal_ros.geometry.lens import CX, CY, FISHEYE, FX, FY
from robocal_ros.geometry.lens_models import LensModel
from robocal_ros.geometry.rigid import apply, nearest_rotation
from robocal_ros.geometry.triangulation import POSITION, pack_cameras
from robocal_ros.stereo.calibration.correspondence import match_across_cameras, triangulate_groups
from robocal_ros.stereo.calibration.result import RigFit, Size
from robocal_ros.stereo.calibration.wand_guess import END_ORDERS, FEWEST_SHARED, initial_poses

# Fitting
_MOST_MOMENTS = 1500  # A longer recording is thinned out, as more would cost time and gain little.
_FOLDS = 5  # Each fit of the cross-validation leaves out a fifth of the moments.
_LEAST_GAIN = 0.1  # Of the held-out error. The given focal lengths and centres are changed only if that saves as much.

# Refusing
_THINNEST = 0.1  # The least extent of the wand's positions over their greatest. Below it, depth is poorly determined.
_OTHER_LENS = 0.05  # Focal lengths. A greater change of focal length or centre means that the file is another camera's.
_WORST_ERROR = 0.02  # Of the wand's length. A larger mean error means a bent wand, blurred images or a wrong lens.


def fit_wand(ends: Complexes, length: float, lenses: Floats, sizes: Sequence[Size]) -> RigFit:
    """From (moments, 2, cameras) pixels of the ends, in any order or NaN; a `length` in metres; and packed lenses.

    The rig's world frame is the first camera's.
    """
    ends = ends[np.isfinite(ends[:, 0]).sum(axis=1) > 1]
    ends = ends[:: math.ceil(len(ends) / _MOST_MOMENTS) or 1]
    wand = np.array([[-length / 2, 0, 0], [length / 2, 0, 0]])
    bundle = Bundle(lenses, initial_poses(ends, length, lenses), np.empty((0, 3, 4)), wand)
    poses_only = FreeParameters(cameras=tuple(range(1, len(lenses))))
    matrices = tuple(LensModel("matrix", (), bool(lens[FISHEYE]), ((FX, FY), (CX,), (CY,))) for lens in lenses)
    poses_and_lenses = replace(poses_only, lenses=matrices)

    # The ends are matched again after each adjustment, because better cameras tell them apart in more moments.
    for free, robust_pixels in ((poses_only, 5.0), (poses_only, 2.0), (poses_and_lenses, 2.0)):
        bundle, seen = _with_wands(bundle, ends)
        bundle = adjust(bundle, seen, free, robust_pixels, 30)
    bundle, seen = _with_wands(bundle, ends)
    bundle, kept = adjust_robustly(bundle, seen, poses_and_lenses)
    inliers = seen.only(~np.isin(seen.view, seen.view[~kept]))
    _check_coverage(bundle, inliers, len(ends))

    # The given lenses stay, unless refined ones are clearly better on held-out moments.
    fit = BundleFit(replace(bundle, lenses=lenses), inliers, poses_only).solved()
    refined = BundleFit(bundle, inliers, poses_and_lenses).solved()
    held, held_refined = (held_out(inliers, each.refit, _FOLDS) for each in (fit, refined))
    if rms(held_refined.nominal) < (1 - _LEAST_GAIN) * rms(held.nominal):
        fit, held = refined, held_refined
    _check_lenses(fit.bundle.lenses, lenses)

    samples = _samples(fit, held, length)
    if not np.nanmean(samples.errors) < _WORST_ERROR * length:
        raise RefusedError(
            f"the wand's length varies by {1e3 * np.nanmean(samples.errors):.0f} mm; use a stiff wand, a short "
            "exposure and each camera's own lens file"
        )
    outliers = len(seen.view) - len(inliers.view)
    return RigFit.of(fit.bundle.lenses, fit.bundle.camera_from_rig, sizes, samples, outliers, has_origin=False)


def _with_wands(bundle: Bundle, ends: Complexes) -> tuple[Bundle, Observations]:
    """The bundle with a pose of the wand, and its observations, for each moment in which the cameras' rays meet."""
    cameras = pack_cameras(bundle.lenses, bundle.camera_from_rig)
    ends = match_across_cameras(cameras, ends, END_ORDERS)
    found = triangulate_groups(cameras, ends)[:, :, POSITION]
    met = np.isfinite(found).all(axis=(1, 2))
    if met.sum() < FEWEST_SHARED:
        raise _no_agreement()
    ends, found = ends[met].swapaxes(1, 2), found[met]
    rotations = nearest_rotation((found[:, 1] - found[:, 0])[:, :, None] * (1, 0, 0))
    view, camera, point = map(np.ascontiguousarray, np.nonzero(np.isfinite(ends)))
    poses = np.concatenate([rotations, found.mean(axis=1)[:, :, None]], axis=2)
    seen = Observations(camera, view, point, ends[view, camera, point])
    return replace(bundle, rig_from_target=poses), seen


def _samples(fit: BundleFit, held: HeldOut, length: float) -> PointSamples:
    """The wand's ends as samples. The error of each is that of the wand's length, in a fit without that moment."""
    seen, poses = fit.seen, fit.bundle.rig_from_target
    errors = np.empty(len(poses))
    pixels = np.full((len(poses), 2, len(fit.bundle.lenses)), np.nan, complex)
    pixels[seen.view, seen.point, seen.camera] = seen.pixel
    for left_out, bundle in held.folds:
        views = np.unique(seen.view[left_out])
        found = triangulate_groups(pack_cameras(bundle.lenses, bundle.camera_from_rig), pixels[views])[:, :, POSITION]
        errors[views] = np.abs(np.linalg.norm(found[:, 0] - found[:, 1], axis=1) - length)
    used = np.unique(seen.view)
    return PointSamples(
        np.concatenate(pixels[used]), np.concatenate(apply(poses[used], fit.bundle.points)), errors[used].repeat(2)
    )


def _no_agreement() -> RefusedError:
    return RefusedError(
        "the cameras do not agree on where the wand was; check that they share one clock, stood still, and are given "
        "in the order of their lens files"
    )


def _check_coverage(bundle: Bundle, seen: Observations, moments: int) -> None:
    used = np.unique(seen.view)
    if len(used) < moments / 2 or np.bincount(seen.camera, minlength=len(bundle.lenses)).min() < FEWEST_SHARED:
        raise _no_agreement()
    places = np.concatenate(apply(bundle.rig_from_target[used], bundle.points))
    extents = np.linalg.svd(places - places.mean(axis=0), compute_uv=False)
    if extents[2] < _THINNEST * extents[0]:
        raise RefusedError("the wand stayed nearly in one plane; wave it high and low, near and far, and turn it")


def _check_lenses(found: Floats, given: Floats) -> None:
    changes = np.abs(found - given)[:, [FX, CX, CY]].max(axis=1) / given[:, FX]
    if changes.max() > _OTHER_LENS:
        camera = int(changes.argmax())
        raise RefusedError(
            f"the lens file of camera {camera + 1} does not fit it: the wand shows fx, cx and cy to be about "
            "{:.0f}, {:.0f} and {:.0f}; give the files in the cameras' order, or calibrate the lens again".format(
                *found[camera, [FX, CX, CY]]
            )
        )
