"""A first lens and first poses, for any lens from a telephoto to a fisheye."""

import math
from dataclasses import replace

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.geometry.adjustment import FreeParameters, adjust
from robocal_ros.geometry.bundle import Bundle, Observations
from robocal_ros.geometry.lens import unproject_pixels
from robocal_ros.geometry.lens_models import ideal_lens
from robocal_ros.geometry.plane_pose import mirrored_poses, plane_poses
from robocal_ros.geometry.rigid import IDENTITY

_FOCAL_LENGTHS = 0.15, 0.22, 0.3, 0.42, 0.6, 0.9, 1.5, 3.0, 8.0
"""In image diagonals."""
_TRIAL_VIEWS, _TRIAL_POINTS = 8, 160


def initial_bundle(seen: Observations, points: Floats, size: tuple[int, int], fisheye: bool) -> Bundle:
    """The undistorted lens under which the views look most like a rigid board."""
    stride = math.ceil((seen.view.max() + 1) / _TRIAL_VIEWS)
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(seen.view % stride == 0))[:_TRIAL_POINTS]
    few = seen._replace(view=seen.view // stride).only(np.sort(chosen))
    lenses = [ideal_lens(share * math.hypot(*size), size, fisheye) for share in _FOCAL_LENGTHS]
    # All trials at once, as if each were a camera with views of its own.
    camera = np.arange(len(lenses)).repeat(len(few.view))
    tiled = few.only(np.tile(np.arange(len(few.view)), len(lenses)))
    trials = tiled._replace(camera=camera, view=tiled.view + _TRIAL_VIEWS * camera)
    directions = np.vstack([unproject_pixels(lens, few.pixel) for lens in lenses])
    poses = plane_poses(points[trials.point], directions, trials.view, _TRIAL_VIEWS * len(lenses))
    errors = np.abs(Bundle(np.array(lenses), np.array([IDENTITY] * len(lenses)), poses, points).residuals(trials))
    best = np.log1p(np.nan_to_num(errors, nan=1e4)).reshape(len(lenses), -1).sum(axis=1).argmin()
    return bundle_with_lens(lenses[best], seen, points)


def bundle_with_lens(lens: Floats, seen: Observations, points: Floats) -> Bundle:
    """One camera with this lens, and the board roughly in each view's pose."""
    poses = plane_poses(points[seen.point], unproject_pixels(lens, seen.pixel), seen.view, int(seen.view.max()) + 1)
    return Bundle(lens[None], np.array([IDENTITY]), poses, points)


def with_best_poses(bundle: Bundle, seen: Observations) -> Bundle:
    """Each view in the best of its pose, a fresh one and their mirror images: a small board has two minima."""
    starts = [bundle.rig_from_target, bundle_with_lens(bundle.lenses[0], seen, bundle.points).rig_from_target]
    starts += [mirrored_poses(poses, np.tile(bundle.points.mean(axis=0), (len(poses), 1))) for poses in starts]
    trials = [adjust(replace(bundle, rig_from_target=poses), seen, FreeParameters(), steps=20) for poses in starts]
    best = np.argmin([_view_squares(trial, seen) for trial in trials], axis=0)
    return replace(bundle, rig_from_target=np.array([trials[b].rig_from_target[v] for v, b in enumerate(best)]))


def _view_squares(bundle: Bundle, seen: Observations) -> Floats:
    """Each view's sum of squared residuals."""
    squares = np.nan_to_num(np.abs(bundle.residuals(seen)), nan=1e4) ** 2
    return np.bincount(seen.view, squares, len(bundle.rig_from_target)).astype(float)
