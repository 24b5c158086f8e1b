from dataclasses import replace

import numpy as np
import pytest

from robocal_ros.evolution.minimise import Population, Problem, Run, exact, minimise
from robocal_ros.evolution.mutation import LazyParticles, SelfAdaptive
from robocal_ros.evolution.optimisers import EvolutionStrategy, GeneticAlgorithm, ParticleFilter

BEST = np.array([1.0, -2.0, 3.0])
BOWL = Problem(exact(lambda x: np.sum((x - BEST) ** 2, axis=1)), np.full(3, -5.0), np.full(3, 5.0))
OPTIMISERS = EvolutionStrategy(), GeneticAlgorithm(), ParticleFilter(temperature=0.1)


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_finds_the_bottom_of_a_bowl_the_same_way_each_time(optimiser):
    outcome = minimise(BOWL, optimiser, 5000, seed=1)
    np.testing.assert_allclose(outcome.solution, BEST, atol=0.1)
    assert minimise(BOWL, optimiser, 5000, seed=1).history == outcome.history
    assert minimise(BOWL, optimiser, 5000, seed=2).history != outcome.history


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_keeps_within_bounds_and_passes_over_nan(optimiser):
    slope = replace(BOWL, objective=exact(lambda x: np.where(x[:, 0] > 0, np.nan, x.sum(axis=1))))
    np.testing.assert_allclose(minimise(slope, optimiser, 3000).solution, -5)


def test_lazy_evaluations_are_charged_by_their_share_down_to_the_floor():
    calls = []

    def objective(population, share):
        calls.append((len(population), share))
        return BOWL.objective(population, share)

    optimiser = EvolutionStrategy(share=0.1, mutation=LazyParticles(share=(0.001, 0.02), particles=(32, 1)))
    outcome = minimise(replace(BOWL, objective=objective, least_share=0.005), optimiser, 300)
    assert outcome.history[-1][0] == pytest.approx(sum(count * share for count, share in calls))
    assert 300 <= outcome.history[-1][0] < 320
    particles = [(count / 50, share) for count, share in calls if share < 0.1]
    assert particles[0] == (31, 0.005)
    assert particles[-1][0] < 4
    assert particles[-1][1] > 0.018


def test_lazy_particles_make_better_mutants():
    run = Run(BOWL, 1e9, np.random.default_rng(0), BOWL.objective)
    genes, steps = np.full((200, 3), 0.5), np.full(200, 0.1)
    plain, lazy = (run.score(mutate(genes, steps, run)[0]).mean() for mutate in (SelfAdaptive(), LazyParticles()))
    assert lazy < plain / 2


def test_the_late_objective_decides_even_if_it_scores_worse():
    late = exact(lambda x: 100 + np.sum((x - BEST - 0.2) ** 2, axis=1))
    outcome = minimise(replace(BOWL, late=(0.1, late)), EvolutionStrategy(), 5000)
    assert outcome.score == pytest.approx(100, abs=0.01)


def test_a_known_solution_is_among_the_first():
    assert minimise(replace(BOWL, start=BEST), EvolutionStrategy(), 1).score == pytest.approx(0)


def test_the_wheel_gives_each_particle_its_share_exactly():
    population = Population(np.zeros((3, 1)), np.zeros(3), -np.log([0.5, 0.3, 0.2]))
    chosen = ParticleFilter(size=10).parents(population, np.random.default_rng(0))
    assert np.bincount(chosen).tolist() == [5, 3, 2]
