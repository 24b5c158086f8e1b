"""TF output. The ROS wheels have no tf2_msgs, which makes this the package's one optional import."""

from collections.abc import Iterable

from geometry_msgs.msg import Pose, Transform, TransformStamped, Vector3
from rclpy.node import Node
from std_msgs.msg import Header

try:
    from tf2_msgs.msg import TFMessage
except ImportError:
    TFMessage = None


class TransformOutput:
    def __init__(self, node: Node) -> None:
        self._publisher = TFMessage and node.create_publisher(TFMessage, "/tf", 100)
        if not self._publisher:
            node.get_logger().warning("tf2_msgs is not installed, so no TF is published")

    def publish(self, header: Header, poses: Iterable[tuple[str, Pose]]) -> None:
        """Send each (child frame, pose in the header's frame). `poses` is only read while someone listens."""
        if not (self._publisher and self._publisher.get_subscription_count()):
            return
        transforms = []
        for child, pose in poses:
            translation = Vector3(x=pose.position.x, y=pose.position.y, z=pose.position.z)
            transform = Transform(translation=translation, rotation=pose.orientation)
            transforms.append(TransformStamped(header=header, child_frame_id=child, transform=transform))
        if transforms:
            self._publisher.publish(TFMessage(transforms=transforms))
