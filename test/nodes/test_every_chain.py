"""What a ROS user expects of every capability, and what a bad day at a venue does to it."""

import os
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import cv2
import pytest
import yaml
from geometry_msgs.msg import PointStamped, PoseArray, PoseWithCovarianceStamped
from nav_msgs import msg as nav_msgs
from rcl_interfaces.srv import GetParameters
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import Image, LaserScan, PointCloud2
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from robocal_ros.imaging.decode import to_bgr
from robocal_ros.imaging.frame import Frame
from robocal_ros.nodes.runtime.messages import seconds_of
from robocal_ros.nodes.runtime.node import LATCHED

_DISPLAYED = {"PoseWithCovariance": PoseWithCovarianceStamped, "Odometry": nav_msgs.Odometry, "Path": nav_msgs.Path}
_DISPLAYED |= {kind.__name__: kind for kind in (Image, LaserScan, MarkerArray, PointCloud2, PointStamped, PoseArray)}


def test_cameras_of_every_quality_of_service_connect_in_turn(chain):
    for qos in (qos_profile_sensor_data, LATCHED, 1):
        chain.plug_in(qos)
        chain.works()


def test_time_follows_the_clock_topic_and_may_jump_back(chain):
    for jump in (-100.0, -0.7, 500.0):
        chain.time += jump
        chain.works()
    chain.time -= 600
    for name in chain.nodes:
        chain.reports(lambda r, name=name: r["name"] == f"/{name}" and abs(r["stamp"] - chain.time) < 5, "that time")
    assert chain.call().success


def test_frames_with_negative_stamps_are_answered(chain):
    chain.stamp_offset = -chain.time - 100
    try:
        chain.works()
    finally:
        chain.stamp_offset = 0.0


def test_a_file_of_another_kind_is_not_replaced(chain):
    calibration, field = chain.file.read_bytes(), b"length: 9.0\nwidth: 6.0\nline_width: 0.01\n"
    chain.file.write_bytes(field)
    try:
        reply = chain.call()
        assert (reply.success, str(chain.file) in reply.message, chain.file.read_bytes()) == (False, True, field)
    finally:
        chain.file.write_bytes(calibration)


def test_every_topic_of_the_rviz_configuration_arrives_as_rviz_asks_for_it(chain):
    graph, file = chain.graph, Path(__file__).parents[2] / f"config/{chain.name}.rviz"
    view, shown = yaml.safe_load(file.read_text())["Visualization Manager"], {}
    for display in view["Displays"]:
        if topic := display.get("Topic"):
            qos = QoSProfile(  # the defaults are those of rviz_common's RosTopicDisplay
                depth=topic.get("Depth", 5),
                reliability=ReliabilityPolicy[topic.get("Reliability Policy", "Reliable").upper().replace(" ", "_")],
                durability=DurabilityPolicy[topic.get("Durability Policy", "Volatile").upper().replace(" ", "_")],
            )
            kind, messages = _DISPLAYED[display["Class"].removeprefix("rviz_default_plugins/")], []
            subscription = graph.node.create_subscription(kind, topic["Value"], messages.append, qos)
            graph.wait(lambda messages=messages: messages, topic["Value"])
            graph.node.destroy_subscription(subscription)
            shown[topic["Value"]] = messages[0]
    placed = [part for one in shown.values() if not isinstance(one, Image) for part in getattr(one, "markers", [one])]
    assert shown
    assert {part.header.frame_id for part in placed} <= {view["Global Options"]["Fixed Frame"], "base_link", ""}
    for topic in (tool["Topic"]["Value"] for tool in view.get("Tools", []) if "Topic" in tool):
        types = [each.topic_type for each in graph.node.get_subscriptions_info_by_topic(f"/{topic}")]
        assert types == ["geometry_msgs/msg/PoseWithCovarianceStamped"] * len(chain.nodes)


def test_a_flood_costs_frames_which_are_counted_and_leaves_no_backlog(chain):
    reader = "/" + next(name for name in chain.nodes if name not in ("omni_calibrator",))

    def report():
        return chain.reports(lambda r: r["name"] == reader and float(r["rate (Hz)"]) > 0, "a rate")

    calm = report()
    assert 0 < float(calm["work per frame (ms)"]) < float(calm["latency (ms)"])
    chain.burst = 10
    try:
        chain.reports(lambda r: r["name"] == reader and int(r["dropped frames"]) > int(calm["dropped frames"]), "drops")
        chain.works()
        request = GetParameters.Request(names=["use_sim_time"])
        assert chain.graph.call(GetParameters, f"{reader}/get_parameters", request).values[0].bool_value
    finally:
        chain.burst = 1
    assert report()["refused frames"] == calm["refused frames"]


