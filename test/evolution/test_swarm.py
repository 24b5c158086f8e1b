import numpy as np
import pytest

from robocal_ros.evolution.minimise import Problem, exact, minimise
from robocal_ros.evolution.swarm import DifferentialEvolution, IdePso, ParticleSwarm

OPTIMISERS = [
    DifferentialEvolution(size=30),
    ParticleSwarm(size=30),
    IdePso(size=31),
    IdePso(size=30, judgement=(1, 1)),
]


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_finds_a_minimum_at_the_edge_without_leaving_the_bounds(optimiser):
    def bowl(population):
        assert (np.abs(population) <= 1).all()
        return np.square(population - (0.3, -0.5, 2.0)).sum(axis=1)

    problem = Problem(exact(bowl), -np.ones(3), np.ones(3))
    outcome = minimise(problem, optimiser, 9000, seed=1)
    np.testing.assert_allclose(outcome.solution, (0.3, -0.5, 1.0), atol=2e-3)
    assert outcome.history == minimise(problem, optimiser, 9000, seed=1).history
    assert outcome.history != minimise(problem, optimiser, 9000, seed=2).history
