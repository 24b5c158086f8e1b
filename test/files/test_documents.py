import numpy as np
import pytest
import yaml

from robocal_ros.errors import FileError
from robocal_ros.files.camera_file import read_camera, write_camera
from robocal_ros.files.documents import MAX_BYTES, read_field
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
        (FIELD.replace("6", "yes"), "'width' is 'yes'"),
        (FIELD.replace("6", "1:30"), "'width' is '1:30'"),
        (FIELD + "format_version: 2\nnew_key: 1", "'format_version' is 2.*update"),
        ("length: " + "[" * 100, "32 levels"),
        ("length:\n" + "- " * 200_000, "levels|depth"),
        ("length: &a [*a]", "limit"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), "limit"),
        ("#" * (MAX_BYTES + 1), "limit of 8 MiB"),
    ],
    ids=lambda text: text[-20:],
)
def test_a_bad_document_is_refused_in_one_line_with_its_name_and_cause(tmp_path, text, cause):
    (tmp_path / "f.yaml").write_text(text)
    with pytest.raises(FileError, match=f"f.yaml: .*{cause}") as caught:
        read_field(str(tmp_path / "f.yaml"))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("twelve", ["12", "12.", "012", "+12.0", "1.2e1", "1200E-2", "'12'"])
def test_a_number_is_read_however_it_is_typed(tmp_path, twelve):
    text = f"length: {twelve}\nwidth: &w 6\nline_width: .1\nmarks: [[\N{MINUS SIGN}1.5, *w]]"
    (tmp_path / "f.yaml").write_bytes(text.encode())
    field = read_field(str(tmp_path / "f.yaml"))
    assert (field.length, field.line_width, field.marks) == (12, 0.1, ((-1.5, 6),))


@pytest.mark.parametrize("first", ["%YAML:1.0", "%YAML:1.0 # for OpenCV\n---", "%YAML 1.2\n---", "# hall\n%YAML:1.0"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_document_may_open_as_opencv_wants_it(tmp_path, first, encoding):
    (tmp_path / "f.yaml").write_text(f"{first}\n{FIELD}", encoding)
    assert read_field(str(tmp_path / "f.yaml")).length == 9


def test_our_file_may_be_edited_and_hold_other_programs_keys(tmp_path):
    write_camera(path := tmp_path / "c.yaml", hanging_camera())
    text = path.read_text().replace("frame_id: field", "frame_id: hall").replace("camera_name", "camera_model")
    path.write_bytes((text + "binning_x: 0\n").replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_camera(path)[1] == "hall"


def test_an_unknown_name_lists_the_built_in_ones():
    with pytest.raises(FileError, match="ssl_div_a, ssl_div_b"):
        read_field("ssl_div_c")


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
        ({"pose": None, "psoe": 1}, "'psoe' is not a known key .is it 'pose'"),
        ({"distortion_model": None, "distorsion_model": "equidistant"}, "'distorsion_model' is not a known key"),
        ({"pose": {"position": [0, 0, 6000], "orientation": [1, 0, 0, 0]}}, "in metres"),
        ({"pose": {"position": [0, 0, 6], "orientation": [0, 0, 0, 1]}}, "away from the floor"),
        ({"pose": {"position": [0, 0, 6], "orientation": [3.14, 0, 0, 0]}}, "unit quaternion"),
        ({"camera_matrix": {"data": [0] * 9}}, "is the camera calibrated"),
        ({"distortion_coefficients": {"data": [0.1] * 6}}, "must hold 5 numbers"),
    ],
)
def test_an_unusable_camera_file_is_refused(tmp_path, changes, cause):
    path = tmp_path / "c.yaml"
    write_camera(path, hanging_camera())
    path.write_text(yaml.safe_dump({k: v for k, v in (yaml.safe_load(path.read_text()) | changes).items() if v}))
    with pytest.raises(FileError, match=cause):
        read_camera(path)
