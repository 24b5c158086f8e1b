"""A field, drawn for RViz."""

from itertools import pairwise

from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker

from robocal_ros.geometry.field import Field
from robocal_ros.nodes.runtime.messages import planar_pose

_MIN_LINE_WIDTH = 0.02
"""Metres; thinner lines flicker when the whole field is in view."""


def field_markers(field: Field, frame_id: str) -> list[Marker]:
    header = Header(frame_id=frame_id)
    size = Vector3(x=2 * field.surface[0], y=2 * field.surface[1], z=0.01)
    carpet = Marker(header=header, ns="field", id=0, type=Marker.CUBE, scale=size, pose=planar_pose(0.0, 0.0, -0.01, 0))
    carpet.color = ColorRGBA(r=0.1, g=0.35, b=0.15, a=1.0)
    lines = Marker(header=header, ns="field", id=1, type=Marker.LINE_LIST, color=ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0))
    lines.scale.x = max(field.line_width, _MIN_LINE_WIDTH)
    for curve in field.polylines(0.1):
        points = [Point(x=x, y=y) for x, y in curve.tolist()]
        lines.points += [point for piece in pairwise(points) for point in piece]
    return [carpet, lines]
