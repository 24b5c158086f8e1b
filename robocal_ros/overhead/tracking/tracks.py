"""The table of tracked robots and balls."""

import numpy as np

from robocal_ros.arrays import Table
from robocal_ros.overhead.detections import checked_table

ROBOT_RADIUS = 0.09  # Metres. The largest that the league allows.

_MOTION = "x", "y", "z", "yaw", "vx", "vy", "yaw_rate", "confidence"
_VARIANCES = "position_variance", "yaw_variance", "velocity_variance", "yaw_rate_variance"
# Metres, radians and seconds, all in the field's frame. `unseen` is the time since the last detection.
TRACK = np.dtype([*((name, "f4") for name in (*_MOTION, "unseen", *_VARIANCES)), ("kind", "u1"), ("id", "u1")], True)


def as_tracks(table: Table) -> Table:
    """Any publisher's tracks as TRACK rows."""
    return checked_table(table, TRACK, "tracks", {"x", "y", "yaw", "vx", "vy", "kind", "id"})
