"""The Fast DDS profile without which large images are lost."""

import os
from importlib.metadata import version

from robocal_ros.files.storage import BUILT_IN

PROFILE = BUILT_IN / "fastdds.xml"

_VARIABLES = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
# Fast DDS 3, which came with Kilted and rclpy 9, renamed the variable. With both set it loads the file twice.
VARIABLE = _VARIABLES[int(version("rclpy").split(".")[0]) >= 9]


def transport_environment() -> dict[str, str]:
    """Selects the profile, unless the user has selected one."""
    return {} if any(name in os.environ for name in _VARIABLES) else {VARIABLE: str(PROFILE)}
