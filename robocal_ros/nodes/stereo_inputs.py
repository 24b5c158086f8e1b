"""One camera's `segments` and `segments_info`, as the positioner takes them."""

import time
from collections.abc import Callable

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, PointCloud2

from robocal_ros.nodes.base import LATCHED

_QUEUED = QoSProfile(depth=8, reliability=ReliabilityPolicy.BEST_EFFORT)
"""Interpolation needs a frame's neighbours, so a few may wait. Best effort suits either kind of publisher."""


class CameraInput:
    """Segments are held back until the image's size is known."""

    def __init__(self, node: Node, name: str, callback: Callable[["CameraInput", PointCloud2], None]) -> None:
        self._node, self._callback, self.name = node, callback, name
        self.topic, info = node.resolve_topic_name(f"{name}/segments"), f"{name}/segments_info"
        if node.resolve_topic_name(info) == node.resolve_topic_name(info, only_expand=True):
            info = f"{self.topic}_info"  # it follows `segments` unless it has a remapping of its own
        self.size: tuple[int, int] | None = None
        self.heard, self.waiting_since = time.monotonic(), 0.0
        self._waiting: PointCloud2 | None = None
        events = SubscriptionEventCallbacks(use_default_callbacks=False)  # each would be polled for every frame
        self._subscriptions = [
            node.create_subscription(CameraInfo, info, self._on_info, LATCHED, event_callbacks=events),
            node.create_subscription(
                PointCloud2, f"{name}/segments", self._on_segments, _QUEUED, event_callbacks=events
            ),
        ]

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _on_info(self, info: CameraInfo) -> None:
        self.size, self.waiting_since, waiting, self._waiting = (info.width, info.height), 0.0, self._waiting, None
        if waiting:
            self._callback(self, waiting)

    def _on_segments(self, message: PointCloud2) -> None:
        self.heard = time.monotonic()
        if self.size:
            self._callback(self, message)
        else:
            self._waiting, self.waiting_since = message, self.waiting_since or self.heard
