"""Where a node keeps its calibration if the user names no file. `ros2 launch` loads this module too."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from robocal_ros.files.storage import expand_home

SIMULATION_VARIABLE = "ROBOCAL_SIMULATION"  # The launch files set it for the nodes when the source is simulated.
TRUTH_TOPIC = "ground_truth"  # The player publishes this topic only while it plays a simulated scene.
# The player's simulated sources. Each makes one scene, or a scene for each of several cameras by the camera's name.
SCENES = {
    "sim": "robocal_ros.sim.overhead:OverheadScene",
    "sim_omni": "robocal_ros.sim.omni:OmniScene",
    "sim_camera": "robocal_ros.sim.camera:CameraScene",
    "sim_camera_pair": "robocal_ros.sim.camera:camera_pair",
    "sim_flight": "robocal_ros.sim.flight_render:flight_pair",
}


def in_ros_home(name: str) -> Path:
    """`name` is a relative path, such as `robot1/omni_calibration.yaml`."""
    return (expand_home(os.environ.get("ROS_HOME") or "~/.ros") / name).absolute()


def found_in_ros_home(name: str) -> Path:
    """The same file; or the one in ~/.ros, while ROS_HOME is another folder that does not have the file yet."""
    own, usual = in_ros_home(name), (expand_home("~/.ros") / name).absolute()
    return usual if os.path.exists(usual) and not os.path.lexists(own) else own


class CalibrationPath:
    """The file that the user gave, or else a default one.

    Each namespace has its own default, so that robots on one host do not share a file. A simulated run has its own too,
    so that it never replaces a real robot's calibration.
    """

    def __init__(self, node: Any, default_name: str) -> None:
        self._node = node
        self._default_name = default_name
        self._sees_simulation = False

    def to_save(self, given: str) -> Path:
        return expand_home(given).absolute() if given else in_ros_home(self._default())

    def to_read(self, given: str) -> Path:
        return self.to_save(given) if given else found_in_ros_home(self._default())

    def note_images_from(self, topics: Iterable[str]) -> None:
        """Find out whether the images on these topics are simulated. Their publisher then also publishes the truth."""
        publishers = self._node.get_publishers_info_by_topic
        self._sees_simulation = any(
            truth.node_name == camera.node_name
            for topic in topics
            for camera in publishers(topic)
            for truth in publishers(f"{camera.node_namespace.rstrip('/')}/{TRUTH_TOPIC}")
        )

    def _default(self) -> str:
        prefix = "simulated." if self._sees_simulation or os.environ.get(SIMULATION_VARIABLE) else ""
        return f"{self._node.get_namespace()}/{prefix}{self._default_name}".lstrip("/")
