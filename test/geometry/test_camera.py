import cv2
import numpy as np
import pytest

from robocal_ros.geometry.camera import onto_plane, project
from robocal_ros.geometry.lens import Lens, pixels_of, ray_of
from robocal_ros.sim.overhead import hanging_camera

MATRIX = np.array([[800.0, 0, 630], [0, 790, 500], [0, 0, 1]])
LENSES = {
    "plumb_bob": Lens(MATRIX, np.array([-0.3, 0.11, 0.002, -0.001, -0.01, 0, 0, 0]), False),
    "rational": Lens(MATRIX, np.array([2.1, 0.6, 0.001, 0.002, 0.01, 2.4, 1.2, 0.1]), False),
    "fisheye": Lens(MATRIX, np.array([-0.02, 0.01, -0.004, 0.001, 0, 0, 0, 0]), True),
}


@pytest.mark.parametrize("lens", LENSES.values(), ids=LENSES)
def test_lenses_project_as_opencv_does_and_invert(lens):
    rays = np.random.default_rng(0).uniform(-0.9, 0.9, (200, 2))
    points, zero = np.column_stack([rays, np.ones(200)])[None], np.zeros(3)
    projector, coefficients = (cv2.fisheye, lens.distortion[:4]) if lens.fisheye else (cv2, lens.distortion)
    expected = projector.projectPoints(points, zero, zero, MATRIX, coefficients)[0].reshape(-1, 2) @ (1, 1j)
    assert np.abs(pixels_of(lens, rays @ (1, 1j)) - expected).max() < 1e-8
    assert np.abs([ray_of(lens, pixel) for pixel in expected] - rays @ (1, 1j)).max() < 1e-8


def test_a_pixel_beyond_the_fold_of_a_lens_has_no_ray():
    assert np.isnan(ray_of(Lens(MATRIX, np.array([-0.5, 0, 0, 0, 0, 0, 0, 0]), False), 1400 + 500j))


@pytest.mark.parametrize("seed", range(10))
def test_points_come_back_from_their_pixels_at_any_height(seed):
    rng = np.random.default_rng(seed)
    camera, points, height = (
        hanging_camera(slant=rng.uniform(0, 0.6)),
        rng.uniform(-3, 3, (50, 2)) @ (1, 1j),
        rng.uniform(0, 0.3),
    )
    assert np.abs(onto_plane(camera, project(camera, points, height), height) - points).max() < 1e-8


def test_a_ray_above_the_horizon_meets_no_floor():
    meets = ~np.isnan(onto_plane(hanging_camera(slant=1.3), np.array([1200 + 0j, 1200 + 2000j]), 0.0))
    assert meets.tolist() == [False, True]
