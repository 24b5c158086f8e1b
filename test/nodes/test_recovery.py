"""Nodes take up what is mended while they run, and keep what works when a parameter is set."""

import os
import time

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image
from std_msgs.msg import Header, String

from robocal_ros.files.camera_file import CameraFile, write_camera
from robocal_ros.files.documents import read_document, write_document
from robocal_ros.files.pictures import write_picture
from robocal_ros.nodes.runtime.calibration_input import CalibrationInput
from robocal_ros.nodes.runtime.messages import header_at, image_message, seconds_of
from robocal_ros.nodes.runtime.node import LATCHED, RobocalNode
from robocal_ros.sim.flight import flight_rig
from robocal_ros.sim.overhead import OverheadScene, hanging_camera


@pytest.fixture(scope="module")
def frame():
    return OverheadScene(hanging_camera(320, 240), robots=1).shot(0).frame


def test_a_calibration_from_the_topic_outlasts_a_file_dated_ahead_and_its_path_being_set_again(graph, tmp_path, put):
    file, notes = tmp_path / "camera.yaml", graph.collect(String, "detections_info", LATCHED)
    write_camera(tmp_path / "new.yaml", hanging_camera(800, 600))
    write_camera(file, hanging_camera(640, 480))
    os.utime(file, (time.time() + 3600,) * 2)
    graph.start("pattern_localizer", camera_file=str(file))
    newer = String(data=read_document(tmp_path / "new.yaml", CameraFile).model_dump_json())
    graph.node.create_publisher(String, "calibration", LATCHED).publish(newer)
    graph.wait(lambda: notes and '"image_width":800' in notes[-1].data, "the newer calibration")
    notes.clear()
    assert put(graph, "pattern_localizer", "camera_file", f"{tmp_path}/./camera.yaml").successful
    graph.wait(lambda: notes, "the note")
    assert '"image_width":800' in notes[-1].data


def test_a_file_does_not_displace_a_later_message(graph, tmp_path):
    node, file, widths = RobocalNode("localizer", context=graph.node.context), tmp_path / "camera.yaml", []
    graph.callback(node.destroy_node)
    graph.executor.add_node(node)
    CalibrationInput(node, CameraFile, lambda: file, lambda calibration: widths.append(calibration.image_width))
    (_, review, *_), node.periodic_checks = (
        node.periodic_checks,
        [],
    )  # so that the message comes before the next look at the file
    write_camera(tmp_path / "new.yaml", hanging_camera(800, 600))
    write_camera(file, hanging_camera(640, 480))
    newer = String(data=read_document(tmp_path / "new.yaml", CameraFile).model_dump_json())
    graph.node.create_publisher(String, "calibration", LATCHED).publish(newer)
    graph.wait(lambda: 800 in widths, "the message")
    review()
    file.chmod(0o600)
    review()
    assert widths[-1] == 800
    os.utime(file)
    review()
    assert widths[-1] == 640


def test_a_damaged_file_is_reported_until_a_calibration_is_made_after_it(graph, tmp_path):
    file, notes = tmp_path / "camera.yaml", graph.collect(String, "detections_info", LATCHED)
    write_camera(file, hanging_camera(800, 600))
    calibration = String(data=read_document(file, CameraFile).model_dump_json())
    calibrator = graph.node.create_publisher(String, "calibration", LATCHED)
    calibrator.publish(calibration)
    file.write_bytes(file.read_bytes()[:200])
    graph.start("pattern_localizer", camera_file=str(file))
    graph.wait(lambda: notes and '"image_width":800' in notes[-1].data, "the calibration from before the damage")
    reports = graph.collect(DiagnosticArray, "/diagnostics")
    graph.wait(lambda: reports, "diagnostics")
    assert "camera.yaml: the YAML is cut short" in reports[-1].status[0].message
    calibrator.publish(calibration)
    graph.wait(lambda: "cut short" not in reports[-1].status[0].message, "the complaint to end")


def test_a_parameter_gets_its_default_back_by_null(graph, tmp_path, put):
    node, rig = "stereo_positioner", tmp_path / "rig.yaml"
    write_document(rig, flight_rig())
    graph.start(node, rig_file=str(rig), volume=[0, 0, 0, 1, 1, 1])
    assert "cannot be deleted" in put(graph, node, "volume", None).reason
    for volume in ("null", "[0, 0, 0, 2, 2.5, 2]", ""):
        assert put(graph, node, "volume", volume).successful


def test_the_player_waits_for_simulated_time(graph):
    images, clock = graph.collect(Image, "left/image_raw", 1), graph.node.create_publisher(Clock, "/clock", 1)
    graph.start("player", source="sim_flight", use_sim_time=True)
    graph.wait(lambda: "no one has published /clock" in graph.log("player"), "the warning")
    assert not images
    ticks = iter(range(10**6, 10**12, 10**6))
    graph.node.create_timer(0.05, lambda: clock.publish(Clock(clock=header_at(next(ticks), "").stamp)))
    graph.wait(lambda: len(images) > 20, "frames")
    assert seconds_of(images[-1].header) < 100


def test_the_player_goes_on_when_its_folder_is_back(graph, tmp_path, frame):
    for name in ("1.png", "2.png"):
        write_picture(tmp_path / "stick" / name, frame.pixels)
    images = graph.collect(Image, "image_raw", 1)
    graph.start("player", source=str(tmp_path / "stick"))
    (tmp_path / "stick").rename(tmp_path / "away")
    graph.wait(lambda: "ERROR" in graph.log("player"), "the complaint")
    (tmp_path / "away").rename(tmp_path / "stick")
    images.clear()
    graph.wait(lambda: len(images) > 5, "frames")


def test_two_cameras_on_one_topic_are_reported(graph, frame):
    graph.start("omni_calibrator")
    for period in (0.05, 0.11):
        camera = graph.node.create_publisher(Image, "image_raw", qos_profile_sensor_data)
        graph.node.create_timer(period, lambda camera=camera: camera.publish(image_message(Header(), frame)))
    graph.wait(lambda: "2 nodes publish /image_raw" in graph.log("omni_calibrator"), "the complaint")
