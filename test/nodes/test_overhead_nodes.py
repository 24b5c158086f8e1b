"""The nodes as processes of their own, over DDS on this host."""

from itertools import count
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseArray
from rclpy.duration import Duration
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from robocal_ros.files.camera_file import CameraFile, write_camera
from robocal_ros.files.clouds import table_from
from robocal_ros.files.documents import read_document
from robocal_ros.files.pictures import write_picture
from robocal_ros.imaging.colours import NOMINAL, Colour
from robocal_ros.imaging.decode import from_message, to_bgr
from robocal_ros.nodes.runtime.inputs import image_input
from robocal_ros.nodes.runtime.messages import image_message, table_message
from robocal_ros.nodes.runtime.node import LATCHED, RobocalNode
from robocal_ros.overhead.localizer import Localizer
from robocal_ros.overhead.segmenter import Segmenter
from robocal_ros.overhead.settings import LocalizerSettings
from robocal_ros.sim.overhead import OverheadScene, hanging_camera
from robocal_ros.sim.scoring import Score

STAMPS = count(1)


@pytest.fixture(scope="module")
def scene():
    return OverheadScene(hanging_camera(800, 600, above=4.0), robots=6)


@pytest.fixture
def camera_file(tmp_path, scene):
    write_camera(tmp_path / "camera.yaml", scene.camera)
    return str(tmp_path / "camera.yaml")


@pytest.fixture
def detections(graph, camera_file):
    graph.start("segmenter")
    graph.start("pattern_localizer", camera_file=camera_file, field="ssl_div_b")
    return graph.collect(PointCloud2, "detections")


def image(frame):
    return image_message(Header(frame_id="camera"), frame)


def repeat_until(graph, publisher, message, condition, what):
    """Publish as a camera would, since discovery may swallow the first frames."""
    message.header.stamp.sec = next(STAMPS)
    timer = graph.node.create_timer(0.05, lambda: publisher.publish(message))
    graph.wait(condition, what)
    graph.node.destroy_timer(timer)


def answer(graph, publisher, message, answers):
    def own():
        return [one for one in answers if one.header.stamp == message.header.stamp]

    repeat_until(graph, publisher, message, own, "an answer")
    return own()[0]


def test_nodes_give_the_librarys_numbers_and_everything_rviz_shows(graph, scene, camera_file, detections):
    frame, truth = scene.shot(0)
    camera = graph.node.create_publisher(Image, "image_raw", 2)
    message = answer(graph, camera, image(frame), detections)
    expected = Localizer(LocalizerSettings(camera_file=camera_file)).locate(Segmenter().segment(frame), 800, 600)
    assert (message.header.frame_id, message.height) == ("field", 1)
    for name in ("x", "y", "z", "yaw", "u", "v", "confidence", "kind", "id"):
        assert table_from(message)[name] == pytest.approx(expected[name], abs=0.02)

    kinds = {"markers": MarkerArray, "poses": PoseArray, "image_classes": Image, "image_color": Image}
    view = yaml.safe_load((Path(__file__).parents[2] / "config/overhead.rviz").read_text())["Visualization Manager"]
    of_other_nodes = {"track_markers": MarkerArray, "overhead_calibrator/overlay": Image}
    assert {d["Topic"]["Value"]: d["Class"].split("/")[1] for d in view["Displays"] if "Topic" in d} == {
        topic: kind.__name__ for topic, kind in (kinds | of_other_nodes).items()
    }
    shown = {topic: graph.collect(kind, topic, 1) for topic, kind in kinds.items()}
    info, segments = graph.collect(CameraInfo, "segments_info", LATCHED), graph.collect(PointCloud2, "segments")
    repeat_until(graph, camera, image(frame), lambda: all([*shown.values(), info, segments]), "every topic")
    assert (info[0].width, info[0].height, segments[0].header.frame_id, segments[0].width) == (800, 600, "camera", 31)
    assert len(shown["poses"][0].poses) == 6
    markers = shown["markers"][0].markers
    assert sorted(int(marker.text) for marker in markers if marker.ns == "ids") == sorted(truth["id"][:-1])
    assert {"field", "balls", "robots"} <= {marker.ns for marker in markers}
    assert np.array_equal(to_bgr(from_message(shown["image_color"][0])), to_bgr(frame))
    classes = to_bgr(from_message(shown["image_classes"][0]))
    assert classes[round(truth["v"][-1]), round(truth["u"][-1]), ::-1].tolist() == NOMINAL[Colour.ORANGE].tolist()
    assert [graph.stop(name) for name in ("segmenter", "pattern_localizer")] == [0, 0]
    assert "Traceback" not in graph.log("segmenter") + graph.log("pattern_localizer")


