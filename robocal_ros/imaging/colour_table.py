"""The discrete Voronoi decomposition of colour space (Ußfeller, section 2.3)."""

from typing import Literal

import numpy as np

from robocal_ros.arrays import Bytes, Floats, Ints
from robocal_ros.imaging.colours import Colour, ColourSamples

Metric = Literal["mahalanobis", "minimum_distance", "k_nearest"]

LEVELS = 32  # Cells along each channel: five bits, as in the paper. The table then fits a first-level cache.
CELL = 256 // LEVELS  # Colour levels along each side of a cell.

# How far a class reaches from its samples: in standard deviations for mahalanobis, and in colour levels for the others.
_DEFAULT_THRESHOLDS = {"mahalanobis": 4.0, "minimum_distance": 80.0, "k_nearest": 80.0}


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
    distances, nearest = nearest_colours(samples.colours, cells, min(k, len(samples.labels)))
    labels = samples.labels[nearest]
    winner = (labels[:, :, None] == labels[:, None, :]).sum(axis=2).argmax(axis=1)
    rows = np.arange(len(cells))
    return labels[rows, winner], distances[rows, winner]


def nearest_colours(colours: Floats, queries: Floats, k: int = 1) -> tuple[Floats, Ints]:
    """The distances and indices, both (n, k), of the k `colours` nearest to each of (n, 3) `queries`, nearest first."""
    from scipy.spatial import cKDTree  # Imported here, so that nodes that only read segments do not load it.

    tree = cKDTree(colours, leafsize=32, balanced_tree=False)  # A third quicker for queries far from all colours.
    return tree.query(queries, np.arange(k) + 1)
