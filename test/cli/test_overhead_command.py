import json
import subprocess
import sys

import cv2
import numpy as np
import pytest

from robocal_ros.files.camera_file import write_camera
from robocal_ros.files.pictures import write_picture
from robocal_ros.sim.overhead import OverheadScene, hanging_camera
from test.support.in_process import run_here


@pytest.fixture(scope="module")
def scene():
    return OverheadScene(hanging_camera(800, 600, above=4.0), robots=4)


@pytest.fixture
def folder(tmp_path, scene, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_camera(tmp_path / "camera.yaml", scene.camera)
    write_camera(tmp_path / "other.yaml", hanging_camera())
    for time in (2, 10):
        write_picture(tmp_path / f"frames/{time}.png", scene.shot(time).frame.pixels)
    return tmp_path


def test_json_has_each_frames_own_detections_in_order(robocal, folder, scene):
    done = robocal(
        "overhead", "detect", "frames", "--bayer", "rggb", "--camera", "camera.yaml", "--json", "--repeat", 3
    )
    frames = [json.loads(line) for line in done.stdout.splitlines()]
    assert [frame["source"] for frame in frames] == ["frames/2.png", "frames/10.png"]
    for frame, truth in zip(frames, (scene.truth(2), scene.truth(10)), strict=True):
        assert set(frame["balls"][0]) == {"u", "v", "x", "y", "confidence"}
        for robot, true in zip(frame["robots"], np.sort(truth[:-1], order=["kind", "id"]), strict=True):
            assert (robot["team"], robot["id"]) == (["blue", "yellow"][true["kind"] - 1], true["id"])
            for name, tolerance in {
                "x": 1e-3,
                "y": 1e-3,
                "u": 0.2,
                "v": 0.2,
                "yaw": 0.01,
                "image_heading": 0.01,
            }.items():
                assert robot[name] == pytest.approx(true[name], abs=tolerance)


def test_without_a_camera_field_poses_are_null(folder):
    robot = json.loads(run_here("overhead", "detect", "frames/2.png", "--bayer", "rggb", "--json").stdout)["robots"][0]
    assert (robot["x"], robot["y"], robot["yaw"]) == (None, None, None)


def test_pictures_and_the_venue_are_written_on_request(folder):
    options = "overhead", "detect", "frames", "--bayer", "rggb", "--camera", "camera.yaml", "--field", "ssl_div_b"
    assert "4 robots, 1 balls" in run_here(*options, "--annotate", "drawn", "--save-venue", "venue.yaml").stdout
    assert [cv2.imread(str(path)).shape for path in (folder / "drawn").iterdir()] == [(600, 800, 3)] * 2
    assert "4 robots, 1 balls" in run_here(*options, "--venue", "venue.yaml", "--adapt", "false").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.png"], "missing.png: no such file"),
        (["frames"], "--bayer"),
        (["frames", "--bayer", "rggb", "--camera", "other.yaml"], "is for 2448x2048"),
        (["frames", "--field", "ssl_div_c"], "ssl_div_b"),
        (["out.png"], "is one of the inputs"),
    ],
)
def test_a_failure_is_one_line_and_leaves_no_file(robocal, folder, arguments, cause):
    done = robocal("overhead", "detect", *arguments, "--annotate", "out.png")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr
    assert not (folder / "out.png").exists()


@pytest.mark.parametrize("option", [["--blue-height", "15"], ["--bayer", "rgb"], ["--repeat", "0"], ["--metric", "x"]])
def test_wrong_usage_is_status_2(folder, option):
    assert run_here("overhead", "detect", "frames", *option).returncode == 2


@pytest.mark.parametrize(("wanted", "also"), [("", ""), ("[]", "pydantic")])
def test_help_loads_no_heavy_library_and_no_ros(wanted, also):
    heavy = {"numpy", "numba", "cv2", "scipy", "rclpy", also}
    code = f"import sys, robocal_ros.cli.main as m; m.command_tree({wanted}); print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
