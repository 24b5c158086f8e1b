"""The robot's odometry at the instant of an image."""

from collections import deque
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry

from robocal_ros.arrays import Floats
from robocal_ros.nodes.omni.parameters import planar
from robocal_ros.nodes.runtime.inputs import Subscription, best_effort
from robocal_ros.nodes.runtime.messages import seconds_of

_KEPT = 200  # Messages. At the usual 100 Hz they reach back further than an image is late.
_STALE = 0.5  # Seconds. Odometry that is further from an image's stamp is not used for that image.


class OdometryInput:
    def __init__(self, node: Any) -> None:
        self.frame = "odom"
        self._history: deque[list[float]] = deque(maxlen=_KEPT)
        Subscription(node, Odometry, "odom", self._receive, best_effort(5))

    def at(self, time: float) -> Floats | None:
        """(3,): x, y and yaw in `frame` at `time` seconds; None if there is no odometry near that time."""
        if not (self._history and self._history[0][0] - _STALE < time < self._history[-1][0] + _STALE):
            return None
        times, x, y, yaw = np.array(self._history).T
        return np.array([np.interp(time, times, values) for values in (x, y, np.unwrap(yaw))])

    def _receive(self, message: Odometry) -> None:
        entry = [seconds_of(message.header), *planar(message.pose.pose)]
        if self._history and entry[0] < self._history[-1][0]:  # a bag or a simulator has started again
            self._history.clear()
        if np.isfinite(entry).all():
            self.frame = message.header.frame_id or self.frame
            self._history.append(entry)
