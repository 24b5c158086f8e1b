"""The lens models of sensor_msgs/CameraInfo, with their derivatives.

Pixels are u + iv; rays are x/z + iy/z in the optical frame. A point is first flattened onto a plane, by perspective or,
for a fisheye, by its angle from the axis; the distortion terms then bend that plane, and the matrix scales it.
"""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel

TERMS = 8
FX, FY, CX, CY, SKEW, FISHEYE = range(TERMS, TERMS + 6)
"""Places in a packed lens, after its distortion terms. All before FISHEYE can be fitted."""
PACKED = FISHEYE + 1

_NEARLY = 1e-6
"""In focal lengths. Newton's method squares what is left, so one more step ends under a millionth of a pixel."""


class Lens(NamedTuple):
    matrix: Floats
    """(3, 3)."""
    distortion: Floats
    """(8,): k1, k2, p1, p2, k3, k4, k5, k6; for a fisheye k1 to k4 come first."""
    fisheye: bool


def pack(lens: Lens) -> Floats:
    m = lens.matrix
    return np.array([*lens.distortion, m[0, 0], m[1, 1], m[0, 2], m[1, 2], m[0, 1], lens.fisheye], float)


def unpack(packed: Floats) -> Lens:
    fx, fy, cx, cy, skew, fisheye = packed[TERMS:PACKED]
    return Lens(np.array([[fx, skew, cx], [0, fy, cy], [0, 0, 1]]), packed[:TERMS].copy(), bool(fisheye))


@inline_kernel
def normalise(fisheye: bool, x: float, y: float, z: float) -> tuple[complex, complex, complex, complex]:
    """The flat place of a point, and its derivatives by x, y and z. NaN behind a perspective lens."""
    across = complex(x, y)
    if not fisheye:
        scale = 1 / z if z > 0 else np.nan
        return across * scale, complex(scale, 0), complex(0, scale), across * (-scale * scale)
    square = x * x + y * y + 1e-24 * z * z
    radius = math.sqrt(square)
    scale, reach = math.atan2(radius, z) / radius, 1 / (square + z * z)
    growth = across * ((z * reach - scale) / square)
    return across * scale, scale + growth * x, complex(0, scale) + growth * y, across * -reach


@inline_kernel
def distort(k: Floats, fisheye: bool, flat: complex) -> tuple[complex, complex, complex]:
    """The distorted place, and its derivatives by the flat x and y."""
    x, y, s = flat.real, flat.imag, squared_norm(flat)
    if fisheye:
        radial = 1 + s * (k[0] + s * (k[1] + s * (k[2] + s * k[3])))
        slope, p1, p2 = k[0] + s * (2 * k[1] + s * (3 * k[2] + s * 4 * k[3])), 0.0, 0.0
    else:
        below = 1 / (1 + s * (k[5] + s * (k[6] + s * k[7])))
        radial = (1 + s * (k[0] + s * (k[1] + s * k[4]))) * below
        slope = (k[0] + s * (2 * k[1] + s * 3 * k[4]) - radial * (k[5] + s * (2 * k[6] + s * 3 * k[7]))) * below
        p1, p2 = k[2], k[3]
    scale = radial + 2 * (p1 * y + p2 * x)
    shear = 2 * (slope * x * y + p1 * x + p2 * y)
    return (
        complex(x * scale + p2 * s, y * scale + p1 * s),
        complex(scale + 2 * x * (slope * x + 2 * p2), shear),
        complex(shear, scale + 2 * y * (slope * y + 2 * p1)),
    )


@inline_kernel
def distortion_derivatives(k: Floats, fisheye: bool, flat: complex, out: Complexes) -> None:
    """Fill `out` with the derivatives of the distorted place by each of the terms."""
    s = squared_norm(flat)
    if fisheye:
        for term in range(TERMS):
            flat *= s
            out[term] = flat if term < 4 else 0
        return
    below = 1 / (1 + s * (k[5] + s * (k[6] + s * k[7])))
    first = flat * (s * below)
    fourth = first * (-(1 + s * (k[0] + s * (k[1] + s * k[4]))) * below)
    out[0], out[1], out[4] = first, first * s, first * (s * s)
    out[5], out[6], out[7] = fourth, fourth * s, fourth * (s * s)
    out[2], out[3] = flat * (2 * flat.imag) + complex(0, s), flat * (2 * flat.real) + s


