"""Robots and balls from one overhead camera. With several, each host launches this in a namespace of its own."""

from launch import LaunchDescription
from robocal_ros.nodes.overhead.launching import LEAGUE_NODES, as_asked
from robocal_ros.nodes.runtime.launching import describe_launch


def generate_launch_description() -> LaunchDescription:
    pattern = {"pattern": "The robots' pattern: league, sectors or a pattern file."}
    place = {
        "camera_file": "The camera's calibration, with its pose. Default: ROS_HOME/NAMESPACE/overhead_camera.yaml.",
        "field": "A built-in field or a field file.",
    }
    nodes = {
        "segmenter": {"venue_file": "Where the learnt colours and gain are saved and loaded.", **pattern},
        "pattern_localizer": {
            "camera_id": "The camera's id in the league's protocol. Default: the number in the namespace.",
            **place,
            **pattern,
        },
        "overhead_calibrator": {
            "height": "Metres from the floor to the lens.",
            "part": "The part of the field that the camera sees, such as whole, +x or -x+y.",
            "x_towards": "Where the field's +x points in the image: right, left, up or down.",
            **place,
        },
        **LEAGUE_NODES,
    }
    switches = {"tracker": "False on a host with only a camera."}
    return describe_launch("overhead", nodes, processes=as_asked, switches=switches)
