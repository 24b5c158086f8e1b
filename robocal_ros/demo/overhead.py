"""The overhead demo: the nodes as separate processes, against the simulator's truth."""

from pathlib import Path
from typing import Any

import numpy as np
from sensor_msgs.msg import Image, PointCloud2

from robocal_ros.demo.graph import LocalGraph
from robocal_ros.demo.match import run_match
from robocal_ros.errors import RobocalError
from robocal_ros.files.camera_file import read_camera
from robocal_ros.files.clouds import table_from
from robocal_ros.files.documents import read_field
from robocal_ros.files.pictures import write_picture
from robocal_ros.files.storage import companion_path
from robocal_ros.imaging.decode import from_message, to_bgr
from robocal_ros.nodes.runtime.messages import nanoseconds_of
from robocal_ros.overhead.drawing import annotate
from robocal_ros.sim.overhead import FIELD, hanging_camera
from robocal_ros.sim.scoring import Score

_FRAMES = 40  # So many are scored.
_RADIUS = 21.0  # Pixels. It is the radius of a simulated robot, for drawing.


def run_demo(out: Path) -> None:
    _calibrate_and_detect(out)
    run_match(out)


def _calibrate_and_detect(out: Path) -> None:
    camera_file = (out / "overhead_camera.yaml").resolve()
    with LocalGraph() as graph:
        summary = _calibrate(graph, camera_file)
        graph.start("segmenter")
        graph.start("pattern_localizer", camera_file=str(camera_file), field=FIELD)
        answers, truths = graph.collect(PointCloud2, "detections"), graph.collect(PointCloud2, "ground_truth")
        graph.wait(lambda: min(len(answers), len(truths)) >= _FRAMES, "detections", 120)
        colours, classes = graph.collect(Image, "image_color", 1), graph.collect(Image, "image_classes", 1)
        graph.wait(lambda: classes and _by_stamp(colours).keys() & _by_stamp(answers).keys(), "pictures")

    answer_at, truth_at, score = _by_stamp(answers), _by_stamp(truths), Score()
    for stamp in answer_at.keys() & truth_at.keys():
        score.add(table_from(answer_at[stamp]), table_from(truth_at[stamp]))
    stamp, shown = next(item for item in _by_stamp(colours).items() if item[0] in answer_at)
    camera = read_camera(camera_file)[0]
    picture = annotate(from_message(shown), table_from(answer_at[stamp]), _RADIUS, camera, read_field(FIELD))
    write_picture(out / "overhead_detections.jpg", picture)
    write_picture(out / "overhead_classes.png", to_bgr(from_message(classes[0])))
    robots, balls = score.robots, score.balls
    print("overhead: given the camera's height, the calibration service replied:", *summary.split("; "), sep="\n  ")
    print(f"  picture: {companion_path(out / camera_file.name, 'overlay', '.png')}")
    print(f"overhead: {balls.total} raw {camera.width}x{camera.height} frames with that result and no colour set-up")
    print(f"  robots: {robots}; {1e3 * robots.position_rms:.2f} mm and {np.degrees(robots.yaw_rms):.2f}° RMS")
    print(f"  balls: {balls}; {1e3 * balls.position_rms:.2f} mm RMS")
    print(f"  pictures: {out / 'overhead_detections.jpg'}, {out / 'overhead_classes.png'}")
    if robots.false or not robots.found > 0.99 * robots.total:
        raise RobocalError("the overhead demo did not find the robots that it should; see its pictures")


def _calibrate(graph: LocalGraph, file: Path) -> str:
    """The calibrator is told only the camera's height. The player is left running."""
    settings = {"height": float(hanging_camera().position[2]), "use_known_lens": False, "image_timeout": 60.0}
    graph.start("overhead_calibrator", camera_file=str(file), field=FIELD, **settings)
    graph.start("player", source="sim", rate=15.0)
    return graph.trigger("overhead_calibrator/calibrate")


def _by_stamp(messages: list[Any]) -> dict[int, Any]:
    return {nanoseconds_of(message.header): message for message in messages}
