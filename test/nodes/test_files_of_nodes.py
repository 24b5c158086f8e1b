"""Where the nodes keep their files, and what they do when a file changes on the disk."""

import json

import numpy as np
import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from std_msgs.msg import String
from std_srvs.srv import Trigger

from robocal_ros.demo.graph import FIRST_START
from robocal_ros.files.camera_file import write_camera
from robocal_ros.files.documents import write_document
from robocal_ros.files.pictures import write_picture
from robocal_ros.nodes.runtime.node import LATCHED
from robocal_ros.sim import omni
from robocal_ros.sim.flight import flight_rig
from robocal_ros.sim.overhead import hanging_camera

POSE = [2.5, -1.0, 0.5]


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("ROS_HOME", raising=False)
    return tmp_path


def test_a_simulated_run_does_not_replace_the_real_calibration(graph, home, put):
    write_picture(home / "real.png", omni.OmniScene().render(np.array(POSE)))
    graph.start("r1/omni_calibrator", field=omni.FIELD, pose=POSE, image_timeout=60)
    graph.start("r1/player", source=str(home / "real.png"), rate=2)
    real = home / ".ros/r1/omni_calibration.yaml"
    assert graph.call(Trigger, "r1/omni_calibrator/calibrate", timeout=FIRST_START).message.endswith(str(real))
    before = real.stat()
    assert put(graph, "r1/player", "source", "sim_omni").successful
    graph.wait(lambda: graph.node.count_publishers("r1/ground_truth"), "the scene")
    reply = graph.call(Trigger, "r1/omni_calibrator/calibrate")
    assert reply.message.endswith(str(real.with_name("simulated.omni_calibration.yaml")))
    assert (real.stat().st_ino, real.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_ros_home_is_honoured_and_a_file_in_the_usual_home_is_still_found(graph, home, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(home / "team"))
    write_camera(home / ".ros/overhead_camera.yaml", hanging_camera(640, 480))
    notes = graph.collect(String, "detections_info", LATCHED)
    graph.start("pattern_localizer")
    graph.wait(lambda: notes and '"image_width":640' in notes[-1].data, "the calibration in ~/.ros")
    write_camera(home / "team/overhead_camera.yaml", hanging_camera(800, 600))
    graph.wait(lambda: '"image_width":800' in notes[-1].data, "the calibration in ROS_HOME")


def test_an_edited_field_is_taken_up_and_a_mistyped_one_is_reported(graph, home):
    (field := home / "field.yaml").write_text("length: 9\nwidth: 6\nline_width: 0.01\n")
    notes, reports = graph.collect(String, "detections_info", LATCHED), graph.collect(DiagnosticArray, "/diagnostics")
    graph.start("pattern_localizer", field=str(field))
    field.write_text("lenght: 8\nwidth: 6\nline_width: 0.01\n")
    graph.wait(lambda: reports and "'lenght'" in reports[-1].status[0].message, "the complaint")
    field.write_text("length: 8\nwidth: 6\nline_width: 0.01\n")
    graph.wait(lambda: json.loads(notes[-1].data)["field"]["length"] == 8, "the new field")
    graph.wait(lambda: "'lenght'" not in reports[-1].status[0].message, "the complaint to end")


def test_the_positioner_follows_its_rig_and_body_files(graph, home):
    rig, bodies = home / "rig.yaml", home / "rig.bodies.yaml"
    write_document(rig, flight_rig())
    poses = graph.collect(PoseStamped, "pose")
    for camera in ("left", "right"):
        graph.start(f"{camera}/segmenter", profile="markers")
    graph.start("stereo_positioner", rig_file=str(rig))
    bodies.write_text("bodies: {typed: {markers: [{position: [0, 0, 0], color: 6}]}}")
    graph.wait(lambda: graph.node.count_publishers("bodies/typed/pose"), "the typed body")
    bodies.write_text("bodies: {}")
    graph.wait(lambda: not graph.node.count_publishers("bodies/typed/pose"), "the typed body to go")

    values = yaml.safe_load(rig.read_text())
    for camera in values["cameras"]:
        camera["pose"]["position"][0] += 100
    rig.write_text(yaml.safe_dump(values))
    graph.wait(lambda: f"{rig} has changed" in graph.log("stereo_positioner"), "the new rig")
    graph.start("player", source="sim_flight", rate=20)
    graph.wait(lambda: poses, "a pose", FIRST_START)
    assert poses[0].pose.position.x == pytest.approx(100, abs=3)
