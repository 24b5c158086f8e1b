"""Calibration and localisation for a robot with an omnidirectional camera."""

from launch import LaunchDescription
from robocal_ros.nodes.runtime.launching import describe_launch


def generate_launch_description() -> LaunchDescription:
    shared = {"field": "A built-in field or a field file.", "calibration_file": "Where the calibration is kept."}
    nodes = {
        "omni_calibrator": {"pose": "Where the robot stands for the calibration: [x, y, yaw].", **shared},
        "omni_localizer": {"near": "Roughly where the robot is: [x, y, yaw].", **shared},
    }
    return describe_launch("omni", nodes)
