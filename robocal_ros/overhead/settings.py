"""The settings of the overhead chain: the nodes' parameters, and the options of `robocal overhead detect`."""

from typing import Literal

from pydantic import Field

from robocal_ros.schema import Schema

DEFAULT_CAMERA_FILE = "overhead_camera.yaml"  # The nodes keep it in ROS_HOME/NAMESPACE.


class PatternSettings(Schema):
    pattern: str = Field("league", description="The robots' pattern: league, sectors or a pattern file.")


class SegmenterSettings(PatternSettings):
    venue_file: str = Field(
        "", description="Start from the colours, gain and marker size that were saved in this file."
    )
    adapt: bool = Field(True, description="Follow the light, and learn again when the view changes.")
    carry: bool = Field(False, description="Follow a robot from frame to frame while up to two markers are hidden.")
    samples_file: str = Field("", description="A CSV file of labelled colours (r, g, b, color) to use as they are.")
    metric: Literal["k_nearest", "minimum_distance", "mahalanobis"] = Field(
        "k_nearest", description="The distance by which colour space is divided among the classes."
    )
    neighbours: int = Field(3, ge=1, le=15, description="The k of k_nearest.")
    residue_threshold: float = Field(
        0.0,
        ge=0,
        le=500,
        description="Colours further than this from every class are residue. 0 is 80 levels, or 4 for mahalanobis.",
    )


class LocalizerSettings(PatternSettings):
    camera_file: str = Field("", description="The camera's calibration and pose. Without it, results are in pixels.")
    field: str = Field("", description="A built-in field or a field file. Balls beyond its margins are dropped.")
    blue_height: float = Field(0.15, ge=0, le=1, description="Metres from the floor to the blue team's patterns.")
    yellow_height: float = Field(0.15, ge=0, le=1, description="Metres from the floor to the yellow team's patterns.")
    weights: Literal["ratio", "area", "unity"] = Field("ratio", description="The markers' weights in the Helmert fit.")
