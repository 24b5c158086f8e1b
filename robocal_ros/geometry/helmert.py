"""The weighted 4-parameter Helmert transform (Ußfeller, section 4.2). Points in the plane are complex numbers."""

import math
from typing import Literal

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.kernels import inline_kernel, leaf_kernel

Weighting = Literal["unity", "area", "ratio"]


def weight_exponents(weighting: Weighting) -> tuple[int, int]:
    """Powers of a marker's measured and nominal area whose product is its weight (section 4.3)."""
    return {"unity": (0, 0), "area": (1, 0), "ratio": (1, -1)}[weighting]


@leaf_kernel
def fit_helmert(model: Complexes, seen: Complexes, weights: Floats) -> tuple[complex, complex, float]:
    """The origin and the axis for which `origin + axis * model` is closest to `seen`, and the RMS residual.

    The three arrays are (n,). The axis's length is the scale (eq. 36), and its angle the rotation (eq. 37). Weights
    enter squared. The residual is weighted too, and has the unit of `seen`.
    """
    total = 0.0
    model_centre = seen_centre = 0j
    for i in range(len(model)):
        total += weights[i] ** 2
        model_centre += weights[i] ** 2 * model[i]
        seen_centre += weights[i] ** 2 * seen[i]
    model_centre, seen_centre = model_centre * (1 / total), seen_centre * (1 / total)  # eq. 30 and 31
    product = 0j
    model_spread = seen_spread = 0.0
    for i in range(len(model)):
        s, r = weights[i] * (model[i] - model_centre), weights[i] * (seen[i] - seen_centre)
        product += r * s.conjugate()
        model_spread += squared_norm(s)
        seen_spread += squared_norm(r)
    axis = product * (1 / model_spread)
    residual = math.sqrt(max(seen_spread - squared_norm(axis) * model_spread, 0.0) / total)
    return seen_centre - axis * model_centre, axis, residual


@leaf_kernel
def fit_affine(model: Complexes, seen: Complexes) -> tuple[complex, complex, complex, float]:
    """Origin, axis and skew for which `origin + axis * model + skew * conj(model)` is closest, and the RMS residual.

    A slanted view squashes a pattern to (|axis| - |skew|) / (|axis| + |skew|) of its width.
    """
    model_centre, seen_centre = model.sum() * (1 / len(model)), seen.sum() * (1 / len(model))
    spread = seen_spread = 0.0
    square = direct = mirrored = 0j
    for i in range(len(model)):
        s, r = model[i] - model_centre, seen[i] - seen_centre
        spread, seen_spread = spread + squared_norm(s), seen_spread + squared_norm(r)
        square += s * s
        direct, mirrored = direct + r * s.conjugate(), mirrored + r * s
    inverse = 1 / (spread**2 - squared_norm(square))
    axis = (direct * spread - mirrored * square.conjugate()) * inverse
    skew = (mirrored * spread - direct * square) * inverse
    squared_residuals = seen_spread - (axis.conjugate() * direct + skew.conjugate() * mirrored).real
    origin = seen_centre - axis * model_centre - skew * model_centre.conjugate()
    return origin, axis, skew, math.sqrt(max(squared_residuals, 0.0) / len(model))


@inline_kernel
def squared_norm(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag
