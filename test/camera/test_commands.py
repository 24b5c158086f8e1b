import json
import shutil

import cv2
import numpy as np
import pytest
import yaml
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from robocal_ros.sim.camera import BASELINE, TARGET, CameraScene, stereo_lenses
from test.support.in_process import run_here

VIEWS = 8
FOCAL = [lens.matrix[0, 0] for lens in stereo_lenses(640, 480)]


@pytest.fixture(scope="module")
def images():
    scenes = {side: CameraScene(side) for side in ("left", "right")}
    return {side: [s.shot(stop * s.period).frame.pixels for stop in range(VIEWS)] for side, s in scenes.items()}


@pytest.fixture
def folder(images, tmp_path):
    folder = tmp_path / "prises de vue été"
    folder.mkdir()
    for side, greys in images.items():
        for number, grey in enumerate(greys, 5):
            (folder / f"{side}{number}.png").write_bytes(cv2.imencode(".png", grey)[1].tobytes())
    return folder


def result_of(process):
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def test_calibrate_skips_a_bad_picture_keeps_the_old_file_and_check_judges_it(folder, tmp_path):
    out = tmp_path / "front.yaml"
    out.write_text("old")
    (folder / "left99.png").write_text("not a picture")
    done = run_here("camera", "calibrate", *folder.glob("left*"), "--target", TARGET, "--out", out, "--json")
    assert result_of(done)["views"] == VIEWS
    assert "left99.png" in done.stderr
    file = yaml.safe_load(out.read_text())
    assert file["camera_matrix"]["data"][0] == pytest.approx(FOCAL[0], abs=0.3)
    assert (file["distortion_model"], file["image_width"], file["camera_name"]) == ("plumb_bob", 640, "front")
    assert (tmp_path / "front.previous.yaml").read_text() == "old"
    assert cv2.imread(str(tmp_path / "front.report.png")).std() > 20

    (folder / "left0.png").write_text("nor is the first")
    assert result_of(run_here("camera", "check", out, folder / "left*", "--target", TARGET, "--json"))["error"] < 0.05
    other = run_here("camera", "check", out, folder / "right*", "--target", TARGET)
    assert (other.returncode, "does not fit" in other.stderr) == (1, True)
    out.write_text(yaml.safe_dump(file | {"image_width": 1280}))
    assert "is for 1280x480" in run_here("camera", "check", out, folder / "left*", "--target", TARGET).stderr


def test_a_video(robocal, images, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "board.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (640, 480), False)
    for grey in images["left"]:
        for frame in (cv2.blur(grey, (9, 1)), grey, grey):
            video.write(frame)
    video.release()
    out = tmp_path / "camera.yaml"
    found = result_of(
        robocal("camera", "calibrate", tmp_path / "board.avi", "--target", TARGET, "--out", out, "--json")
    )
    assert found["views"] == VIEWS
    assert found["parameters"]["fx"] == pytest.approx(FOCAL[0], abs=0.5)


def test_a_pair_from_pictures_of_which_one_is_missing(folder, tmp_path):
    (folder / "right7.png").unlink()
    sources, out = (folder / "left*", folder / "right*"), tmp_path / "pair.yaml"
    found = result_of(run_here("camera", "stereo", *sources, "--target", TARGET, "--out", out, "--json"))
    assert [camera["views"] for camera in found["cameras"]] == [VIEWS - 1] * 2
    left, right = (yaml.safe_load(tmp_path.joinpath(f"pair.{s}.yaml").read_text()) for s in ("left", "right"))
    p = right["projection_matrix"]["data"]
    assert -p[3] / p[0] == pytest.approx(BASELINE, abs=1e-4)
    assert left["projection_matrix"]["data"] == [*p[:3], 0, *p[4:]]


def test_a_pair_from_one_bag_is_paired_by_its_stamps(images, tmp_path):
    store = get_typestore(Stores.ROS2_JAZZY)
    image, header, time = (
        store.types[n] for n in ("sensor_msgs/msg/Image", "std_msgs/msg/Header", "builtin_interfaces/msg/Time")
    )
    with Writer(tmp_path / "bag", version=8) as bag:
        for side, greys in images.items():
            connection = bag.add_connection(f"/{side}", image.__msgtype__, typestore=store)
            for second, grey in list(enumerate(greys, 1))[side == "right" :]:
                message = image(
                    header(time(second, 5_000_000 * (side == "right")), side), 480, 640, "mono8", 0, 640, grey.ravel()
                )
                bag.write(connection, second * 10**9, store.serialize_cdr(message, image.__msgtype__))
    arguments = (
        "camera",
        "stereo",
        tmp_path / "bag",
        "--topic",
        "left,right",
        "--target",
        TARGET,
        "--out",
        tmp_path / "o",
    )
    assert result_of(run_here(*arguments, "--json"))["baselines"] == [pytest.approx(BASELINE, abs=1e-4)]
    assert "stamped within 0.001 s" in run_here(*arguments, "--max-skew", "0.001").stderr


def _shrink_one(folder):
    path = folder / "left9.png"
    small = cv2.resize(cv2.imdecode(np.fromfile(path, np.uint8), 0), (480, 360))
    path.write_bytes(cv2.imencode(".png", small)[1].tobytes())


def _repeat_one(folder):
    for path in sorted(folder.glob("left*"))[1:]:
        shutil.copy(min(folder.glob("left*")), path)


@pytest.mark.parametrize(
    ("spoil", "pattern", "target", "cause"),
    [
        (None, "left1[01]*", TARGET, "too few views"),
        (_repeat_one, "left*", TARGET, "one angle"),
        (_shrink_one, "left*", TARGET, "left9.png is 480x360"),
        (None, "left*", "chessboard:10x7:0.025", "chessboard:9x6:0.025 fits"),
        (None, "left*", "chessboard:7x5:0.025", "chessboard:9x6:0.025 fits"),
        (None, "nothing*", TARGET, "no such file"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(folder, tmp_path, spoil, pattern, target, cause):
    if spoil:
        spoil(folder)
    done = run_here("camera", "calibrate", folder / pattern, "--target", target, "--out", tmp_path / "out" / "c.yaml")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_printable_target_and_a_mistyped_one(tmp_path):
    assert run_here("camera", "target", TARGET, "--out", tmp_path / "board.pdf").returncode == 0
    assert (tmp_path / "board.pdf").read_bytes().startswith(b"%PDF")
    assert run_here("camera", "target", "chess:9x6", "--out", tmp_path / "other.pdf").returncode == 2
