import cv2
import numpy as np
import pytest

from robocal_ros.errors import ImageError, RefusedError
from robocal_ros.imaging.colours import Colour
from robocal_ros.imaging.frame import Frame
from robocal_ros.sim.sensor import encode
from robocal_ros.stereo.segmenter import MarkerSegmenter

BALLS = {
    (220, 25, 35): Colour.ORANGE,
    (255, 130, 10): Colour.ORANGE,
    (230, 220, 40): Colour.YELLOW,
    (30, 180, 60): Colour.GREEN,
    (30, 200, 220): Colour.CYAN,
    (30, 60, 220): Colour.BLUE,
    (230, 40, 200): Colour.PINK,
}
PLACES = 40.3 + 50.6j + np.arange(len(BALLS)) * (40.17 + 21.29j)
GRID = np.arange(320) + 1j * np.arange(240)[:, None]


def picture(colours, radius, ground, places=PLACES):
    rgb = np.zeros((240, 320, 3), np.float32) + np.float32(ground)
    for colour, at in zip(colours, places, strict=False):
        rgb += np.clip(radius + 0.5 - np.abs(GRID - at), 0, 1)[..., None] * (colour - rgb)
    return cv2.GaussianBlur(rgb, (0, 0), 0.7) + np.random.default_rng(0).normal(0, 2, rgb.shape)


def found(profile, rgb, encoding, **options):
    segments = np.sort(MarkerSegmenter(profile, **options).segment(Frame.from_array(encode(rgb, encoding), encoding)))
    return segments["u"] + 1j * segments["v"], segments


@pytest.mark.parametrize("encoding", ["rgb8", "bayer_grbg8", "yuyv", "bayer_rggb16"])
@pytest.mark.parametrize(("radius", "ground"), [(3.5, 30), (6, 120), (15, 220)])
def test_balls_of_every_colour_are_found_without_set_up(encoding, radius, ground):
    pixels, segments = found("markers", picture(BALLS, radius, ground), encoding)
    assert segments["color"].tolist() == list(BALLS.values())
    assert np.abs(pixels - PLACES).max() < 0.2
    assert segments["area"] == pytest.approx(np.pi * radius**2, rel=0.35)


def test_twelve_bits_in_sixteen_and_a_dim_exposure_do():
    rgb = picture(BALLS, 6, 100)
    assert len(found("markers", rgb / 16, "bayer_rggb16")[0]) == len(found("markers", rgb / 3, "rgb8")[0]) == len(BALLS)


def test_a_ball_is_found_on_a_coloured_floor_and_across_an_edge_but_tape_is_not():
    ground = np.full((240, 320, 3), (40.0, 130, 60))
    ground[:120, :80], ground[:120, 80:160], ground[200:204] = 30, 200, (220, 30, 30)
    places = np.array([80.2 + 60.4j, 240.7 + 150.1j])
    assert np.abs(found("markers", picture([(255, 110, 20)] * 2, 6, ground, places), "bgr8")[0] - places).max() < 0.15


@pytest.mark.parametrize(("ball", "ground"), [((220, 35, 30), (165, 115, 70)), ((40, 190, 40), (45, 90, 45))])
def test_a_ball_is_parted_from_a_duller_ground_of_its_own_hue(ball, ground):
    pixels, _ = found("markers", picture([ball] * len(PLACES), 5, ground), "rgb8")
    assert len(pixels) == len(PLACES) and np.abs(pixels - PLACES).max() < 0.2


def test_a_small_image_shows_balls_of_three_pixels():
    pixels, _ = found("markers", picture([(220, 35, 30)] * len(PLACES), 1.5, 110), "rgb8")
    assert len(pixels) == len(PLACES) and np.abs(pixels - PLACES).max() < 0.2


@pytest.mark.parametrize("encoding", ["mono8", "mono16", "rgb8"])
@pytest.mark.parametrize(("radius", "level"), [(1.2, 400), (3, 150), (8, 900)])
def test_leds_are_found_however_bright(encoding, radius, level):
    pixels, segments = found("leds", picture([(level,) * 3] * len(PLACES), radius, 20), encoding)
    assert len(pixels) == len(PLACES) and np.abs(pixels - PLACES).max() < 0.15
    assert (segments["color"] == Colour.WHITE).all()


def test_a_window_and_an_empty_room_hold_no_led():
    room = picture([], 0, 30)
    assert not len(found("leds", room, "mono8")[0])
    room[20:120, 100:250] = 255
    assert not len(found("leds", room, "mono8")[0])


def test_a_threshold_leaves_out_dimmer_lights():
    rgb = picture([(255,) * 3, (170,) * 3], 4, 20)
    assert (len(found("leds", rgb, "mono8")[0]), len(found("leds", rgb, "mono8", led_threshold=200)[0])) == (2, 1)


def test_there_is_no_venue_to_save_or_forget(tmp_path):
    segmenter = MarkerSegmenter("markers")
    for call in (segmenter.forget, lambda: segmenter.save(tmp_path / "venue.yaml")):
        with pytest.raises(RefusedError, match="only the league profile"):
            call()


def test_a_mono_image_has_no_coloured_markers():
    with pytest.raises(ImageError, match="set 'profile' to leds"):
        found("markers", picture([], 0, 30), "mono8")
