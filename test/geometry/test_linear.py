import numpy as np
import pytest

from robocal_ros.geometry.linear import invert, solve


def random_system(size):
    rng = np.random.default_rng(size)
    jacobian = rng.normal(size=(2 * size, size))
    return jacobian.T @ jacobian, rng.normal(size=size)


@pytest.mark.parametrize("size", [1, 3, 7, 60])
def test_a_system_is_solved_from_the_lower_triangle_of_a_larger_array(size):
    matrix, vector = random_system(size)
    solution = vector.copy()
    solve(np.pad(np.tril(matrix), (0, 2), constant_values=np.nan), solution)
    assert np.allclose(matrix @ solution, vector)


def test_a_matrix_that_is_not_positive_definite_gives_no_solution():
    solution = np.ones(2)
    solve(np.array([[1.0, 2], [2, 1]]), solution)
    assert np.isnan(solution).all()


@pytest.mark.parametrize("size", [1, 3, 7])
def test_the_inverse_and_the_determinant_are_numpys(size):
    matrix, _ = random_system(size)
    inverse = matrix.copy()
    assert invert(inverse) == pytest.approx(np.linalg.det(matrix))
    assert np.allclose(inverse, np.linalg.inv(matrix))
