"""Levenberg-Marquardt training, with MATLAB's schedule for the damping and a stop on validation data.

The linear algebra is in kernels: a search solves thousands of small systems, on which a threaded BLAS spends its time
waiting for its threads.
"""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Floats, Ints
from robocal_ros.geometry.linear import solve
from robocal_ros.kernels import kernel, leaf_kernel
from robocal_ros.stereo.paper.layers import BLOCK, Topology, activations, derivatives, matrices, outputs, weight_count

_FIRST_DAMPING = 1e-3  # MATLAB's default.
_LEAST_DAMPING = 1e-12  # With less, redundant weights would make the equations singular.
_MOST_DAMPING = 1e10  # MATLAB's default. If even so short a step does not lower the error, training ends.
_PATIENCE = 50  # Epochs without a better validation error. MATLAB's 6 often end training on its first plateau.


class TrainingSamples(NamedTuple):
    """(n, inputs) pixel coordinates and (n, 3) points, both scaled to about -1 to 1."""

    inputs: Floats
    targets: Floats

    def head(self, count: int) -> "TrainingSamples":
        return TrainingSamples(self.inputs[:count], self.targets[:count])

    def error(self, weights: Floats, sizes: Ints) -> float:
        """The mean squared distance."""
        return _mean_square(weights, sizes, self.inputs, self.targets)


class Trained(NamedTuple):
    topology: Topology
    weights: Floats
    error: float
    """On the validation samples."""


def random_weights(topology: Topology, rng: np.random.Generator) -> Floats:
    """Small enough that no node starts saturated."""
    weights = rng.uniform(-1, 1, weight_count(topology))
    for layer in matrices(weights, topology):
        layer /= math.sqrt(layer.shape[1])
    return weights


def train(
    topology: Topology, weights: Floats, training: TrainingSamples, validation: TrainingSamples, epochs: int
) -> Trained:
    """The weights of the epoch that did best on `validation`."""
    sizes = np.array(topology)
    best, best_epoch = Trained(topology, weights, validation.error(weights, sizes)), 0
    for epoch, stepped in enumerate(islice(_descent(weights, sizes, training), epochs)):
        error = validation.error(stepped, sizes)
        if error < best.error:
            best, best_epoch = Trained(topology, stepped, error), epoch
        elif epoch - best_epoch >= _PATIENCE:
            break
    return best


def _descent(weights: Floats, sizes: Ints, samples: TrainingSamples) -> Iterator[Floats]:
    """The weights after each epoch, until no step lowers the error."""
    damping = _FIRST_DAMPING
    error = samples.error(weights, sizes)
    while True:
        products = normal_equations(weights, sizes, samples.inputs, samples.targets)
        while True:
            trial = weights + damped_step(products, len(weights), damping)
            if (trial_error := samples.error(trial, sizes)) < error:
                break
            damping *= 10
            if damping > _MOST_DAMPING:
                return
        weights, error = trial, trial_error
        damping = max(damping / 10, _LEAST_DAMPING)
        yield weights


@kernel
def _mean_square(weights: Floats, sizes: Ints, inputs: Floats, targets: Floats) -> float:
    answers = outputs(weights, sizes, inputs)
    total = 0.0
    for s in range(len(targets)):
        for k in range(targets.shape[1]):
            total += (answers[s, k] - targets[s, k]) ** 2
    return total / len(targets)


@kernel
def normal_equations(weights: Floats, sizes: Ints, inputs: Floats, targets: Floats) -> Floats:
    """The lower triangle of A'A, where A is the Jacobian with the residuals as a further column, padded with zeros."""
    count = len(weights)
    padded = count // 4 * 4 + 4
    products, rows = np.zeros((padded, padded)), np.zeros((padded, BLOCK))
    for start in range(0, len(inputs), BLOCK):
        values = activations(weights, sizes, inputs[start : start + BLOCK])
        n = values.shape[1]
        for k in range(sizes[-1]):
            derivatives(weights, sizes, values, k, rows)
            for s in range(n):
                rows[count, s] = targets[start + s, k] - values[len(values) - sizes[-1] + k, s]
            for i in range(0, padded, 4):
                for j in range(0, i + 4, 2):
                    _add_tile(rows, i, j, n, products)
    return products


@leaf_kernel
def _add_tile(rows: Floats, i: int, j: int, n: int, products: Floats) -> None:
    """Add the products of four rows with two rows. Eight sums from six loads are faster than one sum at a time."""
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = 0.0
    for s in range(n):
        a, b = rows[j, s], rows[j + 1, s]
        r0, r1, r2, r3 = rows[i, s], rows[i + 1, s], rows[i + 2, s], rows[i + 3, s]
        a0, a1, a2, a3 = a0 + a * r0, a1 + a * r1, a2 + a * r2, a3 + a * r3
        b0, b1, b2, b3 = b0 + b * r0, b1 + b * r1, b2 + b * r2, b3 + b * r3
    for k, (a, b) in enumerate(((a0, b0), (a1, b1), (a2, b2), (a3, b3))):
        products[i + k, j] += a
        products[i + k, j + 1] += b


@kernel
def damped_step(products: Floats, count: int, damping: float) -> Floats:
    """The change of the `count` weights, from `normal_equations`; NaN if the damping is too small to solve them."""
    matrix = np.empty((count, count))
    for i in range(count):
        for j in range(i + 1):
            matrix[i, j] = products[i, j]
        matrix[i, i] += damping
    step = products[count, :count].copy()
    solve(matrix, step)
    return step
