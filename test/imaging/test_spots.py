import cv2
import numpy as np
import pytest

from robocal_ros.imaging.frame import Frame
from robocal_ros.imaging.light import compare_light, read_probes
from robocal_ros.imaging.peaks import find_peaks
from robocal_ros.imaging.sampling import raster_of
from robocal_ros.imaging.spots import measure_spot, new_patch
from robocal_ros.sim.sensor import encode

GROUND, NOTHING = (20.0, 20.0, 20.0), (0.0, 0.0, 0.0)


def disc(at, radius, colour, encoding="rgb8"):
    v, u = np.indices((200, 240))
    cover = cv2.GaussianBlur((radius + 0.5 - np.abs(u + 1j * v - at)).clip(0, 1), (0, 0), 0.8)
    return raster_of(Frame.from_array(encode(20 + cover[..., None] * (np.array(colour) - 20), encoding), encoding))


@pytest.mark.parametrize("encoding", ["rgb8", "bayer_rggb8", "bayer_grbg16"])
@pytest.mark.parametrize("radius", [4.5, 9.0, 30.0])
def test_a_spot_is_measured_to_a_fraction_of_a_pixel_from_a_rough_guess(encoding, radius):
    for offset in np.random.default_rng(0).random((5, 2)) @ (1, 1j):
        at = 100 + 90j + offset
        spot = measure_spot(
            disc(at, radius, (230, 60, 160), encoding),
            at + 0.45 * radius,
            radius,
            1.3 * radius,
            GROUND,
            NOTHING,
            new_patch(),
        )
        assert abs(spot.centre - at) < 0.025 * radius
        assert spot.area == pytest.approx(np.pi * radius**2, rel=0.15)
        assert spot.rim_share < 0.05
        assert spot.elongation < 1.1


def test_a_bleached_spot_keeps_its_hue_at_the_edge():
    spot = measure_spot(disc(100 + 90j, 6, (280, 700, 270)), 100 + 90j, 6.0, 8.5, GROUND, NOTHING, new_patch())
    assert min(spot.colour) > 250
    assert spot.net_colour[1] > 1.5 * max(spot.net_colour[0], spot.net_colour[2])


@pytest.mark.parametrize("radius", [2.5, 6.0, 25.0])
def test_a_disc_of_any_size_is_a_peak_at_about_its_radius(radius):
    levels = dict(find_peaks(disc(100.3 + 90.6j, radius, (30, 30, 120)), np.ones(3), 50))
    peaks = levels[min(levels, key=lambda tuned: abs(np.log(tuned / radius)))]
    assert abs(peaks[0] - (100.3 + 90.6j)) < 0.1 * radius


def test_a_change_of_light_is_measured_despite_a_person_in_view():
    before = np.random.default_rng(0).uniform(40, 120, (200, 240, 3))
    after = before * (1.3, 1.0, 0.8)
    after[:, :30] = 250
    probes = [read_probes(raster_of(Frame.from_array(encode(rgb, "rgb8"), "rgb8"))) for rgb in (before, after)]
    factor, unexplained = compare_light(*probes)
    assert factor == pytest.approx((1.3, 1.0, 0.8), abs=0.02)
    assert 0 < unexplained < 0.2
