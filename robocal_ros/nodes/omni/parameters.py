"""The parameters of the two omnidirectional nodes."""

import math
from typing import Any

import pydantic

from robocal_ros.omni.settings import LocatorSettings, MirrorCalibrationSettings, Pose
from robocal_ros.schema import Schema

DEFAULT_FILE = "omni_calibration.yaml"


class _Shared(Schema):
    field: str = pydantic.Field("", description="A built-in field or a field file.")
    calibration_file: str = pydantic.Field(
        "", description=f"Where the calibration is kept. Empty: ROS_HOME/NAMESPACE/{DEFAULT_FILE}."
    )


class OmniCalibratorParameters(_Shared, MirrorCalibrationSettings):
    pose: Pose = pydantic.Field((), description="Where the robot stands: [x, y, yaw]. 'initialpose' sets it too.")
    image_timeout: float = pydantic.Field(3.0, gt=0, le=60, description="Seconds for which a call waits for an image.")


class OmniLocalizerParameters(_Shared, LocatorSettings):
    field_frame: str = pydantic.Field("map", description="The frame at the centre spot.")
    robot_frame: str = pydantic.Field("base_link", description="The frame on the floor below the mirror.")
    near: Pose = pydantic.Field((), description="Roughly where the robot is: [x, y, yaw]. 'initialpose' sets it too.")


def planar(pose: Any) -> list[float]:
    """x, y and yaw of a geometry_msgs Pose."""
    q = pose.orientation
    return [
        pose.position.x,
        pose.position.y,
        math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2),
    ]
