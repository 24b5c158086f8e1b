import numpy as np
import pytest

from robocal_ros.geometry.linear import invert, plus_outer, solve, solve_3x3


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


def test_a_3x3_system_of_tuples_is_solved_once_its_rows_determine_it():
    rows, vector, matrix = np.array([[1.0, 2, 0], [0, 1, 3], [2, -1, 1]]), (1.0, 2.0, 3.0), (0.0,) * 6
    for row in rows:
        assert np.isnan(solve_3x3(matrix, vector)[0]).all()
        matrix = plus_outer(matrix, 2.0, tuple(row))
    solution, inverse = solve_3x3(matrix, vector)
    expected = np.linalg.inv(2 * rows.T @ rows)
    assert np.allclose(inverse, expected[np.triu_indices(3)])
    assert np.allclose(solution, expected @ vector)
