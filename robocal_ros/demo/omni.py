"""The omnidirectional demo: the real nodes calibrate a simulated mirror, then follow the robot as it drives."""

import math
import sys
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PointStamped, PoseWithCovarianceStamped
from sensor_msgs.msg import PointCloud2

from robocal_ros.demo.graph import FIRST_START, LocalGraph
from robocal_ros.files.clouds import table_from
from robocal_ros.geometry.pose2d import from_field, wrap_angle
from robocal_ros.nodes.omni.parameters import planar
from robocal_ros.omni.calibration.result import read_calibration
from robocal_ros.sim.omni import FIELD, START
from robocal_ros.sim.omni_mirror import MirrorRig

_RATE = 10.0  # Frames a second; two cores can draw so many.
_FRAMES = 110  # The robot stands for 6 s, so about half of these show it driving.
_BY_HAND = 0.12, -0.08, 0.0  # Metres and radians by which a person misplaces the robot for its calibration.


def run_demo(out: Path) -> None:
    file = out.resolve() / "omni_calibration.yaml"
    shared = {"field": FIELD, "calibration_file": str(file)}
    print("omni: starting the nodes", file=sys.stderr)
    with LocalGraph() as graph:
        poses, balls = graph.collect(PoseWithCovarianceStamped, "pose"), graph.collect(PointStamped, "ball")
        truths = graph.collect(PointCloud2, "ground_truth")
        graph.start("omni_calibrator", pose=np.add(START, _BY_HAND).tolist(), image_timeout=60.0, **shared)
        graph.start("omni_localizer", near=list(START), field=FIELD, calibration_file=str(graph.folder / "none.yaml"))
        graph.start("player", source="sim_omni", rate=_RATE)
        reply = graph.trigger("omni_calibrator/calibrate")
        print("omni: calibrated; the robot drives off", file=sys.stderr)
        graph.wait(lambda: len(poses) >= _FRAMES, "the robot's poses", FIRST_START)

    truth = {str(message.header.stamp): table_from(message)[["x", "y", "yaw"]].tolist() for message in truths}
    pose_pairs = [(planar(m.pose.pose), truth[key][0]) for m in poses if (key := str(m.header.stamp)) in truth]
    ball_errors = [
        math.dist((m.point.x, m.point.y), from_field(np.array(truth[key][0]), np.array(truth[key][1][:2])))
        for m in balls
        if (key := str(m.header.stamp)) in truth
    ]
    pixels, ground = MirrorRig().ground_truth()
    mapping_error = np.hypot(*(read_calibration(file).mapping.to_ground(pixels) - ground).T).mean()
    position_error = np.mean([math.dist(found[:2], true[:2]) for found, true in pose_pairs])
    heading_error = np.mean([abs(wrap_angle(found[2] - true[2])) for found, true in pose_pairs])
    print("Omnidirectional camera. The calibration service replied:", *reply.split("; "), sep="\n  ")
    print("Mean errors against the truth:")
    print(f"  floor from 0.5 to 6 m  {100 * mapping_error:.1f} cm")
    print(f"  robot                  {100 * position_error:.1f} cm, {math.degrees(heading_error):.2f} deg", end="")
    print(f" in {len(pose_pairs)} frames")
    print(f"  ball                   {100 * np.mean(ball_errors):.1f} cm in {len(ball_errors)} frames")
    print(f"Pictures: {file.with_suffix('.overlay.png')}, {file.with_suffix('.ground_view.png')}")
