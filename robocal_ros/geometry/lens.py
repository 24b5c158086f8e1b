"""The lens models of sensor_msgs/CameraInfo. Pixels are u + iv; rays are x/z + iy/z in the optical frame."""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.geometry.helmert import norm
from robocal_ros.kernels import inlined, kernel, leaf

_STEP = 1e-7
_SOLVED = 1e-10
"""In focal lengths: under a millionth of a pixel."""


class Lens(NamedTuple):
    matrix: Floats
    """(3, 3)."""
    distortion: Floats
    """(8,): k1, k2, p1, p2, k3, k4, k5, k6; for a fisheye k1 to k4 come first."""
    fisheye: bool


@inlined
def _distort(k: Floats, fisheye: bool, ray: complex) -> complex:
    square = norm(ray)
    if fisheye:
        radius = math.sqrt(square) + 1e-30
        angle = math.atan(radius)
        a = angle**2
        return ray * (angle * (1 + a * (k[0] + a * (k[1] + a * (k[2] + a * k[3])))) / radius)
    x, y, s = ray.real, ray.imag, square
    radial = (1 + s * (k[0] + s * (k[1] + s * k[4]))) / (1 + s * (k[5] + s * (k[6] + s * k[7])))
    return ray * radial + complex(2 * k[2] * x * y + k[3] * (s + 2 * x * x), k[2] * (s + 2 * y * y) + 2 * k[3] * x * y)


@kernel
def pixels_of(lens: Lens, rays: Complexes) -> Complexes:
    m, pixels = lens.matrix, np.empty_like(rays)
    for i in range(len(rays)):
        d = _distort(lens.distortion, lens.fisheye, rays[i])
        pixels[i] = complex(m[0, 0] * d.real + m[0, 1] * d.imag + m[0, 2], m[1, 1] * d.imag + m[1, 2])
    return pixels


@leaf
def ray_of(lens: Lens, pixel: complex) -> complex:
    """The inverse of `pixels_of`, by Newton's method; NaN where the model folds back before it reaches the pixel."""
    m, k, fisheye = lens
    y = (pixel.imag - m[1, 2]) / m[1, 1]
    ray = target = complex((pixel.real - m[0, 2] - m[0, 1] * y) / m[0, 0], y)
    for _ in range(30):
        here = _distort(k, fisheye, ray)
        gap = target - here
        if norm(gap) < _SOLVED**2:
            return ray
        dx, dy = _distort(k, fisheye, ray + _STEP) - here, _distort(k, fisheye, ray + 1j * _STEP) - here
        determinant = (dx.conjugate() * dy).imag
        if determinant > 0 and dx.real + dy.imag > 0:
            ray += complex((gap.conjugate() * dy).imag, (dx.conjugate() * gap).imag) * (_STEP / determinant)
        else:
            ray *= 0.8
    return complex(np.nan, np.nan)
