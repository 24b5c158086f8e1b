import math
import sys
from dataclasses import replace

import numpy as np
import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PointStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import Image, LaserScan, PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from robocal_ros.files.clouds import table_from
from robocal_ros.files.saving import write_calibration
from robocal_ros.geometry.pose2d import compose, from_field
from robocal_ros.nodes.omni.parameters import planar
from robocal_ros.nodes.runtime.messages import picture_message, planar_pose
from robocal_ros.nodes.runtime.node import LATCHED
from robocal_ros.omni.calibration.calibrate import PosedImage, calibrate
from robocal_ros.omni.calibration.result import read_calibration
from robocal_ros.omni.settings import MirrorCalibrationSettings
from robocal_ros.sim.omni import FIELD, START, OmniScene

POSE, BALL = np.array([3.4, -1.4, 0.5]), np.array([2.0, -0.4])
CALIBRATE = "omni_calibrator/calibrate"
PATIENT = {"image_timeout": 60}


@pytest.fixture(scope="module")
def scene():
    return OmniScene()


class Camera:
    """Publishes `bgr`, while there is one, whenever the graph is waited on."""

    def __init__(self, graph, bgr=None):
        self.bgr, publisher = bgr, graph.node.create_publisher(Image, "image_raw", 1)

        def publish():
            if self.bgr is not None:
                publisher.publish(picture_message(Header(stamp=graph.node.get_clock().now().to_msg()), self.bgr))

        graph.node.create_timer(0.1, publish)


def get_pose(graph):
    reply = graph.call(GetParameters, "omni_calibrator/get_parameters", GetParameters.Request(names=["pose"]))
    return list(reply.values[0].double_array_value)


def click(graph, pose):
    publisher, message = (
        graph.node.create_publisher(PoseWithCovarianceStamped, "initialpose", 1),
        PoseWithCovarianceStamped(),
    )
    message.pose.pose = planar_pose(pose[0], pose[1], 0.0, pose[2])
    graph.wait(publisher.get_subscription_count, "a subscriber to initialpose")
    publisher.publish(message)


def diagnosed(graph, words):
    reports = graph.collect(DiagnosticArray, "/diagnostics")
    graph.wait(lambda: any(words in report.status[0].message for report in reports), f"diagnostics with {words!r}", 60)


def test_the_service_refuses_with_a_reason_and_changes_nothing(graph, scene, tmp_path, put):
    file = tmp_path / "omni.yaml"
    file.write_text("the last one")
    graph.start("omni_calibrator", field=FIELD, calibration_file=str(file), image_timeout=1)
    camera = Camera(graph)

    def refusal():
        reply = graph.call(Trigger, CALIBRATE, timeout=300)
        assert not reply.success
        return reply.message

    assert "no pose" in refusal()
    assert "radians" in put(graph, "omni_calibrator", "pose", list(map(float, [1, 2, 90]))).reason
    put(graph, "omni_calibrator", "pose", list(map(float, POSE)))
    assert "no image" in refusal()
    put(graph, "omni_calibrator", "image_timeout", 60)
    camera.bgr = scene.render(POSE) // 20
    assert "too dark" in refusal()
    camera.bgr = scene.render(np.array([0.5, 2.0, 0.5]))
    assert "check the pose" in refusal()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the last one"]


