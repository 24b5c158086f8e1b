"""The entry point of every node."""

import os
import signal
import sys
from pathlib import Path
from pkgutil import resolve_name

from robocal_ros.start_up import speed_up_start

# The class of each node, by the name of its executable.
NODES = {
    "player": "robocal_ros.nodes.player:Player",
    "segmenter": "robocal_ros.nodes.segmenter:SegmenterNode",
    "pattern_localizer": "robocal_ros.nodes.overhead.pattern_localizer:PatternLocalizer",
    "overhead_calibrator": "robocal_ros.nodes.overhead.calibrator:OverheadCalibrator",
    "tracker": "robocal_ros.nodes.overhead.tracker:TrackerNode",
    "league_bridge": "robocal_ros.nodes.overhead.league_bridge:LeagueBridge",
    "omni_calibrator": "robocal_ros.nodes.omni.calibrator:OmniCalibrator",
    "omni_localizer": "robocal_ros.nodes.omni.localizer:OmniLocalizer",
    "camera_calibrator": "robocal_ros.nodes.camera.calibrator:CameraCalibrator",
    "stereo_positioner": "robocal_ros.nodes.stereo.positioner:StereoPositioner",
}


def main() -> None:
    """Run the node after which the executable is named."""
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))  # no traceback for a Ctrl-C during the slow imports
    speed_up_start()
    from robocal_ros.nodes.runtime.process import run

    run(resolve_name(NODES[Path(sys.argv[0]).name]))
