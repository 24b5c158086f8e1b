"""Resection: the pose and lens of one camera, from the pixels of points whose positions are known."""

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
from robocal_ros.geometry.lens import CX, CY, FISHEYE, FX, FY, TERMS, Lens, pack
from robocal_ros.geometry.lens_choice import best_model, convert_fit, plausible_models, possible_models
from robocal_ros.geometry.lens_models import MODELS, LensModel
from robocal_ros.geometry.rigid import IDENTITY

# The first guess: RANSAC on the direct linear transform
_TRIALS = 200  # Random subsets. With a fifth of the points wrong, dozens of subsets are still free of them.
_TRIAL_POINTS = 8  # In each subset. Six determine a projection, and two more average the noise.
_SCORED_POINTS = 500  # At most this many points score the trials. More would only cost time.
_FLAT = 0.02  # Of the points' spread. A thinner subset is a plane, which does not determine a projection.
_FAR_OFF = 0.1  # Of the pixels' spread. A larger error counts as this much, so that outliers cannot decide.

# Fitting the lens
_NO_DISTORTION = LensModel("plain", ())
_SIMPLE_MODELS = _NO_DISTORTION, LensModel("k1", (0,))
_FEW_POINTS = 60  # Fewer points may not determine a full lens model, so the simple ones are tried too.
_ROBUST_SCALE = 0.02  # Of the pixels' spread. While the lens is unknown, a point with a larger error counts less.

# Refusing
_WORST_ERROR = 0.01  # Of the pixels' spread. No lens explains a larger median residual.
_LEAST_KEPT = 0.8  # Of the points. More outliers than that are no accident, but a fault of the table.
_MOST_FOCAL_DEVIATION = 0.1  # Of the focal length. With more, it cannot be told apart from the camera's distance.


def resect(seen: Observations, points: Floats, size: tuple[int, int] | None) -> tuple[BundleFit, HeldOut]:
    """One camera's pose and best lens model, from its pixels of (n, 3) `points` in metres, and the held-out residuals.

    All points are in one frame. A "view" of `seen` is only a group of points that are left out together.
    """
    matrix, camera = _decompose(_projection(points[seen.point], seen.pixel))
    # A mirrored table is fitted too, to tell it from one that fits nothing.
    mirrored = np.linalg.det(camera[:, :3]) < 0
    flip = np.array([-1 if mirrored else 1, 1, 1])
    camera[:, :3] *= flip
    views = np.array([IDENTITY] * (seen.view.max() + 1))
    start = Bundle(pack(Lens(matrix, np.zeros(TERMS), False))[None], camera[None], views, points * flip)
    fit = _fit_without_outliers(BundleFit(start, seen, FreeParameters(cameras=(0,), views=False)))
    if mirrored:
        raise RefusedError("its image is a mirror image of the samples; make x, y, z right-handed, and u the column")
    _check_determined(fit)
    likely_size = np.maximum(2 * fit.bundle.lenses[0, [CX, CY]], [seen.pixel.real.max(), seen.pixel.imag.max()])
    simple = _SIMPLE_MODELS if len(fit.seen.pixel) < _FEW_POINTS else ()
    models = [*possible_models(fit, simple), *plausible_models(fit)]
    return best_model(fit, [size or (math.ceil(likely_size[0]), math.ceil(likely_size[1]))], models)


def _decompose(projection: Floats) -> tuple[Floats, Floats]:
    """The (3, 3) camera matrix, without skew, and the (3, 4) camera_from_world."""
    matrix, rotation = rq(projection[:, :3])
    signs = np.sign(matrix.diagonal())
    camera = signs[:, None] * np.column_stack([rotation, np.linalg.solve(matrix, projection[:, 3])])
    matrix = matrix * signs / abs(matrix[2, 2])
    matrix[0, 1] = 0
    return matrix, camera


def _projection(points: Floats, pixels: Complexes) -> Floats:
    """The (3, 4) projection matrix: the direct linear transform of the random subset that suits most points."""
    rng = np.random.default_rng(0)
    centre, middle = points.mean(axis=0), pixels.mean()
    extent, spread = points.std(axis=0).max(), pixels.std() + 1e-9
    some = rng.permutation(len(points))[:_SCORED_POINTS]
    world, image = np.c_[(points[some] - centre) / extent, np.ones(len(some))], (pixels[some] - middle) / spread
    # A point's two equations are the real and the imaginary part of its row. The first trial uses all points.
    rows = np.hstack([world, 1j * world, -image[:, None] * world])
    squares = (rows.conj()[:, :, None] * rows[:, None]).real
    subsets = rng.random((_TRIALS, len(some))).argsort(axis=1)[:, :_TRIAL_POINTS]
    normal = np.concatenate([squares.sum(axis=0)[None], squares[subsets].sum(axis=1)])
    trials = np.linalg.eigh(normal)[1][:, :, 0].reshape(-1, 3, 4)
    u, v, depth = (trials @ world.T).swapaxes(0, 1)
    errors = np.abs(u + 1j * v - image * depth) / (np.abs(depth) + 1e-30)
    # A subset from one plane suits all of that plane, and says nothing of the rest.
    flat = np.r_[False, np.linalg.svd(world[subsets], compute_uv=False)[:, -1] < _FLAT]
    best = np.where(flat, np.inf, np.minimum(errors, _FAR_OFF).sum(axis=1)).argmin()
    to_pixels = np.array([[spread, 0, middle.real], [0, spread, middle.imag], [0, 0, 1]])
    from_world = np.vstack([np.c_[np.eye(3), -centre] / extent, [0, 0, 0, 1]])
    return to_pixels @ trials[best] @ from_world * np.sign(np.median(depth[best]))


def _fit_without_outliers(start: BundleFit) -> BundleFit:
    """The better of a perspective lens and a fisheye, without the outliers."""
    seen = start.seen
    spread = float(seen.pixel.std())
    trials = []
    for model in (MODELS["radial"], MODELS["fisheye2"]):
        trial = convert_fit(start, model)
        trials.append(replace(trial, bundle=adjust(trial.bundle, seen, trial.free, scale=_ROBUST_SCALE * spread)))
    fit = min(trials, key=lambda trial: trial.bundle.equations(seen, _ROBUST_SCALE * spread).cost)
    errors = np.nan_to_num(np.abs(fit.bundle.residuals(seen)), nan=np.inf)
    if np.median(errors) < 3 * _WORST_ERROR * spread:
        if len(seen.pixel) >= _FEW_POINTS:
            fit = convert_fit(fit, MODELS["fisheye"] if fit.bundle.lenses[0, FISHEYE] else MODELS["pinhole"])
        bundle, kept = adjust_robustly(fit.bundle, seen, fit.free)
        if kept.mean() >= _LEAST_KEPT and np.median(np.abs(bundle.residuals(seen.only(kept)))) < _WORST_ERROR * spread:
            return replace(fit, bundle=bundle, seen=seen.only(kept))
    raise RefusedError(
        "its pixels do not fit the samples' places; look for swapped cameras or columns, rows that do not belong "
        "together, or a camera that was moved meanwhile"
    )


def _check_determined(fit: BundleFit) -> None:
    plain = replace(fit.free, lenses=(_NO_DISTORTION,))
    deviations = np.sqrt(np.abs(covariance(fit.bundle, fit.seen, plain).diagonal()[[FX, FY]]))
    if not (deviations < _MOST_FOCAL_DEVIATION * fit.bundle.lenses[0, [FX, FY]]).all():
        raise RefusedError(
            "its samples lie too nearly in one plane to show its lens; add some that are nearer to it or further away"
        )