def test_best_effort_reliable_and_compressed_cameras_connect_in_turn(graph, scene, detections):
    frame, truth = scene.shot(1)
    packed = CompressedImage(format="jpeg", data=cv2.imencode(".jpg", to_bgr(frame))[1].tobytes())
    for topic, message, qos in (
        ("image_raw", image(frame), qos_profile_sensor_data),
        ("image_raw/compressed", packed, 2),
        ("image_raw", image(frame), 2),
    ):
        camera = graph.node.create_publisher(type(message), topic, qos)
        assert Score().add(table_from(answer(graph, camera, message, detections)), truth).robots.found == 6
        graph.node.destroy_publisher(camera)


def test_bad_frames_get_one_message_each_and_the_next_good_one_is_answered(graph, scene, detections):
    camera, reports = graph.node.create_publisher(Image, "image_raw", 2), graph.collect(DiagnosticArray, "/diagnostics")
    unknown, short = image(scene.shot(0).frame), image(scene.shot(0).frame)
    unknown.encoding, short.data = "nv99", short.data[:1000]
    other_size = image(OverheadScene(hanging_camera(640, 480), robots=2).shot(0).frame)
    for message, node, cause in (
        (unknown, "segmenter", "unknown image encoding 'nv99'"),
        (short, "segmenter", "shorter than"),
        (other_size, "pattern_localizer", "is for 800x600"),
    ):

        def reported(cause=cause):
            return any(s.level == DiagnosticStatus.ERROR and cause in s.message for r in reports for s in r.status)

        repeat_until(graph, camera, message, reported, cause)
        assert answer(graph, camera, image(scene.shot(1).frame), detections).width == 7
        assert graph.log(node).count(cause) == 1
        assert message.header.stamp not in [one.header.stamp for one in detections]


def test_a_wrong_mosaic_and_a_grey_jpeg_are_refused_with_their_remedies(graph, scene, detections):
    frame, truth = scene.shot(0)
    grey = cv2.imencode(".jpg", cv2.cvtColor(to_bgr(frame), cv2.COLOR_BGR2GRAY))[1].tobytes()
    wrong = image(frame)
    wrong.encoding = "bayer_bggr8"
    for message, remedy in (
        (CompressedImage(format="bayer_rggb8; jpeg compressed mono8", data=grey), "jpeg_compress_bayer"),
        (wrong, "the picture fits rggb"),
    ):
        topic = "image_raw" if message is wrong else "image_raw/compressed"
        camera = graph.node.create_publisher(type(message), topic, 2)
        repeat_until(graph, camera, message, lambda remedy=remedy: remedy in graph.log("segmenter"), remedy)
    assert not detections
    assert Score().add(table_from(answer(graph, camera, image(frame), detections)), truth).robots.found == 6


def test_a_slow_node_gets_the_newest_frame_and_no_backlog(graph, scene):
    node, stamps = RobocalNode("slow", context=graph.node.context), []
    graph.callback(node.destroy_node)
    graph.executor.add_node(node)
    image_input(node, lambda header, _: stamps.append(header.stamp.sec))
    camera, message = graph.node.create_publisher(Image, "image_raw", 30), image(scene.shot(0).frame)
    repeat_until(graph, camera, message, lambda: stamps, "a frame")
    stamps.clear()
    for _ in range(20):
        message.header.stamp.sec = next(STAMPS)
        camera.publish(message)
    camera.wait_for_all_acked(Duration(seconds=10))
    graph.wait(lambda: message.header.stamp.sec in stamps, "the newest frame")
    assert stamps == [message.header.stamp.sec]


def test_parameters_take_effect_or_are_refused_with_the_reason(graph, scene, detections, put):
    camera = graph.node.create_publisher(Image, "image_raw", 2)
    refused = put(graph, "pattern_localizer", "blue_height", 15.0)
    assert (refused.successful, "blue_height out of range" in refused.reason) == (False, True)
    assert "No such file" in put(graph, "pattern_localizer", "camera_file", "nowhere.yaml").reason
    assert put(graph, "pattern_localizer", "yellow_height", 0).successful
    table = table_from(answer(graph, camera, image(scene.shot(0).frame), detections))
    assert set(table[["kind", "z"]][:-1].tolist()) == {(1, np.float32(0.15)), (2, 0)}


def test_the_parameter_of_another_node_is_logged_and_the_rest_apply(graph, scene, camera_file):
    graph.start("pattern_localizer", camera_file=camera_file, height=6.0)
    assert "unknown parameter 'height'" in graph.log("pattern_localizer")

    # Another publisher's segments, with the minimum of fields; they wait for the image size.
    segments = (
        Segmenter()
        .segment(scene.shot(0).frame)[["color", "u", "v", "area"]]
        .astype([("color", "u1"), ("u", "f4"), ("v", "f4"), ("area", "f4")])
    )
    answers, publisher = (
        graph.collect(PointCloud2, "detections"),
        graph.node.create_publisher(PointCloud2, "segments", 1),
    )
    graph.wait(lambda: publisher.get_subscription_count() and graph.node.count_publishers("detections"), "discovery")
    graph.node.create_publisher(CameraInfo, "segments_info", LATCHED).publish(CameraInfo(width=800, height=600))
    result = Score().add(
        table_from(answer(graph, publisher, table_message(Header(), segments), answers)), scene.truth(0)
    )
    assert (result.robots.found, result.robots.position_rms < 1e-3) == (6, True)


