"""A calibration as it is kept in a file and sent to other nodes."""

import math
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pydantic

from robocal_ros.files.documents import read_document
from robocal_ros.imaging.frame import MAX_SIDE, MIN_SIDE
from robocal_ros.omni.image_scale import reduction
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping
from robocal_ros.schema import Schema

BEARINGS = 360  # Directions around the robot, one for each degree.
_NOTABLE_SHIFT = 0.03  # Metres. Smaller shifts of a marking may come from blur, and do no harm in play.
_NOTABLE_ROCKING = math.radians(0.25)  # This much moves the floor by 10 cm at 4 m.

Pair = tuple[float, float]
Side = Annotated[int, pydantic.Field(ge=MIN_SIDE, le=MAX_SIDE)]
Small = Annotated[float, pydantic.Field(gt=-0.5, lt=0.5)]


class Mirror(Schema):
    """The fields of a `Mapping`."""

    centre: Pair
    radius: float = pydantic.Field(gt=1)
    mirrored: bool
    mount_yaw: float
    tilt: Pair
    perspective: tuple[Small, Small]
    stretch: tuple[Small, Small]
    height: float = pydantic.Field(gt=0)
    profile: tuple[float, ...] = pydantic.Field(min_length=len(PROFILE_RADII), max_length=len(PROFILE_RADII))

    @classmethod
    def of(cls, mapping: Mapping) -> "Mirror":
        return cls(**vars(mapping) | {"profile": mapping.profile.round(7).tolist()})


class MirrorReport(Schema):
    """How a calibration came about, and how good it is. Metres and radians."""

    method: str
    poses: tuple[tuple[float, float, float], ...]  # Where the robot was found to stand for each image.
    error: float
    """The median distance of line points from their markings, on parts of the image that were left out of the fit."""
    uncertainty: float  # The mapping's mean standard deviation from 0.5 m to 6 m.
    supported_range: Pair  # From the robot to the nearest and to the farthest lines that were seen.
    explained: float  # The share of the line points that lie on a marking.
    largest_shift: float = 0.0  # Between a marking and its place in the field file.
    rocking: float = 0.0  # The most that the robot leant in one of several images, from the mean that the mapping has.
    assumed: tuple[str, ...] = ()  # What the field's symmetry kept the lines from confirming.


class MirrorCalibration(Schema, title="mirror calibration"):
    format_version: Literal[1] = 1
    image_size: tuple[Side, Side]
    report: MirrorReport
    mirror: Mirror
    carpet_leeway: float = pydantic.Field(1.0, gt=0.05, le=3)  # A factor on the spread of the carpet's colour.
    clear_from: tuple[float, ...] = pydantic.Field(min_length=BEARINGS, max_length=BEARINGS)
    """For each degree from -180: the distance up to which the robot's own body and struts hide the floor."""

    @property
    def mapping(self) -> Mapping:
        values = self.mirror.model_dump()
        values["profile"] = np.array(values["profile"])
        return Mapping(**values)

    @property
    def reduced_mapping(self) -> Mapping:
        """For the image as `image_scale.reduced` makes it."""
        return self.mapping.enlarged(1 / reduction(*self.image_size))

    def summary(self) -> str:
        report = self.report
        near, far = report.supported_range
        poses = " and ".join(f"x {x:.2f} m, y {y:.2f} m, yaw {yaw:.3f} rad" for x, y, yaw in report.poses)
        parts = [
            f"error {100 * report.error:.1f} cm on held-out lines, "
            f"mapping uncertain by {100 * report.uncertainty:.1f} cm",
            f"lines support the range {near:.1f} to {far:.1f} m",
            f"robot found at {poses}",
            f"mounting yaw {self.mirror.mount_yaw:.3f} rad",
        ]
        if report.largest_shift > _NOTABLE_SHIFT:
            parts.append(
                f"allowed for lines up to {100 * report.largest_shift:.0f} cm from where the field file says "
                "(check its sizes and 'measured_to')"
            )
        if report.rocking > _NOTABLE_ROCKING:
            parts.append(
                f"the mirror leant by up to {math.degrees(report.rocking):.1f} degrees from its mean over the images, "
                "which is used (check its mount, and that the robot stood still)"
            )
        return "; ".join([*parts, *(f"assumed, as the lines cannot tell from here: {what}" for what in report.assumed)])


def read_calibration(path: Path) -> MirrorCalibration:
    return read_document(path, MirrorCalibration)
