"""The settings of a calibration: the node's parameters, and the options of `robocal overhead calibrate`."""

from typing import Literal

import pydantic

from robocal_ros.schema import Schema

_MAX_CORNER = 50_000  # Pixels. A corner may lie outside the image, but not by several times the largest one.


class OverheadCalibrationSettings(Schema):
    height: float = pydantic.Field(
        0.0, ge=0, le=30, description="Metres from the floor to the lens. 0: from the lines, if they show it."
    )
    part: Literal["whole", "+x", "-x", "+y", "-y", "+x+y", "+x-y", "-x+y", "-x-y"] = pydantic.Field(
        "whole", description="The half or quarter of the field that the camera sees."
    )
    x_towards: Literal["", "right", "left", "up", "down"] = pydantic.Field(
        "", description="Where the field's +x points in the image. If empty, as the part implies, or else right."
    )
    corners: tuple[float, ...] = pydantic.Field(
        (), description="For a hard view: u, v of the part's four corners, roughly and in any order."
    )

    @pydantic.field_validator("corners")
    @classmethod
    def _four_pixels(cls, corners: tuple[float, ...]) -> tuple[float, ...]:
        if len(corners) not in (0, 8) or any(abs(value) > _MAX_CORNER for value in corners):
            raise ValueError("it should be eight numbers: u and v of each of four corners, in pixels")
        return corners

    @property
    def side(self) -> complex:
        """The signs of x and y in the part, as x + iy; 0 for an axis that it spans."""
        return complex(*((f"+{axis}" in self.part) - (f"-{axis}" in self.part) for axis in "xy"))
