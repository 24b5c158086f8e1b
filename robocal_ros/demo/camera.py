"""The camera demo: the real node watches a simulated board before a stereo pair, and calibrates the pair."""

import sys
from pathlib import Path

import numpy as np
from sensor_msgs.msg import Image

from robocal_ros.camera.calibration.saving import report_path
from robocal_ros.demo.graph import FIRST_START, LocalGraph
from robocal_ros.files.camera_file import CameraFile
from robocal_ros.files.documents import read_document
from robocal_ros.files.pictures import write_picture
from robocal_ros.files.storage import companion_path
from robocal_ros.geometry.rig_names import camera_names
from robocal_ros.imaging.decode import from_message, to_bgr
from robocal_ros.sim.camera import BASELINE, TARGET, stereo_lenses

_RATE = 10.0  # Frames a second; two cores can draw and examine so many pairs.
_VIEWS = 12  # The demo calibrates once the node has kept so many.


def run_demo(out: Path) -> None:
    file, picture = out.resolve() / "camera.yaml", out.resolve() / "camera.coverage.png"
    print("camera: starting the nodes", file=sys.stderr)
    with LocalGraph() as graph:
        guides = graph.collect(Image, "camera_calibrator/coverage", 1)
        graph.start("camera_calibrator", target=TARGET, stereo=True, calibration_file=str(file))
        graph.start("player", source="sim_camera_pair", rate=_RATE)
        print("camera: the board is being moved about", file=sys.stderr)
        graph.wait(lambda: guides and f"{_VIEWS} views;" in graph.log("camera_calibrator"), "the views", FIRST_START)
        reply = graph.trigger("camera_calibrator/calibrate")
    write_picture(picture, to_bgr(from_message(guides[-1])))

    print("Stereo pair. The calibration service replied:", *reply.split("; "), sep="\n  ")
    print("Errors against the truth:")
    files = {name: read_document(companion_path(file, name), CameraFile) for name in camera_names(2)}
    for (name, found), true in zip(files.items(), stereo_lenses(*files["left"].size), strict=True):
        gap = found.lens.matrix - true.matrix
        print(f"  {name:9} focal length {gap[0, 0]:+.2f} px, principal point {np.hypot(*gap[:2, 2]):.2f} px")
    assert files["right"].pose
    print(f"  baseline  {1e3 * (np.linalg.norm(files['right'].pose.position) - BASELINE):+.3f} mm")
    print(f"Pictures: {picture}, {report_path(file)}")
