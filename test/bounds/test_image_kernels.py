"""Seeded property tests of all that reads images: every encoding, odd sizes, padded rows, objects cut by edges."""

import os
from contextlib import suppress

import cv2
import numpy as np
import pytest

from robocal_ros.camera.targets.artwork import draw_target
from robocal_ros.camera.targets.find import find_target
from robocal_ros.camera.targets.guess import guess_target
from robocal_ros.camera.targets.target import parse_target
from robocal_ros.errors import RefusedError
from robocal_ros.field_lines.points import find_line_points
from robocal_ros.imaging.carpet import learn_carpet
from robocal_ros.imaging.colour_table import LEVELS
from robocal_ros.imaging.colours import Colour
from robocal_ros.imaging.decode import to_bgr, to_grey
from robocal_ros.imaging.frame import ENCODINGS, MIN_SIDE, Frame
from robocal_ros.imaging.gain import gain_shape, learn_gain
from robocal_ros.imaging.light import compare_light, read_probes
from robocal_ros.imaging.peaks import find_peaks
from robocal_ros.imaging.runs import Classifier, encode_runs, paint_runs, whole_grid
from robocal_ros.imaging.sampling import PATCH, interpolate, raster_of, sample_patch, sample_points
from robocal_ros.imaging.segments import unite_runs
from robocal_ros.imaging.spots import measure_spot, new_patch
from robocal_ros.omni.localisation.ball import find_ball
from robocal_ros.omni.localisation.locate import Locator
from robocal_ros.omni.localisation.obstacles import ObstacleScanner
from robocal_ros.omni.settings import LocatorSettings
from robocal_ros.overhead.localizer import Localizer
from robocal_ros.overhead.paper.sectors import classes_in_circle
from robocal_ros.overhead.segmenter import Segmenter
from robocal_ros.overhead.settings import LocalizerSettings, SegmenterSettings
from robocal_ros.sim.overhead import OverheadScene, hanging_camera
from robocal_ros.sim.sensor import encode
from robocal_ros.stereo.segmenter import MarkerSegmenter

COLOUR_ENCODINGS = [name for name, encoding in ENCODINGS.items() if encoding.family != "mono"]
FIRST_SEED = int(os.environ.get("ROBOCAL_TEST_SEED", 0))


@pytest.fixture
def rng(request):
    return np.random.default_rng([FIRST_SEED, *request.node.name.encode()])


def frame_of(rgb, encoding, rng):
    """In either byte order, and mostly with rows padded by noise. Sizes are made even where they have to be."""
    family = ENCODINGS[encoding].family
    height, width = rgb.shape[:2]
    height -= height % 2 if family == "planar" else 0
    width -= width % 2 if family in ("yuv", "planar") else 0
    pixels, big_endian = encode(rgb[:height, :width].astype(np.float32), encoding), bool(rng.integers(2))
    rows = np.ascontiguousarray(pixels.byteswap() if big_endian else pixels).reshape(len(pixels), -1).view(np.uint8)
    rows = np.hstack([rows, rng.integers(0, 256, (len(rows), rng.choice([0, 0, 1, 3, 64])), np.uint8)])
    return Frame.view(rows.tobytes(), width, height, rows.shape[1], encoding, big_endian)


def noise_frames(encoding, rng):
    sizes = [(MIN_SIDE, MIN_SIDE), (9, 9), (301, MIN_SIDE), (MIN_SIDE, 301), *rng.integers(MIN_SIDE, 150, (8, 2))]
    return [frame_of(rng.uniform(0, 255, (height, width, 3)), encoding, rng) for width, height in sizes]


def window(picture, width, height, rng):
    left, top = rng.integers(picture.shape[1] - width + 1), rng.integers(picture.shape[0] - height + 1)
    return picture[top : top + height, left : left + width]


