"""The rig as the live chain uses it."""

from typing import NamedTuple

from robocal_ros.arrays import Floats, Table
from robocal_ros.stereo.positioning.matching import Points, match_points


class Optics(NamedTuple):
    cameras: Floats
    """Packed."""
    noise: float
    """Pixels: the standard deviation of a blob's place that the calibration showed."""
    tolerance: float
    """Pixels by which the rays to one marker may miss each other."""
    volume: Floats
    """(2, 3): the lowest and highest corner of where markers can be."""

    def match(self, blobs: Table) -> Points:
        return match_points(self.cameras, blobs, self.tolerance, self.volume)
