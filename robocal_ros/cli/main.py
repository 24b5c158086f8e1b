"""The command tree, and the one place where failures become an exit status."""

import os
import sys
from io import TextIOWrapper
from typing import cast

import typer

from robocal_ros.cli import camera, compile_kernels, demo, omni, overhead, stereo
from robocal_ros.errors import RobocalError

app = typer.Typer(
    help="Robot localisation and camera calibration.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("demo")(demo.demo)
app.command("compile")(compile_kernels.compile_kernels)
app.add_typer(overhead.app, name="overhead")
app.add_typer(omni.app, name="omni")
app.add_typer(camera.app, name="camera")
app.add_typer(stereo.app, name="stereo")


def main() -> None:
    # Read by OpenCV when it loads. Our own line names the cause.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        app()
    except RobocalError as error:
        print(f"robocal: {error}", file=sys.stderr)
        sys.exit(1)
    except OSError as error:  # files have their own messages, so this is the output's disk or the system
        print(f"robocal: {error}; the output is incomplete", file=sys.stderr)
        sys.stdout = None  # or Python would try to flush it again, and complain
        sys.exit(1)
