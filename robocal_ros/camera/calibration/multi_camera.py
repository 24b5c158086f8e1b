"""Several cameras that saw the same board at the same moments, joined into one rig."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from robocal_ros.arrays import Bools, Floats, Ints
from robocal_ros.camera.calibration.initial_guess import ROUGH_ERROR
from robocal_ros.camera.calibration.single_camera import SingleCamera
from robocal_ros.errors import RefusedError
from robocal_ros.geometry.adjustment import FreeParameters, adjust
from robocal_ros.geometry.bundle import Bundle, Observations
from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.held_out import HeldOut, PointSamples, clearly_better, rms
from robocal_ros.geometry.rigid import IDENTITY, align, apply, compose, invert
from robocal_ros.geometry.triangulation import POSITION, pack_cameras, triangulate

# Placing a camera
_MIN_SHARED_VIEWS = 3  # With the other cameras. Then two good views can outvote a bad one.
_MAX_PROPOSING_VIEWS = 30  # This bounds the time, which grows with the square of the views.
_AGREEING_SHARE = 0.6  # Of the views: a majority. The rest may be misread or wrongly paired.

# Refusing
_MAX_ERROR_GROWTH = 4.0  # Times a camera's error when alone. More means that the cameras contradict each other.
_TOLERATED_ERROR = 1 / 800  # Of the image's diagonal, or 1 px at 640x480. Very clean images may always grow to this.

# The error in space
_MIN_BASELINE = 0.1  # Of the widest. Cameras that are closer together measure depth far worse than the rig does.


def join_cameras(cameras: Sequence[SingleCamera], symmetries: Sequence[Ints]) -> BundleFit:
    """All cameras in the first one's frame, without the outliers. Raises a RefusedError if they disagree."""
    start = _chain_cameras(cameras, symmetries)
    rough = adjust(start.bundle, start.seen, FreeParameters(cameras=start.free.cameras), ROUGH_ERROR)
    joined = replace(start, bundle=rough).without_outliers()
    for number, camera in enumerate(cameras):
        before, after = _shared_views(start.seen, number), _shared_views(joined.seen, number)
        limit = max(_MAX_ERROR_GROWTH * camera.fit.error, _TOLERATED_ERROR * math.hypot(*camera.size))
        shared = joined.seen.only((joined.seen.camera == number) & np.isin(joined.seen.view, after))
        if len(after) < max(_MIN_SHARED_VIEWS, len(before) / 2) or rms(joined.bundle.residuals(shared)) > limit:
            raise RefusedError(
                f"camera {number + 1} disagrees with the others about where the board was; check that the images are "
                "paired rightly, hold the board still for each view, and keep the cameras fixed to each other"
            )
    return joined


def refine_rig(joined: BundleFit, sizes: Sequence[tuple[int, int]], may_add_terms: bool) -> BundleFit:
    """The final fit of joined cameras. Together they may show distortion terms that none could show alone."""
    simple = joined.solved().with_invertible_lenses(sizes)
    if not may_add_terms:
        return simple
    full = replace(joined, free=joined.free.with_all_terms()).solved().with_invertible_lenses(sizes)
    return full if clearly_better(full.held_out(), simple.held_out(), joined.seen) else simple


def _shared_views(seen: Observations, camera: int) -> Ints:
    return np.intersect1d(seen.view[seen.camera == camera], seen.view[seen.camera != camera])


def _chain_cameras(cameras: Sequence[SingleCamera], symmetries: Sequence[Ints]) -> BundleFit:
    """Place the cameras one by one, always the one that shares the most moments with those already placed."""
    fits = [camera.fit for camera in cameras]
    points, modes = fits[0].bundle.points, fits[0].bundle.modes
    camera_from_rig = np.array([IDENTITY] * len(cameras))
    rig_from_target = np.array([IDENTITY] * (max(camera.moments.max() for camera in cameras) + 1))
    posed = np.zeros(len(rig_from_target), bool)  # The moments at which the board's pose in the rig is known.
    parts: list[Observations] = []
    waiting = {number: np.unique(fit.seen.view) for number, fit in enumerate(fits)}
    while waiting:
        number = max(waiting, key=lambda n: posed[cameras[n].moments[waiting[n]]].sum())
        views = waiting.pop(number)
        moments = cameras[number].moments
        camera_from_target = fits[number].bundle.rig_from_target
        shared, new = views[posed[moments[views]]], views[~posed[moments[views]]]
        symmetry = np.zeros(len(moments), int)
        if parts:
            if len(shared) < _MIN_SHARED_VIEWS:
                raise RefusedError(
                    f"camera {number + 1} saw the target together with the others in {len(shared)} views, and needs "
                    f"{_MIN_SHARED_VIEWS}; hold it where their images overlap"
                )
            camera_from_rig[number], symmetry[shared] = _place_camera(
                rig_from_target[moments[shared]], camera_from_target[shared], points, symmetries
            )
        rig_from_target[moments[new]] = compose(invert(camera_from_rig[number]), camera_from_target[new])
        posed[moments[new]] = True
        _, view, point, pixel = fits[number].seen
        renumbered = np.array(symmetries)[symmetry[view], point]
        parts.append(Observations(np.full(len(view), number), moments[view], renumbered, pixel))
    lenses = np.vstack([fit.bundle.lenses for fit in fits])
    bundle = Bundle(lenses, camera_from_rig, rig_from_target, points, modes, np.zeros(len(modes)))
    models = tuple(fit.free.lenses[0] for fit in fits)
    free = FreeParameters(models, cameras=tuple(range(1, len(fits))), modes=max(fit.free.modes for fit in fits))
    return BundleFit(bundle, Observations(*map(np.concatenate, zip(*parts, strict=True))), free)