def test_a_calibration_is_taken_up_from_a_new_file_and_from_the_topic(graph, scene, tmp_path, put):
    file, (frame, truth) = tmp_path / "later.yaml", scene.shot(0)
    graph.start("pattern_localizer", camera_file=str(file))
    graph.node.create_publisher(CameraInfo, "segments_info", LATCHED).publish(CameraInfo(width=800, height=600))
    answers, publisher = (
        graph.collect(PointCloud2, "detections"),
        graph.node.create_publisher(PointCloud2, "segments", 1),
    )
    segments = table_message(Header(), Segmenter().segment(frame))

    def ball_is_at(x):
        return lambda: answers and table_from(answers[-1])["x"][-1] == pytest.approx(x, abs=0.002, nan_ok=True)

    repeat_until(graph, publisher, segments, ball_is_at(np.nan), "pixels only")
    graph.wait(lambda: "later.yaml yet" in graph.log("pattern_localizer"), "the warning")
    write_camera(file, scene.camera)
    repeat_until(graph, publisher, segments, ball_is_at(truth["x"][-1]), "the file")
    write_camera(tmp_path / "moved.yaml", scene.camera._replace(position=scene.camera.position + np.array([1, 0, 0])))
    moved = String(data=read_document(tmp_path / "moved.yaml", CameraFile).model_dump_json())
    graph.node.create_publisher(String, "calibration", LATCHED).publish(moved)
    repeat_until(graph, publisher, segments, ball_is_at(truth["x"][-1] + 1), "the topic")
    file.write_text("image_width: 800")
    graph.wait(lambda: "'image_height' is missing" in graph.log("pattern_localizer"), "the complaint")
    assert put(graph, "pattern_localizer", "weights", "area").successful
    answers.clear()
    repeat_until(graph, publisher, segments, ball_is_at(truth["x"][-1] + 1), "the last good calibration")


def test_the_venue_is_saved_by_the_service_and_used_at_the_next_start(graph, scene, tmp_path):
    venue, segments = tmp_path / "venue.yaml", graph.collect(PointCloud2, "segments")
    write_picture(tmp_path / "raw.png", scene.shot(0).frame.pixels)
    graph.start("segmenter", venue_file=str(venue))
    assert "no robot has been seen" in graph.call(Trigger, "segmenter/save").message
    graph.start("player", source=str(tmp_path / "raw.png"), bayer="rggb")
    graph.wait(lambda: segments, "segments")
    assert graph.call(Trigger, "segmenter/save").success
    graph.stop("segmenter")
    graph.start("segmenter", venue_file=str(venue), adapt=False)
    reports = graph.collect(DiagnosticArray, "/diagnostics")

    def surveys():
        values = [{v.key: v.value for v in s.values} for r in reports for s in r.status if s.name == "/segmenter"]
        return [one["surveys"] for one in values if one.get("segments") == "31"]

    graph.wait(surveys, "diagnostics")
    assert surveys()[0] == "0"
    assert graph.call(Trigger, "segmenter/relearn").success
    graph.wait(lambda: surveys()[-1] == "1", "a survey")


def test_a_silent_camera_is_reported_with_the_remedy(graph):
    graph.start("segmenter")
    graph.node.create_publisher(Image, "image_raw", qos_profile_sensor_data)
    graph.wait(lambda: "nothing arrives" in graph.log("segmenter"), "the complaint")
    assert "fastdds.xml" in graph.log("segmenter")


def test_the_player_loops_past_a_damaged_picture_and_says_so(graph, scene, tmp_path):
    write_picture(tmp_path / "1.png", scene.shot(0).frame.pixels)
    (tmp_path / "2.png").write_text("damaged")
    images = graph.collect(Image, "image_raw")
    graph.start("player", source=str(tmp_path))
    graph.wait(lambda: len(images) > 5, "several laps")
    assert "2.png: the picture cannot be decoded" in graph.log("player")


def test_a_topic_without_a_publisher_is_reported(graph):
    graph.start("segmenter", "-r", "image_raw:=camrea/image")
    graph.wait(lambda: "no one publishes /camrea/image" in graph.log("segmenter"), "the warning")


def test_the_demo_reports_its_errors_and_ends(robocal, tmp_path):
    done = robocal("demo", "overhead", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert "0 false" in done.stdout
    assert "0 wrong" in done.stdout
    assert cv2.imread(str(tmp_path / "overhead_detections.jpg")).shape == (2048, 2448, 3)
