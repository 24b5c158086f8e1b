"""A node's start, from the arguments that people type."""

import subprocess
import sys

import pytest
from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from robocal_ros.imaging.frame import Frame
from robocal_ros.nodes.runtime.inputs import image_input
from robocal_ros.nodes.runtime.messages import image_message
from robocal_ros.nodes.runtime.node import RobocalNode
from robocal_ros.nodes.runtime.problems import Problems

START = "import sys; from robocal_ros.nodes.start import main; sys.argv[0] = 'omni_calibrator'; main()"
NODE = [sys.executable, "-c", START, "--ros-args"]
SAVED_ON_WINDOWS = (
    "\ufeff/**:\r\n  ros__parameters:\r\n    pose:\r\n      - 6\r\n      - 2.5\r\n      - 1e-3\r\n"
    "    mirror_height: 1\r\n    calibration_file: 'né 2'\r\n"
)


@pytest.mark.parametrize(
    ("given", "pose"),
    [("pose:=[0, 0, 0]", [0, 0, 0]), ("pose:=[6, 2.5, 0]", [6, 2.5, 0]), (SAVED_ON_WINDOWS, [6, 2.5, 0.001])],
    ids=["whole", "mixed", "file"],
)
def test_numbers_may_be_written_in_any_way(graph, tmp_path, given, pose):
    (tmp_path / "my file.yaml").write_bytes(given.encode())
    arguments = ["--params-file", str(tmp_path / "my file.yaml")] if "\n" in given else ["-p", given]
    graph.run("node", [*NODE, *arguments])
    graph.wait(lambda: ": ready" in graph.log("node"), "the start", 300)
    request = GetParameters.Request(names=["pose", "mirror_height", "calibration_file"])
    values = graph.call(GetParameters, "omni_calibrator/get_parameters", request).values
    assert list(values[0].double_array_value) == pose
    assert (values[1].double_value, values[2].string_value) == ((1.0, "né 2") if "\n" in given else (0.75, ""))


def test_a_bad_parameter_file_is_named_without_a_traceback(graph, tmp_path):
    (tmp_path / "flat.yaml").write_text("pose: [1, 2, 0]")
    done = subprocess.run([*NODE, "--params-file", tmp_path / "flat.yaml"], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert all(words in done.stderr.splitlines()[-1] for words in ("cannot start", "flat.yaml", "ros__parameters"))


@pytest.mark.parametrize(
    ("node", "parameters", "cause"),
    [
        ("segmenter", {"pattern": "leage"}, "'leage' is neither a file nor"),
        ("pattern_localizer", {"blue_height": 150}, "'blue_height' is 150"),
        ("overhead_calibrator", {"hieght": 6.1}, "unknown parameter 'hieght' (is it 'height'?)"),
        ("tracker", {"timeout": "long"}, "'timeout' is 'long'"),
        ("league_bridge", {"address": "127.0.0.1", "port": 10010}, "must differ"),
        ("omni_calibrator", {"pose": [1.0, 2.0]}, "'pose'"),
        ("omni_localizer", {"field": "msl_18x21"}, "'msl_18x21' is neither a file nor"),
        ("camera_calibrator", {"target": "chessboard:9"}, "chessboard:9"),
        ("stereo_positioner", {"rig_file": "nowhere.yaml"}, "nowhere.yaml: No such file"),
        ("player", {"source": "nowhere.mp4"}, "nowhere.mp4: no such file"),
    ],
)
def test_a_bad_parameter_ends_the_node_with_status_2_and_the_cause(graph, node, parameters, cause):
    graph.launch(node, **parameters)
    assert graph.processes.pop(node).wait(300) == 2
    last_line = graph.log(node).splitlines()[-1]
    assert last_line.startswith(f"{node}: cannot start: ") and cause in last_line


def test_the_fault_of_one_camera_does_not_hide_that_of_another(graph):
    troubles = Problems(graph.node.get_logger())
    faults = [f"the stamps of camera {number} lie 0.{number}00 s behind" for number in (1, 2)]
    for fault in [*faults, "the stamps of camera 2 lie 0.201 s behind"]:
        troubles.report(fault)
    assert troubles.status().message == "; ".join(faults)
    for frame in range(1000):
        troubles.report(f"frame {frame} is damaged")
    assert troubles.status().message.count("damaged") == 16


def test_a_node_whose_ports_are_deleted_as_it_starts_opens_them_again(graph):
    script = """
import os, pathlib
from robocal_ros.nodes.omni import calibrator as omni_calibrator
from robocal_ros.nodes.runtime import process
made = []
def make(*arguments, Node=process.Node, **options):
    node = Node(*arguments, **options)
    held = [os.path.realpath(link) for link in pathlib.Path("/proc/self/fd").iterdir()]
    for lock in held * (not made):
        if "_port" in lock and lock.endswith("_el") and int(lock[:-3].rpartition("port")[2]) > 7400:
            os.unlink(lock[:-3])
    made.append(print("made", flush=True))
    return node
process.Node = make
process.run(omni_calibrator.OmniCalibrator)
"""
    graph.run("node", [sys.executable, "-c", script])
    graph.wait(lambda: ": ready" in graph.log("node"), "the start", 300)
    assert graph.log("node").count("made") >= 2
    assert graph.call(Trigger, "omni_calibrator/clear_views").success


def test_a_fault_of_our_own_costs_one_frame_and_names_its_place(graph):
    node, shares = RobocalNode("faulty", context=graph.node.context), []
    graph.callback(node.destroy_node)
    graph.executor.add_node(node)
    image_input(node, lambda header, _: shares.append(1 / header.stamp.sec))
    camera, message = graph.node.create_publisher(Image, "image_raw", 1), Header()
    frame = Frame.view(bytes(64), 8, 8, 8, "mono8", False)
    graph.node.create_timer(0.05, lambda: camera.publish(image_message(message, frame)))
    graph.wait(lambda: node.statistics.refused, "the fault")
    assert all(words in node.problems.status().message for words in ("test_process.py:", "ZeroDivisionError"))
    message.stamp.sec = 2
    graph.wait(lambda: shares, "the next frame")
