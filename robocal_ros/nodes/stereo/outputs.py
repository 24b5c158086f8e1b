"""A body's fixes as ROS messages."""

import math
from collections import deque
from collections.abc import Iterable

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, Vector3
from nav_msgs.msg import Odometry, Path
from rclpy.node import Node
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker

from robocal_ros.arrays import Floats
from robocal_ros.geometry.quaternions import quaternion_of
from robocal_ros.geometry.rigid import apply
from robocal_ros.nodes.runtime.node import RESULTS
from robocal_ros.stereo.positioner import BodyState, Positioner
from robocal_ros.units import SECOND

_PATH_STEP = SECOND // 20
_LIFETIME = Duration(nanosec=SECOND // 2)
"""So that a lost body leaves the picture."""
_NO_ATTITUDE = Quaternion(x=math.nan, y=math.nan, z=math.nan, w=math.nan)


def pose_message(pose: Floats) -> Pose:
    message = Pose()
    position, orientation = message.position, message.orientation
    position.x, position.y, position.z = pose[:, 3].tolist()
    orientation.x, orientation.y, orientation.z, orientation.w = quaternion_of(pose)
    return message


class BodyOutput:
    """`pose`, `odometry` and `path` under one prefix."""

    def __init__(self, node: Node, prefix: str) -> None:
        self._node = node
        self._poses = node.create_publisher(PoseStamped, f"{prefix}pose", RESULTS)
        self._odometry = node.create_publisher(Odometry, f"{prefix}odometry", RESULTS)
        self.paths = node.create_publisher(Path, f"{prefix}path", 1)
        self._path: deque[PoseStamped] = deque()
        self._path_stamp = 0

    def close(self) -> None:
        for publisher in (self._poses, self._odometry, self.paths):
            self._node.destroy_publisher(publisher)

    def publish(self, header: Header, pose: Pose, fix: BodyState, child: str, identity_attitude: bool) -> None:
        if self._poses.get_subscription_count():
            # PoseStamped has no covariance with which to say that an identity means nothing.
            told = (
                pose
                if fix.has_attitude or identity_attitude
                else Pose(position=pose.position, orientation=_NO_ATTITUDE)
            )
            self._poses.publish(PoseStamped(header=header, pose=told))
        if self._odometry.get_subscription_count():
            self._odometry.publish(_odometry(header, pose, fix, child))

    def extend_path(self, header: Header, pose: Pose, stamp: int, length: int) -> None:
        if stamp < self._path_stamp - _PATH_STEP:  # a bag or a simulator has started again
            self._path.clear()
        if abs(stamp - self._path_stamp) >= _PATH_STEP:
            self._path.append(PoseStamped(header=header, pose=pose))
            self._path_stamp = stamp
        while len(self._path) > length:
            self._path.popleft()

    def publish_path(self, header: Header) -> None:
        self.paths.publish(Path(header=header, poses=list(self._path)))


def _odometry(header: Header, pose: Pose, fix: BodyState, child: str) -> Odometry:
    message, to_child = Odometry(header=header, child_frame_id=child), np.zeros((6, 6))
    to_child[:3, :3] = to_child[3:, 3:] = fix.pose[:, :3].T
    message.pose.pose, message.pose.covariance = pose, fix.covariance.ravel()
    linear, angular = message.twist.twist.linear, message.twist.twist.angular
    linear.x, linear.y, linear.z, angular.x, angular.y, angular.z = (to_child @ fix.velocity).tolist()
    message.twist.covariance = (to_child * fix.velocity_variances @ to_child.T).ravel()
    return message


def scene_markers(header: Header, positioner: Positioner, fixes: Iterable[BodyState]) -> list[Marker]:
    """The cameras, every point on which two of them agree, and each body that is found."""
    markers: list[Marker] = []

    def add(space: str, shape: int, size: float, rgb: tuple[float, float, float], points: Floats) -> Marker:
        marker = Marker(header=header, ns=space, type=shape, lifetime=_LIFETIME, scale=Vector3(x=size, y=size, z=size))
        marker.color = ColorRGBA(r=rgb[0], g=rgb[1], b=rgb[2], a=1.0)
        marker.points = [Point(x=x, y=y, z=z) for x, y, z in points.reshape(-1, 3).tolist()]
        markers.append(marker)
        return marker

    def label(space: str, text: str, position: Floats) -> None:
        marker = add(space, Marker.TEXT_VIEW_FACING, 0.1, (1.0, 1.0, 1.0), np.zeros(0))
        marker.text, marker.pose.position = text, Point(x=position[0], y=position[1], z=position[2] + 0.15)

    poses = np.array([camera.pose.frame_from_camera for camera in positioner.rig.cameras])
    add("cameras", Marker.LINE_LIST, 0.04, (0.3, 0.7, 1.0), apply(poses, np.array([[0, 0, 0], [0, 0, 0.25]])))
    for name, pose in zip(positioner.names, poses, strict=True):
        label(f"cameras/{name}", name, pose[:, 3])
    if len(positioner.markers):
        add("points", Marker.SPHERE_LIST, 0.02, (0.7, 0.7, 0.7), positioner.markers)
    for fix in fixes:
        add(f"bodies/{fix.name}", Marker.SPHERE_LIST, 0.035, (1.0, 0.45, 0.1), fix.markers)
        label(f"names/{fix.name}", fix.name, fix.pose[:, 3])
    return markers
