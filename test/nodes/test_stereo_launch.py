"""The installed stereo launch file under the real `ros2` tools."""

import os
import signal
import subprocess

import pytest

from robocal_ros.sim.flight import Flight

pytestmark = pytest.mark.distribution


def test_the_simulated_flight_reaches_tf_in_a_namespace(graph, tmp_path, monkeypatch):
    from tf2_msgs.msg import TFMessage

    monkeypatch.setenv("HOME", str(tmp_path))
    command = ["ros2", "launch", "robocal_ros", "stereo.launch.py", "source:=sim_flight", "namespace:=lab"]
    launch = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        transforms = graph.collect(TFMessage, "/tf")
        graph.wait(lambda: transforms, "TF", 300)
        (first,) = transforms[0].transforms
        assert (first.header.frame_id, first.child_frame_id) == ("world", "lab/target_position")
        assert first.transform.translation.z == pytest.approx(Flight().pose(0)[2, 3], abs=0.31)
    finally:
        os.killpg(launch.pid, signal.SIGINT)
        launch.wait(30)
