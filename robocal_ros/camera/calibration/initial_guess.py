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

ROUGH_ERROR = 2.0  # Pixels. In the first fit from a guess, larger residuals lose weight, as they may be outliers.
_FOCAL_LENGTHS = 0.15, 0.22, 0.3, 0.42, 0.6, 0.9, 1.5, 3.0, 8.0  # Image diagonals, from a fisheye to a telephoto.
_TRIAL_VIEWS = 8  # Each focal length is tried on only so many views, to save time.
_TRIAL_POINTS = 160  # In all of those views together.


def initial_bundle(seen: Observations, points: Floats, size: tuple[int, int], fisheye: bool) -> Bundle:
    """One camera with the distortion-free lens under which the views look most like a rigid board."""
    stride = math.ceil((seen.view.max() + 1) / _TRIAL_VIEWS)
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(seen.view % stride == 0))[:_TRIAL_POINTS]
    few = seen._replace(view=seen.view // stride).only(np.sort(chosen))
    lenses = [ideal_lens(share * math.hypot(*size), size, fisheye) for share in _FOCAL_LENGTHS]
    # All lenses are tried in one call, as if each were a camera with views of its own.
    camera = np.arange(len(lenses)).repeat(len(few.view))
    tiled = few.only(np.tile(np.arange(len(few.view)), len(lenses)))
    trials = tiled._replace(camera=camera, view=tiled.view + _TRIAL_VIEWS * camera)
    directions = np.vstack([unproject_pixels(lens, few.pixel) for lens in lenses])
    poses = plane_poses(points[trials.point], directions, trials.view, _TRIAL_VIEWS * len(lenses))
    errors = Bundle(np.array(lenses), np.array([IDENTITY] * len(lenses)), poses, points).errors(trials)
    return bundle_with_lens(lenses[np.bincount(camera, np.log1p(errors)).argmin()], seen, points)


def bundle_with_lens(lens: Floats, seen: Observations, points: Floats) -> Bundle:
    """One camera with this packed lens, and the board's pose in each view in closed form."""
    poses = plane_poses(points[seen.point], unproject_pixels(lens, seen.pixel), seen.view, int(seen.view.max()) + 1)
    return Bundle(lens[None], np.array([IDENTITY]), poses, points)


def with_best_poses(bundle: Bundle, seen: Observations) -> Bundle:
    """Each view gets the best of its pose, a new one and their mirror images, since a small board has two minima."""
    views = np.arange(len(bundle.rig_from_target))
    starts = [bundle.rig_from_target, bundle_with_lens(bundle.lenses[0], seen, bundle.points).rig_from_target]
    starts += [mirrored_poses(poses, np.tile(bundle.points.mean(axis=0), (len(views), 1))) for poses in starts]
    trials = [adjust(replace(bundle, rig_from_target=poses), seen, FreeParameters(), steps=20) for poses in starts]
    best = np.argmin([np.bincount(seen.view, trial.errors(seen) ** 2, len(views)) for trial in trials], axis=0)
    return replace(bundle, rig_from_target=np.array([trial.rig_from_target for trial in trials])[best, views])
