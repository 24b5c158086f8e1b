import numpy as np
import pytest

from robocal_ros.errors import FileError
from robocal_ros.files.documents import read_field


def test_outer_edges_move_every_line_inwards_by_half_its_width():
    field = read_field("msl_12x8")
    assert field.corner == (5.95, 3.95)
    assert [4.525, -2.475, 4.525, 2.475, 0.05] in field.straight_lines().round(6).tolist()
    np.testing.assert_allclose(field.circular_lines()[0, :3], [0, 0, 0.975])
    np.testing.assert_allclose(field.spots(), [[-4, 0], [4, 0]])


@pytest.mark.parametrize("name", ["msl_12x8", "msl_18x12", "msl_22x14", "ssl_div_a", "ssl_div_b"])
def test_built_in_fields_are_symmetric_and_within_their_size(name):
    field = read_field(name)
    points = np.vstack(field.polylines(0.1))
    assert (np.abs(points) <= np.array([field.length, field.width]) / 2 + 1e-9).all()
    assert np.linalg.norm(points[:, None] + points, axis=2).min(axis=1).max() < 0.06


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("length: 18000\nwidth: 12000\nline_width: 125", "length"),
        ("length: 18\nwidth: 12\nline_width: 12", "metres"),
        ("length: 18\nwidth: 12\nline_width: 0.1\npenalty_area: {depth: 2, width: 65}", "does not fit"),
        ("length: 18\nwidth: 12\nline_width: 0.1\ncenter_circle_radius: 2", "spelling"),
        ("length: 9\nwidth: 6\nline_width: 0.01\ncentre_circle_radius: 50", "does not fit"),
        ("length: 9\nwidth: 6\nline_width: 0.01\narcs: [{centre: [0, 0], radius: 1, start: 90, end: 270}]", "radians"),
        ("length: 9\nwidth: 6\nline_width: 0.01\nlines: [{start: [1, 0], end: [1, 0]}]", "away from its start"),
    ],
)
def test_a_mistyped_field_is_refused(tmp_path, text, reason):
    (tmp_path / "field.yaml").write_text(text)
    with pytest.raises(FileError, match=reason):
        read_field(str(tmp_path / "field.yaml"))
