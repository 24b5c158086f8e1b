"""Triangulated points. One table holds them, because each further array would cost a single point a third more time."""

from dataclasses import dataclass

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats
from robocal_ros.geometry.triangulation import COVARIANCE, ERROR, POSITION, triangulate
from robocal_ros.kernels import kernel


@dataclass(slots=True)
class Located:
    """For n points; NaN where fewer than two cameras see one, or their rays do not meet."""

    table: Floats
    known: Bools | None

    @property
    def positions(self) -> Floats:
        """(n, 3) metres, in the world's frame."""
        return self.table[:, POSITION]

    @property
    def covariances(self) -> Floats:
        """(n, 3, 3) square metres."""
        return self.table[:, COVARIANCE].reshape(-1, 3, 3)

    @property
    def errors(self) -> Floats:
        """(n,): the RMS reprojection error in pixels, which tells how well the rays meet."""
        return self.table[:, ERROR]

    @property
    def inside(self) -> Bools:
        """False where a network has seen no samples, and so cannot be trusted."""
        return np.ones(len(self.table), bool) if self.known is None else self.known


@kernel
def locate_points(cameras: Floats, pixels: Complexes, noise: float) -> Floats:
    """As `triangulate`, with the covariances scaled for a standard deviation of `noise` pixels."""
    table = triangulate(cameras, pixels)
    for i in range(len(table)):
        for j in range(COVARIANCE.start, COVARIANCE.stop):
            table[i, j] *= noise * noise
    return table
