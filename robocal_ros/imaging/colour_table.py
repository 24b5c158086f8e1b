"""The discrete Voronoi decomposition of colour space (Ußfeller, section 2.3)."""

from typing import Literal

import numpy as np
from scipy.spatial import cKDTree

from robocal_ros.arrays import Bytes, Floats
from robocal_ros.imaging.colours import Colour, ColourSamples

Metric = Literal["mahalanobis", "minimum_distance", "k_nearest"]

LEVELS = 32
"""Five bits a channel, as in the paper; the table then fits a first-level cache."""
CELL = 256 // LEVELS

_DEFAULT_THRESHOLDS = {"mahalanobis": 4.0, "minimum_distance": 80.0, "k_nearest": 80.0}
"""In standard deviations for the Mahalanobis distance, and in colour levels for the others."""


def build_table(samples: ColourSamples, metric: Metric, threshold: float | None = None, k: int = 3) -> Bytes:
    """(LEVELS, LEVELS, LEVELS): the class of each RGB cell (eq. 1). Beyond `threshold` from all classes is residue."""
    cells = np.indices((LEVELS,) * 3).reshape(3, -1).T * CELL + (CELL - 1) / 2
    if metric == "mahalanobis":
        labels, distances = _by_mahalanobis(cells, samples)
    else:
        labels, distances = _by_neighbours(cells, samples, k if metric == "k_nearest" else 1)
    labels[distances > (threshold or _DEFAULT_THRESHOLDS[metric])] = Colour.RESIDUE
    return labels.reshape((LEVELS,) * 3)


def _by_mahalanobis(cells: Floats, samples: ColourSamples) -> tuple[Bytes, Floats]:
    classes = np.unique(samples.labels)
    squares = []
    for label in classes:
        members = samples.colours[samples.labels == label]
        centre = members.mean(axis=0)  # eq. 2
        covariance = (members - centre).T @ (members - centre) / max(len(members) - 1, 1)  # eq. 3
        covariance += np.eye(3) * CELL**2  # no class is thinner than a cell, however few or alike its samples
        squares.append((((cells - centre) @ np.linalg.inv(covariance)) * (cells - centre)).sum(axis=1))  # eq. 4
    return classes[np.argmin(squares, axis=0)], np.sqrt(np.min(squares, axis=0))


def _by_neighbours(cells: Floats, samples: ColourSamples, k: int) -> tuple[Bytes, Floats]:
    """The majority among the k nearest samples; the nearest breaks a tie. With k = 1 this is eq. 5."""
    tree = cKDTree(samples.colours, leafsize=32, balanced_tree=False)  # a third quicker, as most cells lie far off
    distances, nearest = tree.query(cells, np.arange(min(k, len(samples.labels))) + 1)
    labels = samples.labels[nearest]
    winner = (labels[:, :, None] == labels[:, None, :]).sum(axis=2).argmax(axis=1)
    rows = np.arange(len(cells))
    return labels[rows, winner], distances[rows, winner]
