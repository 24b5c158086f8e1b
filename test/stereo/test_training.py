import numpy as np
import pytest

from robocal_ros.stereo.paper.layers import matrices, outputs, weight_count
from robocal_ros.stereo.paper.search import fitness, hidden_layers, narrowed
from robocal_ros.stereo.paper.training import TrainingSamples, damped_step, normal_equations, random_weights, train

TOPOLOGIES = [(4, 9, 3), (4, 4, 18, 3), (6, 1, 5, 2, 3)]


def plain_outputs(weights, topology, values):
    *hidden, last = matrices(weights, topology)
    for layer in hidden:
        values = np.tanh(values @ layer[:, :-1].T + layer[:, -1])
    return values @ last[:, :-1].T + last[:, -1]


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_outputs_match_a_plain_network_even_when_saturated(topology):
    rng = np.random.default_rng(0)
    weights, inputs = random_weights(topology, rng), rng.normal(size=(300, topology[0]))
    inputs[:9] *= 1e6
    found = outputs(weights, np.array(topology), inputs)
    np.testing.assert_allclose(found, plain_outputs(weights, topology, inputs), atol=1e-12)


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_a_step_matches_one_from_numerical_derivatives(topology):
    rng = np.random.default_rng(0)
    weights, inputs, targets = random_weights(topology, rng), rng.normal(size=(150, topology[0])), rng.random((150, 3))

    def residuals(weights):
        return (targets - plain_outputs(weights, topology, inputs)).ravel()

    identity = np.eye(len(weights))
    slopes = np.array([residuals(weights - nudge) - residuals(weights + nudge) for nudge in 1e-6 * identity]) / 2e-6
    expected = np.linalg.solve(slopes @ slopes.T + 0.1 * identity, slopes @ residuals(weights))
    step = damped_step(normal_equations(weights, np.array(topology), inputs, targets), len(weights), 0.1)
    np.testing.assert_allclose(step, expected, atol=1e-6)


def test_training_keeps_what_validates_and_not_what_memorises():
    rng, topology = np.random.default_rng(0), (4, 20, 3)
    training, validation = (TrainingSamples(rng.normal(size=(40, 4)), rng.normal(size=(40, 3))) for _ in range(2))
    start = random_weights(topology, rng)
    assert train(topology, start, training, training, 300).error < 1e-3
    assert train(topology, start, training, validation, 300).error <= validation.error(start, np.array(topology))


@pytest.mark.parametrize(("depth", "expected"), [(0, (4,)), (1, (4,)), (2, (4, 63)), (3, (4, 63, 1))])
def test_a_chromosome_holds_three_sizes_and_a_depth(depth, expected):
    bits = [number >> bit & 1 for number, count in ((4, 6), (63, 6), (0, 6), (depth, 2)) for bit in range(count)]
    assert hidden_layers(np.array(bits, float)) == expected


def test_only_topologies_that_are_too_large_are_narrowed():
    assert narrowed(4, (4, 18), 240) == (4, 4, 18, 3)
    topology = narrowed(4, (60, 30, 60), 240)
    assert 180 < weight_count(topology) <= 240
    assert topology[1] == topology[3] > topology[2]


def test_fitness_falls_from_one_to_zero_at_any_scale():
    errors = np.array([0, 1, 2, 50, np.inf])
    assert (np.diff(fitness(errors)) < 0).all()
    assert fitness(errors)[[0, -1]].tolist() == [1, 0]
    np.testing.assert_allclose(fitness(errors * 1e-9), fitness(errors))
