"""The tracker and the bridge as processes of their own, sending only to loopback."""

import json
import os
import socket
import subprocess
import time
from contextlib import suppress

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo, PointCloud2
from visualization_msgs.msg import MarkerArray

from robocal_ros.files.camera_file import write_camera
from robocal_ros.files.clouds import table_from
from robocal_ros.nodes.runtime.messages import header_at, nanoseconds_of, table_message
from robocal_ros.nodes.runtime.node import LATCHED
from robocal_ros.overhead.league.schema import TrackerWrapper, Wrapper
from robocal_ros.overhead.segmenter import Segmenter
from robocal_ros.sim.overhead import OverheadScene, hanging_camera
from test.support import hosts

LEAST = [*((name, "f4") for name in ("x", "y", "z", "yaw", "u", "v", "confidence")), ("kind", "u1"), ("id", "u1")]
PEER = os.environ.get("PYSSLVISION_PYTHON")
PEER_READS = """
import json, sys
from pySSLVision.protocols.messages_robocup_ssl_wrapper_pb2 import SSL_WrapperPacket
frame, geometry = (SSL_WrapperPacket.FromString(bytes.fromhex(text)[:1024]) for text in sys.argv[1:])
assert frame.IsInitialized() and geometry.IsInitialized()
robots = [(r.robot_id, r.x, r.y, r.orientation) for r in [*frame.detection.robots_blue, *frame.detection.robots_yellow]]
balls, field = [(b.x, b.y) for b in frame.detection.balls], geometry.geometry.field
print(json.dumps([robots, balls, field.field_length, [c.camera_id for c in geometry.geometry.calib]]))
"""


class Client:
    def __init__(self, graph):
        self._socket, self._datagrams = graph.enter_context(socket.socket(type=socket.SOCK_DGRAM)), []
        self._socket.bind(("127.0.0.1", 0))
        self._socket.setblocking(False)
        self.port = self._socket.getsockname()[1]

    def __call__(self):
        with suppress(BlockingIOError):
            while True:
                self._datagrams.append(self._socket.recv(65536))
        return self._datagrams

    def latest(self, part):
        return next((each for each in self()[::-1] if Wrapper.FromString(each).HasField(part)), None)


def camera(graph, topic, robot, frame_id="field", lead=0.0):
    """A blue robot that faces +y and drives along x at 1 m/s, far outside any field. Returns what stops it."""
    publisher, start = graph.node.create_publisher(PointCloud2, topic, 10), time.time_ns()

    def publish():
        now = time.time_ns()
        row = np.array([((now - start) / 1e9, 20 + robot, 0.15, np.pi / 2, 1, 2, 0.9, 1, robot)], LEAST)
        publisher.publish(table_message(header_at(now + round(lead * 1e9), frame_id), row))

    return graph.node.create_timer(0.02, publish).cancel


def ids(messages):
    return table_from(messages[-1])["id"].tolist() if messages else None


def test_a_tracker_without_parameters_finds_its_cameras_and_survives_their_coming_and_going(graph, put):
    graph.start("tracker")
    tracks, odometry = graph.collect(PointCloud2, "tracks"), graph.collect(Odometry, "blue_1/odometry")
    markers = graph.collect(MarkerArray, "track_markers", 1)
    stop_first, stop_second = camera(graph, "detections", 1), camera(graph, "hall/east/detections", 2, "east")

    def settled():
        """A pause of the machine starts a track afresh."""
        states = {nanoseconds_of(one.header): table_from(one)[0] for one in tracks[-50:] if ids([one]) == [1, 2]}
        pairs = ((states.get(nanoseconds_of(one.header)), one) for one in odometry[-50:])
        return next(((state, one) for state, one in pairs if state is not None and abs(state["vx"] - 1) < 0.02), None)

    graph.wait(lambda: any(marker.ns == "velocities" for one in markers for marker in one.markers), "the markers")
    graph.wait(settled, "a track at 1 m/s, and its odometry")
    state, motion = settled()
    pose, twist = motion.pose, motion.twist.twist
    assert (motion.header.frame_id, motion.child_frame_id) == ("field", "blue_1")
    assert (pose.pose.position.x, pose.pose.position.y) == pytest.approx((state["x"], 21), abs=0.002)
    assert pose.covariance[0] > 0
    assert (twist.linear.x, twist.linear.y) == pytest.approx((0, -1), abs=0.02)

    stop_second()
    graph.wait(lambda: ids(tracks) == [1] and "nothing arrives on /hall/east" in graph.log("tracker"), "the expiry")
    stop_third = camera(graph, "late/detections", 3, lead=-7)
    graph.wait(lambda: ids(tracks) == [1, 3] and "/late/detections are " in graph.log("tracker"), "the wrong clock")
    assert "clocks disagree: the stamps of /late/detections are " in graph.log("tracker")
    assert nanoseconds_of(tracks[-1].header) == pytest.approx(time.time_ns(), abs=3e9)
    assert "must be a namespace" in put(graph, "tracker", "cameras", "no way!").reason
    assert put(graph, "tracker", "cameras", ["late"]).successful
    graph.wait(lambda: ids(tracks) == [3], "only the chosen camera")
    stop_first(), stop_third()
    graph.wait(lambda: ids(tracks) == [], "the end of all tracks")
    assert (graph.stop("tracker"), "Traceback" in graph.log("tracker")) == (0, False)


