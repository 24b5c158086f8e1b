"""Calibrations as drivers state them: with binning, a region of interest, or more terms than their model has."""

import cv2
import numpy as np
import pytest
import yaml
from sensor_msgs.msg import CameraInfo, RegionOfInterest

from robocal_ros.errors import RobocalError
from robocal_ros.files.camera_file import camera_from_info, read_camera
from robocal_ros.files.foreign_cameras import read_cameras

SENSOR = 1280, 960
MATRIX = np.array([[1000.0, 0, 650], [0, 1010, 470], [0, 0, 1]])
HALVED = np.array([[500.0, 0, 324.75], [0, 505, 234.75], [0, 0, 1]])
TERMS = [-0.2, 0.1, 0.001, 0.002, 0.03]


def info(size=SENSOR, matrix=MATRIX, binning=(0, 0), roi=(0, 0, 0, 0), model="plumb_bob", terms=TERMS):
    region = RegionOfInterest(x_offset=roi[0], y_offset=roi[1], width=roi[2], height=roi[3])
    lens = {"k": matrix.ravel(), "d": list(map(float, terms)), "distortion_model": model}
    return CameraInfo(width=size[0], height=size[1], binning_x=binning[0], binning_y=binning[1], roi=region, **lens)


def camera_file(path, **changes):
    values = {
        "image_width": SENSOR[0],
        "image_height": SENSOR[1],
        "camera_matrix": {"rows": 3, "cols": 3, "data": MATRIX.ravel().tolist()},
        "distortion_model": "plumb_bob",
        "distortion_coefficients": {"rows": 1, "cols": 5, "data": TERMS},
        "projection_matrix": {"rows": 3, "cols": 4, "data": np.c_[MATRIX, [-100, 0, 0]].ravel().tolist()},
        "pose": {"position": [0, 0, 6], "orientation": [1, 0, 0, 0]},
    }
    path.write_text(yaml.safe_dump(values | changes))
    return path


@pytest.mark.parametrize("binning", [(0, 0), (1, 1), (2, 2), (4, 2), (1, 3)])
@pytest.mark.parametrize("roi", [(0, 0, 0, 0), (0, 0, *SENSOR), (0, 0, 800, 600), (401, 203, 840, 720)])
def test_the_lens_puts_a_spot_where_the_cropped_and_binned_image_shows_it(binning, roi):
    def pixel(matrix):
        return cv2.projectPoints(np.array([[0.05, -0.1, 1]]), np.zeros(3), np.zeros(3), matrix, np.array(TERMS))[
            0
        ].ravel()

    v, u = np.mgrid[: SENSOR[1], : SENSOR[0]]
    sensor = np.exp(-((u - pixel(MATRIX)[0]) ** 2 + (v - pixel(MATRIX)[1]) ** 2) / 100)
    window = sensor[roi[1] :, roi[0] :][: roi[3] or None, : roi[2] or None]
    across, down = np.maximum(binning, 1)
    image = window.reshape(len(window) // down, down, -1, across).sum(axis=(1, 3))
    moments, size = cv2.moments(image), image.shape[::-1]

    camera = camera_from_info(info(binning=binning, roi=roi), size)
    assert camera.size == size
    assert pixel(camera.lens.matrix) == pytest.approx(np.divide([moments["m10"], moments["m01"]], moments["m00"]))


@pytest.mark.parametrize("size", [SENSOR, (640, 480)])
@pytest.mark.parametrize("matrix", [MATRIX, HALVED])
@pytest.mark.parametrize("roi", [(0, 0, 0, 0), (0, 0, *SENSOR), (0, 0, 640, 480)])
def test_binning_is_applied_once_whatever_the_driver_has_already_scaled(size, matrix, roi):
    camera = camera_from_info(info(size, matrix, (2, 2), roi), (640, 480))
    assert camera.size == (640, 480)
    np.testing.assert_allclose(camera.lens.matrix, HALVED)


def test_a_calibration_that_was_made_in_the_region_is_kept():
    camera = camera_from_info(info((640, 480), HALVED, roi=(320, 240, 640, 480)), (640, 480))
    np.testing.assert_array_equal(camera.lens.matrix, HALVED)


@pytest.mark.parametrize("changes", [{"roi": (700, 0, 640, 480)}, {"binning": (2000, 1)}])
def test_a_region_that_is_not_on_the_sensor_is_refused(changes):
    with pytest.raises(RobocalError, match="do not fit the calibrated size of 1280x960"):
        camera_from_info(info(**changes), (640, 480))


def test_a_camera_file_may_state_its_binning_and_region(tmp_path):
    roi = {"x_offset": 100, "y_offset": 40, "width": 1000, "height": 800, "do_rectify": False}
    path = camera_file(tmp_path / "c.yaml", binning_x=2, binning_y=2, roi=roi)
    expected = [[500, 0, 274.75, -50], [0, 505, 214.75, 0], [0, 0, 1, 0]]
    camera, (file,) = read_camera(path)[0], read_cameras(path)
    assert (camera.width, camera.height) == file.size == (500, 400)
    np.testing.assert_allclose(camera.lens.matrix, np.array(expected)[:, :3])
    np.testing.assert_allclose(file.projection_matrix.data, np.ravel(expected))
    assert read_cameras(path, SENSOR)[0].lens.matrix.tolist() == MATRIX.tolist()


@pytest.mark.parametrize(
    ("model", "terms", "meant"),
    [
        ("plumb_bob", [*TERMS, 0, 0, 0], "plumb_bob"),
        ("plumb_bob", [*TERMS, 0.1, 0, 0.02], "rational_polynomial"),
        ("rational_polynomial", [*TERMS, 0.1, 0, 0.02, *[0] * 6], "rational_polynomial"),
        ("equidistant", [*TERMS[:4], 0], "equidistant"),
    ],
)
def test_more_terms_than_the_model_has_are_read_for_what_they_are(tmp_path, model, terms, meant):
    stated = {"rows": 1, "cols": len(terms), "data": terms}
    path = camera_file(tmp_path / "c.yaml", distortion_model=model, distortion_coefficients=stated)
    for camera in (*read_cameras(path), camera_from_info(info(model=model, terms=terms), SENSOR)):
        assert camera.distortion_model == meant
        assert camera.lens.distortion.tolist() == [*terms, 0, 0, 0][:8]


@pytest.mark.parametrize(
    "text",
    [
        "{data: [-0,11, 0,03, 0,001, 0, 0]}",
        "{rows: 1, cols: 5, data: [-0,11, 0,03, 0,001, 0.002, 0]}",
        "{data: [0.1, 0, 0, 0, 0, 0, 0, 0, 0.01, 0, 0, 0]}",
    ],
)
def test_decimal_commas_and_thin_prism_terms_are_not_taken_for_the_rational_model(tmp_path, text):
    with pytest.raises(RobocalError, match="must hold 5 numbers"):
        read_cameras(camera_file(tmp_path / "c.yaml", distortion_coefficients=yaml.safe_load(text)))
