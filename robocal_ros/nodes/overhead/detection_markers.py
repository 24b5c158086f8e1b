"""Robots and balls, drawn for RViz and named for TF."""

from collections.abc import Iterator
from typing import Any

from geometry_msgs.msg import Pose
from std_msgs.msg import Header
from visualization_msgs.msg import Marker

from robocal_ros.arrays import Table
from robocal_ros.nodes.runtime.markers import WHITE, MarkerList
from robocal_ros.nodes.runtime.messages import planar_pose
from robocal_ros.nodes.runtime.node import RobocalNode
from robocal_ros.overhead.detections import BALL, name_of
from robocal_ros.overhead.drawing import KIND_COLOURS
from robocal_ros.overhead.pattern import BALL_RADIUS

_LIFETIME = 1.0  # Seconds. The picture in RViz empties when the camera stops.
_VELOCITY_TIME = 0.3  # Seconds. A velocity is drawn as the distance that it covers in this time.
_VELOCITY_COLOUR = 1.0, 0.3, 0.3


def named_poses(node: RobocalNode[Any], table: Table) -> Iterator[tuple[str, Pose]]:
    """A TF frame and its pose for each robot and the ball. Of two rows with one name, the first is the better one."""
    named = set()
    for kind, number, *pose in table[["kind", "id", "x", "y", "z", "yaw"]].tolist():
        if (name := node.frame_name(name_of(kind, number))) not in named:
            named.add(name)
            yield name, planar_pose(*pose)


def velocity_markers(header: Header, tracks: Table) -> list[Marker]:
    markers, rows = MarkerList(header, _LIFETIME), tracks[["x", "y", "z", "vx", "vy"]].tolist()
    if ends := [(x + time * vx, y + time * vy, z) for x, y, z, vx, vy in rows for time in (0, _VELOCITY_TIME)]:
        markers.add("velocities", Marker.LINE_LIST, (0.015, 0.0, 0.0), _VELOCITY_COLOUR, points=ends)
    return markers


def detection_markers(header: Header, detections: Table, radius: float) -> list[Marker]:
    """These replace all earlier markers. A robot is a cylinder of `radius` metres, an arrow and its id."""
    markers = MarkerList(header, _LIFETIME)
    markers.append(Marker(header=header, action=Marker.DELETEALL))
    for kind, number, x, y, z, yaw in detections[["kind", "id", "x", "y", "z", "yaw"]].tolist():
        colour = (KIND_COLOURS[kind] / 255).tolist()
        if kind == BALL:
            markers.add("balls", Marker.SPHERE, (2 * BALL_RADIUS,) * 3, colour, (x, y, z, 0.0))
        else:
            markers.add("robots", Marker.CYLINDER, (2 * radius, 2 * radius, max(z, 0.01)), colour, (x, y, z / 2, yaw))
            markers.add("headings", Marker.ARROW, (2 * radius, 0.02, 0.02), WHITE, (x, y, z, yaw))
            above = x, y + 2 * radius, z + 0.1, 0.0
            markers.add("ids", Marker.TEXT_VIEW_FACING, (0.0, 0.0, 0.2), WHITE, above, text=str(number))
    return markers
