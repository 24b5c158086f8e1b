"""Detections and tracks as the league's datagrams."""

from robocal_ros.arrays import Table
from robocal_ros.overhead.detections import BALL, BLUE
from robocal_ros.overhead.league.schema import (
    MILLIMETRES,
    SOURCE_OTHER,
    TEAM_BLUE,
    TEAM_YELLOW,
    TrackerWrapper,
    Wrapper,
)

SOURCE_NAME = "robocal_ros"
_FRAME_NUMBERS = 2**32


def detection_packet(detections: Table, camera_id: int, number: int, captured: float, sent: float) -> bytes:
    """`detections` are DETECTION rows, and the times are Unix seconds."""
    packet = Wrapper(source=SOURCE_OTHER)
    frame = packet.detection
    frame.frame_number, frame.camera_id = number % _FRAME_NUMBERS, camera_id
    frame.t_capture, frame.t_sent = captured, sent
    balls, blue, yellow = frame.balls, frame.robots_blue, frame.robots_yellow
    for x, y, z, yaw, u, v, _, confidence, kind, robot_id in detections.tolist():
        if kind == BALL:
            thing = balls.add()  # without z, which clients would take for a measured flight
        else:
            thing = (blue if kind == BLUE else yellow).add()
            thing.robot_id, thing.orientation, thing.height = robot_id, yaw, MILLIMETRES * z
        thing.x, thing.y = MILLIMETRES * x, MILLIMETRES * y
        thing.confidence, thing.pixel_x, thing.pixel_y = confidence, u, v
    return packet.SerializeToString()


def tracked_packet(tracks: Table, uuid: str, number: int, time: float) -> bytes:
    """`tracks` are TRACK rows. Clients take the first ball for the one in play."""
    packet = TrackerWrapper(uuid=uuid, source_name=SOURCE_NAME)
    frame = packet.tracked_frame
    frame.frame_number, frame.timestamp = number % _FRAME_NUMBERS, time
    balls, robots = frame.balls, frame.robots
    for x, y, z, yaw, vx, vy, yaw_rate, confidence, *_, kind, robot_id in tracks.tolist():
        thing = (balls if kind == BALL else robots).add()
        position, velocity = thing.pos, thing.vel
        position.x, position.y, velocity.x, velocity.y, thing.visibility = x, y, vx, vy, confidence
        if kind == BALL:
            position.z, velocity.z = z, 0.0
        else:
            name, thing.orientation, thing.vel_angular = thing.robot_id, yaw, yaw_rate
            name.id, name.team = robot_id, TEAM_BLUE if kind == BLUE else TEAM_YELLOW
    return packet.SerializeToString()