def test_two_cameras_with_one_id_are_named_and_only_the_first_is_sent(graph):
    client, reports = Client(graph), graph.collect(DiagnosticArray, "/diagnostics")
    graph.start("league_bridge", address="127.0.0.1", port=client.port, tracked_port=0, field="ssl_div_b")

    def reported(words):
        return any(words in status.message for report in reports for status in report.status)

    camera(graph, "a/cam17/detections", 1)
    graph.wait(lambda: any("17" in v.value for r in reports for v in r.status[0].values if v.key == "cameras"), "it")
    graph.wait(lambda: client.latest("detection"), "a packet")
    camera(graph, "b/cam17/detections", 2)
    graph.wait(lambda: reported("/a/cam17/detections and /b/cam17/detections are both camera 17"), "the clash")
    sent = len(client())
    graph.wait(lambda: len(client()) > sent + 10, "more packets")
    frames = [Wrapper.FromString(each).detection for each in client()[sent:]]
    assert {(f.camera_id, robot.robot_id, robot.y) for f in frames for robot in f.robots_blue} == {(17, 1, 21000)}
    camera(graph, "detections", 3), camera(graph, "detections", 4)
    graph.wait(lambda: reported("2 nodes publish /detections"), "the shared topic")


@pytest.fixture
def bridged(graph, tmp_path, put):
    """The datagrams and the topics of one frame, once a silent bridge has been asked to send."""
    scene, vision, tracked = OverheadScene(hanging_camera(800, 600, above=4.0), robots=6), Client(graph), Client(graph)
    write_camera(tmp_path / "camera.yaml", scene.camera)
    graph.start("top/pattern_localizer", camera_file=str(tmp_path / "camera.yaml"), field="ssl_div_b", camera_id=70)
    graph.start("tracker")
    graph.start("league_bridge", port=vision.port, tracked_port=tracked.port)
    detections, tracks = graph.collect(PointCloud2, "top/detections"), graph.collect(PointCloud2, "tracks")
    graph.node.create_publisher(CameraInfo, "top/segments_info", LATCHED).publish(CameraInfo(width=800, height=600))
    segments, publisher = (
        Segmenter().segment(scene.shot(0).frame),
        graph.node.create_publisher(PointCloud2, "top/segments", 1),
    )
    graph.node.create_timer(0.02, lambda: publisher.publish(table_message(header_at(time.time_ns(), "top"), segments)))
    graph.wait(lambda: len(tracks) > 60, "tracks")
    assert (vision(), tracked()) == ([], [])
    assert "IPv4" in put(graph, "league_bridge", "address", "the field").reason
    assert put(graph, "league_bridge", "address", "127.0.0.1").successful
    graph.wait(lambda: tracked() and Wrapper.FromString(vision.latest("geometry") or b"").geometry.calib, "packets")
    graph.wait(lambda: vision.latest("detection"), "a frame's packet")
    return vision, tracked()[-1], table_from(detections[-1]), table_from(tracks[-1])


def poses(table):
    robots, balls = table[table["kind"] > 0], table[table["kind"] == 0]
    return np.array(robots[["id", "x", "y", "yaw"]].tolist()), np.array(balls[["x", "y"]].tolist())


def test_the_bridge_is_silent_until_asked_and_then_sends_what_the_topics_hold(bridged):
    vision, tracked, detections, tracks = bridged
    frame, geometry = Wrapper.FromString(vision.latest("detection")).detection, vision.latest("geometry")
    robots = [(r.robot_id, r.x / 1e3, r.y / 1e3, r.orientation) for r in [*frame.robots_blue, *frame.robots_yellow]]
    assert np.allclose(robots, poses(detections)[0])
    assert 0 < frame.t_sent - frame.t_capture < 5
    packets = [Wrapper.FromString(each) for each in vision()]
    assert {packet.detection.camera_id for packet in packets if packet.HasField("detection")} == {70}
    assert Wrapper.FromString(geometry).geometry.field.field_length == 9000
    robots = TrackerWrapper.FromString(tracked).tracked_frame.robots
    assert np.allclose([(r.robot_id.id, r.pos.x, r.pos.y, r.orientation) for r in robots], poses(tracks)[0], atol=1e-5)


@pytest.mark.skipif(not PEER, reason="set PYSSLVISION_PYTHON to the Python of an environment that has pysslvision")
def test_an_independent_client_reads_the_same_poses(bridged):
    vision, _, detections, _ = bridged
    datagrams = [vision.latest(part).hex() for part in ("detection", "geometry")]
    robots, balls, length, cameras = json.loads(subprocess.check_output([PEER, "-I", "-c", PEER_READS, *datagrams]))
    assert np.allclose(np.divide(robots, [1, 1e3, 1e3, 1]), poses(detections)[0])
    assert np.allclose(np.divide(balls, 1e3), poses(detections)[1])
    assert (length, cameras) == (9000, [70])


def test_tracking_holds_between_hosts_that_lose_packets():
    if not hosts.is_possible():
        pytest.skip("needs root, iproute2 and nftables")
    for _ in range(4):
        result = hosts.play(2.0, images=False)
        # The match is played in real time. Losses leave gaps of 0.06 s; one of 0.2 s spoils the predicted places.
        if result["silence"] < 0.12:
            break
    else:
        assert min(result["tracked"], result["multicast"]) > 0
        pytest.skip(f"the hosts connect, but the machine held up every play, the last by {result['silence']:.2f} s")
    assert 0.5 < result["tracked"] / result["frames"] < 0.995
    assert (result["faults"], result["rms"][0] < 0.003, result["multicast"] > 100) == (0, True, True)
