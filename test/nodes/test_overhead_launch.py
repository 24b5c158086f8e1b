"""The installed package under the real `ros2` tools."""

import os
import signal
import subprocess
from contextlib import suppress

import pytest
import yaml

from robocal_ros.files.camera_file import write_camera
from robocal_ros.files.pictures import write_picture
from robocal_ros.sim.overhead import OverheadScene, hanging_camera

pytestmark = pytest.mark.distribution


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
    command = ["ros2", "launch", "robocal_ros", "overhead.launch.py", *(f"{k}:={v}" for k, v in arguments.items())]
    with (tmp_path / "log.txt").open("w") as log:
        launch = subprocess.Popen(command, stdout=log, stderr=log, stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        transforms = graph.collect(TFMessage, "/tf")
        graph.wait(lambda: transforms, "TF", 300)
        places = {one.child_frame_id: one.transform.translation for one in transforms[0].transforms}
        place = places[f"{namespace}/blue_{truth['id'][0]}".lstrip("/")]
        assert (len(places), place.x, place.y) == pytest.approx((5, truth["x"][0], truth["y"][0]), abs=1e-3)

        node, patiently = f"{namespace}/pattern_localizer", ("--no-daemon", "--spin-time", "3")
        assert "area" in ros2("param", "get", *patiently, node, "weights")
        assert "successful" in ros2("param", "set", *patiently, node, "blue_height", "0.1")
        echoed = ros2("topic", "echo", "--no-daemon", "--once", f"{namespace}/poses", "geometry_msgs/msg/PoseArray")
        assert next(yaml.safe_load_all(echoed))["poses"][0]["position"]["z"] == pytest.approx(0.1)
        assert "success=True" in ros2("service", "call", f"{namespace}/segmenter/save", "std_srvs/srv/Trigger")
        assert (tmp_path / "venue.yaml").exists()

        os.killpg(launch.pid, signal.SIGINT)  # as Ctrl-C in a terminal does
        assert launch.wait(30) == 0
        assert (tmp_path / "log.txt").read_text().count("process has finished cleanly") == 3
    finally:
        with suppress(ProcessLookupError):
            os.killpg(launch.pid, signal.SIGKILL)
