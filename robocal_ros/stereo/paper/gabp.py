"""The paper's GA-BP method, and the plain network that it is compared with: from samples to a `Network`."""

from collections.abc import Callable
from itertools import count
from typing import Literal, NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints
from robocal_ros.errors import RefusedError, SettingError
from robocal_ros.stereo.network_file import Network
from robocal_ros.stereo.paper.layers import Topology, matrices, outputs, weight_count
from robocal_ros.stereo.paper.predictor import coordinates_of
from robocal_ros.stereo.paper.region import fit_region
from robocal_ros.stereo.paper.search import GENERATIONS, search_topology, search_weights
from robocal_ros.stereo.paper.training import Trained, TrainingSamples, random_weights, train

_PLAIN_NODES = 9  # In the hidden layer of the paper's plain network.
_EPOCHS = 1000  # The default of MATLAB, which the paper uses.
_HELD_OUT = 0.15  # Of the samples, for validation; and as many again only for the reported error. As in MATLAB.
_MOST_TRAINING = 1500  # Samples: about twenty equations for each weight. More would cost time and gain little.
_MOST_SEARCHING = 256  # Samples. They are enough to rank the candidates of a search.


class _Scale(NamedTuple):
    """Brings values to about -1 to 1."""

    middle: Floats
    half_range: float
    """One for all axes, so that the error that training lowers is a distance."""

    @classmethod
    def of(cls, values: Floats) -> "_Scale":
        return cls(values.mean(axis=0), float(np.ptp(values, axis=0).max()) / 2)

    def normalise(self, values: Floats) -> Floats:
        return (values - self.middle) / self.half_range


def fit_network(
    pixels: Complexes,
    points: Floats,
    method: Literal["gabp", "bp"],
    seed: int = 0,
    progress: Callable[[int, int], object] | None = None,
) -> tuple[Network, Floats]:
    """From (n, cameras) pixels of (n, 3) points. Only samples that every camera sees are used.

    Also returns each sample's error in metres; NaN if it had a part in training or in any choice.
    `progress` is told the steps done, and their total.
    """
    rows = _usable_rows(pixels, points)
    errors = np.full(len(points), np.nan)
    coordinates, points = coordinates_of(pixels[rows]), points[rows].astype(float)
    rng = np.random.default_rng(seed)
    training_rows, validation_rows, test_rows = _split(len(points), rng)
    scales = _Scale.of(coordinates[training_rows]), _Scale.of(points[training_rows])
    if not all(scale.half_range for scale in scales):
        raise RefusedError("the samples do not move; spread them through the space that the drone will fly in")
    training, validation = (
        TrainingSamples(scales[0].normalise(coordinates[some]), scales[1].normalise(points[some]))
        for some in (training_rows, validation_rows)
    )
    steps = count(1)
    total = 2 * GENERATIONS + 1 if method == "gabp" else 1

    def tick() -> None:
        if progress:
            progress(next(steps), total)

    if method == "gabp":
        trained = _evolve_and_train(training, validation, seed, tick)
    else:
        topology = _plain_topology(coordinates.shape[1])
        trained = train(topology, random_weights(topology, rng), training, validation, _EPOCHS)
    seen = np.append(training_rows, validation_rows)
    network = _network(trained, scales, coordinates[seen], points[seen])
    tick()
    answers = network.predictor.predict(pixels[rows[test_rows]])
    errors[rows[test_rows]] = np.linalg.norm(answers - points[test_rows], axis=1)
    return network, errors


def _evolve_and_train(
    training: TrainingSamples, validation: TrainingSamples, seed: int, tick: Callable[[], None]
) -> Trained:
    few = training.head(_MOST_SEARCHING)
    found = search_topology(few, validation.head(_MOST_SEARCHING), seed, tick)
    # The evolved weights are not always a better start than those that the topology search ended with.
    starts = search_weights(found, few, seed, tick), found.weights
    finished = [train(found.topology, weights, training, validation, _EPOCHS) for weights in starts]
    return min(finished, key=lambda trained: trained.error)


def _plain_topology(inputs: int) -> Topology:
    return inputs, _PLAIN_NODES, 3


def _usable_rows(pixels: Complexes, points: Floats) -> Ints:
    if pixels.ndim != 2 or pixels.shape[1] < 2 or points.shape != (len(pixels), 3):
        raise SettingError("a network needs a point and its pixels in two or more cameras for each sample")
    complete = np.isfinite(pixels).all(axis=1) & np.isfinite(points).all(axis=1)
    least = weight_count(_plain_topology(2 * pixels.shape[1]))  # so that training has two equations for each weight
    if complete.sum() < least:
        raise RefusedError(
            f"a network needs {least} samples that all {pixels.shape[1]} cameras see, and there are {complete.sum()}; "
            "take more, or use the geometric method"
        )
    return np.flatnonzero(complete)


def _split(samples: int, rng: np.random.Generator) -> tuple[Ints, Ints, Ints]:
    """Rows for training, validation and testing, each in random order."""
    aside = int(_HELD_OUT * samples)
    test, validation, training = np.split(rng.permutation(samples), (aside, 2 * aside))
    return training[:_MOST_TRAINING], validation[:_MOST_TRAINING], test


def _network(trained: Trained, scales: tuple[_Scale, _Scale], coordinates: Floats, points: Floats) -> Network:
    """The network for pixels and metres: the scales become part of its first layer and its last."""
    weights = trained.weights.copy()
    layers = matrices(weights, trained.topology)
    layers[0][:, :-1] /= scales[0].half_range
    layers[0][:, -1] -= layers[0][:, :-1] @ scales[0].middle
    layers[-1] *= scales[1].half_range
    layers[-1][:, -1] += scales[1].middle
    answers = outputs(weights, np.array(trained.topology), coordinates)
    return Network(layers=[layer.tolist() for layer in layers], region=fit_region(coordinates, points, answers))