def test_a_call_waits_for_a_new_image_and_turns_a_second_call_away(graph, scene, tmp_path):
    graph.start("omni_calibrator", field=FIELD, pose=[0, 0, 0], calibration_file=str(tmp_path / "c"), image_timeout=50)
    camera, client = Camera(graph, scene.render(np.zeros(3))), graph.node.create_client(Trigger, CALIBRATE)
    assert graph.call(Trigger, "omni_calibrator/add_view", timeout=300).success
    camera.bgr = None
    click(graph, POSE.tolist())
    graph.wait(lambda: get_pose(graph) == pytest.approx(POSE), "the clicked pose")
    graph.wait(client.service_is_ready, "the service")
    calls = [client.call_async(Trigger.Request()) for _ in range(2)]
    graph.wait(lambda: any(call.done() for call in calls), "the second call's reply")
    second, first = sorted(calls, key=lambda call: not call.done())
    assert "already running" in second.result().message
    assert get_pose(graph) == pytest.approx(POSE)
    assert not first.done()
    camera.bgr = scene.render(POSE)
    graph.wait(first.done, "the calibration", 300)
    assert first.result().success, first.result().message
    np.testing.assert_allclose(read_calibration(tmp_path / "c").report.poses, [[0, 0, 0], POSE], atol=0.02)

    camera.bgr = None
    client.call_async(Trigger.Request())
    get_pose(graph)
    assert graph.stop("omni_calibrator") == 0
    assert "Traceback" not in graph.log("omni_calibrator")


def test_ctrl_c_during_a_calibration_leaves_the_file_as_it_was(graph, scene, tmp_path):
    file = tmp_path / "omni.yaml"
    file.write_text("the last one")
    interrupted_as_it_starts = (
        "import os, signal; from robocal_ros.nodes.omni import calibrator as node; work = node.calibrate; "
        "node.calibrate = lambda *a: (os.kill(os.getpid(), signal.SIGINT), work(*a), print('calibrated'))[1]; "
        "from robocal_ros.nodes.runtime.process import run; run(node.OmniCalibrator)"
    )
    settings = f"--ros-args -p field:={FIELD} -p pose:=[3.4,-1.4,0.5] -p calibration_file:={file}".split()
    graph.run("omni_calibrator", [sys.executable, "-c", interrupted_as_it_starts, *settings, "-p", "image_timeout:=60"])
    Camera(graph, scene.render(POSE))
    client = graph.node.create_client(Trigger, CALIBRATE)
    graph.wait(client.service_is_ready, "the service", 300)
    client.call_async(Trigger.Request())
    process = graph.processes.pop("omni_calibrator")
    graph.wait(lambda: process.poll() is not None, "the node to end", 300)
    assert process.returncode == 0
    assert "calibrated" in graph.log("omni_calibrator")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the last one"]


def test_a_calibration_reaches_a_running_localizer_which_notices_a_knock(graph, scene, tmp_path):
    camera = Camera(graph, scene.render(POSE, BALL, np.array([[4.5, 0.5]])))
    poses, balls = graph.collect(PoseWithCovarianceStamped, "pose"), graph.collect(PointStamped, "ball")
    scans, points = graph.collect(LaserScan, "obstacles"), graph.collect(PointCloud2, "line_points")
    graph.start("omni_localizer", field=FIELD, calibration_file=str(tmp_path / "on another host.yaml"))
    graph.start(
        "omni_calibrator", field=FIELD, pose=POSE.tolist(), calibration_file=str(tmp_path / "omni.yaml"), **PATIENT
    )
    diagnosed(graph, "no calibration")
    assert graph.call(Trigger, CALIBRATE, timeout=300).success
    pictures = graph.collect(Image, "omni_calibrator/ground_view", LATCHED)
    diagnosed(graph, "symmetry")
    graph.wait(lambda: pictures, "the picture")
    graph.stop("omni_calibrator")
    click(graph, [3.0, -1.0, 0.0])
    graph.wait(lambda: poses and poses[-1].pose.pose.position.x > 0 and balls and scans and points, "all outputs")
    np.testing.assert_allclose(planar(poses[-1].pose.pose), POSE, atol=0.03)
    assert (poses[-1].header.frame_id, scans[-1].header.frame_id) == ("map", "base_link")
    assert 0 < poses[-1].pose.covariance[0] < 0.01
    assert math.dist((balls[-1].point.x, balls[-1].point.y), from_field(POSE, BALL)) < 0.06
    assert np.nanmin(scans[-1].ranges) == pytest.approx(math.dist(POSE[:2], (4.5, 0.5)) - 0.24, abs=0.08)
    assert len(table_from(points[-1])) > 100
    assert "drifted" not in graph.log("omni_localizer")

    camera.bgr = OmniScene(replace(scene.rig, lean=(0.035, -0.008))).render(POSE)
    diagnosed(graph, "drifted")
    camera.bgr = camera.bgr[:400]
    diagnosed(graph, "calibration is for 640x480")


