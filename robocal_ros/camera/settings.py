"""What users can set. These become both ROS parameters and command options."""

from typing import Literal

import pydantic

from robocal_ros.schema import Schema

Method = Literal["default", "ide-pso", "pso", "de", "ga", "zhang"]
# The names in `geometry.lens_models.MODELS`. Importing them would load Numba, and slow down the command's help.
ModelName = Literal["auto", "radial", "tangential", "pinhole", "fisheye2", "fisheye", "rational"]


class CameraCalibrationSettings(Schema):
    method: Method = pydantic.Field(
        "default", description="'ide-pso' is the paper's optimiser; 'pso', 'de', 'ga' and 'zhang' are its rivals."
    )
    model: ModelName = pydantic.Field("auto", description="The lens model; 'auto' chooses by held-out error.")
    seed: int = pydantic.Field(0, ge=0, description="For the population methods.")

    @pydantic.model_validator(mode="after")
    def _compatible(self) -> "CameraCalibrationSettings":
        if self.method != "default" and self.model not in ("auto", "radial", "tangential", "pinhole"):
            raise ValueError(f"the method '{self.method}' has no {self.model} model; use the default method")
        return self


class PairingSettings(Schema):
    max_skew: float = pydantic.Field(
        0.05, ge=0, le=1, description="Seconds by which the stamps of several cameras' images of one view may differ."
    )