def test_another_encoding_is_taken_and_another_size_is_refused_until_it_is_changed_back(chain):
    frames = dict(chain.frames)
    try:
        for topic, frame in frames.items():
            chain.frames[topic] = Frame.from_array(to_bgr(frame)[..., ::-1].copy(), "rgb8")
        chain.works()
        for topic, frame in frames.items():
            chain.frames[topic] = Frame.from_array(cv2.resize(to_bgr(frame), (560, 420)), "bgr8")
        chain.complains("560", "420")
        since = chain.time
        chain.graph.wait(lambda: chain.time > since + 0.2, "more frames")
        late = [one for one in chain.answers if seconds_of(one.header) > since]
        assert not [one for one in late if getattr(one, "width", 1)]  # the tracker withdraws its tracks
    finally:
        chain.frames.update(frames)


def test_a_stopped_camera_is_reported_and_taken_up_again(chain):
    chain.unplug()
    try:
        chain.complains("no one publishes", "image_raw")
    finally:
        chain.plug_in(1)


def test_calls_at_once_are_all_answered_and_one_succeeds(chain):
    clients = [chain.graph.node.create_client(Trigger, chain.service) for _ in range(4)]
    chain.graph.wait(lambda: all(client.service_is_ready() for client in clients), "the service")
    calls = [client.call_async(Trigger.Request()) for client in clients]
    chain.graph.wait(lambda: all(call.done() for call in calls), "every reply", 300)
    replies = [call.result() for call in calls]
    assert any(reply.success for reply in replies)
    assert all(reply.success or "already running" in reply.message for reply in replies)


@contextmanager
def own_disk(folder):
    """Puts the folder's files on a small disk, for as long as this lasts."""
    files = {path: path.read_bytes() for path in folder.iterdir() if path.suffix == ".yaml"}
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16M", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("only root can mount a small disk")
    try:
        for path, content in files.items():
            path.write_bytes(content)
        yield lambda options: subprocess.run(["mount", "-o", f"remount,{options}", folder], check=True)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_or_read_only_disk_is_named_and_loses_nothing(chain):
    folder = chain.file.parent
    with own_disk(folder) as remount:
        with pytest.raises(OSError, match="No space"):
            (folder / "ballast").write_bytes(bytes(2**24))
        before = {path: path.read_bytes() for path in folder.iterdir()}
        for options, cause in (("rw", "No space left"), ("ro", "write-protected")):
            remount(options)
            reply = chain.call()
            assert (reply.success, cause in reply.message, str(folder) in reply.message) == (False, True, True)
            assert {path: path.read_bytes() for path in folder.iterdir()} == before
            chain.works()
        remount("rw")
        (folder / "ballast").unlink()
        assert chain.call().success


def test_a_node_that_is_killed_as_it_saves_leaves_a_whole_file_and_starts_again(chain):
    graph, folder, before = chain.graph, chain.file.parent, yaml.safe_load(chain.file.read_text())
    process, known = graph.processes.pop(chain.saver), set(os.listdir(folder))

    def kill_at_the_first_new_file():
        while process.poll() is None:
            if set(os.listdir(folder)) - known:
                process.kill()

    threading.Thread(target=kill_at_the_first_new_file, daemon=True).start()
    client = graph.node.create_client(Trigger, chain.service)
    graph.wait(client.service_is_ready, "the service")
    calls = [client.call_async(Trigger.Request())]

    def killed():
        if calls[-1].done():  # the save was quicker than the look at the folder
            calls.append(client.call_async(Trigger.Request()))
        return process.poll() is not None

    graph.wait(killed, "the kill", 300)
    assert yaml.safe_load(chain.file.read_text()).keys() == before.keys()
    chain.restart(chain.saver)
    chain.prepare()
    chain.works()
    # Until its lease ends, the killed node passes for a server, so a first request may go to it alone.
    calls.clear()
    timer = graph.node.create_timer(0.5, lambda: calls.append(client.call_async(Trigger.Request())))
    graph.wait(lambda: any(call.done() for call in calls), "the new node", 300)
    graph.node.destroy_timer(timer)
    graph.wait(lambda: chain.call().success, "a calibration", 120)


def test_a_truncated_file_is_named_and_does_not_replace_the_last_good_one(chain):
    assert chain.call().success
    previous, whole = chain.file.with_suffix(".previous.yaml"), chain.file.read_bytes()
    good = previous.read_bytes()
    chain.file.write_bytes(whole[: len(whole) // 2])
    if chain.name in ("overhead", "omni"):
        chain.complains(str(chain.file), str(previous))
        chain.works()
    reply = chain.call()
    assert reply.success, reply.message
    assert previous.read_bytes() == good
    assert yaml.safe_load(chain.file.read_text()).keys() == yaml.safe_load(whole).keys()
