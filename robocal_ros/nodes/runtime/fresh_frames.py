"""A frame that was taken after it was asked for, as a calibration needs."""

from typing import Any

from rclpy.time import Time
from std_msgs.msg import Header

from robocal_ros.errors import RefusedError
from robocal_ros.imaging.frame import Frame
from robocal_ros.nodes.runtime.inputs import FrameInput
from robocal_ros.nodes.runtime.messages import nanoseconds_of
from robocal_ros.nodes.runtime.node import RobocalNode
from robocal_ros.nodes.runtime.services import Services

_LONGEST_DELAY = 2.0
"""Seconds. An image stamped up to this long before a call was taken before it; an older stamp is another clock's."""


class FreshFrames:
    def __init__(self, node: RobocalNode[Any]) -> None:
        self._node = node
        self._called: Time | None = None
        self._fresh: tuple[Header, Frame] | None = None

    def offer(self, header: Header, frame: Frame) -> None:
        """The callback for `image_input`."""
        if self._called is not None:
            age = (self._called.nanoseconds - nanoseconds_of(header)) / 1e9
            looped = self._node.get_clock().now() < self._called
            if looped or not 0 < age < _LONGEST_DELAY:
                self._fresh = header, frame

    async def take(self, calls: Services, images: FrameInput, timeout: float, remedy: str = "") -> tuple[Header, Frame]:
        """`remedy` is for a camera that is running and still delivers nothing."""
        self._called = self._node.get_clock().now()
        await calls.until(lambda: self._fresh, timeout)
        fresh, self._fresh, self._called = self._fresh, None, None
        if fresh is None:
            raise RefusedError(
                f"no image arrived on {images.topic} within {timeout:g} s of the call; "
                + (images.trouble or remedy or "start the camera, or remap the topic")
            )
        return fresh
