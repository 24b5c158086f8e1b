"""Where the nodes keep their files unless they are told another place. `ros2 launch` loads this module too."""

import os
from pathlib import Path

SIMULATION_VARIABLE = "ROBOCAL_SIMULATION"
"""The launch files set this environment variable for the nodes when the source is a simulated scene."""

_USUAL_HOME = "~/.ros"


def file_to_save(name: str) -> Path:
    """`name` is a path below the ROS home folder, such as `robot1/omni_calibration.yaml`."""
    return Path(os.path.expanduser(os.environ.get("ROS_HOME") or _USUAL_HOME), name).absolute()


def file_to_read(name: str) -> Path:
    """The same file; or the one in ~/.ros, while ROS_HOME is another folder that does not have the file yet."""
    saved, usual = file_to_save(name), Path(os.path.expanduser(_USUAL_HOME), name).absolute()
    return usual if os.path.exists(usual) and not os.path.lexists(saved) else saved