def test_a_latched_calibration_does_not_replace_a_newer_file(graph, scene, tmp_path):
    file = tmp_path / "omni.yaml"
    Camera(graph, scene.render(POSE))
    graph.start(
        "omni_calibrator", field=FIELD, pose="[{}, {}, {}]".format(*POSE), calibration_file=str(file), **PATIENT
    )
    assert graph.call(Trigger, CALIBRATE, timeout=300).success
    newer = yaml.safe_load(file.read_text())
    newer["mirror"]["mount_yaw"] += 0.2
    file.write_text(yaml.safe_dump(newer))
    poses = graph.collect(PoseWithCovarianceStamped, "pose")
    graph.start("omni_localizer", field=FIELD, calibration_file=str(file), near=POSE.tolist())
    graph.wait(lambda: len(poses) > 30, "poses")
    assert planar(poses[-1].pose.pose)[2] == pytest.approx(POSE[2] - 0.2, abs=0.03)


@pytest.mark.distribution
def test_tf_follows_rep_105(graph, scene, tmp_path):
    from tf2_msgs.msg import TFMessage

    bgr, file = scene.render(POSE), tmp_path / "omni.yaml"
    graph.start("omni_localizer", field=FIELD, calibration_file=str(file), near=POSE.tolist())
    write_calibration(file, calibrate([PosedImage(bgr, tuple(POSE))], scene.field, MirrorCalibrationSettings()), {})
    Camera(graph, bgr)
    sent = graph.collect(TFMessage, "/tf")

    def last(child):
        graph.wait(lambda: sent and sent[-1].transforms[0].child_frame_id == child, f"a transform to {child}", 120)
        transform = sent[-1].transforms[0].transform
        return np.array(
            [
                transform.translation.x,
                transform.translation.y,
                2 * math.atan2(transform.rotation.z, transform.rotation.w),
            ]
        )

    np.testing.assert_allclose(last("base_link"), POSE, atol=0.03)
    wheels, odometry = graph.node.create_publisher(Odometry, "odom", 10), Odometry(header=Header(frame_id="odom"))
    odometry.pose.pose = planar_pose(1.0, 2.0, 0.0, -0.7)

    def publish():
        odometry.header.stamp = graph.node.get_clock().now().to_msg()
        wheels.publish(odometry)

    graph.node.create_timer(0.05, publish)
    np.testing.assert_allclose(compose(last("odom"), np.array([1.0, 2.0, -0.7])), POSE, atol=0.03)


@pytest.mark.distribution
def test_the_launch_file_starts_everything(graph, tmp_path, put):
    arguments = "source:=sim_omni", f"field:={FIELD}", f"calibration_file:={tmp_path / 'omni.yaml'}"
    (tmp_path / "slow.yaml").write_text("/**/player: {ros__parameters: {rate: 5.0}}")
    graph.run(
        "launch", ["ros2", "launch", "robocal_ros", "omni.launch.py", *arguments, f"params_file:={tmp_path}/slow.yaml"]
    )
    graph.wait(lambda: graph.log("launch").count(": ready") == 3, "three nodes", 300)
    poses, truths = graph.collect(PoseWithCovarianceStamped, "pose"), graph.collect(PointCloud2, "ground_truth")
    put(graph, "omni_calibrator", "pose", list(map(float, START)))
    reply = graph.call(Trigger, CALIBRATE, timeout=300)
    assert reply.success, reply.message
    graph.wait(lambda: poses and truths[-1].header.stamp.sec > poses[0].header.stamp.sec, "a pose", 120)
    truth = next(table_from(message)[0] for message in truths if message.header.stamp == poses[0].header.stamp)
    assert abs(poses[0].pose.pose.position.x) == pytest.approx(abs(truth["x"]), abs=0.05)