@inline_kernel
def undistort(k: Floats, fisheye: bool, bent: complex, nearly: float) -> complex:
    """The inverse of `distort`, by Newton steps until one is below `nearly`; NaN where the model folds back first."""
    flat = bent
    for _ in range(60):
        here, dx, dy = distort(k, fisheye, flat)
        gap, determinant = bent - here, dx.real * dy.imag - dx.imag * dy.real
        if determinant > 0 and dx.real + dy.imag > 0:
            step = complex(gap.real * dy.imag - gap.imag * dy.real, dx.real * gap.imag - dx.imag * gap.real)
            step *= 1 / determinant
            flat += step
            if squared_norm(step) < nearly * nearly:
                return flat
        else:
            flat *= 0.8
    return complex(np.nan, np.nan)


@inline_kernel
def scale_to_pixels(packed: Floats, bent: complex) -> complex:
    """From focal lengths to pixels, for a place or a derivative."""
    return complex(packed[FX] * bent.real + packed[SKEW] * bent.imag, packed[FY] * bent.imag)


@inline_kernel
def project_point(packed: Floats, x: float, y: float, z: float) -> tuple[complex, complex, complex, complex]:
    """The pixel of a point in the optical frame, and its derivatives by x, y and z."""
    flat, by_x, by_y, by_z = normalise(packed[FISHEYE] > 0, x, y, z)
    bent, dx, dy = distort(packed, packed[FISHEYE] > 0, flat)
    dx, dy = scale_to_pixels(packed, dx), scale_to_pixels(packed, dy)
    pixel = scale_to_pixels(packed, bent) + complex(packed[CX], packed[CY])
    return pixel, _chain(dx, dy, by_x), _chain(dx, dy, by_y), _chain(dx, dy, by_z)


@inline_kernel
def _chain(dx: complex, dy: complex, by: complex) -> complex:
    return complex(dx.real * by.real + dy.real * by.imag, dx.imag * by.real + dy.imag * by.imag)


@inline_kernel
def _direction(k: Floats, fisheye: bool, bent: complex, nearly: float) -> tuple[float, float, float]:
    flat = undistort(k, fisheye, bent, nearly)
    if not fisheye:
        scale = 1 / math.sqrt(squared_norm(flat) + 1)
        return flat.real * scale, flat.imag * scale, scale
    angle = math.sqrt(squared_norm(flat)) + 1e-30
    scale = math.sin(angle) / angle if angle < math.pi else np.nan
    return flat.real * scale, flat.imag * scale, math.cos(angle)


@inline_kernel
def unproject_pixel(packed: Floats, pixel: complex, nearly: float = _NEARLY) -> tuple[float, float, float]:
    """The unit vector towards what a pixel shows; a fisheye's may point backwards."""
    y = (pixel.imag - packed[CY]) / packed[FY]
    bent = complex((pixel.real - packed[CX] - packed[SKEW] * y) / packed[FX], y)
    return _direction(packed, packed[FISHEYE] > 0, bent, nearly)


@kernel
def unproject_pixels(packed: Floats, pixels: Complexes) -> Floats:
    """(n, 3) unit vectors."""
    directions = np.empty((len(pixels), 3))
    for i in range(len(pixels)):
        directions[i, 0], directions[i, 1], directions[i, 2] = unproject_pixel(packed, pixels[i])
    return directions


@kernel
def project_points(packed: Floats, points: Floats) -> Complexes:
    """The pixels of (n, 3) points in the optical frame."""
    pixels = np.empty(len(points), np.complex128)
    for i in range(len(points)):
        pixels[i] = project_point(packed, points[i, 0], points[i, 1], points[i, 2])[0]
    return pixels


def pixels_of(lens: Lens, rays: Complexes) -> Complexes:
    return project_points(pack(lens), np.column_stack([rays.real, rays.imag, np.ones(len(rays))]))


@leaf_kernel
def ray_of(lens: Lens, pixel: complex) -> complex:
    """The inverse of `pixels_of`; NaN where the model folds back before the pixel, or looks backwards."""
    m, k, fisheye = lens
    row = (pixel.imag - m[1, 2]) / m[1, 1]
    x, y, z = _direction(k, fisheye, complex((pixel.real - m[0, 2] - m[0, 1] * row) / m[0, 0], row), _NEARLY)
    return normalise(False, x, y, z)[0]
