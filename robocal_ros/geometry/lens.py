"""The lens models of sensor_msgs/CameraInfo, with their derivatives.

A point in the optical frame (x right, y down, z forward) becomes a pixel u + iv in three steps:
1. `normalise` puts it on a plane: by perspective or, for a fisheye, by its angle from the axis.
2. `distort` moves it in that plane, by the distortion terms.
3. The camera matrix scales the plane to pixels, and shifts it to the principal point.
"""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel

# A packed lens is one array, for kernels and for fitting. All entries before FISHEYE can be fitted.
TERMS = 8  # It begins with this many distortion terms, as in `Lens`.
FX, FY, CX, CY, SKEW, FISHEYE = range(TERMS, TERMS + 6)  # Indices of the matrix's entries, and of the flag.
PACKED = FISHEYE + 1  # Its length.

_TOLERANCE = 1e-6  # Focal lengths. Newton's method squares the error, so such a step leaves a millionth of a pixel.


class Lens(NamedTuple):
    matrix: Floats  # (3, 3) pixels.
    distortion: Floats  # (8,): k1, k2, p1, p2, k3, k4, k5, k6. A fisheye has k1 to k4, and then zeros.
    fisheye: bool


def pack(lens: Lens) -> Floats:
    m = lens.matrix
    return np.array([*lens.distortion, m[0, 0], m[1, 1], m[0, 2], m[1, 2], m[0, 1], lens.fisheye], float)


def unpack(packed: Floats) -> Lens:
    fx, fy, cx, cy, skew, fisheye = packed[TERMS:PACKED]
    return Lens(np.array([[fx, skew, cx], [0, fy, cy], [0, 0, 1]]), packed[:TERMS].copy(), bool(fisheye))


@inline_kernel
def normalise(fisheye: bool, x: float, y: float, z: float) -> tuple[complex, complex, complex, complex]:
    """A point's normalised coordinates, and their derivatives by x, y and z. NaN behind a perspective lens."""
    xy = complex(x, y)
    if not fisheye:
        scale = 1 / z if z > 0 else np.nan
        return xy * scale, complex(scale, 0), complex(0, scale), xy * (-scale * scale)
    square = x * x + y * y + 1e-24 * z * z  # The last term avoids 0 / 0 on the axis.
    radius = math.sqrt(square)
    scale = math.atan2(radius, z) / radius
    inverse_square = 1 / (square + z * z)
    slope = xy * ((z * inverse_square - scale) / square)
    return xy * scale, scale + slope * x, complex(0, scale) + slope * y, xy * -inverse_square


@inline_kernel
def distort(k: Floats, fisheye: bool, normalised: complex) -> tuple[complex, complex, complex]:
    """The coordinates after distortion by the terms `k`, and their derivatives by the normalised x and y."""
    x, y = normalised.real, normalised.imag
    s = squared_norm(normalised)
    if fisheye:
        radial = 1 + s * (k[0] + s * (k[1] + s * (k[2] + s * k[3])))
        slope = k[0] + s * (2 * k[1] + s * (3 * k[2] + s * 4 * k[3]))  # Of the radial factor, by s.
        p1 = p2 = 0.0
    else:
        divide = 1 / (1 + s * (k[5] + s * (k[6] + s * k[7])))
        radial = (1 + s * (k[0] + s * (k[1] + s * k[4]))) * divide
        slope = (k[0] + s * (2 * k[1] + s * 3 * k[4]) - radial * (k[5] + s * (2 * k[6] + s * 3 * k[7]))) * divide
        p1, p2 = k[2], k[3]
    scale = radial + 2 * (p1 * y + p2 * x)
    shear = 2 * (slope * x * y + p1 * x + p2 * y)
    return (
        complex(x * scale + p2 * s, y * scale + p1 * s),
        complex(scale + 2 * x * (slope * x + 2 * p2), shear),
        complex(shear, scale + 2 * y * (slope * y + 2 * p1)),
    )


@inline_kernel
def _distortion_derivatives(k: Floats, fisheye: bool, normalised: complex, out: Complexes) -> None:
    """Fill out[:TERMS] with the derivatives of the distorted coordinates by each of the terms."""
    s = squared_norm(normalised)
    if fisheye:
        for term in range(TERMS):
            normalised *= s
            out[term] = normalised if term < 4 else 0
        return
    divide = 1 / (1 + s * (k[5] + s * (k[6] + s * k[7])))
    by_k1 = normalised * (s * divide)
    by_k4 = by_k1 * (-(1 + s * (k[0] + s * (k[1] + s * k[4]))) * divide)
    out[0], out[1], out[4] = by_k1, by_k1 * s, by_k1 * (s * s)
    out[5], out[6], out[7] = by_k4, by_k4 * s, by_k4 * (s * s)
    out[2], out[3] = normalised * (2 * normalised.imag) + complex(0, s), normalised * (2 * normalised.real) + s


