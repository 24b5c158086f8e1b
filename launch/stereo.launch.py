"""Poses of rigid bodies from two or more fixed cameras."""

import posixpath
from collections.abc import Mapping

from ament_index_python.packages import get_package_share_directory

from launch import LaunchDescription
from robocal_ros.nodes.runtime.default_files import found_in_ros_home
from robocal_ros.nodes.runtime.launching import PACKAGE, NodeProcess, describe_launch


def generate_launch_description() -> LaunchDescription:
    nodes = {
        "segmenter": {"profile": "markers for coloured balls, or leds."},
        "stereo_positioner": {
            "rig_file": "The cameras' calibration. source:=sim_flight brings its own.",
            "cameras": "Each camera's namespace, in the rig's order and separated by commas. Default: left,right.",
            "body_file": "Where bodies are kept.",
            "body": "The body on `pose`.",
        },
    }
    return describe_launch("stereo", nodes, {"left": "left/image_raw", "right": "right/image_raw"}, _processes)


def _processes(node: str, usual: NodeProcess, given: Mapping[str, str]) -> list[NodeProcess]:
    cameras = [name.strip() for name in (given["cameras"] or "left,right").split(",")]
    if node == "segmenter":
        root, images = posixpath.join("/", usual.namespace), dict(usual.remappings)
        topics = [posixpath.join(root, images.get(f"{name}/image_raw", f"{name}/image_raw")) for name in cameras]
        return [
            NodeProcess(posixpath.join(root, name), [("image_raw", topic)], {})
            for name, topic in zip(cameras, topics, strict=True)
        ]
    if node == "stereo_positioner":
        parameters: dict[str, object] = {"cameras": cameras}
        if given["source"] == "sim_flight" and not given["rig_file"]:
            parameters["rig_file"] = f"{get_package_share_directory(PACKAGE)}/config/sim_flight_rig.yaml"
        if given["source"] == "sim_flight" and not given["body_file"]:
            parameters["body_file"] = str(found_in_ros_home("sim_flight.bodies.yaml"))
        return [usual._replace(parameters=parameters)]
    return [usual]
