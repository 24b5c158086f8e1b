"""Every launch file of the installed package under the real `ros2 launch`."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from std_srvs.srv import Trigger

from robocal_ros.sim.camera import TARGET
from robocal_ros.sim.flight import flight_rig
from robocal_ros.stereo.rig import read_rig

PAIR = ["left:=/a/image", "right:=/b/image"]
LAUNCHES = {
    "overhead": (["source:=sim", "image:=/a/image"], {"segmenter", "pattern_localizer"}),
    "omni": (["source:=sim_omni", "image:=/a/image", "field:=msl_12x8", "pose:=[2.5, -1, 0.5]"], {"omni_calibrator"}),
    "camera": (
        ["source:=sim_camera_pair", "stereo:=true", f"target:={TARGET}", *PAIR],
        {"camera_calibrator"},
    ),
    "stereo": (["source:=sim_flight", *PAIR], {"left/segmenter", "right/segmenter", "stereo_positioner"}),
}


@pytest.mark.distribution
@pytest.mark.parametrize("name", LAUNCHES)
def test_frames_flow_in_a_namespace_on_remapped_topics(graph, tmp_path, monkeypatch, name):
    (arguments, busy), reports = LAUNCHES[name], graph.collect(DiagnosticArray, "/diagnostics")
    monkeypatch.setenv("HOME", str(tmp_path))
    graph.run("launch", ["ros2", "launch", "robocal_ros", f"{name}.launch.py", "namespace:=a/b", "rate:=5", *arguments])

    def working():
        return {s.name.removeprefix("/a/b/") for r in reports for s in r.status if float(s.values[0].value)}

    graph.wait(lambda: busy <= working(), "frames", 300)
    assert graph.node.count_publishers("/a/image") == 1
    assert "cannot start" not in graph.log("launch")


@pytest.mark.distribution
@pytest.mark.parametrize(("argument", "named"), [("feild:=msl_12x8", "'feild'"), ("rviz:=yes", "'rviz' is 'yes'")])
def test_a_misspelt_argument_is_named(graph, argument, named):
    command = ["ros2", "launch", "robocal_ros", "omni.launch.py", argument]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, named in done.stdout + done.stderr) == (1, True)


@pytest.mark.distribution
def test_a_simulated_run_neither_reads_nor_replaces_the_real_calibration(graph, tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    (tmp_path / "omni_calibration.yaml").write_text("the real one")
    graph.run("launch", ["ros2", "launch", "robocal_ros", "omni.launch.py", "rate:=2", *LAUNCHES["omni"][0]])
    graph.wait(lambda: f"no calibration in {tmp_path}/simulated.omni" in graph.log("launch"), "the localizer", 300)
    graph.wait(lambda: graph.call(Trigger, "omni_calibrator/calibrate").success, "a calibration", 300)
    assert (tmp_path / "omni_calibration.yaml").read_text() == "the real one"
    assert (tmp_path / "simulated.omni_calibration.yaml").exists()


def test_the_rig_that_is_launched_with_the_simulated_flight_is_the_simulators():
    stored = read_rig(Path(__file__).parents[2] / "config/sim_flight_rig.yaml")
    for camera, true in zip(stored.cameras, flight_rig().cameras, strict=True):
        assert camera.model_dump(exclude={"pose"}) == true.model_dump(exclude={"pose"})
        np.testing.assert_allclose(camera.pose.frame_from_camera, true.pose.frame_from_camera, atol=1e-9)
