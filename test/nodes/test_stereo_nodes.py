"""The stereo nodes as processes of their own, over DDS on this host."""

import math
from pathlib import Path

import numpy as np
import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from nav_msgs.msg import Path as PathMessage
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from robocal_ros.demo.stereo import motion_of, start_nodes
from robocal_ros.files.clouds import table_from
from robocal_ros.files.documents import write_document
from robocal_ros.nodes.runtime.messages import header_at, seconds_of, table_message
from robocal_ros.nodes.runtime.node import LATCHED
from robocal_ros.sim.flight import DELAY, HEIGHT, WIDTH, Flight
from robocal_ros.sim.scenarios.flights import ideal_segments
from robocal_ros.sim.scoring import PoseErrors
from robocal_ros.units import SECOND


class Cameras:
    """Publishes the segments of a flight for as long as the graph is spun. The stamps are the flight's time."""

    def __init__(self, graph, flight, topics=("left/segments", "right/segments")):
        self.flight, self.time, self.dark, self.clock_offset = flight, 0.0, False, 0
        self._segments = [graph.node.create_publisher(PointCloud2, topic, 10) for topic in topics]
        self._infos = [graph.node.create_publisher(CameraInfo, f"{topic}_info", LATCHED) for topic in topics]
        self._rng, self._took_off = np.random.default_rng(0), math.inf
        graph.node.create_timer(1 / 60, self._shoot)

    def announce(self, width=WIDTH, height=HEIGHT):
        for info in self._infos:
            info.publish(CameraInfo(width=width, height=height))

    def take_off(self):
        self._took_off = self.time

    def flight_time(self, time):
        return 4 + max(time - self._took_off, 0)

    def _shoot(self):
        self.time += 1 / 60
        for camera, publisher in enumerate(self._segments):
            time = self.time + camera * DELAY
            segments = ideal_segments(self.flight, camera, self.flight_time(time), 0.05, self._rng)
            segments = segments[: 0 if self.dark else None]
            header = header_at(round((time + camera * self.clock_offset) * SECOND), "camera")
            publisher.publish(table_message(header, segments[["u", "v", "area", "color"]]))


@pytest.fixture
def rig_file(tmp_path):
    write_document(tmp_path / "rig.yaml", Flight().rig)
    return tmp_path / "rig.yaml"


def told(graph, reports, text, level=DiagnosticStatus.ERROR):
    reports.clear()
    graph.wait(lambda: any(text in r.status[0].message and r.status[0].level == level for r in reports), repr(text))


def fresh(graph, messages, count=1):
    messages.clear()
    graph.wait(lambda: len(messages) >= count, "messages")
    return messages[-1]


def test_a_body_is_defined_followed_lost_found_and_remembered(graph, rig_file):
    graph.start("stereo_positioner", rig_file=str(rig_file), path_length=10)
    cameras, reports = Cameras(graph, Flight(troubles=False)), graph.collect(DiagnosticArray, "/diagnostics")
    poses, odometry = graph.collect(PoseStamped, "pose"), graph.collect(Odometry, "odometry")
    cameras.announce()
    assert math.isnan(fresh(graph, poses).pose.orientation.w)
    unknown = fresh(graph, odometry)
    assert (unknown.child_frame_id, unknown.pose.covariance[35]) == ("target_position", 1e6)

    reply = graph.call(Trigger, "stereo_positioner/define_body")
    assert reply.success and "4 markers" in reply.message
    kinds = {"markers": MarkerArray, "odometry": Odometry, "path": PathMessage}
    view = yaml.safe_load((Path(__file__).parents[2] / "config/stereo.rviz").read_text())["Visualization Manager"]
    shown = {d["Topic"]["Value"]: d["Class"].split("/")[1] for d in view["Displays"] if d["Enabled"] and "Topic" in d}
    assert shown == {topic: kind.__name__ for topic, kind in kinds.items()}
    paths, markers = graph.collect(PathMessage, "path"), graph.collect(MarkerArray, "markers")
    graph.wait(lambda: odometry[-1].child_frame_id == "drone", "the body")
    cameras.take_off()
    fresh(graph, poses, 120)
    truths = [cameras.flight.pose(cameras.flight_time(seconds_of(pose.header))) for pose in poses[20:]]
    assert np.less(PoseErrors.between(map(motion_of, poses[20:]), truths).rms, (3, 2)).all()
    last = odometry[-1]
    before, after = (cameras.flight.pose(cameras.flight_time(seconds_of(last.header)) + dt) for dt in (0, 1e-3))
    twist = last.twist.twist.linear
    assert (twist.x, twist.y, twist.z) == pytest.approx(before[:, :3].T @ (after - before)[:, 3] * 1e3, abs=0.15)
    assert (last.header.frame_id, len(fresh(graph, paths).poses)) == ("world", 10)
    assert {"cameras", "bodies/drone"} <= {marker.ns for marker in fresh(graph, markers).markers}

    cameras.dark, dark_since = True, cameras.time
    told(graph, reports, "drone is lost")
    assert seconds_of(poses[-1].header) <= dark_since + 1e-6
    cameras.dark = False
    told(graph, reports, "OK", DiagnosticStatus.OK)

    assert graph.stop("stereo_positioner") == 0 and rig_file.with_suffix(".bodies.yaml").exists()
    graph.start("stereo_positioner", rig_file=str(rig_file))
    assert math.isfinite(fresh(graph, graph.collect(PoseStamped, "bodies/drone/pose")).pose.orientation.w)


