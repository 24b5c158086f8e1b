import numpy as np
import pytest

from robocal_ros.camera.targets.target import parse_target
from robocal_ros.errors import SettingError


@pytest.mark.parametrize(
    "text",
    [
        "chessboard:9x6:0.025",
        "circles:10x8:1",
        "acircles:4x11:0.02",
        "acircles:14x24:0.6:1.039",
        "charuco:5x7:0.04:0.03:4X4_50",
        "charuco:5x8:0.04:0.03:APRILTAG_36H11:legacy",
    ],
)
def test_a_target_gives_its_text_back(text):
    assert str(parse_target(text)) == text


def test_case_spaces_and_prefixes_are_forgiven():
    loose = " ChArUco : 5\N{MULTIPLICATION SIGN}8 : 4e-2 : .03 : dict_4x4_50 : Legacy"
    assert parse_target(loose) == parse_target("charuco:5X8:0.04:0.03:4X4_50:legacy")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "write one of"),
        ("checkers:9x6:0.025", "write one of"),
        ("chessboard:9x6", "chessboard:CxR:SQUARE"),
        ("circles:9x6:1:2", "circles:CxR:PITCH"),
        ("chessboard:9:0.025", "columns by rows"),
        ("chessboard:2x6:0.025", "3 to 64"),
        ("chessboard:9x999999:0.025", "3 to 64"),
        ("chessboard:9x6:25mm", "not a length"),
        ("chessboard:9x6:nan", "metres"),
        ("acircles:4x11:1:-1", "metres"),
        ("charuco:5x7:0.03:0.04:4X4_50", "smaller than the square"),
        ("charuco:5x7:0.04:0.03:9X9_50", "dictionary must be"),
        ("charuco:12x9:0.04:0.03:4X4_50", "54 markers"),
    ],
)
def test_a_wrong_target_is_refused_with_its_cause(text, cause):
    with pytest.raises(SettingError, match=cause):
        parse_target(text)


def test_points_are_in_opencvs_order():
    assert parse_target("chessboard:4x3:2").points[[1, 4]].tolist() == [[2, 0, 0], [0, 2, 0]]
    assert parse_target("acircles:3x5:2:3").points[[1, 3, 6]].tolist() == [[4, 0, 0], [2, 3, 0], [0, 6, 0]]
    assert parse_target("charuco:4x3:2:1:4X4_50").points[[0, 3, 5]].tolist() == [[2, 2, 0], [2, 4, 0], [6, 4, 0]]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("chessboard:9x6:1", 1),
        ("chessboard:8x6:1", 2),
        ("chessboard:7x5:1", 2),
        ("chessboard:5x5:1", 2),
        ("chessboard:6x6:1", 4),
        ("circles:9x6:1", 2),
        ("circles:7x7:1", 4),
        ("acircles:4x11:1", 1),
        ("acircles:14x24:0.6:1.039", 2),
        ("charuco:5x5:2:1:4X4_50", 1),
    ],
)
def test_turns_are_the_rotations_that_leave_a_board_unchanged(text, count):
    target = parse_target(text)
    points = (target.points - target.points.mean(axis=0))[:, :2] @ (1, 1j)
    assert len({tuple(turn) for turn in target.symmetries}) == count
    assert target.symmetries[0].tolist() == list(range(len(points)))
    for turn in target.symmetries:
        assert np.allclose(points[turn], points * points[turn[0]] / points[0])
