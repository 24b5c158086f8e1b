"""What users can set. These become both ROS parameters and command options."""

import math
from typing import Annotated, Literal

import pydantic

from robocal_ros.schema import Schema

MAX_TURN = math.radians(15)  # How far the image may be turned from what the stated heading and mounting say.
OFF_FIELD = 2.0  # Metres beyond the outline. No carpet reaches further, so a robot cannot stand there.

Method = Literal["default", "paper", "paper_static", "paper_es", "paper_ga", "paper_pf"]


def _is_pose(values: tuple[float, ...]) -> tuple[float, ...]:
    if len(values) not in (0, 3):
        raise ValueError("a pose is three numbers: x and y in metres, and yaw in radians")
    if values and abs(values[2]) > math.tau + 0.01:
        raise ValueError("yaw is in radians, not degrees")
    return values


Pose = Annotated[tuple[float, ...], pydantic.AfterValidator(_is_pose)]  # x, y and yaw; or empty when there is none.


class MirrorCalibrationSettings(Schema):
    method: Method = pydantic.Field(
        "default", description="'paper' is the evolution strategy of Heinemann et al.; 'paper_*' are its rivals there."
    )
    mount_yaw: float | None = pydantic.Field(
        None,
        ge=-math.tau,
        le=math.tau,
        description="Radians from the robot's front to the image's up, anticlockwise. Given, the heading is refined.",
    )
    mirrored: bool = pydantic.Field(True, description="The robot's left is to the right of its front in the image.")
    mirror_height: float = pydantic.Field(
        0.75, gt=0.05, le=3, description="Metres above the floor, roughly; it places the origin under a leaning mirror."
    )
    seed: int = pydantic.Field(0, ge=0, description="For the random search.")


class LocatorSettings(Schema):
    ball_radius: float = pydantic.Field(0.11, gt=0, le=0.5, description="Metres.")
    ball_hue: float | None = pydantic.Field(
        None, ge=0, le=360, description="Degrees: red 0, orange 30, yellow 60. Default: any from magenta to yellow."
    )
