"""One camera's `segments`, together with the image size from `segments_info`."""

import time
from collections.abc import Callable
from typing import Any

from sensor_msgs.msg import CameraInfo, PointCloud2

from robocal_ros.errors import RefusedError
from robocal_ros.nodes.runtime.inputs import FrameInput, Subscription
from robocal_ros.nodes.runtime.messages import nanoseconds_of
from robocal_ros.nodes.runtime.node import LATCHED, RobocalNode

_PATIENCE = 1.0
"""Seconds by which the size may come after the first segments."""
_MOST_OVERTAKEN = 16
"""Frames of the old size that may still be on their way when a new size is announced."""


class SegmentsInput:
    def __init__(
        self,
        node: RobocalNode[Any],
        name: str,
        callback: Callable[[PointCloud2, tuple[int, int]], None],
        **options: Any,
    ) -> None:
        """`options` are those of an `FrameInput`."""
        self._node, self._callback = node, callback
        self._size: tuple[int, int] | None = None
        self._resized, self._overtaken = 0, 0
        self._waiting: PointCloud2 | None = None
        self._waiting_since = 0.0
        # Made first, so that a new size is read before the frame that has it.
        info = node.remapped(f"{name}_info") or f"{node.resolve_topic_name(name)}_info"
        self._sizes = Subscription(node, CameraInfo, info, self._on_info, LATCHED)
        self.frames = FrameInput(node, PointCloud2, name, self._on_segments, **options)

    def close(self) -> None:
        self._sizes.close()
        self.frames.close()

    def _on_info(self, info: CameraInfo) -> None:
        if self._size not in (None, (info.width, info.height)):
            self._resized, self._overtaken = nanoseconds_of(info.header), _MOST_OVERTAKEN
        self._size, waiting, self._waiting = (info.width, info.height), self._waiting, None
        if waiting:
            self._callback(waiting, self._size)

    def _on_segments(self, message: PointCloud2) -> None:
        if not self._size:
            self._waiting, self._waiting_since = message, self._waiting_since or time.monotonic()
            if time.monotonic() - self._waiting_since > _PATIENCE:
                raise RefusedError(
                    f"{self.frames.topic} has segments but no segments_info; publish or record {self._sizes.topic} too"
                )
        elif self._overtaken and nanoseconds_of(message.header) < self._resized:
            self._overtaken -= 1
            self._node.traffic.dropped += 1
        else:
            self._overtaken = 0
            self._callback(message, self._size)
