"""Telling simulated images from real ones, so that a simulated run does not replace a real robot's calibration."""

from typing import Any

SCENES = {
    "sim": "robocal_ros.sim.overhead:OverheadScene",
    "sim_omni": "robocal_ros.sim.omni:OmniScene",
    "sim_camera": "robocal_ros.sim.camera:CameraScene",
    "sim_camera_pair": "robocal_ros.sim.camera:camera_pair",
    "sim_flight": "robocal_ros.sim.flight_render:flight_pair",
}
"""The player's simulated sources. Each makes a scene, or one scene for each of several cameras by the camera's name."""
TRUTH_TOPIC = "ground_truth"
"""The player publishes it for a simulated scene only."""


def is_simulated(node: Any, image_topic: str) -> bool:
    """Whether the publisher of these images also publishes the truth about them."""
    for camera in node.get_publishers_info_by_topic(image_topic):
        truths = node.get_publishers_info_by_topic(f"{camera.node_namespace.rstrip('/')}/{TRUTH_TOPIC}")
        if any(truth.node_name == camera.node_name for truth in truths):
            return True
    return False
