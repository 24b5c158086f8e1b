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

_FRAME_NUMBERS = 2**32  # The protocol has 32 bits for them, so they wrap around.


def detection_packet(detections: Table, camera_id: int, number: int, captured: float, sent: float) -> bytes:
    """`detections` are DETECTION rows, and the times are Unix seconds."""
    packet = Wrapper(source=SOURCE_OTHER)
    frame = packet.detection
    frame.frame_number = number % _FRAME_NUMBERS
    frame.camera_id = camera_id
    frame.t_capture, frame.t_sent = captured, sent
    balls, blue, yellow = frame.balls, frame.robots_blue, frame.robots_yellow
    for x, y, z, yaw, u, v, _, confidence, kind, robot_id in detections.tolist():
        if kind == BALL:
            message = balls.add()  # It gets no z, which clients would take for a measured flight.
        else:
            message = (blue if kind == BLUE else yellow).add()
            message.robot_id = robot_id
            message.orientation = yaw
            message.height = MILLIMETRES * z
        message.x, message.y = MILLIMETRES * x, MILLIMETRES * y
        message.pixel_x, message.pixel_y = u, v
        message.confidence = confidence
    return packet.SerializeToString()


def tracked_packet(tracks: Table, uuid: str, number: int, time: float) -> bytes:
    """`tracks` are TRACK rows. Clients take the first ball for the one in play."""
    packet = TrackerWrapper(uuid=uuid, source_name="robocal_ros")
    frame = packet.tracked_frame
    frame.frame_number = number % _FRAME_NUMBERS
    frame.timestamp = time
    balls, robots = frame.balls, frame.robots
    for x, y, z, yaw, vx, vy, yaw_rate, confidence, *_, kind, robot_id in tracks.tolist():
        message = (balls if kind == BALL else robots).add()
        position, velocity = message.pos, message.vel
        position.x, position.y = x, y
        velocity.x, velocity.y = vx, vy
        message.visibility = confidence
        if kind == BALL:
            position.z, velocity.z = z, 0.0
        else:
            message.orientation, message.vel_angular = yaw, yaw_rate
            identity = message.robot_id
            identity.id, identity.team = robot_id, TEAM_BLUE if kind == BLUE else TEAM_YELLOW
    return packet.SerializeToString()
