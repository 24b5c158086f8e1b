"""Where a network can be believed: its answer lies among the samples, and leads back to the pixels that it came from.

Both tests use the cubic terms of the answer. Their leverage is low only where the samples pin a cubic down, so not
between two planes. There, a cubic over a linear depth gives each camera's pixel, which exposes a network that pulls a
point onto the nearest plane, and pixels that belong to different points.
"""

from functools import cached_property
from typing import Annotated

import numpy as np
import pydantic

from robocal_ros.arrays import Bools, Floats
from robocal_ros.errors import RefusedError
from robocal_ros.kernels import kernel, leaf_kernel
from robocal_ros.schema import Schema

Matrix = tuple[tuple[float, ...], ...]

TERMS = 20
"""Of a cubic in three variables."""

_LEAST_TOLERANCE = 0.02
"""Metres. A hovering drone strays a centimetre or so from the height that was sampled."""
_TOLERANCE_MARGIN = 2.0
"""Times the miss that 95 % of the samples stay within."""
_MOST_MISS = 0.15
"""Of the samples' radius. A network that misses by more knows nothing."""
_BLUR = 0.25
"""Of the tolerance: the thickness that planes and lines of samples are given."""
_LEVERAGE_MARGIN = 2.0
"""Times the leverage that 99 % of the samples stay within. The region then ends a little beyond them."""
_RIDGE = 1e-3
"""Holds at zero the lens terms that the samples leave open."""


class Packed:
    """Arrays for a kernel. Pydantic compares a model's cached values too, which it cannot do with bare arrays."""

    def __init__(self, *arrays: np.ndarray) -> None:
        self.arrays = arrays


def check_shape(name: str, matrix: Matrix, rows: int, columns: int) -> None:
    if len(matrix) != rows or any(len(row) != columns for row in matrix):
        raise ValueError(f"'{name}' must have {rows} rows of {columns} numbers; fit the network again")


class Region(Schema):
    centre: tuple[float, float, float]
    radius: pydantic.PositiveFloat
    """The terms are those of (point - centre) / radius."""
    tolerance: pydantic.PositiveFloat
    """Metres, by which an answer may seem to miss."""
    leverage: Matrix
    """Takes the terms to a vector that is shorter than 1 among the samples."""
    numerators: Annotated[Matrix, pydantic.Field(min_length=4)]
    """For each pixel coordinate, a cubic..."""
    depths: Matrix
    """...over a linear function."""
    metric: Matrix
    """Takes a difference of pixel coordinates to a vector whose length is in metres."""

    @pydantic.model_validator(mode="after")
    def _shaped(self) -> "Region":
        inputs = len(self.numerators)
        check_shape("leverage", self.leverage, TERMS, TERMS)
        check_shape("numerators", self.numerators, inputs, TERMS)
        check_shape("depths", self.depths, inputs, 4)
        check_shape("metric", self.metric, inputs, inputs)
        return self

    @cached_property
    def _packed(self) -> Packed:
        frame = (*self.centre, self.radius)
        return Packed(*map(np.array, (frame, self.leverage, self.numerators, self.depths, self.metric)))

    def holds(self, coordinates: Floats, answers: Floats) -> Bools:
        """Whether the (n, 3) answers to (n, inputs) pixel coordinates can be believed."""
        leverages, misses = _doubts(coordinates, answers, *self._packed.arrays)
        return (leverages <= 1) & (misses <= self.tolerance)


