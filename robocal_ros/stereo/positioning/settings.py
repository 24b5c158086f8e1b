"""The positioner's settings, which are the parameters of `stereo_positioner`."""

from typing import Annotated

import pydantic
from pydantic import Field

from robocal_ros.schema import Schema
from robocal_ros.stereo.bodies import NAME
from robocal_ros.stereo.positioning.synchroniser import MAX_SKEW
from robocal_ros.stereo.rig import FRAME, MOST_CAMERAS


class PositionerSettings(Schema):
    rig_file: str = Field("", description="The cameras' calibration, from `robocal stereo`.")
    cameras: tuple[Annotated[str, Field(pattern=f"^/?{NAME}(/{NAME})*$")], ...] | None = Field(
        None,
        max_length=MOST_CAMERAS,
        description="The namespace of each camera's `segments`, in the rig's order. "
        "Default: left and right; for more than two, camera1, camera2 and so on.",
    )
    body_file: str = Field("", description="Where bodies are kept. Default: NAME.bodies.yaml beside the rig file.")
    body: str = Field(
        "", pattern=f"^({NAME})?$", description="The body on `pose`, `odometry` and `path`. Default: the file's first."
    )
    define_as: str = Field("drone", pattern=f"^{NAME}$", description="The name under which ~/define_body saves.")
    marker_spacing: float = Field(
        0.5, gt=0, le=5, description="Metres. Markers that are closer than this are learnt as one body."
    )
    volume: tuple[float, float, float, float, float, float] | None = Field(
        None, description="The least x, y, z and the greatest x, y, z. Markers outside are ignored."
    )
    tolerance: float = Field(
        0.0,
        ge=0,
        le=20,
        description="Pixels by which the rays to one marker may miss. 0 is five times the rig's noise, and at least 1.",
    )
    max_skew: float = Field(
        MAX_SKEW, ge=0, le=0.25, description="Seconds by which one camera's frames may arrive later than another's."
    )
    world_frame: str = Field(FRAME, min_length=1, description="The name of the rig's frame.")
    identity_attitude: bool = Field(
        False, description="Where attitude is not observed, `pose` has the identity for it, and not NaN."
    )
    path_length: int = Field(300, ge=1, le=5000, description="Poses in `path`, which takes 20 a second.")

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> "PositionerSettings":
        if self.volume and not all(low < high for low, high in zip(self.volume[:3], self.volume[3:], strict=True)):
            raise ValueError("'volume' must give the least x, y and z first, and then the greatest")
        if self.cameras and len(set(self.cameras)) < len(self.cameras):
            raise ValueError("'cameras' names one camera twice")
        return self
