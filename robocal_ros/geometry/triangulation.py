"""The point that best explains its pixels in two or more cameras, and how certain it is."""

import math

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.geometry.lens import PACKED, project_point, unproject_pixel
from robocal_ros.geometry.rigid import Vector, rotate_vector_back, transform_point
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel

POSITION, COVARIANCE, ERROR, COLUMNS = slice(0, 3), slice(3, 12), 12, 13
"""A result: x, y, z; their 3x3 covariance for pixels of unit variance; and the RMS of the residuals in pixels."""

_ROUGHLY = 0.02
"""In focal lengths. The first guess then lies within about a third of a pixel, and the steps that follow are exact."""
_SETTLED = 0.25
"""Square pixels. After a step that gains less, the next would move the point by a negligible share of its noise."""

Symmetric = tuple[float, float, float, float, float, float]
"""xx, xy, xz, yy, yz, zz."""


def pack_cameras(lenses: Floats, camera_from_world: Floats) -> Floats:
    """(cameras, 4, PACKED): each camera's motion in the first three rows, and its lens in the last.

    One array costs a third as much as two to hand to a kernel, which matters for a single point.
    """
    cameras = np.zeros((len(lenses), 4, PACKED))
    cameras[:, :3, :4], cameras[:, 3] = camera_from_world, lenses
    return cameras


@inline_kernel
def _inverse(m: Symmetric) -> Symmetric:
    xx, xy, xz, yy, yz, zz = m
    a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    determinant = xx * a + xy * b + xz * c
    s = 1 / determinant if determinant > 1e-14 * xx * yy * zz else np.nan
    return a * s, b * s, c * s, (xx * zz - xz * xz) * s, (xy * xz - xx * yz) * s, (xx * yy - xy * xy) * s


@inline_kernel
def _times(m: Symmetric, x: float, y: float, z: float) -> Vector:
    return m[0] * x + m[1] * y + m[2] * z, m[1] * x + m[3] * y + m[4] * z, m[2] * x + m[4] * y + m[5] * z


@inline_kernel
def _plus_outer(m: Symmetric, weight: float, x: float, y: float, z: float) -> Symmetric:
    a, b, c = weight * x, weight * y, weight * z
    return m[0] + a * x, m[1] + a * y, m[2] + a * z, m[3] + b * y, m[4] + b * z, m[5] + c * z


@inline_kernel
def _nearest_to_rays(cameras: Floats, pixels: Complexes) -> Vector:
    m, gx, gy, gz, rays = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0), 0.0, 0.0, 0.0, 0
    for i in range(len(pixels)):
        if not math.isnan(pixels[i].real):
            camera = cameras[i]
            x, y, z = unproject_pixel(camera[3], pixels[i], _ROUGHLY)
            along = x * camera[0, 3] + y * camera[1, 3] + z * camera[2, 3]
            a, b, c = rotate_vector_back(
                camera, along * x - camera[0, 3], along * y - camera[1, 3], along * z - camera[2, 3]
            )
            x, y, z = rotate_vector_back(camera, x, y, z)
            m, gx, gy, gz, rays = _plus_outer(m, -1.0, x, y, z), gx + a, gy + b, gz + c, rays + 1
    if rays < 2:
        return np.nan, np.nan, np.nan
    return _times(_inverse((m[0] + rays, m[1], m[2], m[3] + rays, m[4], m[5] + rays)), gx, gy, gz)


@leaf_kernel
def triangulate_into(cameras: Floats, pixels: Complexes, out: Floats) -> None:
    """One result, from one pixel per camera; NaN for a camera that does not see it. All NaN if the rays do not meet."""
    x, y, z = _nearest_to_rays(cameras, pixels)
    for _ in range(10):
        m, gx, gy, gz, cost, rays = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0), 0.0, 0.0, 0.0, 0.0, 0
        for i in range(len(pixels)):
            if not math.isnan(pixels[i].real):
                a, b, c = transform_point(cameras[i], x, y, z)
                pixel, by_x, by_y, by_z = project_point(cameras[i, 3], a, b, c)
                gap = pixels[i] - pixel
                a, b, c = rotate_vector_back(cameras[i], by_x.real, by_y.real, by_z.real)
                m, gx, gy, gz = _plus_outer(m, 1.0, a, b, c), gx + a * gap.real, gy + b * gap.real, gz + c * gap.real
                a, b, c = rotate_vector_back(cameras[i], by_x.imag, by_y.imag, by_z.imag)
                m, gx, gy, gz = _plus_outer(m, 1.0, a, b, c), gx + a * gap.imag, gy + b * gap.imag, gz + c * gap.imag
                cost, rays = cost + squared_norm(gap), rays + 1
        m = _inverse(m)
        a, b, c = _times(m, gx, gy, gz)
        x, y, z, gain = x + a, y + b, z + c, a * gx + b * gy + c * gz
        if not gain > _SETTLED:
            break
    out[0], out[1], out[2], out[ERROR] = x, y, z, math.sqrt(abs(cost - gain) / rays)
    out[3], out[4], out[5], out[7], out[8], out[11] = m
    out[6], out[9], out[10] = m[1], m[2], m[4]


@kernel
def triangulate(cameras: Floats, pixels: Complexes) -> Floats:
    """(n, COLUMNS) results from (n, cameras) pixels."""
    if pixels.shape[1] != len(cameras):
        raise ValueError("give one pixel for each camera")
    out = np.empty((len(pixels), COLUMNS))
    for i in range(len(pixels)):
        triangulate_into(cameras, pixels[i], out[i])
    return out