def are_near_the_image(u, v, frame, margin):
    return bool(((u > -margin) & (u < frame.width + margin) & (v > -margin) & (v < frame.height + margin)).all())


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_rows_and_patches_hold_the_same_colours_as_single_samples(encoding, rng):
    for frame in noise_frames(encoding, rng):
        raster, patch = raster_of(frame), new_patch()

        def singly(columns, rows, raster=raster):
            pixels = (columns + 1j * rows[:, None]).ravel() + (1 + 1j) * raster.origin
            return sample_points(raster, pixels).T.reshape(3, len(rows), -1)

        for stride in range(1, 10):
            expected = singly(np.arange(0, frame.width, stride), np.arange(0, frame.height, stride))
            assert np.abs(interpolate(raster, stride) - expected).max() < 1e-3
        for _ in range(30):
            x0, y0, stride, size = rng.integers((-9, -9, 1, 1), (frame.width, frame.height, 4, PATCH + 1)).tolist()
            sample_patch(raster, x0, y0, stride, size, patch)
            expected = singly(x0 + stride * np.arange(size), y0 + stride * np.arange(size))
            assert np.abs(patch[:size, :, :size].transpose(1, 0, 2) - expected).max() < 1e-3


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_padding_and_byte_order_change_no_colour(encoding, rng):
    for frame in noise_frames(encoding, rng):
        plain = Frame.from_array(frame.pixels.astype(f"u{frame.pixels.itemsize}"), encoding)
        assert np.abs(interpolate(raster_of(frame), 1) - interpolate(raster_of(plain), 1)).max() < 1e-3
        assert np.array_equal(to_bgr(frame), to_bgr(plain))
        assert to_grey(frame).shape == (frame.height, frame.width)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_segments_cover_the_classified_samples(encoding, rng):
    table = rng.integers(0, len(Colour), (LEVELS,) * 3, np.uint8)
    for frame in noise_frames(encoding, rng):
        raster, gain = raster_of(frame), np.ones(gain_shape(frame.width, frame.height), np.float32)
        for stride in range(1, 10):
            grid = whole_grid(raster, stride)
            runs = encode_runs(raster, Classifier(gain, rng.uniform(0.5, 3, 3), table), grid)
            area = np.count_nonzero(paint_runs(runs, grid)) * stride**2
            assert unite_runs(runs, grid, raster.origin)["area"].sum() == area
            assert classes_in_circle(runs, grid, raster.origin, 0j, 1000.0)["area"].sum() == area


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_light_peaks_and_spots_are_measured_up_to_the_edges(encoding, rng):
    for frame in noise_frames(encoding, rng):
        raster, patch = raster_of(frame), new_patch()
        places = rng.uniform(-20, (frame.width + 20, frame.height + 20), (20, 2)) @ (1, 1j)
        assert learn_gain(raster, 10.0, places).shape == gain_shape(frame.width, frame.height)
        assert compare_light(read_probes(raster), 2 * read_probes(raster))[0] == pytest.approx(2, abs=1e-3)
        for _, peaks in find_peaks(raster, np.ones(3), 30.0):
            assert are_near_the_image(peaks.real, peaks.imag, frame, 1)
        for place, radius in zip(places, rng.uniform(0.5, 60, len(places)), strict=True):
            spot = measure_spot(raster, place, radius, 1.5 * radius, (20.0, 20.0, 20.0), (0.0, 0.0, 0.0), patch)
            assert not spot.area or abs(spot.centre - place) < 2 * radius


@pytest.fixture(scope="module", params=["league", "sectors"])
def crowd(request):
    scene = OverheadScene(hanging_camera(480, 400), robots=12, encoding="rgb8", pattern=request.param)
    return request.param, scene.shot(0).frame.pixels


@pytest.mark.parametrize("encoding", COLOUR_ENCODINGS)
def test_robots_and_balls_are_read_as_they_cross_the_edges(crowd, encoding, rng):
    pattern, picture = crowd
    segmenter = Segmenter(SegmenterSettings(pattern=pattern, carry=True, adapt=False))
    localizer = Localizer(LocalizerSettings(pattern=pattern))
    width, height = rng.integers(250, 380, 2)
    found = 0
    for shift in np.cumsum(rng.integers(0, 8, (30, 2)), axis=0):
        frame = frame_of(np.roll(picture, shift, axis=(0, 1))[:height, :width], encoding, rng)
        segments = segmenter.segment(frame)
        assert are_near_the_image(segments["u"], segments["v"], frame, 40)
        found += len(localizer.locate(segments, frame.width, frame.height))
    assert found > 30
    frame = frame_of(window(picture, *rng.integers(MIN_SIDE, 70, 2), rng), encoding, rng)
    assert len(localizer.locate(segmenter.segment(frame), frame.width, frame.height)) <= 3
    assert segmenter.classes(frame).shape == (frame.height, frame.width)


