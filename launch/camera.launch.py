"""Lens or stereo calibration from a planar target."""

from launch import LaunchDescription
from robocal_ros.nodes.runtime.launching import describe_launch


def generate_launch_description() -> LaunchDescription:
    arguments = {
        "target": "Such as chessboard:9x6:0.025, in inner corners and metres.",
        "stereo": "true: calibrate the cameras on `left` and `right` as a pair.",
        "calibration_file": "Where the calibration is saved.",
        "camera_name": "The name that a single camera's driver expects.",
    }
    topics = {"image": "image_raw", "left": "left/image_raw", "right": "right/image_raw"}
    return describe_launch("camera", {"camera_calibrator": arguments}, topics)
