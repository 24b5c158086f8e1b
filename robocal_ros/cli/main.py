"""The command tree, and the one place where failures become an exit status."""

import atexit
import gc
import os
import sys
from collections.abc import Container
from importlib import import_module
from io import TextIOWrapper
from typing import cast

import typer

from robocal_ros.cli import compile_kernels, demo
from robocal_ros.errors import RobocalError
from robocal_ros.start_up import speed_up_start

_GROUPS = {
    "overhead": "Small Size League robots and balls, seen from above.",
    "omni": "An omnidirectional camera on a robot: calibrate it, and use it.",
    "camera": "Lens and stereo calibration from a planar target.",
    "stereo": "Positions in a room from two or more fixed cameras.",
}


def command_tree(wanted: Container[str] = _GROUPS) -> typer.Typer:
    """The whole command. Groups that are not `wanted` are only listed, which makes the start faster."""
    app = typer.Typer(
        help="Robot localisation and camera calibration.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.command("demo")(demo.demo)
    app.command("compile")(compile_kernels.compile_kernels)
    for name, summary in _GROUPS.items():
        group = import_module(f"robocal_ros.cli.{name}").app if name in wanted else typer.Typer()
        app.add_typer(group, name=name, help=summary, no_args_is_help=True)
    return app


def main() -> None:
    speed_up_start()
    atexit.register(gc.freeze)  # or Python searches them all for cycles as it ends
    # Read by OpenCV when it loads. Our own line names the cause.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        command_tree(sys.argv[1:])()
    except RobocalError as error:
        print(f"robocal: {error}", file=sys.stderr)
        sys.exit(1)
    except OSError as error:  # files have their own messages, so this is the output's disk or the system
        print(f"robocal: {error}; the output is incomplete", file=sys.stderr)
        sys.stdout = None  # or Python would try to flush it again, and complain
        sys.exit(1)
