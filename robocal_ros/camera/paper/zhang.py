"""Zhang's closed-form calibration ("A flexible new technique for camera calibration", 1998, section 3.1)."""

import math

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.camera.calibration.initial_guess import bundle_with_lens
from robocal_ros.errors import RefusedError
from robocal_ros.geometry.bundle import Bundle, Observations
from robocal_ros.geometry.lens import CX, CY, FX, FY, unproject_pixels
from robocal_ros.geometry.lens_models import ideal_lens
from robocal_ros.geometry.plane_pose import homographies


def closed_form(seen: Observations, points: Floats, size: tuple[int, int]) -> Bundle:
    """One camera whose matrix comes from the views' homographies, without skew and without distortion."""
    lens = ideal_lens(math.hypot(*size), size)  # It only normalises the pixels.
    centred = (points - points.mean(axis=0))[seen.point]
    h = homographies(centred, unproject_pixels(lens, seen.pixel), seen.view, int(seen.view.max()) + 1)
    h = h[np.unique(seen.view), :, :2]
    first, second = (h / np.linalg.norm(h, axis=(1, 2), keepdims=True)).T
    rows = np.hstack([_products(first, second), _products(first, first) - _products(second, second)])  # Equation 8.
    b11, b22, b13, b23, b33 = np.linalg.svd(rows.T)[2][-1]
    scale = b33 - b13**2 / b11 - b23**2 / b22
    if not (scale / b11 > 0 and scale / b22 > 0):
        raise RefusedError("Zhang's closed form has no solution for this lens and these views; use the default method")
    lens[[CX, CY]] -= lens[FX] * np.array([b13 / b11, b23 / b22])
    lens[[FX, FY]] *= np.sqrt([scale / b11, scale / b22])
    return bundle_with_lens(lens, seen, points)


def _products(a: Floats, b: Floats) -> Floats:
    """Equation 7: aᵀBb is this times the five entries of B."""
    return np.array([a[0] * b[0], a[1] * b[1], a[0] * b[2] + a[2] * b[0], a[1] * b[2] + a[2] * b[1], a[2] * b[2]])
