"""Markers for RViz."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker

from robocal_ros.geometry.field import Field
from robocal_ros.nodes.runtime.messages import planar_pose
from robocal_ros.units import SECOND

WHITE = 1.0, 1.0, 1.0
_CARPET_COLOUR = 0.1, 0.35, 0.15
_MIN_LINE_WIDTH = 0.02  # Metres. Thinner lines flicker when the whole field is in view.


class MarkerList(list[Marker]):
    def __init__(self, header: Header, lifetime: float = 0.0) -> None:
        """RViz removes these markers after `lifetime` seconds, so that it shows nothing stale. 0 keeps them."""
        self._header = header
        seconds, nanoseconds = divmod(round(lifetime * SECOND), SECOND)
        self._lifetime = Duration(sec=seconds, nanosec=nanoseconds)

    def add(
        self,
        namespace: str,
        shape: int,
        size: Sequence[float],
        rgb: Sequence[float],
        pose: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
        points: Iterable[Sequence[float]] = (),
        text: str = "",
    ) -> None:
        """`size` and each of `points` is x, y, z in metres. `pose` is x, y, z and yaw. `rgb` is from 0 to 1."""
        marker = Marker(header=self._header, ns=namespace, type=shape, lifetime=self._lifetime, text=text)
        marker.id = sum(other.ns == namespace for other in self)
        marker.pose = planar_pose(*pose)
        marker.scale = Vector3(x=size[0], y=size[1], z=size[2])
        marker.color = ColorRGBA(r=rgb[0], g=rgb[1], b=rgb[2], a=1.0)
        marker.points = [Point(x=x, y=y, z=z) for x, y, z in points]
        self.append(marker)


def field_markers(field: Field, frame_id: str) -> list[Marker]:
    """The carpet and its lines."""
    markers = MarkerList(Header(frame_id=frame_id))
    size = 2 * field.surface[0], 2 * field.surface[1], 0.01
    markers.add("field", Marker.CUBE, size, _CARPET_COLOUR, pose=(0.0, 0.0, -0.01, 0.0))
    ends = [(x, y, 0.0) for curve in field.polylines(0.1) for piece in pairwise(curve.tolist()) for x, y in piece]
    markers.add("field", Marker.LINE_LIST, (max(field.line_width, _MIN_LINE_WIDTH), 0.0, 0.0), WHITE, points=ends)
    return markers
