"""The entry point of every node. It lets Ctrl-C end the second that imports take without a traceback."""

import importlib
import os
import signal
import sys
from pathlib import Path

from robocal_ros.start_up import speed_up_start

NODE_MODULES = {
    "player": "robocal_ros.nodes.player",
    "segmenter": "robocal_ros.nodes.segmenter",
    "pattern_localizer": "robocal_ros.nodes.overhead.pattern_localizer",
    "overhead_calibrator": "robocal_ros.nodes.overhead.calibrator",
    "tracker": "robocal_ros.nodes.overhead.tracker",
    "league_bridge": "robocal_ros.nodes.overhead.league_bridge",
    "omni_calibrator": "robocal_ros.nodes.omni.calibrator",
    "omni_localizer": "robocal_ros.nodes.omni.localizer",
    "camera_calibrator": "robocal_ros.nodes.camera.calibrator",
    "stereo_positioner": "robocal_ros.nodes.stereo.positioner",
}
"""By the name of the executable."""


def main() -> None:
    """Run the node after which the executable is named."""
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    speed_up_start()
    importlib.import_module(NODE_MODULES[Path(sys.argv[0]).name]).main()
