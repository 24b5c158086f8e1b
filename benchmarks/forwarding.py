"""The baseline for latency: `python forwarding.py first|second` is a node that passes on the header and no more."""

import sys

import rclpy
from sensor_msgs.msg import Image, PointCloud2

if __name__ == "__main__":
    kind, source, target = {
        "first": (Image, "image_raw", "segments"),
        "second": (PointCloud2, "segments", "detections"),
    }[sys.argv[1]]
    # Freeing one large block stops glibc from mapping fresh pages for every image, as it does in any node that has
    # worked on one. Without it, this baseline would be slower than it need be.
    bytearray(30_000_000)
    rclpy.init()
    node = rclpy.create_node(sys.argv[1])
    publisher = node.create_publisher(PointCloud2, target, 10)
    node.create_subscription(kind, source, lambda message: publisher.publish(PointCloud2(header=message.header)), 1)
    rclpy.spin(node)
