"""Fast DDS: the profile without which large images are lost, and a fault of its shared memory."""

import os
import re
from importlib.metadata import version
from pathlib import Path

from robocal_ros.files.storage import BUILT_IN

PROFILE = BUILT_IN / "fastdds.xml"

_VARIABLES = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
# Fast DDS 3, which came with Kilted and rclpy 9, renamed the variable. With both set it loads the file twice.
VARIABLE = _VARIABLES[int(version("rclpy").split(".")[0]) >= 9]


def transport_environment() -> dict[str, str]:
    """Selects the profile, unless the user has selected one."""
    return {} if any(name in os.environ for name in _VARIABLES) else {VARIABLE: str(PROFILE)}


def has_lost_its_port() -> bool:
    """Whether a shared-memory port on which this process listens has been deleted, so that nothing can reach it.

    For 20 s after a process is killed, its peers keep making and deleting its port. A node that is restarted meanwhile
    gets the same port number, and now and then loses that race. A listener holds the port's lock file open.
    """
    deleted = re.findall(r"(/dev/shm/fast\w+_port\d+) \(deleted\)", Path("/proc/self/maps").read_text(errors="replace"))
    held = {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}
    return any(f"{port}_el" in held for port in deleted)
