"""One camera's `segments`, together with the image size from `segments_info`."""

import time
from collections.abc import Callable
from typing import Any

from sensor_msgs.msg import CameraInfo, PointCloud2

from robocal_ros.errors import RefusedError
from robocal_ros.nodes.runtime.inputs import FrameInput, Subscription
from robocal_ros.nodes.runtime.messages import nanoseconds_of
from robocal_ros.nodes.runtime.node import LATCHED, RobocalNode

_SIZE_TIMEOUT = 1.0  # Seconds by which the size may arrive after the first segments, as topics connect one by one.
_MOST_OLD_FRAMES = 16  # So many frames of the old size may still be in a queue when a new size is announced.


class SegmentsInput:
    def __init__(
        self,
        node: RobocalNode[Any],
        name: str,
        callback: Callable[[PointCloud2, tuple[int, int]], None],
        **options: Any,
    ) -> None:
        """`callback` gets each message with its image's width and height. `options` are those of a `FrameInput`."""
        self._node = node
        self._callback = callback
        self._size: tuple[int, int] | None = None
        self._resized_at = self._old_frames_left = 0
        self._waiting: PointCloud2 | None = None
        self._waiting_since = 0.0
        # This subscription is made first, so that a new size is read before the frame that has it.
        info = node.remapped(f"{name}_info") or f"{node.resolve_topic_name(name)}_info"
        self._sizes = Subscription(node, CameraInfo, info, self._on_info, LATCHED)
        self.frames = FrameInput(node, PointCloud2, name, self._on_segments, **options)

    def close(self) -> None:
        self._sizes.close()
        self.frames.close()

    def _on_info(self, info: CameraInfo) -> None:
        if self._size not in (None, (info.width, info.height)):
            self._resized_at, self._old_frames_left = nanoseconds_of(info.header), _MOST_OLD_FRAMES
        self._size, waiting, self._waiting = (info.width, info.height), self._waiting, None
        if waiting:
            self._callback(waiting, self._size)

    def _on_segments(self, message: PointCloud2) -> None:
        if not self._size:
            self._waiting, self._waiting_since = message, self._waiting_since or time.monotonic()
            if time.monotonic() - self._waiting_since > _SIZE_TIMEOUT:
                raise RefusedError(
                    f"{self.frames.topic} has segments but no segments_info; publish or record {self._sizes.topic} too"
                )
        elif self._old_frames_left and nanoseconds_of(message.header) < self._resized_at:
            self._old_frames_left -= 1
            self._node.statistics.dropped += 1
        else:
            self._old_frames_left = 0
            self._callback(message, self._size)
