import json

import cv2
import numpy as np
import pytest

from robocal_ros.files.camera_file import read_camera, write_camera
from robocal_ros.sim.overhead import OverheadScene, hanging_camera
from test.support.in_process import run_here


@pytest.fixture(scope="module")
def scene():
    return OverheadScene(hanging_camera(1280, 960, 0.0078), robots=6)


@pytest.fixture
def calibrate(scene, tmp_path):
    cv2.imwrite(str(tmp_path / "frame.png"), scene.shot(0).frame.pixels)
    common = "overhead", "calibrate", tmp_path / "frame.png", "--bayer", "rggb", "--out", tmp_path / "camera.yaml"
    return lambda *arguments: run_here(*common, *arguments)


def test_a_refusal_touches_nothing_and_a_result_keeps_the_previous_file(calibrate, scene, tmp_path):
    out = tmp_path / "camera.yaml"
    out.write_text("the last one")
    refused = calibrate("--field", "ssl_div_b")
    assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (1, "", 1)
    assert "--height" in refused.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["camera.yaml", "frame.png"]
    assert out.read_text() == "the last one"

    write_camera(tmp_path / "lens.yaml", scene.camera)
    result = json.loads(calibrate("--field", "ssl_div_b", "--camera", tmp_path / "lens.yaml", "--json").stdout)
    assert result["lens"] == "given" and result["error"] < 0.5
    assert read_camera(out)[0].position == pytest.approx(scene.camera.position, abs=0.02)
    assert (tmp_path / "camera.previous.yaml").read_text() == "the last one"
    assert cv2.imread(str(tmp_path / "camera.overlay.png")).shape == (960, 1280, 3)


def test_a_lens_for_another_size_and_odd_corners_are_named(calibrate, tmp_path):
    write_camera(tmp_path / "lens.yaml", hanging_camera())
    assert "is for 2448x2048" in calibrate("--field", "ssl_div_b", "--camera", tmp_path / "lens.yaml").stderr
    odd = calibrate("--field", "ssl_div_b", "--corners", "1,2,3")
    assert odd.returncode == 2 and "eight numbers" in odd.stderr


def test_detect_places_rendered_robots_with_the_written_file(data, tmp_path):
    out, frames = tmp_path / "camera.yaml", json.loads((data / "rendered/ssl_truth.json").read_text())["frames"]
    options = "--bayer", "rggb", "--field", "ssl_div_b"
    run_here("overhead", "calibrate", data / "rendered/ssl_00.png", *options, "--height", 6.1, "--out", out)
    found = json.loads(
        run_here("overhead", "detect", data / "rendered/ssl_01.png", *options, "--camera", out, "--json").stdout
    )
    places = {(robot["team"], robot["id"]): complex(robot["x"], robot["y"]) for robot in found["robots"]}
    misses = [places[r["team"], r["id"]] - complex(r["x"], r["y"]) for r in frames["ssl_01.png"]["robots"]]
    assert np.sqrt(np.mean(np.abs(misses) ** 2)) < 0.002
