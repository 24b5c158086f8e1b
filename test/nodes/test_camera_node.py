import json
import re

import cv2
import pytest
import yaml
from sensor_msgs.msg import Image
from sensor_msgs.srv import SetCameraInfo
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from robocal_ros.imaging.frame import Frame
from robocal_ros.nodes.runtime.messages import image_message
from robocal_ros.nodes.runtime.node import LATCHED
from robocal_ros.sim.camera import BASELINE, TARGET, CameraScene

VIEWS = 6


def call(graph, name):
    return graph.call(Trigger, f"camera_calibrator/{name}", timeout=300)


def hold_up(graph, publishers, frames, until):
    def publish():
        header = Header(stamp=graph.node.get_clock().now().to_msg())
        for publisher, frame in zip(publishers, frames, strict=True):
            publisher.publish(image_message(header, frame))

    timer = graph.node.create_timer(0.05, publish)
    graph.wait(lambda: until in graph.log("camera_calibrator"), until, 300)
    graph.node.destroy_timer(timer)


def show_board(graph, topics, scenes):
    publishers = [graph.node.create_publisher(Image, topic, 1) for topic in topics]
    for stop in range(VIEWS):
        hold_up(graph, publishers, [scene.shot(stop * scene.period).frame for scene in scenes], f"{stop + 1} views;")
    return publishers


def driver(graph, service, success=True):
    received = []

    def answer(request, response):
        received.append(request.camera_info)
        response.success, response.status_message = success, "read-only"
        return response

    graph.node.create_service(SetCameraInfo, service, answer)
    return received


def test_one_camera_from_views_to_the_driver(graph, robocal, tmp_path):
    file, scene = tmp_path / "camera.yaml", CameraScene()
    guides = graph.collect(Image, "camera_calibrator/coverage")
    graph.start("camera_calibrator", "-r", "image_raw:=/front/image", target=TARGET, calibration_file=str(file))
    assert "no image has arrived on /front/image" in call(graph, "calibrate").message
    assert "'calibrate' first" in call(graph, "commit").message
    publishers = show_board(graph, ["/front/image"], [scene])
    hold_up(graph, publishers, [Frame.from_array(scene.shot(0).frame.pixels[:400], "mono8")], "size changed")

    reply = call(graph, "calibrate")
    assert reply.success, reply.message
    matrix = yaml.safe_load(file.read_text())["camera_matrix"]["data"]
    assert matrix == pytest.approx(scene.lens.matrix.ravel(), abs=1)
    reports = graph.collect(Image, "camera_calibrator/report", LATCHED)
    graph.wait(lambda: guides and reports, "the pictures")
    (views,) = tmp_path.glob("camera.views.*")
    again = robocal("camera", "calibrate", views, "--target", TARGET, "--out", tmp_path / "again.yaml", "--json")
    assert json.loads(again.stdout)["parameters"]["fx"] == pytest.approx(matrix[0], abs=1e-6)

    assert "offers no set_camera_info" in call(graph, "commit").message
    received = driver(graph, "/usb_cam/set_camera_info")  # found because the node that publishes the images offers it
    assert call(graph, "commit").success
    assert (list(received[0].k), received[0].width, len(received[0].d)) == (matrix, 640, 5)

    saved = file.read_bytes()
    assert call(graph, "reset").success
    assert not call(graph, "calibrate").success
    assert file.read_bytes() == saved
    assert graph.stop("camera_calibrator") == 0


def test_a_pair_is_committed_only_when_both_drivers_are_there(graph, tmp_path):
    graph.start("camera_calibrator", target=TARGET, stereo=True, calibration_file=str(tmp_path / "pair.yaml"))
    show_board(graph, ["left/image_raw", "right/image_raw"], [CameraScene("left"), CameraScene("right")])
    assert call(graph, "calibrate").success
    left = driver(graph, "left/set_camera_info")
    assert not call(graph, "commit").success
    assert not left
    right = driver(graph, "right/set_camera_info", success=False)
    assert "refused the calibration: read-only" in call(graph, "commit").message
    assert -right[0].p[3] / right[0].p[0] == pytest.approx(BASELINE, abs=2e-4)


def test_a_wrong_target_size_is_named(graph):
    graph.start("camera_calibrator", target="chessboard:10x7:0.025")
    publisher = graph.node.create_publisher(Image, "image_raw", 1)
    hold_up(graph, [publisher], [CameraScene().shot(0).frame], "0 views;")
    assert "chessboard:9x6:0.025 fits" in call(graph, "calibrate").message


def test_a_board_that_is_seen_but_never_sharp_is_not_called_missing(graph):
    graph.start("camera_calibrator", target=TARGET)
    guides = graph.collect(Image, "camera_calibrator/coverage")
    publisher = graph.node.create_publisher(Image, "image_raw", 1)
    grey = CameraScene().shot(0).frame.pixels
    hold_up(graph, [publisher], [Frame.from_array(grey * 0, "mono8")], "0 views;")
    message = image_message(Header(), Frame.from_array(cv2.GaussianBlur(grey, (0, 0), 4), "mono8"))
    graph.node.create_timer(0.05, lambda: publisher.publish(message))
    graph.wait(lambda: sum(any(guide.data[-10000:]) for guide in guides) > 2, "the blurred board")
    assert re.search("too few views: 0 kept.* blurred in [1-9]", call(graph, "calibrate").message)


@pytest.mark.distribution
def test_the_launch_file_calibrates_a_pair_on_remapped_topics(graph, tmp_path):
    (tmp_path / "slow.yaml").write_text("/**/player: {ros__parameters: {rate: 10.0}}")
    arguments = {
        "source": "sim_camera_pair",
        "stereo": "true",
        "target": TARGET,
        "namespace": "rig",
        "left": "/a/image",
        "right": "/b/image",
        "calibration_file": tmp_path / "pair.yaml",
        "params_file": tmp_path / "slow.yaml",
    }
    graph.run(
        "launch", ["ros2", "launch", "robocal_ros", "camera.launch.py", *(f"{k}:={v}" for k, v in arguments.items())]
    )
    graph.wait(lambda: f"{VIEWS} views;" in graph.log("launch"), "the views", 300)
    assert graph.node.count_publishers("/b/image") == 1
    reply = graph.call(Trigger, "/rig/camera_calibrator/calibrate", timeout=300)
    assert reply.success, reply.message
    position = yaml.safe_load((tmp_path / "pair.right.yaml").read_text())["pose"]["position"]
    assert position[0] == pytest.approx(BASELINE, abs=1e-3)
