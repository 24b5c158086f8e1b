"""What every simulated scene offers to the player."""

from typing import NamedTuple, Protocol

from robocal_ros.arrays import Table
from robocal_ros.imaging.frame import Frame


class Shot(NamedTuple):
    frame: Frame
    truth: Table
    """What is really where, in the field frame; at least the columns x, y, z and yaw."""


class Scene(Protocol):
    def shot(self, time: float) -> Shot:
        """The scene `time` seconds after its start."""
