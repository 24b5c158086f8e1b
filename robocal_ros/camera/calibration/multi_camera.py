"""Several cameras that saw the same board at the same moments, joined into one bundle."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from robocal_ros.arrays import Bools, Floats, Ints
from robocal_ros.errors import RefusedError
from robocal_ros.geometry.adjustment import FreeParameters, adjust
from robocal_ros.geometry.bundle import Bundle, Observations
from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.held_out import HeldOut, PointSamples, clearly_better, rms
from robocal_ros.geometry.rigid import IDENTITY, align, apply, compose, invert
from robocal_ros.geometry.triangulation import POSITION, pack_cameras, triangulate

FEWEST_SHARED = 3
_MOST_PROPOSALS = 30
_DISAGREEMENT = 4.0
"""How many times its own error a camera's may become by being joined; a pixel of a 640x480 image is always allowed."""
_LEAST_BASELINE = 0.1
"""Of the widest in use. Cameras that are closer together stand in one place, and their depth is not the rig's."""


def join(
    fits: Sequence[BundleFit],
    views: Sequence[Ints],
    turns: Sequence[Ints],
    sizes: Sequence[tuple[int, int]],
    choose_models: bool,
) -> BundleFit:
    """The rig's frame is the first camera's. `views` gives the common number of each camera's own views."""
    joined = agreed(fits, views, turns, sizes)
    simple = joined.solved().whole(sizes)
    if not choose_models:
        return simple
    # Together the cameras may show terms that neither could alone.
    fuller = replace(joined.free, lenses=tuple(model and model.in_full() for model in joined.free.lenses))
    full = replace(joined, free=fuller).solved().whole(sizes)
    return full if clearly_better(full.held_out().warped, simple.held_out().warped, joined.seen) else simple


def agreed(
    fits: Sequence[BundleFit], views: Sequence[Ints], turns: Sequence[Ints], sizes: Sequence[tuple[int, int]]
) -> BundleFit:
    """Joined in the cameras' own models, without the outliers."""
    start = _chained(fits, views, turns)
    rough = replace(
        start, bundle=adjust(start.bundle, start.seen, FreeParameters(cameras=start.free.cameras), scale=2.0)
    )
    joined = rough.without_outliers()
    for camera, fit in enumerate(fits):
        before, after = _shared_views(start.seen, camera), _shared_views(joined.seen, camera)
        allowed = max(_DISAGREEMENT * rms(fit.bundle.residuals(fit.seen)), math.hypot(*sizes[camera]) / 800)
        own = joined.seen.only((joined.seen.camera == camera) & np.isin(joined.seen.view, after))
        if len(after) < max(FEWEST_SHARED, len(before) / 2) or rms(joined.bundle.residuals(own)) > allowed:
            raise RefusedError(
                f"camera {camera + 1} disagrees with the others about where the board was; check that the images are "
                "paired rightly, hold the board still for each view, and keep the cameras fixed to each other"
            )
    return joined


def _shared_views(seen: Observations, camera: int) -> Ints:
    return np.intersect1d(seen.view[seen.camera == camera], seen.view[seen.camera != camera])


def _chained(fits: Sequence[BundleFit], views: Sequence[Ints], turns: Sequence[Ints]) -> BundleFit:
    """Place the cameras one by one, always the one that shares the most views with those already placed."""
    points, cameras = fits[0].bundle.points, np.array([IDENTITY] * len(fits))
    poses, known = np.array([IDENTITY] * (max(map(max, views)) + 1)), np.empty(0, int)
    used = [np.unique(fit.seen.view) for fit in fits]
    parts: list[Observations] = []
    waiting = list(range(len(fits)))
    while waiting:
        camera = max(waiting, key=lambda c: np.isin(views[c][used[c]], known).sum())
        waiting.remove(camera)
        fit, common, shared = fits[camera], views[camera], np.isin(views[camera][used[camera]], known)
        own, turn = fit.bundle.rig_from_target, np.zeros(len(common), int)
        if parts:
            if shared.sum() < FEWEST_SHARED:
                raise RefusedError(
                    f"camera {camera + 1} saw the target together with the others in {shared.sum()} views, and needs "
                    f"{FEWEST_SHARED}; hold it where their images overlap"
                )
            both = used[camera][shared]
            cameras[camera], turn[both] = _placement(poses[common[both]], own[both], points, turns)
        new = used[camera][~shared]
        poses[common[new]], known = compose(invert(cameras[camera]), own[new]), np.union1d(known, common[new])
        _, view, point, pixel = fit.seen
        parts.append(Observations(np.full(len(view), camera), common[view], np.array(turns)[turn[view], point], pixel))
    seen = Observations(*map(np.concatenate, zip(*parts, strict=True)))
    lenses, modes = np.vstack([fit.bundle.lenses for fit in fits]), fits[0].bundle.modes
    free = FreeParameters(
        lenses=tuple(fit.free.lenses[0] for fit in fits),
        cameras=tuple(range(1, len(fits))),
        modes=max(fit.free.modes for fit in fits),
    )
    return BundleFit(Bundle(lenses, cameras, poses, points, modes, np.zeros(len(modes))), seen, free)


