from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from robocal_ros.errors import ImageError
from robocal_ros.files.sources import read_frames
from robocal_ros.imaging.decode import to_bgr
from robocal_ros.imaging.frame import Frame
from robocal_ros.overhead.localizer import Localizer
from robocal_ros.overhead.segmenter import Segmenter
from robocal_ros.overhead.settings import LocalizerSettings, SegmenterSettings
from robocal_ros.sim.overhead import OverheadScene, hanging_camera
from robocal_ros.sim.overhead_render import Look
from robocal_ros.sim.scenarios.venues import ALTERATIONS, SIMULATED, alter, rendered_shots, score, simulated_shots
from robocal_ros.sim.scene import Shot
from robocal_ros.sim.scoring import Score

CAMERA = hanging_camera(800, 600, above=4.0)
PATTERNS = ["rggb", "bggr", "gbrg", "grbg"]
CARPETS = {"green": (40, 105, 55), "grey": (60, 60, 60)}


@pytest.fixture(scope="module")
def scene():
    return OverheadScene(CAMERA, robots=6)


def stated_as(frame, pattern):
    return replace(frame, encoding=f"bayer_{pattern}{frame.encoding[10:]}")


def swapped(frame):
    return Frame.from_array(to_bgr(frame), "rgb8")


def as_picture(frame):
    return Image.fromarray(to_bgr(frame)[..., ::-1])


def assert_all_right(shot, segmenter=None, localizer=None):
    robots = score([shot], Score(), segmenter, localizer).robots
    assert (robots.found, robots.false) == (robots.total, 0)


def assert_only_pattern(shot, true):
    assert_all_right(shot)
    for stated in set(PATTERNS) - {true}:
        with pytest.raises(ImageError, match=f"fits {true};.* {shot.frame.encoding}$"):
            Segmenter().segment(stated_as(shot.frame, stated))


@pytest.mark.parametrize("carpet", CARPETS)
@pytest.mark.parametrize(("robots", "bits"), [(1, 8), (2, 16), (3, 8), (12, 16)])
@pytest.mark.parametrize("true", PATTERNS)
def test_a_wrong_pattern_is_refused_and_the_right_one_named(true, robots, bits, carpet):
    scene = OverheadScene(CAMERA, Look(CARPETS[carpet]), robots, f"bayer_{true}{bits}", seed=PATTERNS.index(true))
    assert_only_pattern(scene.shot(0), true)


def test_the_pattern_of_a_rendered_frame_is_named(data):
    assert_only_pattern(rendered_shots(data)[0], "rggb")


@pytest.mark.parametrize("camera", range(3))
@pytest.mark.parametrize("true", PATTERNS)
def test_the_pattern_of_a_real_frame_is_named(real, true, camera):
    assert_only_pattern(alter(real[f"quad_cam{camera}_00000.png"], encoding=f"bayer_{true}8"), true)


@pytest.mark.parametrize("index", range(12))
def test_one_real_robot_is_enough(real, index):
    frame, truth = real["quad_cam0_00000.png"]
    robot = truth[truth["kind"] > 0][index : index + 1]
    picture = to_bgr(frame).copy()
    rows, columns = np.indices(picture.shape[:2])
    distances = [np.hypot(columns - thing["u"], rows - thing["v"]) for thing in truth]
    others = (np.min(distances, axis=0) < 21) & (np.hypot(columns - robot["u"], rows - robot["v"]) > 19)
    picture[others] = np.median(picture, axis=(0, 1))
    assert_only_pattern(alter(Shot(Frame.from_array(picture, "bgr8"), robot), encoding="bayer_gbrg8"), "gbrg")


def test_an_empty_field_names_the_two_patterns_that_may_fit():
    frame = OverheadScene(CAMERA, robots=0).shot(0).frame
    without_ball = Frame.from_array(frame.pixels[:100], "bayer_grbg8")
    with pytest.raises(ImageError, match="fits rggb or bggr;"):
        Segmenter().segment(without_ball)


def test_unequal_greens_on_a_grey_carpet_are_no_wrong_pattern():
    frame, truth = OverheadScene(CAMERA, Look((60, 60, 60), saturation=0.3, noise=1), robots=1).shot(0)
    pixels = frame.pixels.astype(float)
    pixels[::2, 1::2] *= 0.96
    assert_all_right(Shot(Frame.from_array(pixels.round().astype(np.uint8), frame.encoding), truth))


@pytest.mark.parametrize("name", SIMULATED)
def test_bgr_sent_as_rgb_is_named_at_any_venue(name):
    with pytest.raises(ImageError, match=r"red and blue are swapped.* fits bgr8"):
        Segmenter().segment(swapped(next(simulated_shots(name, 0, 1)).frame))


@pytest.mark.parametrize("name", ALTERATIONS)
def test_a_swap_is_told_from_a_cast_or_a_turn_of_hues(real, name):
    with pytest.raises(ImageError, match="red and blue are swapped"):
        Segmenter().segment(swapped(alter(real["quad_cam1_00000.png"], **ALTERATIONS[name]).frame))


def test_a_swap_is_named_for_sector_patterns():
    shot = OverheadScene(CAMERA, robots=3, pattern="sectors").shot(0)
    segmenter = Segmenter(SegmenterSettings(pattern="sectors"))
    with pytest.raises(ImageError, match="fits rggb;"):
        segmenter.segment(stated_as(shot.frame, "bggr"))
    assert_all_right(shot, segmenter, Localizer(LocalizerSettings(pattern="sectors")))


