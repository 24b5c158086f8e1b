"""Calibration and localisation for a robot with an omnidirectional camera."""

from launch import LaunchDescription
from robocal_ros.nodes.launching import describe_launch


def generate_launch_description() -> LaunchDescription:
    shared = {"field": "A built-in field or a field file.", "calibration_file": "Where the calibration is kept."}
    return describe_launch("omni", {"omni_calibrator": shared, "omni_localizer": shared})
