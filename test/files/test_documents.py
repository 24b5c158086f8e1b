import numpy as np
import pytest
import yaml

from robocal_ros.errors import FileError
from robocal_ros.files.camera_file import read_camera, write_camera
from robocal_ros.files.documents import read_field
from robocal_ros.files.storage import write_bytes
from robocal_ros.sim.overhead import hanging_camera

FIELD = "length: 9\nwidth: 6\nline_width: 1e-2\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_reads_alike_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "f.yaml").write_bytes(FIELD.replace("\n", "\r\n").encode(encoding))
    field = read_field(str(tmp_path / "f.yaml"))
    assert (field.length, field.width, field.line_width) == (9, 6, 0.01)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (FIELD + "widht: 5\n", "'widht' is not a known key"),
        (FIELD + "width: 5\n", "'width' is given twice.*line 4"),
        (FIELD.replace("9", "9000"), "'length' is 9000"),
        (FIELD + "goal:\n\tdepth: 1\n", r"line 5.*\\tdepth"),
        ("length: [9", "not valid YAML"),
        ("length: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("", "expected YAML"),
    ],
)
def test_a_bad_document_is_refused_in_one_line_with_its_name_and_cause(tmp_path, text, cause):
    (tmp_path / "f.yaml").write_text(text)
    with pytest.raises(FileError, match=f"f.yaml: .*{cause}") as caught:
        read_field(str(tmp_path / "f.yaml"))
    assert "\n" not in str(caught.value)


def test_an_unknown_name_lists_the_built_in_ones():
    with pytest.raises(FileError, match="ssl_div_a, ssl_div_b"):
        read_field("ssl_div_c")


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    write_bytes(tmp_path / "a", b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(FileError, match="No space left"):
        write_bytes(tmp_path / "a", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_camera_comes_back_from_its_file(tmp_path):
    camera = hanging_camera(slant=0.3)
    write_camera(tmp_path / "c.yaml", camera, "hall")
    again, frame_id = read_camera(tmp_path / "c.yaml")
    assert (again.width, again.height, frame_id) == (camera.width, camera.height, "hall")
    assert all(np.allclose(a, b) for a, b in zip((*again.lens, *again[3:]), (*camera.lens, *camera[3:]), strict=True))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"pose": None}, "'pose' is missing"),
        ({"pose": {"position": [0, 0, 6000], "orientation": [1, 0, 0, 0]}}, "in metres"),
        ({"pose": {"position": [0, 0, 6], "orientation": [0, 0, 0, 1]}}, "away from the floor"),
        ({"pose": {"position": [0, 0, 6], "orientation": [3.14, 0, 0, 0]}}, "unit quaternion"),
        ({"camera_matrix": {"data": [0] * 9}}, "is the camera calibrated"),
        ({"distortion_coefficients": {"data": [0.1] * 8}}, "must hold 5 numbers"),
    ],
)
def test_an_unusable_camera_file_is_refused(tmp_path, changes, cause):
    path = tmp_path / "c.yaml"
    write_camera(path, hanging_camera())
    path.write_text(yaml.safe_dump({k: v for k, v in (yaml.safe_load(path.read_text()) | changes).items() if v}))
    with pytest.raises(FileError, match=cause):
        read_camera(path)