@pytest.mark.parametrize("adapt", [True, False])
@pytest.mark.parametrize("stated", PATTERNS[1:])
def test_a_saved_venue_does_not_hide_a_wrong_pattern(scene, tmp_path, stated, adapt):
    first, path = Segmenter(), tmp_path / "venue.yaml"
    first.segment(scene.shot(0).frame)
    first.save(path)
    with ThreadPoolExecutor(1) as background:
        segmenter = Segmenter(SegmenterSettings(venue_file=str(path), adapt=adapt), background)
        with pytest.raises(ImageError, match="fits rggb;"):
            segmenter.segment(stated_as(scene.shot(1).frame, stated))
        assert_all_right(scene.shot(2), segmenter)


def test_every_change_of_encoding_is_judged_on_its_first_frame(scene):
    with ThreadPoolExecutor(1) as background:
        segmenter = Segmenter(background=background)
        for time, stated in enumerate(PATTERNS[1:]):
            assert_all_right(scene.shot(time), segmenter)
            with pytest.raises(ImageError, match="fits rggb;"):
                segmenter.segment(stated_as(scene.shot(time).frame, stated))


def test_robots_that_come_to_an_empty_field_are_checked_before_they_are_reported(scene):
    with ThreadPoolExecutor(1) as background:
        segmenter = Segmenter(background=background)
        segmenter.segment(stated_as(OverheadScene(CAMERA, robots=0).shot(0).frame, "bggr"))
        with pytest.raises(ImageError, match="fits rggb;"):
            segmenter.segment(stated_as(scene.shot(0).frame, "bggr"))


def test_a_refused_stream_is_seldom_surveyed_and_resumes_when_it_is_mended(scene):
    shot, segmenter = alter(scene.shot(0)), Segmenter()
    wrong = swapped(shot.frame)
    for _ in range(300):
        with pytest.raises(ImageError, match="swapped"):
            segmenter.segment(wrong)
    assert (segmenter.surveys, segmenter.venue) == (3, None)
    assert_all_right(shot, segmenter)


def test_learning_again_ends_a_refusal(scene):
    shot, segmenter = alter(scene.shot(0)), Segmenter()
    with pytest.raises(ImageError, match="swapped"):
        segmenter.segment(swapped(shot.frame))
    segmenter.forget()
    assert_all_right(shot, segmenter)


def test_a_gif_of_a_rendered_frame_is_refused(data, tmp_path):
    as_picture(rendered_shots(data)[0].frame).save(tmp_path / "match.gif")
    _, frame = next(read_frames(tmp_path / "match.gif"))
    with pytest.raises(ImageError, match="as a GIF does"):
        Segmenter().segment(frame)


@pytest.mark.parametrize("colours", [64, 256])
def test_a_palette_that_merges_papers_is_refused(colours):
    indexed = as_picture(OverheadScene(CAMERA, robots=8, seed=8).shot(0).frame).quantize(
        colours, Image.Quantize.MEDIANCUT
    )
    with pytest.raises(ImageError, match=r"as a GIF does|too little colour"):
        Segmenter().segment(Frame.from_array(np.asarray(indexed.convert("RGB")), "rgb8"))


def test_dithering_does_not_hide_a_poor_palette(real):
    picture = as_picture(real["quad_cam1_00000.png"].frame)
    indexed = picture.quantize(
        palette=picture.quantize(256, Image.Quantize.MEDIANCUT), dither=Image.Dither.FLOYDSTEINBERG
    )
    with pytest.raises(ImageError, match="as a GIF does"):
        Segmenter().segment(Frame.from_array(np.asarray(indexed.convert("RGB")), "rgb8"))


def test_a_palette_that_keeps_the_papers_is_read(scene):
    frame, truth = scene.shot(0)
    indexed = as_picture(frame).quantize(method=Image.Quantize.FASTOCTREE)
    assert_all_right(Shot(Frame.from_array(np.asarray(indexed.convert("RGB")), "rgb8"), truth))


@pytest.mark.parametrize("encoding", ["rgb8", "bayer_rggb8"])
def test_a_grey_picture_is_refused_and_a_pale_one_is_read(scene, encoding):
    with pytest.raises(ImageError, match="too little colour"):
        Segmenter().segment(alter(scene.shot(0), saturation=0, noise=2, encoding=encoding).frame)
    assert_all_right(alter(scene.shot(0), saturation=0.15, noise=1, encoding=encoding))


def test_colour_that_is_coarser_than_the_markers_is_refused(real):
    frame, truth = real["quad_cam0_00000.png"]

    def subsampled(factor):
        planes = cv2.cvtColor(to_bgr(frame), cv2.COLOR_BGR2YCrCb)
        coarse = cv2.resize(planes[..., 1:], None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
        planes[..., 1:] = cv2.resize(coarse, (frame.width, frame.height))
        return Frame.from_array(cv2.cvtColor(planes, cv2.COLOR_YCrCb2BGR), "bgr8")

    assert_all_right(Shot(subsampled(4), truth))
    with pytest.raises(ImageError, match="too blurred"):
        Segmenter().segment(subsampled(16))
