import numpy as np

from robocal_ros.evolution.genetic import BinaryGenetic, RealGenetic
from robocal_ros.evolution.minimise import Problem, exact, minimise


def fitness(scores):
    return np.exp((scores.min() - scores) / (scores.std() + 1e-12))


def test_the_binary_algorithm_finds_a_pattern_using_only_bits():
    pattern = np.random.default_rng(0).integers(2, size=30)

    def wrong_bits(population):
        assert np.isin(population, (0, 1)).all()
        return (population != pattern).sum(axis=1).astype(float)

    outcome = minimise(Problem(exact(wrong_bits), np.zeros(30), np.ones(30)), BinaryGenetic(fitness=fitness), 5000)
    np.testing.assert_array_equal(outcome.solution, pattern)


def test_the_real_algorithm_finds_a_minimum_at_the_edge_without_leaving_the_bounds():
    def bowl(population):
        assert (np.abs(population) <= 1).all()
        return np.square(population - (0.3, -0.5, 1.0)).sum(axis=1)

    problem, algorithm = Problem(exact(bowl), -np.ones(3), np.ones(3)), RealGenetic(fitness=fitness)
    outcome = minimise(problem, algorithm, 5000, seed=1)
    np.testing.assert_allclose(outcome.solution, (0.3, -0.5, 1.0), atol=0.01)
    assert outcome.history == minimise(problem, algorithm, 5000, seed=1).history


def test_binary_crossover_changes_parent_at_each_cut():
    children = BinaryGenetic(fitness=fitness).crossed(np.zeros((99, 20)), np.ones((99, 20)), np.random.default_rng(0))
    assert (np.abs(np.diff(children, prepend=0)).sum(axis=1) == 3).all()


def test_real_children_overshoot_their_parents_by_a_quarter():
    children = RealGenetic(fitness=fitness).crossed(np.zeros((99, 99)), np.ones((99, 99)), np.random.default_rng(0))
    np.testing.assert_allclose((children.min(), children.max()), (-0.25, 1.25), atol=0.01)


def test_real_mutation_takes_one_halving_step_on_average():
    steps = RealGenetic(fitness=fitness).mutated(np.zeros(100_000), np.random.default_rng(0))
    np.testing.assert_allclose((steps.mean(), np.abs(steps).mean()), (0, 0.25 * 2 / 20), atol=1e-3)


def test_breeding_goes_on_when_nobody_is_fit():
    problem = Problem(exact(lambda population: population.sum(axis=1)), np.zeros(4), np.ones(4))
    assert len(minimise(problem, BinaryGenetic(fitness=np.zeros_like), 500).history) == 10
