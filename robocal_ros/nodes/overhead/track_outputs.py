"""Odometry for each robot and the ball."""

import cmath
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.publisher import Publisher
from std_msgs.msg import Header

from robocal_ros.arrays import Table
from robocal_ros.nodes.runtime.messages import planar_pose
from robocal_ros.nodes.runtime.node import RESULTS, RobocalNode
from robocal_ros.overhead.detections import name_of


class OdometryOutput:
    """`update_topics` makes the topics and counts their subscribers, so that a frame costs nothing without any."""

    def __init__(self, node: RobocalNode[Any]) -> None:
        self._node = node
        self._publishers: dict[tuple[int, int], Publisher] = {}
        self._subscribed: dict[tuple[int, int], Publisher] = {}

    def update_topics(self, tracks: Table) -> None:
        for key in set(tracks[["kind", "id"]].tolist()) - self._publishers.keys():
            self._publishers[key] = self._node.create_publisher(Odometry, f"{name_of(*key)}/odometry", RESULTS)
        self._subscribed = {key: each for key, each in self._publishers.items() if each.get_subscription_count()}

    def publish(self, header: Header, tracks: Table) -> None:
        for (kind, number), publisher in self._subscribed.items():
            for track in tracks[(tracks["kind"] == kind) & (tracks["id"] == number)][:1]:
                publisher.publish(_odometry(header, self._node.frame_name(name_of(kind, number)), track))


def _odometry(header: Header, child: str, track: np.void) -> Odometry:
    """The twist is in the robot's own frame, as nav_msgs has it."""
    x, y, z, yaw, vx, vy, yaw_rate, _, _, position, heading, speed, turning, _, _ = track.item()
    message, velocity = Odometry(header=header, child_frame_id=child), complex(vx, vy) * cmath.rect(1, -yaw)
    pose, twist = message.pose, message.twist
    pose.pose = planar_pose(x, y, z, yaw)
    twist.twist.linear.x, twist.twist.linear.y, twist.twist.angular.z = velocity.real, velocity.imag, yaw_rate
    pose.covariance[[0, 7, 35]], twist.covariance[[0, 7, 35]] = (position, position, heading), (speed, speed, turning)
    return message
