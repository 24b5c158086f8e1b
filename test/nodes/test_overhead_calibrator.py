import json

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger

from robocal_ros.files.camera_file import read_camera, write_camera
from robocal_ros.files.documents import read_field
from robocal_ros.nodes.runtime.messages import picture_message
from robocal_ros.nodes.runtime.node import LATCHED
from robocal_ros.sim.overhead import hanging_camera
from robocal_ros.sim.scenarios.overhead_calibration import photograph

CAMERA = hanging_camera(800, 600, 0.0125)


@pytest.fixture
def shown(graph):
    """The last picture in this list is published on cam/image_raw."""
    pictures = [photograph(np.random.default_rng(1), CAMERA, read_field("ssl_div_b"))]
    publisher = graph.node.create_publisher(Image, "cam/image_raw", 1)
    graph.node.create_timer(0.1, lambda: pictures and publisher.publish(picture_message(Header(), pictures[-1])))
    return pictures


def start(graph, file, **parameters):
    remapping = "-r", "image_raw:=cam/image_raw"
    graph.start("overhead_calibrator", *remapping, field="ssl_div_b", camera_file=str(file), **parameters)
    return lambda: graph.call(Trigger, "overhead_calibrator/calibrate", timeout=300)


def test_the_service_saves_and_publishes_and_a_moved_camera_is_reported(graph, shown, tmp_path):
    file, good = tmp_path / "camera.yaml", shown[0]
    calibrate = start(graph, file, height=6.0, check_period=0.5, image_timeout=20)
    reply = calibrate()
    assert reply.success, reply.message
    assert read_camera(file)[0].position == pytest.approx(CAMERA.position, abs=0.1)
    published = graph.collect(String, "calibration", LATCHED)
    overlays = graph.collect(Image, "overhead_calibrator/overlay", LATCHED)
    graph.wait(lambda: published and overlays, "the latched result")
    assert json.loads(published[0].data)["pose"]["position"] == read_camera(file)[0].position.tolist()

    reports = graph.collect(DiagnosticArray, "/diagnostics")
    graph.wait(lambda: reports and "misplacement" in str(reports[-1].status[0].values), "a first check")
    assert reports[-1].status[0].level == DiagnosticStatus.OK
    shown.append(np.roll(good, 3, axis=1))
    graph.wait(lambda: "camera has moved" in reports[-1].status[0].message, "a warning")
    assert reports[-1].status[0].level == DiagnosticStatus.WARN

    shown.append(good // 30)
    before, reply = file.read_bytes(), calibrate()
    assert not reply.success and "too dark" in reply.message
    assert (file.read_bytes(), len(published), len(list(tmp_path.iterdir()))) == (before, 1, 2)
    assert graph.stop("overhead_calibrator") == 0


def test_a_known_lens_stands_in_for_the_height_and_images_are_read_only_during_a_call(graph, shown, tmp_path):
    file, (matrix, distortion, _) = tmp_path / "camera.yaml", CAMERA.lens
    calibrate = start(graph, file, check_period=0, image_timeout=20)
    assert graph.node.count_subscribers("cam/image_raw") == 0
    assert "height" in calibrate().message

    info = CameraInfo(width=800, height=600, k=matrix.ravel(), d=distortion[:5].tolist(), distortion_model="plumb_bob")
    publisher = graph.node.create_publisher(CameraInfo, "cam/camera_info", 1)
    timer = graph.node.create_timer(0.1, lambda: publisher.publish(info))
    graph.wait(lambda: calibrate().success, "camera_info to be found")
    assert (read_camera(file)[0].lens.matrix == matrix).all()

    timer.cancel()
    write_camera(file, CAMERA._replace(position=np.ones(3)))
    assert calibrate().success
    assert read_camera(file)[0].position == pytest.approx(CAMERA.position, abs=0.01)
    graph.wait(lambda: graph.node.count_subscribers("cam/image_raw") == 0, "the subscription to end")
