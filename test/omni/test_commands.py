import io
import json

import cv2
import numpy as np
import pytest

from robocal_ros.errors import FileError
from robocal_ros.files.saving import write_calibration
from robocal_ros.omni.calibration.ground_table import write_ground_table
from robocal_ros.omni.calibration.result import read_calibration
from test.support.in_process import run_here

FIELD = "--field", "msl_12x8"


@pytest.fixture
def saved(calibration, tmp_path):
    write_calibration(tmp_path / "saved.yaml", calibration, {})
    return tmp_path / "saved.yaml"


def test_calibrate_writes_the_file_its_pictures_and_keeps_the_last(picture, calibration, tmp_path):
    out = tmp_path / "robot.yaml"
    out.write_text("the last one")
    result = run_here("omni", "calibrate", picture, *FIELD, "--pose=3.4,-1.4,0.5", "--out", out, "--json")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["x"] == pytest.approx(3.4, abs=0.02)
    np.testing.assert_allclose(read_calibration(out).mirror.profile, calibration.mirror.profile, atol=1e-4)
    assert (tmp_path / "robot.previous.yaml").read_text() == "the last one"
    assert cv2.imread(str(tmp_path / "robot.overlay.png")).shape == (480, 640, 3)
    assert cv2.imread(str(tmp_path / "robot.ground_view.png")).mean() > 30


def test_calibrate_takes_a_pose_for_each_image(picture, scene, tmp_path):
    cv2.imwrite(str(tmp_path / "frame2.png"), scene.render(np.array([-0.5, 0.6, 2.0])))
    poses = "--pose=3.4,-1.4,0.5", "--pose=-0.5,0.6,2"
    result = run_here("omni", "calibrate", tmp_path, *FIELD, *poses, "--out", tmp_path / "two.yaml", "--json")
    assert len(json.loads(result.stdout)["poses"]) == 2


def test_a_refusal_is_one_line_and_changes_nothing(robocal, picture, saved, tmp_path):
    """In a process of its own, so that what the libraries print counts too."""
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = robocal("omni", "calibrate", picture, *FIELD, "--pose=0,2,0.5", "--out", saved)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_calibrate_does_not_write_over_the_field_file(picture, tmp_path):
    field = tmp_path / "field.yaml"
    field.write_text("length: 12")
    result = run_here("omni", "calibrate", picture, "--field", field, "--pose=3.4,-1.4,0.5", "--out", field)
    assert (result.returncode, "write the output somewhere else" in result.stderr) == (1, True)


@pytest.mark.parametrize("pose", ["1,2", "1,2,90", "a,b,c", "nan,0,0"])
def test_a_malformed_pose_is_wrong_usage(picture, pose, tmp_path):
    assert run_here("omni", "calibrate", picture, *FIELD, f"--pose={pose}", "--out", tmp_path / "x").returncode == 2


def test_project_prints_a_row_for_each_pixel(saved, case, tmp_path):
    (tmp_path / "pixels.csv").write_text("name,v,u\nfloor,{1},{0}\nceiling,0,0\n".format(*case.pixels[50]))
    result = run_here("omni", "project", saved, tmp_path / "pixels.csv")
    assert result.stdout.startswith("x,y\n")
    found = np.loadtxt(io.StringIO(result.stdout), delimiter=",", skiprows=1)
    np.testing.assert_allclose(found, [case.ground[50], [np.nan, np.nan]], atol=0.02)


def test_locate_says_whether_the_pose_is_open(picture, saved, case):
    command = "omni", "locate", picture, "--calibration", saved, *FIELD
    assert "symmetry" in run_here(*command).stdout
    found = json.loads(run_here(*command, "--near=3,-1,0", "--json").stdout)
    np.testing.assert_allclose([found["x"], found["y"], found["yaw"]], case.pose, atol=0.03)
    assert not found["ambiguous"]
    cv2.imwrite(str(picture), case.bgr[::2, ::2])
    result = run_here(*command)
    assert (result.returncode, "calibration is for 640x480" in result.stderr) == (1, True)


def test_every_form_of_the_ground_table_agrees_with_the_mapping(saved, calibration, tmp_path):
    assert run_here("omni", "export", saved, "--out", tmp_path / "table.npy").returncode == 0
    table = np.load(tmp_path / "table.npy")
    np.testing.assert_allclose(table[100, 400], calibration.mapping.to_ground(np.array([[400.0, 100]]))[0], rtol=1e-6)
    for name in ("table.bin", "table.csv"):
        write_ground_table(tmp_path / name, calibration)
    np.testing.assert_array_equal(np.fromfile(tmp_path / "table.bin", "<f4"), table.ravel())
    row = (tmp_path / "table.csv").read_text().splitlines()[1 + 100 * 640 + 400]
    np.testing.assert_allclose(np.array(row.split(","), float), [400, 100, *table[100, 400]], atol=1e-4)


def test_a_damaged_or_newer_file_is_refused(saved):
    text = saved.read_text()
    for changed, reason in ((text.replace("version: 1", "version: 2"), "format_version"), (text[:900], "YAML")):
        saved.write_text(changed)
        with pytest.raises(FileError, match=reason):
            read_calibration(saved)
