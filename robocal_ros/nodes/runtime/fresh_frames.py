"""Waiting for a frame that was taken after a service call, because the robot or the camera may have moved before."""

from typing import Any

from rclpy.time import Time
from std_msgs.msg import Header

from robocal_ros.errors import RefusedError
from robocal_ros.imaging.frame import Frame
from robocal_ros.nodes.runtime.inputs import FrameInput
from robocal_ros.nodes.runtime.messages import nanoseconds_of
from robocal_ros.nodes.runtime.node import RobocalNode
from robocal_ros.nodes.runtime.services import Services

# Seconds. An image that is stamped up to this long before a call is old. An even older stamp is from another clock.
_LONGEST_DELAY = 2.0


class FreshFrames:
    def __init__(self, node: RobocalNode[Any]) -> None:
        self._node = node
        self._called: Time | None = None
        self._fresh: tuple[Header, Frame] | None = None

    def offer(self, header: Header, frame: Frame) -> None:
        """Give this to `image_input` as its callback."""
        if self._called is not None:
            age = (self._called.nanoseconds - nanoseconds_of(header)) / 1e9
            clock_went_back = self._node.get_clock().now() < self._called
            if clock_went_back or not 0 < age < _LONGEST_DELAY:
                self._fresh = header, frame

    async def take(self, calls: Services, images: FrameInput, timeout: float, remedy: str = "") -> tuple[Header, Frame]:
        """Wait up to `timeout` seconds. `remedy` is the advice for a camera that is running but delivers nothing."""
        self._called = self._node.get_clock().now()
        await calls.until(lambda: self._fresh, timeout)
        fresh, self._fresh, self._called = self._fresh, None, None
        if fresh is None:
            raise RefusedError(
                f"no image arrived on {images.topic} within {timeout:g} s of the call; "
                + (images.problem or remedy or "start the camera, or remap the topic")
            )
        return fresh
