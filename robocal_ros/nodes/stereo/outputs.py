"""A body's states as ROS messages."""

import math
from collections import deque
from collections.abc import Iterable

import numpy as np
from geometry_msgs.msg import Pose, PoseStamped, Quaternion
from nav_msgs.msg import Odometry, Path
from rclpy.node import Node
from std_msgs.msg import Header
from visualization_msgs.msg import Marker

from robocal_ros.arrays import Floats
from robocal_ros.geometry.quaternions import quaternion_of
from robocal_ros.geometry.rigid import apply
from robocal_ros.nodes.runtime.markers import WHITE, MarkerList
from robocal_ros.nodes.runtime.node import RESULTS
from robocal_ros.stereo.positioner import BodyState, Positioner
from robocal_ros.units import SECOND

_PATH_STEP = SECOND // 20  # Nanoseconds between the poses of a path, so that a few hundred show a whole manoeuvre.
_LIFETIME = 0.5  # Seconds after which a lost body leaves the picture in RViz.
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

    def publish(self, header: Header, pose: Pose, state: BodyState, child: str, identity_attitude: bool) -> None:
        if self._poses.get_subscription_count():
            # PoseStamped has no covariance that could say that the attitude is unknown, so it gets NaN.
            orientation = pose.orientation if state.has_attitude or identity_attitude else _NO_ATTITUDE
            self._poses.publish(PoseStamped(header=header, pose=Pose(position=pose.position, orientation=orientation)))
        if self._odometry.get_subscription_count():
            self._odometry.publish(_odometry(header, pose, state, child))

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


def _odometry(header: Header, pose: Pose, state: BodyState, child: str) -> Odometry:
    message, to_child = Odometry(header=header, child_frame_id=child), np.zeros((6, 6))
    to_child[:3, :3] = to_child[3:, 3:] = state.pose[:, :3].T
    message.pose.pose, message.pose.covariance = pose, state.covariance.ravel()
    linear, angular = message.twist.twist.linear, message.twist.twist.angular
    linear.x, linear.y, linear.z, angular.x, angular.y, angular.z = (to_child @ state.velocity).tolist()
    message.twist.covariance = (to_child * state.velocity_variances @ to_child.T).ravel()
    return message


def scene_markers(header: Header, positioner: Positioner, states: Iterable[BodyState]) -> list[Marker]:
    """The cameras, every point on which two of them agree, and each body that is found."""
    markers = MarkerList(header, _LIFETIME)

    def label(namespace: str, text: str, position: Floats) -> None:
        x, y, z = position.tolist()
        markers.add(namespace, Marker.TEXT_VIEW_FACING, (0.1,) * 3, WHITE, (x, y, z + 0.15, 0.0), text=text)

    poses = np.array([camera.pose.frame_from_camera for camera in positioner.rig.cameras])
    optical_axes = apply(poses, np.array([[0, 0, 0], [0, 0, 0.25]])).reshape(-1, 3)
    markers.add("cameras", Marker.LINE_LIST, (0.04,) * 3, (0.3, 0.7, 1.0), points=optical_axes.tolist())
    for name, pose in zip(positioner.names, poses, strict=True):
        label(f"cameras/{name}", name, pose[:, 3])
    if len(positioner.markers):
        markers.add("points", Marker.SPHERE_LIST, (0.02,) * 3, (0.7, 0.7, 0.7), points=positioner.markers.tolist())
    for state in states:
        markers.add(
            f"bodies/{state.name}", Marker.SPHERE_LIST, (0.035,) * 3, (1.0, 0.45, 0.1), points=state.markers.tolist()
        )
        label(f"names/{state.name}", state.name, state.pose[:, 3])
    return markers
