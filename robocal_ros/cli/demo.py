"""`robocal demo`."""

from enum import Enum
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from robocal_ros.errors import RobocalError


class Capability(str, Enum):
    OVERHEAD = "overhead"
    OMNI = "omni"
    CAMERA = "camera"
    STEREO = "stereo"


def demo(
    capability: Annotated[Capability | None, typer.Argument(help="Default: all of them.")] = None,
    out: Annotated[Path, typer.Option(help="The folder for the pictures.")] = Path("robocal_demo"),
) -> None:
    """Run the real nodes on the simulator, on this host only, and print their errors against the truth."""
    if find_spec("rclpy") is None:
        raise RobocalError("the demo needs ROS 2: source a distribution, or install this package with its [ros] extra")
    for each in [capability] if capability else Capability:
        import_module(f"robocal_ros.demo.{each.value}").run_demo(out)
