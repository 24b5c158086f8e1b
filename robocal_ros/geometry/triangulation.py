"""Triangulation: the point that best explains its pixels in two or more cameras, and its covariance."""

import math

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.geometry.lens import PACKED, project_point, unproject_pixel
from robocal_ros.geometry.linear import Symmetric, plus_outer, solve_3x3
from robocal_ros.geometry.rigid import Vector, rotate_vector_back, transform_point
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel

# The columns of a result
POSITION = slice(0, 3)  # Metres, in the world's frame.
COVARIANCE = slice(3, 12)  # Square metres: the 3x3 matrix, row by row, for a pixel noise of 1.
ERROR = 12  # Pixels: the RMS reprojection error.
COLUMNS = 13

# Solving
_RAY_TOLERANCE = 0.02  # Focal lengths. Undistorting no further than this gives a first guess within 0.3 pixels.
_MOST_STEPS = 10  # One or two are usual. The limit ends the work on rays that do not meet.
_CONVERGED = 0.25  # Square pixels. After a step that lowers the cost by less, the next is far below the noise.

_ZERO: Symmetric = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0


def pack_cameras(lenses: Floats, camera_from_world: Floats) -> Floats:
    """(cameras, 4, PACKED): each camera's (3, 4) pose in the first three rows, and its packed lens in the last.

    One array costs a third as much as two to hand to a kernel, which matters for a single point.
    """
    cameras = np.zeros((len(lenses), 4, PACKED))
    cameras[:, :3, :4] = camera_from_world
    cameras[:, 3] = lenses
    return cameras


@kernel
def triangulate(cameras: Floats, pixels: Complexes) -> Floats:
    """(n, COLUMNS) results from (n, cameras) pixels. `cameras` comes from `pack_cameras`."""
    if pixels.shape[1] != len(cameras):
        raise ValueError("give one pixel for each camera")
    out = np.empty((len(pixels), COLUMNS))
    for i in range(len(pixels)):
        triangulate_into(cameras, pixels[i], out[i])
    return out


@leaf_kernel
def triangulate_into(cameras: Floats, pixels: Complexes, out: Floats) -> None:
    """Fill `out` with one result, from one pixel for each camera (NaN if that camera does not see the point).

    The point nearest to the rays is refined by Gauss-Newton steps. The result is all NaN if the rays do not meet.
    """
    point = _nearest_to_rays(cameras, pixels)
    for _ in range(_MOST_STEPS):
        normal, gradient, cost, rays = _normal_equations(cameras, pixels, point)
        step, covariance = solve_3x3(normal, gradient)
        point = _plus_scaled(point, 1.0, step)
        gain = step[0] * gradient[0] + step[1] * gradient[1] + step[2] * gradient[2]
        if not gain > _CONVERGED:
            break
    xx, xy, xz, yy, yz, zz = covariance
    out[0], out[1], out[2] = point
    out[3], out[4], out[5] = xx, xy, xz
    out[6], out[7], out[8] = xy, yy, yz
    out[9], out[10], out[11] = xz, yz, zz
    out[ERROR] = math.sqrt(abs(cost - gain) / rays)


@inline_kernel
def _nearest_to_rays(cameras: Floats, pixels: Complexes) -> Vector:
    """For rays from centres c along unit vectors d, it solves sum(I - dd') p = sum((I - dd') c)."""
    matrix = _ZERO
    vector = 0.0, 0.0, 0.0
    rays = 0
    for i in range(len(pixels)):
        if not math.isnan(pixels[i].real):
            camera = cameras[i]
            x, y, z = unproject_pixel(camera[3], pixels[i], _RAY_TOLERANCE)
            along = x * camera[0, 3] + y * camera[1, 3] + z * camera[2, 3]
            a, b, c = along * x - camera[0, 3], along * y - camera[1, 3], along * z - camera[2, 3]
            vector = _plus_scaled(vector, 1.0, rotate_vector_back(camera, a, b, c))
            matrix = plus_outer(matrix, -1.0, rotate_vector_back(camera, x, y, z))
            rays += 1
    if rays < 2:
        return np.nan, np.nan, np.nan
    xx, xy, xz, yy, yz, zz = matrix
    return solve_3x3((xx + rays, xy, xz, yy + rays, yz, zz + rays), vector)[0]


@inline_kernel
def _normal_equations(cameras: Floats, pixels: Complexes, point: Vector) -> tuple[Symmetric, Vector, float, int]:
    """J'J, J'r and r'r for the residuals r in pixels and their Jacobian J; and the number of rays."""
    normal = _ZERO
    gradient = 0.0, 0.0, 0.0
    cost = 0.0
    rays = 0
    for i in range(len(pixels)):
        if not math.isnan(pixels[i].real):
            x, y, z = transform_point(cameras[i], point[0], point[1], point[2])
            pixel, by_x, by_y, by_z = project_point(cameras[i, 3], x, y, z)
            residual = pixels[i] - pixel
            u_row = rotate_vector_back(cameras[i], by_x.real, by_y.real, by_z.real)
            v_row = rotate_vector_back(cameras[i], by_x.imag, by_y.imag, by_z.imag)
            normal = plus_outer(plus_outer(normal, 1.0, u_row), 1.0, v_row)
            gradient = _plus_scaled(_plus_scaled(gradient, residual.real, u_row), residual.imag, v_row)
            cost += squared_norm(residual)
            rays += 1
    return normal, gradient, cost, rays


@inline_kernel
def _plus_scaled(a: Vector, scale: float, b: Vector) -> Vector:
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]