def fit_region(coordinates: Floats, points: Floats, answers: Floats) -> Region:
    """From samples, and a network's answers to them."""
    centre = points.mean(axis=0)
    radius = float(np.sqrt(points.var(axis=0).sum()))
    frame = np.append(centre, radius)
    terms = _all_terms(points, frame)
    cameras = [_fit_camera(terms, pixels) for pixels in np.hsplit(coordinates, coordinates.shape[1] // 2)]
    numerators, depths = (np.concatenate(part) for part in zip(*cameras, strict=True))
    metric = _metric(points - centre, coordinates)
    _, misses = _doubts(coordinates, answers, frame, np.eye(TERMS), numerators, depths, metric)
    miss = float(np.quantile(misses, 0.95))
    if not miss < _MOST_MISS * radius:
        raise RefusedError(
            f"the network misses its own samples by up to {miss:.2g} m; "
            "check that each row's pixels show its point, with the cameras in the same order throughout"
        )
    tolerance = max(_LEAST_TOLERANCE, _TOLERANCE_MARGIN * miss)
    return Region(
        centre=centre.tolist(),
        radius=radius,
        tolerance=tolerance,
        leverage=_leverage(points, frame, _BLUR * tolerance).tolist(),
        numerators=numerators.tolist(),
        depths=depths.tolist(),
        metric=metric.tolist(),
    )


def _fit_camera(terms: Floats, pixels: Floats) -> tuple[Floats, Floats]:
    """A pinhole gives the depth and the linear terms; the others take up the lens."""
    linear, none = terms[:, :4], np.zeros((len(terms), 4))
    u, v = (pixels - pixels.mean(axis=0)).T[:, :, None]
    design = np.block([[linear, none, -u * linear[:, 1:]], [none, linear, -v * linear[:, 1:]]])
    depth = np.append(1.0, np.linalg.lstsq(design, np.append(u, v), rcond=None)[0][8:])
    ridge = np.diag(np.where(np.arange(TERMS) < 4, 0, _RIDGE * np.sqrt(len(terms))))
    design, goal = np.vstack([terms / (linear @ depth)[:, None], ridge]), np.vstack([pixels, np.zeros((TERMS, 2))])
    return np.linalg.lstsq(design, goal, rcond=None)[0].T.copy(), np.array([depth, depth])


def _metric(offsets: Floats, coordinates: Floats) -> Floats:
    """Differences that no movement explains are counted at the finest scale that a movement has."""
    pixels_per_metre = np.linalg.lstsq(offsets, coordinates - coordinates.mean(axis=0), rcond=1e-2)[0]
    _, scales, directions = np.linalg.svd(pixels_per_metre)
    scales = np.append(scales, np.zeros(len(directions) - 3))
    return np.ascontiguousarray(directions / np.where(scales > 1e-6 * scales[0], scales, scales[0])[:, None])


def _leverage(points: Floats, frame: Floats, blur: float) -> Floats:
    blurred = points + blur * np.random.default_rng(0).standard_normal((8, *points.shape))
    terms = _all_terms(blurred.reshape(-1, 3), frame)
    _, scales, directions = np.linalg.svd(terms, full_matrices=False)
    whitening = directions / scales[:, None]
    return whitening / np.sqrt(_LEVERAGE_MARGIN * np.quantile(np.square(terms @ whitening.T).sum(axis=1), 0.99))


@leaf_kernel
def _terms(point: Floats, frame: Floats, out: Floats) -> None:
    """1, x, y, z, and then the higher ones."""
    out[0] = 1.0
    for i in range(3):
        out[1 + i] = (point[i] - frame[i]) / frame[3]
    at = 4
    for i in range(1, 4):
        for j in range(1, i + 1):
            for k in range(j + 1):
                out[at] = out[i] * out[j] * out[k]
                at += 1


@kernel
def _all_terms(points: Floats, frame: Floats) -> Floats:
    terms = np.empty((len(points), TERMS))
    for s in range(len(points)):
        _terms(points[s], frame, terms[s])
    return terms


@leaf_kernel
def _row_times(matrix: Floats, row: int, vector: Floats) -> float:
    total = 0.0
    for i in range(matrix.shape[1]):
        total += matrix[row, i] * vector[i]
    return total


@leaf_kernel
def _length(matrix: Floats, vector: Floats) -> float:
    total = 0.0
    for row in range(len(matrix)):
        total += _row_times(matrix, row, vector) ** 2
    return total**0.5


@kernel
def _doubts(
    coordinates: Floats,
    answers: Floats,
    frame: Floats,
    leverage: Floats,
    numerators: Floats,
    depths: Floats,
    metric: Floats,
) -> tuple[Floats, Floats]:
    """Each answer's leverage, and the metres by which it seems to miss."""
    leverages, misses = np.empty(len(answers)), np.empty(len(answers))
    terms, gaps = np.empty(TERMS), np.empty(len(metric))
    for s in range(len(answers)):
        _terms(answers[s], frame, terms)
        for i in range(len(gaps)):
            gaps[i] = _row_times(numerators, i, terms) / _row_times(depths, i, terms) - coordinates[s, i]
        leverages[s], misses[s] = _length(leverage, terms), _length(metric, gaps)
    return leverages, misses
