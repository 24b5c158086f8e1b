"""Robots and balls from one overhead camera."""

from launch import LaunchDescription
from robocal_ros.nodes.launching import describe_launch


def generate_launch_description() -> LaunchDescription:
    pattern = {"pattern": "The robots' pattern: league, sectors or a pattern file."}
    nodes = {
        "segmenter": {"venue_file": "Where the learnt colours and gain are saved and loaded.", **pattern},
        "pattern_localizer": {
            "camera_file": "The camera's calibration, with its pose. Without one, detections are in pixels only.",
            "field": "A built-in field or a field file.",
            **pattern,
        },
    }
    return describe_launch("overhead", nodes)
