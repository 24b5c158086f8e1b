"""The field and the cameras as the league's geometry datagram."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from robocal_ros.arrays import Bools, Floats
from robocal_ros.geometry.camera import Camera
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.lens import pack, unproject_pixels
from robocal_ros.overhead.league.schema import MILLIMETRES, SOURCE_OTHER, Wrapper
from robocal_ros.overhead.pattern import BALL_RADIUS
from robocal_ros.overhead.tracking.tracks import ROBOT_RADIUS

_GRID = np.linspace(0, 1, 24)  # Shares of the image's width and height, at which the lens is fitted.
_MIN_FIELD_PIXELS = 50  # Of the grid's 576. If fewer show the field, the fit uses the whole image.
_MIN_COSINE = 0.2  # Of the angle from the optical axis. The league's model cannot follow a fisheye's wider rays.
_SAME_POINT = 0.02  # Metres within which a marking counts as the league's marking of that name.


class LeagueLens(NamedTuple):
    """The ray of a pixel is d (1 + distortion |d|²), where d = (pixel - centre) / focal_length."""

    focal_length: float
    centre: complex
    distortion: float
    error: float  # The RMS pixels by which this model misses the real lens, where it was fitted.


def league_lens(camera: Camera, field: Field | None = None) -> LeagueLens:
    """The closest lens of the league's model, whose one term runs the opposite way to OpenCV's.

    One term cannot follow a lens everywhere, so it is spent on the pixels that show the `field`.
    """
    pixels = ((camera.width - 1) * _GRID + 1j * (camera.height - 1) * _GRID[:, None]).ravel()
    directions = unproject_pixels(pack(camera.lens), pixels)
    x, y, z = directions.T
    centre = complex(*camera.lens.matrix[:2, 2])
    used = z > _MIN_COSINE
    if field and (on_field := used & _hits_field(camera, directions, field)).sum() >= _MIN_FIELD_PIXELS:
        used = on_field
    rays = (x + 1j * y)[used] / z[used]
    radial = (pixels[used] - centre) / camera.width
    terms = np.column_stack([radial, radial * abs(radial) ** 2])
    linear, cubic = fit = np.linalg.lstsq(terms, rays, rcond=None)[0].real
    focal_length = camera.width / linear
    return LeagueLens(focal_length, centre, cubic / linear**3, focal_length * float(np.std(terms @ fit - rays)))


def _hits_field(camera: Camera, directions: Floats, field: Field) -> Bools:
    rays = directions @ camera.field_from_camera.T
    down = -rays[:, 2:]
    within = abs(camera.position[:2] * down + camera.position[2] * rays[:, :2]) < down * field.surface
    return np.asarray(within.all(axis=1))


def geometry_packet(field: Field, cameras: Mapping[int, Camera]) -> bytes:
    """`cameras` are keyed by their ids in the protocol."""
    packet = Wrapper(source=SOURCE_OTHER)
    _describe_field(packet.geometry.field, field)
    for camera_id, camera in sorted(cameras.items()):
        _describe_camera(packet.geometry.calib.add(camera_id=camera_id), camera, field)
    return packet.SerializeToString()


def _describe_camera(message: Any, camera: Camera, field: Field) -> None:
    lens = league_lens(camera, field)
    camera_from_field = camera.field_from_camera.T
    position = MILLIMETRES * camera.position
    message.focal_length, message.distortion = lens.focal_length, lens.distortion
    message.principal_point_x, message.principal_point_y = lens.centre.real, lens.centre.imag
    message.q0, message.q1, message.q2, message.q3 = Rotation.from_matrix(camera_from_field).as_quat()
    message.tx, message.ty, message.tz = -camera_from_field @ position
    message.derived_camera_world_tx, message.derived_camera_world_ty, message.derived_camera_world_tz = position
    message.pixel_image_width, message.pixel_image_height = camera.width, camera.height


def _describe_field(message: Any, field: Field) -> None:
    goal, area = field.goal, field.penalty_area
    sizes = {
        "field_length": field.length,
        "field_width": field.width,
        "goal_width": goal.width if goal else 0.0,
        "goal_depth": goal.depth if goal else 0.0,
        "boundary_width": field.margin.touch_line,
        "boundary_width_goal_line": field.margin.goal_line,
        "penalty_area_depth": area.depth if area else None,
        "penalty_area_width": area.width if area else None,
        "center_circle_radius": field.centre_circle_radius,
        "line_thickness": field.line_width,
        "goal_center_to_penalty_mark": field.penalty_mark,
    }
    for name, size in sizes.items():
        if size is not None:
            setattr(message, name, round(MILLIMETRES * size))
    message.ball_radius, message.max_robot_radius = MILLIMETRES * BALL_RADIUS, MILLIMETRES * ROBOT_RADIUS
    for name, shape, line in _named_lines(field):
        added = message.field_lines.add(name=name, type=shape)
        added.p1.x, added.p1.y, added.p2.x, added.p2.y, added.thickness = (MILLIMETRES * value for value in line)
    for index, (x, y, radius, start, end, width) in enumerate(field.circular_lines().tolist()):
        central = abs(complex(x, y)) < _SAME_POINT and end - start > 2 * np.pi - _SAME_POINT
        name, shape = ("CenterCircle",) * 2 if central else (f"Arc{index + 1}", "Undefined")
        added = message.field_arcs.add(name=name, type=shape, a1=start, a2=end)
        added.center.x, added.center.y, added.radius, added.thickness = MILLIMETRES * np.array([x, y, radius, width])


def _named_lines(field: Field) -> Iterator[tuple[str, str, list[float]]]:
    """Name, type and x0, y0, x1, y1, width: first the league's own lines, in its order and direction, then the rest."""
    lines = field.straight_lines()
    tolerance = _SAME_POINT + lines[:, 4].max()
    unnamed = list(range(len(lines)))
    for name, ends in _league_lines(field).items():
        for index, columns in product(unnamed, ([0, 1, 2, 3, 4], [2, 3, 0, 1, 4])):  # In either direction.
            if max(abs(lines[index, columns[:4]] - ends)) < tolerance:
                yield name, name, lines[index, columns].tolist()
                unnamed.remove(index)
                break
    for number, index in enumerate(unnamed, start=1):
        yield f"Line{number}", "Undefined", lines[index].tolist()


def _league_lines(field: Field) -> dict[str, tuple[float, float, float, float]]:
    x, y = field.corner
    lines = {
        "TopTouchLine": (-x, y, x, y),
        "BottomTouchLine": (-x, -y, x, -y),
        "LeftGoalLine": (-x, -y, -x, y),
        "RightGoalLine": (x, -y, x, y),
        "HalfwayLine": (0.0, -y, 0.0, y),
        "CenterLine": (-x, 0.0, x, 0.0),
    }
    if not field.penalty_area:
        return lines
    front, side = x - field.penalty_area.depth, field.penalty_area.width / 2
    return lines | {
        "LeftPenaltyStretch": (-front, -side, -front, side),
        "RightPenaltyStretch": (front, -side, front, side),
        "LeftFieldLeftPenaltyStretch": (-x, -side, -front, -side),
        "LeftFieldRightPenaltyStretch": (-x, side, -front, side),
        "RightFieldRightPenaltyStretch": (x, -side, front, -side),
        "RightFieldLeftPenaltyStretch": (x, side, front, side),
    }