def _place_camera(
    rig_from_target: Floats, camera_from_target: Floats, points: Floats, symmetries: Sequence[Ints]
) -> tuple[Floats, Ints]:
    """camera_from_rig, and for each view the symmetry by which this camera numbered the board's points differently.

    Each view proposes a pose for each symmetry. Only the true pose is proposed by most views.
    """
    few = np.linspace(0, len(points) - 1, 7).astype(int)
    in_rig = np.stack([apply(rig_from_target, points[ids[few]]) for ids in symmetries], axis=1)
    in_camera = apply(camera_from_target, points[few])
    proposing = np.unique(np.linspace(0, len(in_camera) - 1, _MAX_PROPOSING_VIEWS).astype(int))
    proposals = [align(turned, in_camera[view]) for view in proposing for turned in in_rig[view]]
    # Metres, by proposal, view and symmetry.
    gaps = [np.linalg.norm(apply(pose, in_rig) - in_camera[:, None], axis=-1).mean(axis=-1) for pose in proposals]
    best = min(gaps, key=lambda gap: float(np.quantile(gap.min(axis=1), _AGREEING_SHARE)))
    symmetry = best.argmin(axis=1)
    agreeing = best.min(axis=1) <= np.quantile(best.min(axis=1), _AGREEING_SHARE)
    return align(in_rig[agreeing, symmetry[agreeing]].reshape(-1, 3), in_camera[agreeing].reshape(-1, 3)), symmetry


def board_samples(fit: BundleFit, held: HeldOut) -> PointSamples:
    """The points that two cameras saw from far enough apart. Each view is triangulated by the fit that left it out."""
    seen = fit.seen
    pixels = np.full((len(fit.bundle.rig_from_target), len(fit.bundle.points), len(fit.bundle.lenses)), np.nan, complex)
    pixels[seen.view, seen.point, seen.camera] = seen.pixel
    baselines = _baselines(np.isfinite(pixels), invert(fit.bundle.camera_from_rig)[:, :, 3])
    pixels[baselines < _MIN_BASELINE * baselines.max()] = np.nan
    parts = []
    for left_out, bundle in held.folds:
        cameras = pack_cameras(bundle.lenses, bundle.camera_from_rig)
        for view in np.unique(seen.view[left_out]):
            errors = distances_from_board(triangulate(cameras, pixels[view])[:, POSITION], bundle.points)
            points = apply(fit.bundle.rig_from_target[view], fit.bundle.true_points)
            found = np.isfinite(errors)
            parts.append(PointSamples(pixels[view, found], points[found], errors[found]))
    return PointSamples(*map(np.concatenate, zip(*parts, strict=True)))


def _baselines(sees: Bools, positions: Floats) -> Floats:
    """Metres: the greatest distance between two cameras that see a point. `sees` is (..., cameras)."""
    widest = np.zeros(sees.shape[:-1])
    for one, other in combinations(range(len(positions)), 2):
        widest = np.maximum(widest, math.dist(positions[one], positions[other]) * (sees[..., one] & sees[..., other]))
    return widest


def distances_from_board(found: Floats, points: Floats) -> Floats:
    """(n,) metres between the (n, 3) `found` points and the board's, after the board is aligned with them.

    NaN for a point that was not found, and for all if too few were.
    """
    valid = ~np.isnan(found[:, 0])
    if valid.sum() < 4:
        return np.full(len(found), np.nan)
    return np.linalg.norm(apply(align(points[valid], found[valid]), points) - found, axis=1)
