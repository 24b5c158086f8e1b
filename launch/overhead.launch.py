"""Robots and balls from one overhead camera. With several, each host launches this in a namespace of its own."""

from launch.actions import DeclareLaunchArgument

from launch import LaunchDescription
from robocal_ros.nodes.launching import describe_launch
from robocal_ros.nodes.launching_league import LEAGUE_NODES, as_asked


def generate_launch_description() -> LaunchDescription:
    pattern = {"pattern": "The robots' pattern: league, sectors or a pattern file."}
    nodes = {
        "segmenter": {"venue_file": "Where the learnt colours and gain are saved and loaded.", **pattern},
        "pattern_localizer": {
            "camera_file": "The camera's calibration, with its pose. Without one, detections are in pixels only.",
            "field": "A built-in field or a field file.",
            "camera_id": "The camera's id in the league's protocol. Default: the number in the namespace.",
            **pattern,
        },
        **LEAGUE_NODES,
    }
    switch = DeclareLaunchArgument("tracker", default_value="true", description="False on a host with only a camera.")
    return LaunchDescription([switch, *describe_launch("overhead", nodes, copies=as_asked).entities])