@inline_kernel
def _undistort(k: Floats, fisheye: bool, distorted: complex, tolerance: float) -> complex:
    """The inverse of `distort`, by Newton steps until one is below `tolerance`. NaN if the model folds back first."""
    normalised = distorted
    for _ in range(60):
        here, dx, dy = distort(k, fisheye, normalised)
        gap = distorted - here
        determinant = dx.real * dy.imag - dx.imag * dy.real
        if determinant > 0 and dx.real + dy.imag > 0:
            step = complex(gap.real * dy.imag - gap.imag * dy.real, dx.real * gap.imag - dx.imag * gap.real)
            step *= 1 / determinant
            normalised += step
            if squared_norm(step) < tolerance * tolerance:
                return normalised
        else:
            normalised *= 0.8  # The model has folded back here, so try again nearer to the axis.
    return complex(np.nan, np.nan)


@inline_kernel
def scale_to_pixels(packed: Floats, distorted: complex) -> complex:
    """From focal lengths to pixels, without the shift to the principal point. It serves for derivatives too."""
    return complex(packed[FX] * distorted.real + packed[SKEW] * distorted.imag, packed[FY] * distorted.imag)


@inline_kernel
def project_point(packed: Floats, x: float, y: float, z: float) -> tuple[complex, complex, complex, complex]:
    """The pixel of a point in the optical frame, and its derivatives by x, y and z."""
    normalised, by_x, by_y, by_z = normalise(packed[FISHEYE] > 0, x, y, z)
    distorted, dx, dy = distort(packed, packed[FISHEYE] > 0, normalised)
    dx, dy = scale_to_pixels(packed, dx), scale_to_pixels(packed, dy)
    pixel = scale_to_pixels(packed, distorted) + complex(packed[CX], packed[CY])
    return pixel, _chain_rule(dx, dy, by_x), _chain_rule(dx, dy, by_y), _chain_rule(dx, dy, by_z)


@inline_kernel
def _chain_rule(dx: complex, dy: complex, by: complex) -> complex:
    return complex(dx.real * by.real + dy.real * by.imag, dx.imag * by.real + dy.imag * by.imag)


@inline_kernel
def lens_derivatives(packed: Floats, x: float, y: float, z: float, out: Complexes) -> None:
    """Fill out[:FISHEYE] with the derivatives of a point's pixel by the entries of the packed lens."""
    normalised = normalise(packed[FISHEYE] > 0, x, y, z)[0]
    distorted = distort(packed, packed[FISHEYE] > 0, normalised)[0]
    _distortion_derivatives(packed, packed[FISHEYE] > 0, normalised, out)
    for term in range(TERMS):
        out[term] = scale_to_pixels(packed, out[term])
    out[FX], out[FY], out[CX], out[CY], out[SKEW] = distorted.real, complex(0, distorted.imag), 1, 1j, distorted.imag


@inline_kernel
def _direction(k: Floats, fisheye: bool, distorted: complex, tolerance: float) -> tuple[float, float, float]:
    normalised = _undistort(k, fisheye, distorted, tolerance)
    if not fisheye:
        scale = 1 / math.sqrt(squared_norm(normalised) + 1)
        return normalised.real * scale, normalised.imag * scale, scale
    angle = math.sqrt(squared_norm(normalised)) + 1e-30
    scale = math.sin(angle) / angle if angle < math.pi else np.nan
    return normalised.real * scale, normalised.imag * scale, math.cos(angle)


@inline_kernel
def unproject_pixel(packed: Floats, pixel: complex, tolerance: float = _TOLERANCE) -> tuple[float, float, float]:
    """The unit vector in the optical frame towards what a pixel shows, or NaN. A fisheye's may point backwards."""
    y = (pixel.imag - packed[CY]) / packed[FY]
    distorted = complex((pixel.real - packed[CX] - packed[SKEW] * y) / packed[FX], y)
    return _direction(packed, packed[FISHEYE] > 0, distorted, tolerance)


@kernel
def unproject_pixels(packed: Floats, pixels: Complexes) -> Floats:
    """(n, 3) unit vectors in the optical frame, towards what the (n,) pixels show."""
    directions = np.empty((len(pixels), 3))
    for i in range(len(pixels)):
        directions[i, 0], directions[i, 1], directions[i, 2] = unproject_pixel(packed, pixels[i])
    return directions


@kernel
def project_points(packed: Floats, points: Floats) -> Complexes:
    """The (n,) pixels of (n, 3) points in the optical frame."""
    pixels = np.empty(len(points), np.complex128)
    for i in range(len(points)):
        pixels[i] = project_point(packed, points[i, 0], points[i, 1], points[i, 2])[0]
    return pixels


def pixels_of(lens: Lens, rays: Complexes) -> Complexes:
    """The (n,) pixels of (n,) rays, each x/z + iy/z in the optical frame."""
    return project_points(pack(lens), np.column_stack([rays.real, rays.imag, np.ones(len(rays))]))


@leaf_kernel
def ray_of(lens: Lens, pixel: complex) -> complex:
    """The inverse of `pixels_of`. NaN if the model folds back before the pixel, or if the pixel looks backwards."""
    m, k, fisheye = lens
    row = (pixel.imag - m[1, 2]) / m[1, 1]
    x, y, z = _direction(k, fisheye, complex((pixel.real - m[0, 2] - m[0, 1] * row) / m[0, 0], row), _TOLERANCE)
    return normalise(False, x, y, z)[0]
