"""Triangulated points. One table holds them, because each further array would cost a single point a third more time."""

from dataclasses import dataclass

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats
from robocal_ros.geometry.triangulation import ERROR, POSITION, triangulate
from robocal_ros.kernels import kernel

_COVARIANCE_FROM, _COVARIANCE_TO = POSITION.stop, ERROR


@dataclass(slots=True)
class Located:
    """For n points; NaN where fewer than two cameras see one, or their rays do not meet."""

    table: Floats
    known: Bools | None

    @property
    def positions(self) -> Floats:
        """(n, 3)."""
        return self.table[:, POSITION]

    @property
    def covariances(self) -> Floats:
        """(n, 3, 3)."""
        return self.table[:, _COVARIANCE_FROM:_COVARIANCE_TO].reshape(-1, 3, 3)

    @property
    def errors(self) -> Floats:
        """(n,): the RMS distance, in pixels, by which the rays miss each other."""
        return self.table[:, ERROR]

    @property
    def inside(self) -> Bools:
        """False where a network has seen no samples, and so cannot be believed."""
        return np.ones(len(self.table), bool) if self.known is None else self.known


@kernel
def located(cameras: Floats, pixels: Complexes, noise: float) -> Floats:
    table = triangulate(cameras, pixels)
    for i in range(len(table)):
        for j in range(_COVARIANCE_FROM, _COVARIANCE_TO):
            table[i, j] *= noise * noise
    return table
