"""One camera, lens included, from the pixels of points whose places are known."""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import rq

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.errors import RefusedError
from robocal_ros.geometry.adjustment import FreeParameters, adjust, adjust_robustly, covariance
from robocal_ros.geometry.bundle import Bundle, Observations
from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.held_out import HeldOut
from robocal_ros.geometry.lens import CX, CY, FX, FY, TERMS, Lens, pack
from robocal_ros.geometry.lens_choice import best_model, convert_fit, plausible_models, possible_models
from robocal_ros.geometry.lens_models import MODELS, LensModel
from robocal_ros.geometry.rigid import IDENTITY

_SIMPLE = LensModel("plain", ()), LensModel("k1", (0,))
_FEW = 60
"""With fewer points, the simple models are tried too."""
_TRIALS, _TRIAL_POINTS, _JUDGES = 200, 8, 500
"""Random handfuls, the points in each, and the points by which they are judged."""
_FLAT, _FAR_OFF = 0.02, 0.1
"""In spreads of the points and of the pixels: the thickness of a handful that is a plane, and an outlier's miss."""
_SOFTENING = 0.02
"""Of the pixels' spread: the miss from which a point counts less, while the lens is still unknown."""
_WORST_MISS = 0.01
"""The median residual, against the pixels' own spread."""
_LEAST_KEPT = 0.8
"""Of the points. More outliers are a fault of the table, and no accident."""
_MOST_FOCAL_DEVIATION = 0.1
"""As a share of the focal length. With more, it trades off against the distance."""


def resect(seen: Observations, points: Floats, size: tuple[int, int] | None) -> tuple[BundleFit, HeldOut]:
    """The views are groups of points that are left out together. All of them stand in the same frame."""
    projection = _projection(points[seen.point], seen.pixel)
    matrix, rotation = rq(projection[:, :3])
    signs = np.sign(matrix.diagonal())
    camera = signs[:, None] * np.column_stack([rotation, np.linalg.solve(matrix, projection[:, 3])])
    matrix = matrix * signs / abs(matrix[2, 2])
    matrix[0, 1], mirrored = 0, np.linalg.det(camera[:, :3]) < 0
    # A mirrored table is fitted too, to tell it from one that fits nothing.
    flip = np.array([-1 if mirrored else 1, 1, 1])
    camera[:, :3] *= flip
    views = np.array([IDENTITY] * (seen.view.max() + 1))
    start = Bundle(pack(Lens(matrix, np.zeros(TERMS), False))[None], camera[None], views, points * flip)
    fit = _surveyed(BundleFit(start, seen, FreeParameters(cameras=(0,), views=False)))
    if mirrored:
        raise RefusedError("its image is a mirror image of the samples; make x, y, z right-handed, and u the column")
    _check_determined(fit)
    reach = np.maximum(2 * fit.bundle.lenses[0, [CX, CY]], [seen.pixel.real.max(), seen.pixel.imag.max()])
    models = [*possible_models(fit, _SIMPLE * (len(fit.seen.pixel) < _FEW)), *plausible_models(fit)]
    return best_model(fit, [size or (math.ceil(reach[0]), math.ceil(reach[1]))], models)


def _projection(points: Floats, pixels: Complexes) -> Floats:
    """(3, 4), by the direct linear transform of the random handful that suits most points."""
    rng, centre, middle = np.random.default_rng(0), points.mean(axis=0), pixels.mean()
    extent, spread = points.std(axis=0).max(), pixels.std() + 1e-9
    some = rng.permutation(len(points))[:_JUDGES]
    world, image = np.c_[(points[some] - centre) / extent, np.ones(len(some))], (pixels[some] - middle) / spread
    rows = np.hstack([world, 1j * world, -image[:, None] * world])
    squares = (rows.conj()[:, :, None] * rows[:, None]).real
    handfuls = rng.random((_TRIALS, len(some))).argsort(axis=1)[:, :_TRIAL_POINTS]
    normal = np.concatenate([squares.sum(axis=0)[None], squares[handfuls].sum(axis=1)])
    trials = np.linalg.eigh(normal)[1][:, :, 0].reshape(-1, 3, 4)
    u, v, depth = (trials @ world.T).swapaxes(0, 1)
    misses = np.abs(u + 1j * v - image * depth) / (np.abs(depth) + 1e-30)
    # A handful from one plane suits all of that plane, and says nothing of the rest.
    flat = np.r_[False, np.linalg.svd(world[handfuls], compute_uv=False)[:, -1] < _FLAT]
    best = np.where(flat, np.inf, np.minimum(misses, _FAR_OFF).sum(axis=1)).argmin()
    to_pixels = np.array([[spread, 0, middle.real], [0, spread, middle.imag], [0, 0, 1]])
    from_world = np.vstack([np.c_[np.eye(3), -centre] / extent, [0, 0, 0, 1]])
    return to_pixels @ trials[best] @ from_world * np.sign(np.median(depth[best]))


def _surveyed(start: BundleFit) -> BundleFit:
    """The better of a perspective lens and a fisheye, without the outliers."""
    seen, spread = start.seen, float(start.seen.pixel.std())
    trials = []
    for model in (MODELS["radial"], MODELS["fisheye2"]):
        trial = convert_fit(start, model)
        trials.append(replace(trial, bundle=adjust(trial.bundle, seen, trial.free, scale=_SOFTENING * spread)))
    fit = min(trials, key=lambda trial: trial.bundle.equations(seen, _SOFTENING * spread).cost)
    misses = np.nan_to_num(np.abs(fit.bundle.residuals(seen)), nan=np.inf)
    if np.median(misses) < 3 * _WORST_MISS * spread:
        if len(seen.pixel) >= _FEW:
            fit = convert_fit(fit, MODELS["fisheye"] if fit.bundle.lenses[0, -1] else MODELS["pinhole"])
        bundle, kept = adjust_robustly(fit.bundle, seen, fit.free)
        if kept.mean() >= _LEAST_KEPT and np.median(np.abs(bundle.residuals(seen.only(kept)))) < _WORST_MISS * spread:
            return replace(fit, bundle=bundle, seen=seen.only(kept))
    raise RefusedError(
        "its pixels do not fit the samples' places; look for swapped cameras or columns, rows that do not belong "
        "together, or a camera that was moved meanwhile"
    )


def _check_determined(fit: BundleFit) -> None:
    plain = replace(fit.free, lenses=(_SIMPLE[0],))
    deviations = np.sqrt(np.abs(covariance(fit.bundle, fit.seen, plain).diagonal()[[FX, FY]]))
    if not (deviations < _MOST_FOCAL_DEVIATION * fit.bundle.lenses[0, [FX, FY]]).all():
        raise RefusedError(
            "its samples lie too nearly in one plane to show its lens; add some that are nearer to it or further away"
        )
