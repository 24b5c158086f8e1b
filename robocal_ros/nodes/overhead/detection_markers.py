"""Robots and balls, drawn for RViz and named for TF."""

from collections.abc import Iterator

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Pose, Vector3
from rclpy.node import Node
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker

from robocal_ros.arrays import Table
from robocal_ros.nodes.runtime.messages import planar_pose
from robocal_ros.overhead.detections import BALL, name_of
from robocal_ros.overhead.drawing import KIND_COLOURS
from robocal_ros.overhead.pattern import BALL_RADIUS

_LIFETIME = Duration(sec=1)
"""So that the picture empties when the camera stops."""
_AHEAD = 0.3
"""Seconds of travel that a velocity is drawn as."""


def frame_name(node: Node, kind: int, number: int) -> str:
    return f"{node.get_namespace()}/{name_of(kind, number)}".lstrip("/")


def named_poses(node: Node, things: Table) -> Iterator[tuple[str, Pose]]:
    """One frame for each name; things of the same name come best first."""
    named = set()
    for kind, number, *pose in things[["kind", "id", "x", "y", "z", "yaw"]].tolist():
        if (name := frame_name(node, kind, number)) not in named:
            named.add(name)
            yield name, planar_pose(*pose)


def velocity_markers(header: Header, tracks: Table) -> list[Marker]:
    lines = Marker(header=header, ns="velocities", type=Marker.LINE_LIST, lifetime=_LIFETIME, scale=Vector3(x=0.015))
    lines.color = ColorRGBA(r=1.0, g=0.3, b=0.3, a=1.0)
    for x, y, z, vx, vy in tracks[["x", "y", "z", "vx", "vy"]].tolist():
        lines.points += [Point(x=x, y=y, z=z), Point(x=x + _AHEAD * vx, y=y + _AHEAD * vy, z=z)]
    return [lines] if len(tracks) else []


def detection_markers(header: Header, detections: Table, radius: float) -> list[Marker]:
    """Everything shown before is cleared; a robot is a cylinder, an arrow and its id."""
    markers = [Marker(header=header, action=Marker.DELETEALL)]

    def add(space: str, shape: int, pose: tuple[float, ...], size: tuple[float, ...], rgb: list[float]) -> Marker:
        marker = Marker(
            header=header, ns=space, id=len(markers), type=shape, pose=planar_pose(*pose), lifetime=_LIFETIME
        )
        marker.scale, marker.color = (
            Vector3(x=size[0], y=size[1], z=size[2]),
            ColorRGBA(r=rgb[0], g=rgb[1], b=rgb[2], a=1.0),
        )
        markers.append(marker)
        return marker

    for kind, number, x, y, z, yaw in detections[["kind", "id", "x", "y", "z", "yaw"]].tolist():
        colour, white = (KIND_COLOURS[kind] / 255).tolist(), [1.0] * 3
        if kind == BALL:
            add("balls", Marker.SPHERE, (x, y, z, 0.0), (2 * BALL_RADIUS,) * 3, colour)
            continue
        add("robots", Marker.CYLINDER, (x, y, z / 2, yaw), (2 * radius, 2 * radius, max(z, 0.01)), colour)
        add("headings", Marker.ARROW, (x, y, z, yaw), (2 * radius, 0.02, 0.02), white)
        add("ids", Marker.TEXT_VIEW_FACING, (x, y + 2 * radius, z + 0.1, 0.0), (0.0, 0.0, 0.2), white).text = str(
            number
        )
    return markers
