"""Small symmetric positive definite systems, such as normal equations, solved inside kernels.

NumPy's routines allocate memory and call LAPACK, which takes longer than solving a system of a few unknowns. These work
in place, and a positive definite matrix needs no pivoting. A 3x3 matrix can also be a tuple, which needs no array and
stays in the processor's registers: triangulation takes a third less time that way.
"""

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.geometry.rigid import Vector
from robocal_ros.kernels import inline_kernel

Symmetric = tuple[float, float, float, float, float, float]  # A 3x3 matrix as xx, xy, xz, yy, yz, zz.

_SINGULAR = 1e-14  # Of the product of the diagonal. A smaller determinant is only rounding error.


@inline_kernel
def solve(matrix: Floats, vector: Floats) -> None:
    """Replace the (n,) `vector` by the x for which `matrix` @ x = `vector`, by Cholesky's method.

    The lower triangle of the first n rows of `matrix` is read, and is overwritten by the factor. The result is NaN if
    the matrix is not positive definite.
    """
    size = len(vector)
    for j in range(size):
        scale = 0.0
        for i in range(j, size):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            if i == j:
                scale = 1 / np.sqrt(rest)
            matrix[i, j] = rest * scale
        rest = vector[j]  # The forward substitution.
        for k in range(j):
            rest -= vector[k] * matrix[j, k]
        vector[j] = rest * scale
    for j in range(size - 1, -1, -1):  # The back substitution.
        vector[j] /= matrix[j, j]
        for k in range(j):
            vector[k] -= vector[j] * matrix[j, k]


@inline_kernel
def invert(matrix: Floats) -> float:
    """Replace the (n, n) `matrix` by its inverse, by Gauss-Jordan elimination. Returns the determinant that it had."""
    determinant = 1.0
    for k in range(len(matrix)):
        determinant *= matrix[k, k]
        scale = 1 / matrix[k, k]
        matrix[k, k] = 1.0
        for j in range(len(matrix)):
            matrix[k, j] *= scale
        for i in range(len(matrix)):
            if i != k:
                factor = matrix[i, k]
                matrix[i, k] = 0.0
                for j in range(len(matrix)):
                    matrix[i, j] -= factor * matrix[k, j]
    return determinant


@inline_kernel
def plus_outer(matrix: Symmetric, weight: float, row: Vector) -> Symmetric:
    """`matrix` plus `weight` times the outer product of `row` with itself."""
    xx, xy, xz, yy, yz, zz = matrix
    x, y, z = row
    a, b, c = weight * x, weight * y, weight * z
    return xx + a * x, xy + a * y, xz + a * z, yy + b * y, yz + b * z, zz + c * z


@inline_kernel
def solve_3x3(matrix: Symmetric, vector: Vector) -> tuple[Vector, Symmetric]:
    """The solution and the inverse, by Cramer's rule. Both are NaN if the matrix is singular."""
    xx, xy, xz, yy, yz, zz = matrix
    a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy  # The cofactors.
    d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
    determinant = xx * a + xy * b + xz * c
    scale = 1 / determinant if determinant > _SINGULAR * xx * yy * zz else np.nan
    a, b, c, d, e, f = a * scale, b * scale, c * scale, d * scale, e * scale, f * scale
    x, y, z = vector
    return (a * x + b * y + c * z, b * x + d * y + e * z, c * x + e * y + f * z), (a, b, c, d, e, f)
