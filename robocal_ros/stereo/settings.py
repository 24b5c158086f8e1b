"""The options of the commands that calibrate a rig."""

from typing import Literal

import pydantic

from robocal_ros.schema import Schema

Method = Literal["geometric", "gabp", "bp"]


class FitSettings(Schema):
    method: Method = pydantic.Field(
        "geometric", description="'gabp' is the paper's evolved network, and 'bp' its plain one."
    )
    seed: int = pydantic.Field(0, ge=0, description="For the networks.")
