from dataclasses import replace

import numpy as np
import pytest

from robocal_ros.omni.mapping import PROFILE_RADII, Mapping

PLAIN = Mapping((320.0, 240.0), 200.0, 0.7 - 0.6 * PROFILE_RADII**2)


def test_front_is_up_and_left_is_right_in_a_mirror():
    pixels, distance = np.array([[320.0, 140.0], [420.0, 240.0]]), 0.5 / (0.7 - 0.6 * 0.25)
    np.testing.assert_allclose(PLAIN.to_ground(pixels), distance * np.eye(2), atol=1e-9)
    np.testing.assert_allclose(replace(PLAIN, mirrored=False).to_ground(pixels)[1], [0, -distance], atol=1e-9)


def test_there_is_no_floor_above_the_horizon():
    assert np.isnan(PLAIN.to_ground(np.array([[320.0, 10.0], [1e9, 0.0], [np.nan, 0.0]]))).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_kernel_and_the_plain_inverse_undo_each_other(seed):
    rng = np.random.default_rng(seed)
    tilt, perspective, stretch = map(tuple, rng.normal(0, 0.02, (3, 2)))
    mapping = replace(PLAIN, tilt=tilt, perspective=perspective, stretch=stretch, mount_yaw=seed, mirrored=seed % 2 > 0)
    ground = rng.uniform(-6, 6, (200, 2))
    pixels = mapping.to_pixels(ground)
    np.testing.assert_allclose(mapping.to_ground(pixels), ground, atol=0.003)
    np.testing.assert_allclose(mapping.enlarged(2).to_pixels(ground), 2 * pixels + 0.5)
