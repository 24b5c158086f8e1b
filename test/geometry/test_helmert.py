import numpy as np
import pytest

from robocal_ros.geometry.helmert import fit_affine, fit_helmert


def points(rng, count):
    return rng.normal(size=(count, 2)) @ (1, 1j)


@pytest.mark.parametrize("seed", range(20))
def test_helmert_minimises_the_gaps_with_squared_weights(seed):
    rng = np.random.default_rng(seed)
    model, seen, weights = points(rng, 6), points(rng, 6), rng.uniform(0.1, 2, 6)
    expected, squares, *_ = np.linalg.lstsq(
        weights[:, None] * np.column_stack([np.ones(6), model]), weights * seen, rcond=None
    )
    assert fit_helmert(model, seen, weights) == pytest.approx((*expected, np.sqrt(squares[0] / (weights**2).sum())))


@pytest.mark.parametrize("seed", range(20))
def test_affine_is_the_least_squares_fit(seed):
    rng = np.random.default_rng(seed)
    model, seen = points(rng, 5), points(rng, 5)
    expected, squares, *_ = np.linalg.lstsq(np.column_stack([np.ones(5), model, model.conj()]), seen, rcond=None)
    assert fit_affine(model, seen) == pytest.approx((*expected, np.sqrt(squares[0] / 5)))
