"""Images of the most extreme sizes that are permitted give a result or a refusal of one line, never a traceback."""

import cv2
import numpy as np
import pytest

from robocal_ros.files.pictures import read_picture
from robocal_ros.files.saving import write_calibration
from robocal_ros.stereo.segmenter import MarkerSegmenter
from test.support.in_process import run_here

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")  # NumPy would print them before the one line

SIZES = [(8192, 8), (8, 8192), (8, 8), (9, 11), (8191, 33), (47, 2049)]


def carpet_with_lines(width, height):
    bgr = np.full((height, width, 3), (50, 110, 40), np.uint8)
    bgr[:, 20::40] = bgr[20::40] = 230
    return cv2.GaussianBlur(bgr, (0, 0), 0.7)


def speck_of_carpet(width, height):
    """Too few pixels to learn a spread of colours from."""
    bgr = np.zeros((height, width, 3), np.uint8)
    bgr[height // 2 - 1 : height // 2 + 2, width // 2 - 2 : width // 2 + 3] = 50, 110, 40
    return bgr


def strip_of_carpet(width, height):
    """Only in the last rows, which have no rows below them to measure the grain against."""
    bgr = np.zeros((height, width, 3), np.uint8)
    bgr[-3:] = 50, 110, 40
    return bgr


CONTENTS = {
    "noise": lambda width, height: np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8),
    "lines": carpet_with_lines,
    "speck": speck_of_carpet,
    "strip": strip_of_carpet,
}


@pytest.fixture(params=SIZES, ids="{0[0]}x{0[1]}".format)
def size(request):
    return request.param


@pytest.fixture(params=CONTENTS)
def picture(request, size, tmp_path):
    cv2.imwrite(str(tmp_path / "frame.png"), CONTENTS[request.param](*size))
    return tmp_path / "frame.png"


def assert_refused(*arguments):
    done = run_here(*arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("robocal: ")
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize("pattern", ["league", "sectors"])
def test_overhead_detect_finds_no_robot(picture, tmp_path, pattern):
    drawn = tmp_path / "drawn.png"
    done = run_here("overhead", "detect", picture, picture, "--pattern", pattern, "--json", "--annotate", drawn)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count('"robots": []') == 2
    assert drawn.exists()


def test_overhead_calibrate_refuses(picture, tmp_path):
    assert_refused("overhead", "calibrate", picture, "--field", "ssl_div_b", "--out", tmp_path / "out.yaml")


def test_omni_calibrate_refuses(picture, tmp_path):
    assert_refused("omni", "calibrate", picture, "--field", "msl_12x8", "--pose=3,1,0", "--out", tmp_path / "out.yaml")


def test_omni_locate_refuses_even_with_a_calibration_for_that_size(picture, size, omni_calibration, tmp_path):
    write_calibration(tmp_path / "mirror.yaml", omni_calibration.model_copy(update={"image_size": size}), {})
    assert_refused("omni", "locate", picture, "--field", "msl_12x8", "--calibration", tmp_path / "mirror.yaml")


@pytest.mark.parametrize("target", ["chessboard:9x6:0.025", "circles:7x5:0.03", "charuco:9x6:0.04:0.03:5X5_100"])
def test_camera_calibrate_refuses(picture, tmp_path, target):
    assert_refused("camera", "calibrate", picture, "--target", target, "--out", tmp_path / "out.yaml")


@pytest.mark.parametrize("profile", ["markers", "leds"])
def test_the_marker_segmenters_answer(picture, size, profile):
    segmenter, frame = MarkerSegmenter(profile), read_picture(picture)
    segments = segmenter.segment(frame)
    assert ((segments["u"] < size[0]) & (segments["v"] < size[1])).all()
    assert segmenter.classes(frame, 13).size
