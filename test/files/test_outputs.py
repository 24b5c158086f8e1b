"""No output replaces an input or a file of another kind, and no picture of ours is read as a frame."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from robocal_ros.files.camera_file import CameraFile, write_camera
from robocal_ros.files.documents import write_document
from robocal_ros.files.drawings import write_drawing
from robocal_ros.files.pictures import read_picture, write_picture
from robocal_ros.files.sources import read_frames
from robocal_ros.omni.calibration.result import BEARINGS, Mirror, MirrorCalibration, MirrorReport
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping
from robocal_ros.sim.flight import flight_rig
from robocal_ros.sim.overhead import OverheadScene, hanging_camera
from test.support.in_process import run_here

DETECT = "overhead detect frames --bayer rggb"
CALIBRATE = "overhead calibrate frames --bayer rggb --field ssl_div_b --height 6"
BOARD = "--target chessboard:9x6:0.025"


@pytest.fixture(scope="module")
def scene():
    return OverheadScene(hanging_camera(1600, 1120, 0.0062), robots=4)


@pytest.fixture
def files(scene, tmp_path, monkeypatch):
    """A folder with one file of each kind. Gives a function that reads all of them."""
    monkeypatch.chdir(tmp_path)
    write_picture(Path("frames/1.png"), scene.shot(0).frame.pixels)
    write_camera(Path("camera.yaml"), scene.camera)
    write_document(Path("lens.yaml"), CameraFile.of("lens", (1600, 1120), scene.camera.lens))
    write_document(Path("rig.yaml"), flight_rig())
    write_document(Path("pair.right.yaml"), flight_rig())
    mirror = Mirror.of(Mapping((32.0, 24.0), 20.0, 0.7 - 0.6 * PROFILE_RADII**2))
    report = MirrorReport(method="x", poses=[], error=0, uncertainty=0, supported_range=(1, 6), explained=1)
    write_document(
        Path("mirror.yaml"),
        MirrorCalibration(image_size=(64, 48), report=report, mirror=mirror, clear_from=[0] * BEARINGS),
    )
    Path("cut_rig.yaml").write_bytes(Path("rig.yaml").read_bytes()[:400])
    Path("field.yaml").write_text("length: 9\nwidth: 6\nline_width: 0.01\n")
    Path("bodies.yaml").write_text("bodies: {drone: {markers: [{position: [0, 0, 0], color: 1}]}}")
    Path("params.yaml").write_text("/**:\n  ros__parameters:\n    height: 6.1\n")
    Path("pixels.csv").write_text("u,v,x,y\n31,20,1.5,0.2\n")
    Path("thesis.pdf").write_bytes(b"%PDF-1.4\n")
    np.save("flight.npy", np.zeros((4, 3)))
    Path("link.yaml").symlink_to("camera.yaml")
    return lambda: {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        f"{DETECT} --camera camera.yaml --save-venue camera.yaml",
        f"{DETECT} --camera camera.yaml --save-venue link.yaml",
        f"{DETECT} --save-venue camera.yaml",
        f"{DETECT} --save-venue frames/1.png",
        f"{DETECT} --annotate frames/1.png",
        f"{DETECT} --annotate frames",
        f"{DETECT} --annotate new.png --save-venue new.png",
        "overhead detect frames/*.png --bayer rggb --annotate frames/1.png",
        f"{CALIBRATE} --out frames/1.png",
        f"{CALIBRATE} --out field.yaml",
        f"{CALIBRATE} --out mirror.yaml",
        f"{CALIBRATE} --out params.yaml",
        f"{CALIBRATE} --out cut_rig.yaml",
        f"{CALIBRATE} --camera lens.yaml --out lens.yaml",
        "omni calibrate frames --field msl_12x8 --pose=1,1,0 --out camera.yaml",
        "omni export mirror.yaml --out pixels.csv",
        "omni export mirror.yaml --out flight.npy",
        f"camera calibrate frames {BOARD} --out rig.yaml",
        f"camera stereo frames other {BOARD} --out pair.yaml",
        "camera check lens.yaml --out bodies.yaml",
        "camera target chessboard:9x6:0.025 --out thesis.pdf",
        "stereo fit pixels.csv --out bodies.yaml",
        f"stereo board frames other {BOARD} --out camera.yaml",
        "stereo wand pixels.csv --length 0.5 --camera lens.yaml --camera lens.yaml --out mirror.yaml",
    ],
)
def test_a_slip_of_the_hand_is_refused_before_any_work_and_changes_no_file(files, command):
    before = files()
    done = run_here(*command.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "is one of the inputs" in done.stderr or "would replace a file which is not" in done.stderr
    assert files() == before


@pytest.mark.parametrize(
    "command",
    [
        f"{DETECT} --annotate result.jpg --save-venue venue.yaml",
        f"{DETECT} --annotate results",
        "omni export mirror.yaml --out table.csv",
        "omni export mirror.yaml --out table.npy",
        "omni export mirror.yaml --out table.bin",
        "camera check lens.yaml --out copy",
        "camera target chessboard:9x6:0.025 --out board.pdf",
        "camera target chessboard:9x6:0.025 --out board.svg",
    ],
)
def test_a_command_replaces_its_own_earlier_output(files, command):
    assert [run_here(*command.split()).returncode for _ in range(2)] == [0, 0]


def test_a_venue_and_a_calibration_can_be_brought_up_to_date_in_place(files):
    assert run_here(*f"{DETECT} --save-venue venue.yaml".split()).returncode == 0
    assert run_here(*f"{DETECT} --venue venue.yaml --save-venue venue.yaml".split()).returncode == 0
    assert run_here(*f"{CALIBRATE} --out camera.yaml".split()).returncode == 0
    assert run_here(*f"{CALIBRATE} --camera camera.yaml --out camera.yaml".split()).returncode == 0
    assert Path("venue.previous.yaml").exists()


def test_our_pictures_in_a_folder_of_frames_are_not_frames(files):
    assert run_here(*f"{CALIBRATE} --out frames/0.yaml".split()).returncode == 0
    for name in ("frames/a.png", "frames/b.jpg"):
        assert run_here(*f"{DETECT} --annotate {name}".split()).returncode == 0
    write_picture(Path("frames/old.report.png"), np.zeros((9, 9, 3), np.uint8))  # without the mark
    for source in ("frames", "frames/*.png"):
        out = run_here("overhead", "detect", source, "--bayer", "rggb", "--json").stdout
        assert [json.loads(line)["source"] for line in out.splitlines()] == ["frames/1.png"]
    assert len(list(read_frames(Path("frames/a.png")))) == 1


@pytest.mark.parametrize("name", ["a.png", "a.JPG"])
def test_the_mark_leaves_a_picture_valid(tmp_path, name):
    write_drawing(tmp_path / name, np.full((16, 16, 3), 200, np.uint8))
    assert (read_picture(tmp_path / name).pixels == 200).all()
    with Image.open(tmp_path / name) as picture:
        assert picture.info.get("Software") == "Drawn by robocal" or picture.info["comment"] == b"Drawn by robocal"
        picture.verify()