def test_bad_input_is_named_and_gives_no_pose(graph, rig_file, put):
    graph.start("stereo_positioner", "-r", "left/segments:=a", "-r", "right/segments:=b")
    poses, reports = graph.collect(PoseStamped, "pose"), graph.collect(DiagnosticArray, "/diagnostics")
    cameras = Cameras(graph, Flight(np.zeros((1, 3)), troubles=False), ("a", "b"))
    told(graph, reports, "set 'rig_file'")
    assert "without a rig" in graph.call(Trigger, "stereo_positioner/define_body").message
    assert "missing.yaml" in put(graph, "stereo_positioner", "rig_file", "missing.yaml").reason
    assert put(graph, "stereo_positioner", "rig_file", str(rig_file)).successful
    told(graph, reports, "no segments_info")
    cameras.clock_offset = 1000
    cameras.announce(640, 480)
    told(graph, reports, "the image is 640x480")
    cameras.announce()
    told(graph, reports, "different clocks")
    assert put(graph, "stereo_positioner", "cameras", ["right", "left"]).successful
    cameras.clock_offset = 0
    told(graph, reports, "swapped")
    assert not poses
    assert put(graph, "stereo_positioner", "cameras", ["left", "right"]).successful
    position = fresh(graph, poses).pose.position
    assert (position.x, position.y, position.z) == pytest.approx(cameras.flight.pose(0)[:, 3], abs=3e-3)


def test_the_played_flight_goes_from_images_to_a_pose(graph, rig_file):
    start_nodes(graph, rig_file)
    poses, truths = graph.collect(PoseStamped, "pose"), graph.collect(PointCloud2, "ground_truth")
    classes = graph.collect(Image, "left/image_classes", 1)
    left, right = (graph.collect(PointCloud2, f"{name}/segments") for name in ("left", "right"))
    graph.start("player", source="sim_flight", rate=20.0)

    def answered():
        truth_at = {seconds_of(truth.header): truth for truth in truths}
        return [(pose, truth_at[seconds_of(pose.header)]) for pose in poses if seconds_of(pose.header) in truth_at]

    def same_exposure():
        gaps = np.subtract.outer(*([seconds_of(message.header) for message in side] for side in (right, left)))
        return (np.abs(gaps - DELAY) < 1e-5).any()

    graph.wait(lambda: classes and answered(), "a pose")
    graph.wait(same_exposure, "segments that are stamped as far apart as the exposures")
    pose, truth = answered()[0]
    position = pose.pose.position
    assert (position.x, position.y, position.z) == pytest.approx(table_from(truth)[["x", "y", "z"]].item(), abs=3e-3)
    assert "only the league" in graph.call(Trigger, "left/segmenter/save").message
