"""The paper's two genetic searches: for a network's topology, and then for its initial weights."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.evolution.genetic import BinaryGenetic, RealGenetic
from robocal_ros.evolution.minimise import Problem, exact, minimise
from robocal_ros.stereo.paper.layers import Topology, weight_count
from robocal_ros.stereo.paper.training import Trained, TrainingSamples, random_weights, train

GENERATIONS = 100  # Table I. Its other settings are the defaults of the two algorithms.
_BITS = 20  # In a chromosome of the topology search (equation 1).
_TRIAL_EPOCHS = 30  # Enough to rank topologies.
_MOST_WEIGHTS = 240  # An epoch's time grows with their square, and a chromosome can ask for 8,500. The paper uses 167.


def fitness(errors: Floats) -> Floats:
    """Equation 2, with the generation's median error as the unit, so that it selects alike at any scale."""
    unit = np.clip(np.median(errors), 1e-30, 1e30)
    return (1 - np.arctan(errors / unit / 10) / (np.pi / 2)) ** 5


def hidden_layers(chromosome: Floats) -> Topology:
    """Equation 1: three sizes of six bits each, then two bits for how many of them are used. Zero counts as one."""
    sizes = chromosome[:18].reshape(3, 6) @ 2 ** np.arange(6)
    depth = int(chromosome[18:] @ (1, 2))
    return tuple(max(int(size), 1) for size in sizes[: max(depth, 1)])


def narrowed(inputs: int, hidden: Topology, most_weights: int) -> Topology:
    """The whole topology, with its hidden layers narrowed in proportion until it is small enough to train."""
    widest = max(hidden)
    for width in range(widest, 0, -1):
        topology = inputs, *(math.ceil(size * width / widest) for size in hidden), 3
        if weight_count(topology) <= most_weights:
            break
    return topology


def search_topology(
    training: TrainingSamples, validation: TrainingSamples, seed: int, tick: Callable[[], None]
) -> Trained:
    """The topology that does best on `validation` after a short training. `tick` is called for each generation."""
    inputs = training.inputs.shape[1]
    most_weights = min(_MOST_WEIGHTS, training.targets.size // 2)
    tried: dict[Topology, Trained] = {}

    def trial(topology: Topology) -> Trained:
        weights = random_weights(topology, np.random.default_rng([seed, *topology]))
        return train(topology, weights, training, validation, _TRIAL_EPOCHS)

    def errors(chromosomes: Floats) -> Floats:
        topologies = [narrowed(inputs, hidden_layers(chromosome), most_weights) for chromosome in chromosomes]
        new = sorted(set(topologies) - set(tried))
        tried.update(zip(new, pool.map(trial, new), strict=True))
        tick()
        return np.array([tried[topology].error for topology in topologies])

    algorithm = BinaryGenetic(fitness=fitness)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        minimise(Problem(exact(errors), np.zeros(_BITS), np.ones(_BITS)), algorithm, GENERATIONS * algorithm.size, seed)
    return min(tried.values(), key=lambda trained: trained.error)


def search_weights(found: Trained, training: TrainingSamples, seed: int, tick: Callable[[], None]) -> Floats:
    """Initial weights: those with the least error before any training, no larger than the largest of `found`."""
    sizes = np.array(found.topology)
    bound = np.full(len(found.weights), np.abs(found.weights).max())

    def errors(population: Floats) -> Floats:
        tick()
        return np.array([training.error(weights, sizes) for weights in population])

    algorithm = RealGenetic(fitness=fitness)
    return minimise(Problem(exact(errors), -bound, bound), algorithm, GENERATIONS * algorithm.size, seed).solution
