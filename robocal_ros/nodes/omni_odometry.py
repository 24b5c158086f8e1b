"""The robot's odometry at the instant of an image."""

from collections import deque
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data

from robocal_ros.arrays import Floats
from robocal_ros.nodes.omni_settings import planar

_KEPT = 200
_STALE = 0.5
"""Seconds between an image and the nearest odometry beyond which there is taken to be none."""


class OdometryInput:
    def __init__(self, node: Any) -> None:
        self.frame = "odom"
        self._history: deque[list[float]] = deque(maxlen=_KEPT)
        node.create_subscription(Odometry, "odom", self._receive, qos_profile_sensor_data)

    def at(self, stamp: Any) -> Floats | None:
        """x, y and yaw in `frame`."""
        time = _seconds(stamp)
        if not (self._history and self._history[0][0] - _STALE < time < self._history[-1][0] + _STALE):
            return None
        times, x, y, yaw = np.array(self._history).T
        return np.array([np.interp(time, times, values) for values in (x, y, np.unwrap(yaw))])

    def _receive(self, message: Odometry) -> None:
        entry = [_seconds(message.header.stamp), *planar(message.pose.pose)]
        if self._history and entry[0] < self._history[-1][0]:  # a bag or a simulator has started again
            self._history.clear()
        if np.isfinite(entry).all():
            self.frame = message.header.frame_id or self.frame
            self._history.append(entry)


def _seconds(stamp: Any) -> float:
    return stamp.sec + 1e-9 * stamp.nanosec