def _placement(in_rig: Floats, in_camera: Floats, points: Floats, turns: Sequence[Ints]) -> tuple[Floats, Ints]:
    """camera_from_rig, and by which turn the camera's corner order differs in each view.

    Each view and turn proposes a placement; only the true one is proposed by all views.
    """
    few = np.linspace(0, len(points) - 1, 7).astype(int)
    expected = np.stack([apply(in_rig, points[turn[few]]) for turn in turns], axis=1)
    found = apply(in_camera, points[few])
    trials = np.unique(np.linspace(0, len(found) - 1, _MOST_PROPOSALS).astype(int))
    proposals = [align(turned, found[view]) for view in trials for turned in expected[view]]
    gaps = [np.linalg.norm(apply(proposal, expected) - found[:, None], axis=-1).mean(axis=-1) for proposal in proposals]
    best = np.argmin([np.quantile(gap.min(axis=1), 0.6) for gap in gaps])
    turn, gap = gaps[best].argmin(axis=1), gaps[best].min(axis=1)
    close = np.flatnonzero(gap <= np.quantile(gap, 0.6))
    return align(expected[close, turn[close]].reshape(-1, 3), found[close].reshape(-1, 3)), turn


def board_samples(fit: BundleFit, held: HeldOut) -> PointSamples:
    """The points that were seen from apart. Their errors are from the nominal board, laid onto each left-out view."""
    seen, parts = fit.seen, []
    pixels = np.full((len(fit.bundle.rig_from_target), len(fit.bundle.points), len(fit.bundle.lenses)), np.nan, complex)
    pixels[seen.view, seen.point, seen.camera] = seen.pixel
    baselines = _baselines(np.isfinite(pixels), invert(fit.bundle.camera_from_rig)[:, :, 3])
    pixels[baselines < _LEAST_BASELINE * baselines.max()] = np.nan
    for left_out, bundle in held.folds:
        cameras = pack_cameras(bundle.lenses, bundle.camera_from_rig)
        for view in np.unique(seen.view[left_out]):
            errors = distances_from_board(triangulate(cameras, pixels[view])[:, POSITION], bundle.points)
            there, points = np.isfinite(errors), apply(fit.bundle.rig_from_target[view], fit.bundle.true_points)
            parts.append(PointSamples(pixels[view, there], points[there], errors[there]))
    return PointSamples(*map(np.concatenate, zip(*parts, strict=True)))


def _baselines(seeing: Bools, places: Floats) -> Floats:
    """For (..., cameras), the greatest distance between two cameras that see the point."""
    widest = np.zeros(seeing.shape[:-1])
    for one, other in combinations(range(len(places)), 2):
        widest = np.maximum(widest, math.dist(places[one], places[other]) * (seeing[..., one] & seeing[..., other]))
    return widest


def distances_from_board(found: Floats, points: Floats) -> Floats:
    """NaN for a point that was not found, and for all if too few were."""
    there = ~np.isnan(found[:, 0])
    if there.sum() < 4:
        return np.full(len(found), np.nan)
    return np.linalg.norm(apply(align(points[there], found[there]), points) - found, axis=1)
