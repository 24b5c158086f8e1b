"""Small symmetric positive definite systems, such as normal equations, solved inside kernels.

NumPy's routines allocate memory and call LAPACK, which takes longer than solving a system of a few unknowns. These work
in place. A positive definite matrix needs no pivoting.
"""

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.kernels import inline_kernel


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
