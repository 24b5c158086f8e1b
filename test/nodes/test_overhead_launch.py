"""The installed package under the real `ros2` tools."""

import os
import re
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress

import pytest
import yaml

from robocal_ros.files.camera_file import write_camera
from robocal_ros.files.pictures import write_picture
from robocal_ros.overhead.league.schema import TrackerWrapper, Wrapper
from robocal_ros.sim.overhead import OverheadScene, hanging_camera

pytestmark = pytest.mark.distribution


@contextmanager
def launched(log, file, **arguments):
    command = ["ros2", "launch", "robocal_ros", file, *(f"{key}:={value}" for key, value in arguments.items())]
    with log.open("w") as stream:
        launch = subprocess.Popen(
            command, stdout=stream, stderr=stream, stdin=subprocess.DEVNULL, start_new_session=True
        )
    try:
        yield
        os.killpg(launch.pid, signal.SIGINT)  # as Ctrl-C in a terminal does
        assert launch.wait(30) == 0
    finally:
        with suppress(ProcessLookupError):
            os.killpg(launch.pid, signal.SIGKILL)


def ended(log):
    return sorted(re.findall(r"\[(\w+)-\d+\]: process has finished cleanly", log.read_text()))


def ros2(*arguments):
    return subprocess.run(["ros2", *arguments], capture_output=True, text=True, timeout=120, check=True).stdout


@pytest.mark.parametrize("namespace", ["", "/north"])
def test_launch_echo_set_call_and_tf(graph, tmp_path, namespace):
    from tf2_msgs.msg import TFMessage

    scene = OverheadScene(hanging_camera(800, 600, above=4.0), robots=4)
    frame, truth = scene.shot(0)
    write_picture(tmp_path / "raw frame.png", frame.pixels)
    write_camera(tmp_path / "camera.yaml", scene.camera)
    (tmp_path / "own.yaml").write_text("/**/pattern_localizer: {ros__parameters: {weights: area}}")
    arguments = {
        "source": tmp_path / "raw frame.png",
        "bayer": "rggb",
        "camera_file": tmp_path / "camera.yaml",
        "venue_file": tmp_path / "venue.yaml",
        "params_file": tmp_path / "own.yaml",
        "field": "ssl_div_b",
        **({"namespace": namespace, "image": "/basler/image"} if namespace else {}),
    }
    with launched(tmp_path / "log.txt", "overhead.launch.py", **arguments):
        transforms = graph.collect(TFMessage, "/tf")
        graph.wait(lambda: transforms and len(transforms[-1].transforms) == 5, "TF", 300)
        places = {one.child_frame_id: one.transform.translation for one in transforms[-1].transforms}
        place = places[f"{namespace}/blue_{truth['id'][0]}".lstrip("/")]
        assert (len(places), place.x, place.y) == pytest.approx((5, truth["x"][0], truth["y"][0]), abs=1e-3)

        node, patiently = f"{namespace}/pattern_localizer", ("--no-daemon", "--spin-time", "3")
        assert "area" in ros2("param", "get", *patiently, node, "weights")
        assert "successful" in ros2("param", "set", *patiently, node, "blue_height", "0.1")
        echoed = ros2("topic", "echo", "--no-daemon", "--once", f"{namespace}/poses", "geometry_msgs/msg/PoseArray")
        assert next(yaml.safe_load_all(echoed))["poses"][0]["position"]["z"] == pytest.approx(0.1)
        assert "success=True" in ros2("service", "call", f"{namespace}/segmenter/save", "std_srvs/srv/Trigger")
        assert (tmp_path / "venue.yaml").exists()
        transforms.clear()
        graph.wait(lambda: len(transforms) > 30, "more TF")
        stamps = [(one.transforms[0].header.stamp.sec, one.transforms[0].header.stamp.nanosec) for one in transforms]
        assert len(set(stamps[-10:])) == 10  # the tracker alone publishes these frames
    assert ended(tmp_path / "log.txt") == ["overhead_calibrator", "pattern_localizer", "player", "segmenter", "tracker"]


def test_a_camera_host_and_a_tracker_host_reach_league_software(graph, tmp_path):
    scene = OverheadScene(hanging_camera(800, 600, above=4.0), robots=4)
    write_picture(tmp_path / "raw.png", scene.shot(0).frame.pixels)
    write_camera(tmp_path / "camera.yaml", scene.camera)
    camera = {"source": tmp_path / "raw.png", "bayer": "rggb", "camera_file": tmp_path / "camera.yaml"}
    camera |= {"namespace": "east", "camera_id": 12, "tracker": "false", "height": 4, "part": "-x"}
    with (
        socket.socket(type=socket.SOCK_DGRAM) as vision,
        socket.socket(type=socket.SOCK_DGRAM) as tracked,
        launched(tmp_path / "camera.txt", "overhead.launch.py", **camera),
    ):
        for client in (vision, tracked):
            client.bind(("127.0.0.1", 0))
            client.settimeout(300)
        ports = {"port": vision.getsockname()[1], "tracked_port": tracked.getsockname()[1]}
        with launched(tmp_path / "hub.txt", "tracker.launch.py", cameras="east,west", address="127.0.0.1", **ports):
            assert Wrapper.FromString(vision.recv(4096)).detection.camera_id == 12
            assert any(TrackerWrapper.FromString(tracked.recv(4096)).tracked_frame.robots for _ in range(100))
        patiently = "--no-daemon", "--spin-time", "3"
        assert "-x" in ros2("param", "get", *patiently, "/east/overhead_calibrator", "part")
    assert ended(tmp_path / "camera.txt") == ["overhead_calibrator", "pattern_localizer", "player", "segmenter"]
    assert ended(tmp_path / "hub.txt") == ["league_bridge", "tracker"]
