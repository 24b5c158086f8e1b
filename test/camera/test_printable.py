import shutil
import subprocess

import cv2
import numpy as np
import pytest

from robocal_ros.camera.targets.artwork import draw_target
from robocal_ros.camera.targets.find import find_target
from robocal_ros.camera.targets.printable import PAPERS, write_printable
from robocal_ros.camera.targets.target import parse_target
from robocal_ros.errors import FileError, SettingError

needs_markers = pytest.mark.skipif(not hasattr(cv2, "aruco"), reason="this OpenCV has no marker dictionaries")
BOARDS = [
    ("chessboard:9x6:0.025", {}, "A4"),
    ("circles:11x9:0.02", {"inverted": True, "marked": True}, "A4"),
    ("acircles:4x11:0.02:0.025", {}, "A3"),
    pytest.param("charuco:7x6:0.04:0.03:5X5_100:legacy", {}, "A3", marks=needs_markers),
]


@pytest.mark.skipif(not shutil.which("pdftoppm"), reason="needs pdftoppm")
@pytest.mark.parametrize(("text", "options", "paper"), BOARDS)
def test_the_page_is_at_true_scale(tmp_path, text, options, paper):
    target, per_metre = parse_target(text), 10_000
    assert write_printable(tmp_path / "board.pdf", target, **options) == paper
    subprocess.run(["pdftoppm", "-r", "254", "-gray", "-singlefile", "board.pdf", "page"], cwd=tmp_path, check=True)
    page = cv2.imread(str(tmp_path / "page.pgm"), cv2.IMREAD_GRAYSCALE)
    assert page.shape[::-1] == pytest.approx(np.multiply(PAPERS[paper], per_metre), abs=1.1)
    ids, pixels = find_target(page, target)
    assert len(ids) == len(target.points)
    along, down, _ = np.linalg.lstsq(target.points + np.array([0, 0, 1]), pixels, rcond=None)[0] / per_metre
    assert abs(along) == pytest.approx(1, abs=5e-4)
    assert down == pytest.approx(1j * along, abs=5e-4)


@needs_markers
@pytest.mark.parametrize("layout", ["", ":legacy"])
@pytest.mark.parametrize(("columns", "rows"), [(5, 4), (4, 6), (4, 5)])
def test_a_charuco_board_is_opencvs(columns, rows, layout):
    codes = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    size = 80 * columns, 80 * rows
    if hasattr(cv2.aruco, "CharucoDetector"):
        board = cv2.aruco.CharucoBoard((columns, rows), 80, 60, codes)
        board.setLegacyPattern(bool(layout))
        expected = board.generateImage(size)
    elif not layout:
        expected = cv2.aruco.CharucoBoard_create(columns, rows, 80, 60, codes).draw(size)
    else:
        pytest.skip("this OpenCV cannot draw the legacy layout")
    drawn = draw_target(parse_target(f"charuco:{columns}x{rows}:80:60:4X4_50{layout}"), 1)
    assert np.array_equal(drawn[40:-40, 40:-40], expected)


@pytest.mark.parametrize(("text", "flags"), [("circles:5x4:1", 1), ("acircles:4x11:1", 2)])
def test_opencv_finds_a_drawn_grid_of_circles(text, flags):
    target = parse_target(text)
    assert cv2.findCirclesGrid(draw_target(target, 40), (target.columns, target.rows), flags=flags)[0]


@pytest.mark.parametrize(
    ("name", "text", "options", "error", "cause"),
    [
        ("board.docx", "chessboard:9x6:0.025", {}, FileError, r"\.pdf"),
        ("board.pdf", "chessboard:9x6:25", {}, SettingError, "too large for A0"),
        ("board.pdf", "chessboard:9x6:0.04", {"paper": "a4"}, SettingError, "too large for A4"),
        ("board.pdf", "chessboard:9x6:0.02", {"paper": "B9"}, SettingError, "unknown paper"),
        ("board.pdf", "chessboard:9x6:0.02", {"inverted": True}, SettingError, "only circles"),
    ],
)
def test_what_cannot_be_printed_is_refused(tmp_path, name, text, options, error, cause):
    with pytest.raises(error, match=cause):
        write_printable(tmp_path / name, parse_target(text), **options)
    assert not list(tmp_path.iterdir())
