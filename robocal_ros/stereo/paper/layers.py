"""The arithmetic of a feed-forward network with tanh in its hidden layers and a linear output.

`sizes` counts the nodes of each layer, inputs first. `weights` is flat: layer by layer and node by node, a node's
weights and then its bias. Samples are columns, so that the innermost loops run over them and vectorise.
"""

import math
from itertools import pairwise

import numpy as np

from robocal_ros.arrays import Floats, Ints
from robocal_ros.kernels import kernel

Topology = tuple[int, ...]

BLOCK = 128  # Samples that are worked on at once. This many stay in the processor's cache.


def weight_count(topology: Topology) -> int:
    return sum((before + 1) * nodes for before, nodes in pairwise(topology))


def matrices(weights: Floats, topology: Topology) -> list[Floats]:
    """Views of the flat weights: for each layer one row per node, with the bias last."""
    ends = [weight_count(topology[:count]) for count in range(2, len(topology))]
    return [part.reshape(nodes, -1) for part, nodes in zip(np.split(weights, ends), topology[1:], strict=True)]


@kernel
def activations(weights: Floats, sizes: Ints, inputs: Floats) -> Floats:
    """(nodes, n): the values of all nodes, inputs first, for (n, inputs) samples."""
    n = len(inputs)
    values = np.empty((sizes.sum(), n))
    for s in range(n):
        for i in range(sizes[0]):
            values[i, s] = inputs[s, i]
    at = 0  # The index of this node's first weight.
    first = 0  # The index of the previous layer's first node.
    for layer in range(1, len(sizes)):
        before = sizes[layer - 1]
        for node in range(first + before, first + before + sizes[layer]):
            for s in range(n):
                values[node, s] = weights[at + before]
            for i in range(before):
                weight = weights[at + i]
                for s in range(n):
                    values[node, s] += weight * values[first + i, s]
            if layer < len(sizes) - 1:
                for s in range(n):
                    values[node, s] = 1 - 2 / (math.exp(2 * values[node, s]) + 1)  # tanh, in a third of the time
            at += before + 1
        first += before
    return values


@kernel
def outputs(weights: Floats, sizes: Ints, inputs: Floats) -> Floats:
    """(n, outputs) for (n, inputs) samples."""
    out = np.empty((len(inputs), sizes[-1]))
    for start in range(0, len(inputs), BLOCK):
        values = activations(weights, sizes, inputs[start : start + BLOCK])
        for s in range(values.shape[1]):
            for k in range(sizes[-1]):
                out[start + s, k] = values[len(values) - sizes[-1] + k, s]
    return out


@kernel
def derivatives(weights: Floats, sizes: Ints, values: Floats, output: int, out: Floats) -> None:
    """Back-propagation: fill the first rows of `out` with one output's derivative by each weight, at each sample."""
    nodes, n = values.shape
    slopes = np.zeros((nodes, n))
    slopes[nodes - sizes[-1] + output] = 1.0
    at = len(weights)  # The index of this node's first weight.
    node = nodes
    for layer in range(len(sizes) - 1, 0, -1):
        before = sizes[layer - 1]
        first = node - sizes[layer] - before
        for _ in range(sizes[layer]):
            at -= before + 1
            node -= 1
            slope = slopes[node]
            if layer < len(sizes) - 1:
                for s in range(n):
                    slope[s] *= 1 - values[node, s] ** 2
            for s in range(n):
                out[at + before, s] = slope[s]
            for i in range(before):
                weight, value, earlier, row = weights[at + i], values[first + i], slopes[first + i], out[at + i]
                for s in range(n):
                    row[s] = slope[s] * value[s]
                    earlier[s] += weight * slope[s]
