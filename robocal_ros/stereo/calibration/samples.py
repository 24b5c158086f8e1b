"""A rig from a table of samples: points of known position, and their pixels."""

from collections.abc import Sequence

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.errors import RefusedError
from robocal_ros.files.storage import errors_about
from robocal_ros.geometry.bundle import Bundle, Observations
from robocal_ros.geometry.held_out import PointSamples
from robocal_ros.geometry.rigid import invert
from robocal_ros.geometry.triangulation import POSITION, pack_cameras, triangulate
from robocal_ros.stereo.calibration.resection import resect
from robocal_ros.stereo.calibration.result import RigFit, Size

# Cross-validation
_FOLDS = 6  # Each fit leaves out a sixth of the rows.
_RUNS = 12  # Neighbouring rows share their errors, so the table is left out in this many unbroken runs.

# Refusing
_FEWEST_SAMPLES = 12  # For each camera. Six determine a camera without distortion, and the rest test it.
_THINNEST = 0.005  # The samples' least extent over their greatest. Below it, they are one plane.
_FURTHEST = 500.0  # Metres from a camera to its samples. Beyond it, the table is in another unit.
_WORST_ERROR = 0.05  # Of the samples' extent. With a larger median error, the cameras do not measure depth.


def fit_samples(pixels: Complexes, points: Floats, sizes: Sequence[Size] | None = None) -> RigFit:
    """From (n, cameras) pixels, NaN where a camera does not see the point, and (n, 3) points in metres.

    Each camera is fitted alone. The rig's world frame is that of the points.
    """
    known_sizes: Sequence[Size | None] = sizes or [None] * pixels.shape[1]
    fold = np.arange(len(points)) * min(_RUNS, len(points)) // max(len(points), 1) % _FOLDS
    # Surveyed points may be far from their origin, where a camera's rotation and translation are hard to tell apart.
    centre = points.mean(axis=0) if len(points) else np.zeros(3)
    centred = points - centre
    used = np.full_like(pixels, np.nan)
    cameras, fold_cameras = [], []
    for camera, (column, size) in enumerate(zip(pixels.T, known_sizes, strict=True)):
        with errors_about(f"camera {camera + 1}"):
            rows = np.flatnonzero(np.isfinite(column))
            _check_spread(centred[rows])
            rows = rows[fold[rows].argsort(kind="stable")]
            fit, held = resect(Observations(np.zeros_like(rows), fold[rows], rows, column[rows]), centred, size)
            _check_range(fit.bundle.camera_from_rig[0])
        used[fit.seen.point, camera] = fit.seen.pixel
        cameras.append(fit.bundle)
        without = {int(fit.seen.view[left_out][0]): bundle for left_out, bundle in held.folds}
        fold_cameras.append([without.get(each, fit.bundle) for each in range(_FOLDS)])

    # Each point is triangulated by the cameras that were fitted without it.
    errors = np.empty(len(points))
    for each, bundles in enumerate(zip(*fold_cameras, strict=True)):
        found = triangulate(pack_cameras(*_lenses_and_poses(bundles)), used[fold == each])[:, POSITION]
        errors[fold == each] = np.linalg.norm(found - centred[fold == each], axis=1)
    _check_errors(errors[np.isfinite(used).sum(axis=1) > 1], centred)

    lenses, poses = _lenses_and_poses(cameras)
    poses[:, :, 3] -= poses[:, :, :3] @ centre
    outliers = int(np.isfinite(pixels).sum() - np.isfinite(used).sum())
    return RigFit.of(lenses, poses, known_sizes, PointSamples(used, points, errors), outliers, has_origin=True)


def _lenses_and_poses(cameras: Sequence[Bundle]) -> tuple[Floats, Floats]:
    return np.vstack([each.lenses for each in cameras]), np.vstack([each.camera_from_rig for each in cameras])


def _check_spread(points: Floats) -> None:
    count = len(np.unique(points, axis=0))
    if count < _FEWEST_SAMPLES:
        raise RefusedError(f"too few samples: it sees {count} places, and {_FEWEST_SAMPLES} are needed; 100 are better")
    extents = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    if extents[2] < _THINNEST * extents[0]:
        raise RefusedError("its samples all lie in one plane, which leaves depth open; add some at another height")


def _check_range(camera_from_samples: Floats) -> None:
    if (distance := np.linalg.norm(invert(camera_from_samples)[:, 3])) > _FURTHEST:
        raise RefusedError(f"it would be {distance:.0f} m from the samples; give x, y and z in metres")


def _check_errors(errors: Floats, centred: Floats) -> None:
    if len(errors) < _FEWEST_SAMPLES // 2:
        raise RefusedError(f"too few samples are seen by two cameras: {len(errors)}; add some where the views overlap")
    if not np.median(np.nan_to_num(errors, nan=np.inf)) < _WORST_ERROR * np.ptp(centred, axis=0).max():
        raise RefusedError(
            "the cameras cannot tell depth, as they look from one place; are two columns of pixels the same camera's?"
        )