@pytest.mark.parametrize(
    ("profile", "encoding"),
    [*(("markers", name) for name in COLOUR_ENCODINGS), *(("leds", name) for name in ENCODINGS)],
)
def test_markers_are_found_among_others_that_the_edges_cut(profile, encoding, rng):
    segmenter, picture = MarkerSegmenter(profile), np.full((400, 400, 3), 30, np.uint8)
    for row, column in np.ndindex(13, 13):
        centre = 15 + 30 * column, 15 + 30 * row
        cv2.circle(picture, centre, int(rng.integers(3, 9)), (250, 130, 20), cv2.FILLED, cv2.LINE_AA)
    for _ in range(6):
        frame = frame_of(window(picture, *rng.integers(150, 400, 2), rng), encoding, rng)
        segments = segmenter.segment(frame)
        assert len(segments) >= 9
        assert are_near_the_image(segments["u"], segments["v"], frame, 1)
    for frame in noise_frames(encoding, rng):
        segments = segmenter.segment(frame)
        assert are_near_the_image(segments["u"], segments["v"], frame, 1)
        assert segmenter.classes(frame).max() < len(Colour)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_lines_ball_and_obstacles_are_sought_in_any_part_of_a_mirror(omni_scene, omni_calibration, encoding, rng):
    whole = omni_scene.shot(rng.uniform(0, 26)).frame.pixels
    carpet = learn_carpet(whole)
    for width, height in [(639, 479), *rng.integers((330, 250), (640, 480), (2, 2))]:
        bgr = to_bgr(frame_of(whole[:height, :width, ::-1], encoding, rng))
        locator = Locator(omni_calibration.model_copy(update={"image_size": bgr.shape[1::-1]}), omni_scene.field)
        ranges = ObstacleScanner(locator.mapping, bgr.shape).scan(bgr, carpet, locator.clear_from)
        assert not (ranges <= 0).any()
        try:
            seen = locator.see(bgr)
        except RefusedError:
            assert width < 639  # the robot's body may fill the middle of a part
            continue
        ball = find_ball(locator, seen, LocatorSettings())
        assert ball is None or np.isfinite(ball).all()
        with suppress(RefusedError):
            assert np.isfinite(locator.locate(seen).pose).all()
    for frame in noise_frames(encoding, rng):
        points = find_line_points(to_bgr(frame), carpet, int(rng.integers(1, 12)))
        assert are_near_the_image(points[:, 0], points[:, 1], frame, 0)


@pytest.mark.parametrize("text", ["chessboard:7x5:1", "circles:7x5:1", "acircles:4x9:1", "charuco:7x5:1:0.75:5X5_100"])
def test_targets_are_sought_up_to_the_edges(text, rng):
    if text.startswith("charuco") and not hasattr(cv2, "aruco"):
        pytest.skip("this OpenCV has no marker dictionaries")
    target, found = parse_target(text), 0
    board = np.pad(draw_target(target, 30), 30, constant_values=255)
    for encoding in ENCODINGS:
        turn = cv2.getRotationMatrix2D((board.shape[1] / 2, board.shape[0] / 2), rng.uniform(-10, 10), 1)
        picture = cv2.GaussianBlur(cv2.warpAffine(board, turn, board.shape[::-1], borderValue=255), (0, 0), 0.8)
        top, left, bottom, right = rng.integers(1, 90, 4)
        sliver = window(picture, *rng.permutation([rng.integers(MIN_SIDE, 30), 150]), rng)
        for part in (picture, picture[top:-bottom, left:-right], sliver):
            frame = frame_of(np.dstack([part] * 3), encoding, rng)
            if sighting := find_target(to_grey(frame), target):
                found += 1
                assert are_near_the_image(sighting.pixels.real, sighting.pixels.imag, frame, 0)
        guess_target(to_grey(frame), target)
    assert found >= len(ENCODINGS)
