from itertools import product

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from robocal_ros.field_lines.averaging import average_over_priors, log_evidence
from robocal_ros.field_lines.fit import GaussianPrior, LineFit


def linear_fit(rng, count):
    matches = np.zeros((count, 5))
    matches[:, 0] = rng.normal(size=count)
    return LineFit(rng.normal(size=5), matches, rng.normal(size=(count, 5)), rng.uniform(0.5, 2, count))


def rivals(rng, count, size):
    return [
        (
            rng.uniform(0.5, 2),
            GaussianPrior(rng.normal(size=size), rng.uniform(0.3, 2, size), rng.normal(size=(index, size))),
        )
        for index in range(count)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_evidence_is_the_probability_of_the_misses(seed):
    rng = np.random.default_rng(seed)
    fit, blocks = linear_fit(rng, 12), [rivals(rng, 3, 2), rivals(rng, 2, 3)]
    plain = []
    for (odds, first), (more_odds, second) in product(*blocks):
        prior = GaussianPrior.joined([first, second])
        spread = fit.jacobian @ np.linalg.inv(prior.precision) @ fit.jacobian.T + np.diag(1 / fit.weights)
        misses = fit.matches[:, 0] + fit.jacobian @ (prior.mean - fit.parameters)
        plain.append(np.log(odds * more_odds) + multivariate_normal(cov=spread).logpdf(misses))
    found = log_evidence(fit, blocks).ravel()
    np.testing.assert_allclose(found - found[0], np.array(plain) - plain[0], atol=1e-9)


def test_priors_that_the_lines_cannot_tell_apart_widen_the_result():
    fit = LineFit(np.zeros(1), np.zeros((1, 5)), np.zeros((1, 1)), np.ones(1))
    found = average_over_priors(
        fit, [[(odds, GaussianPrior(np.array([mean]), np.array([0.1]))) for odds, mean in ((3, 0.0), (1, 4.0))]]
    )
    assert found.parameters[0] == pytest.approx(1)
    assert found.covariance[0, 0] == pytest.approx(3.01)
    assert found.likeliest.mean[0] == 0
