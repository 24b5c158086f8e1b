from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from robocal_ros.camera.capture.gather import check_target
from robocal_ros.camera.targets.find import find_target
from robocal_ros.camera.targets.guess import guess_target
from robocal_ros.camera.targets.markers import marker_bits
from robocal_ros.camera.targets.target import parse_target
from robocal_ros.errors import ImageError, RefusedError, SettingError
from robocal_ros.geometry.lens import Lens
from robocal_ros.sim.camera import BoardLook, BoardRenderer, CameraScene, RigidMotion, stereo_lenses, true_pixels

SIZE = 640, 480
BARREL = stereo_lenses(*SIZE)[0]
FISHEYE = Lens(np.array([[160.0, 0, 320], [0, 160, 240], [0, 0, 1]]), np.array([-0.02, *[0] * 7]), True)
CHESSBOARD, CHARUCO = "chessboard:9x6:1", "charuco:9x6:1:0.75:5X5_100"
ORDERED = [
    (CHESSBOARD, {}),
    ("circles:9x7:1", {"inverted": True, "marked": True}),
    ("acircles:4x11:1", {}),
    (CHARUCO, {}),
    (CHARUCO + ":legacy", {}),
]
"""Boards that fix their own order."""


def known(text):
    if text.startswith("charuco") and not hasattr(cv2, "aruco"):
        pytest.skip("this OpenCV has no marker dictionaries")
    return parse_target(text)


def view(text, roll=0.2, slant=0.5, distance=1.9, aside=0.0, lens=BARREL, **look):
    """The target, its image and its true pixels. Lengths are in the board's diagonals."""
    target = known(text)
    rotation = Rotation.from_euler("zx", [roll, slant]).as_matrix()
    place = np.array([aside, 0, distance]) * np.linalg.norm(np.ptp(target.points, axis=0))
    pose = RigidMotion(rotation, place - rotation @ target.points.mean(axis=0))
    return (
        target,
        BoardRenderer(target, lens, *SIZE, BoardLook(**look)).render([pose]),
        true_pixels(target.points, lens, pose),
    )


def rms(target, image, truth, share=1.0):
    ids, pixels = find_target(image, target)
    assert len(ids) >= share * len(truth)
    assert (np.diff(ids) > 0).all()
    return np.sqrt(np.mean(np.abs(pixels - truth[ids]) ** 2))


@pytest.mark.parametrize(("text", "look"), ORDERED)
@pytest.mark.parametrize("roll", [0.1, 1.4, 3.0, 4.5])
def test_each_point_keeps_its_id_however_the_board_is_turned(text, look, roll):
    assert rms(*view(text, roll, **look)) < 0.04


@pytest.mark.parametrize(("text", "look"), ORDERED[:4])
@pytest.mark.parametrize(
    "hardship",
    [
        {"blur": 2.0},
        {"noise": 12.0},
        {"black": 8, "white": 35, "background": 15},
        {"white": 450, "blur": 1.0},
        {"slant": 1.1, "distance": 1.5},
        {"distance": 3.5},
        {"lens": FISHEYE, "distance": 0.4, "slant": 0.3, "aside": 0.1},
    ],
    ids=["blur", "noise", "dim", "overexposed", "slant", "small", "fisheye"],
)
def test_hard_views_are_measured_well(text, look, hardship):
    assert rms(*view(text, **look, **hardship), share=0.9) < 0.15


@pytest.mark.parametrize("text", ["chessboard:8x6:1", "chessboard:6x6:1", "circles:7x7:1", "acircles:5x8:1:1.7"])
def test_a_symmetric_board_is_labelled_upright(text):
    target, image, truth = view(text, roll=np.pi + 0.2)
    assert rms(target, image, truth[::-1]) < 0.04


def test_the_mirror_image_of_a_staggered_grid_is_found():
    target, image, truth = view("acircles:5x8:1")
    mirrored = SIZE[0] - 1 - truth.conj()
    assert min(rms(target, image[:, ::-1], mirrored[turn]) for turn in target.symmetries) < 0.04


@pytest.mark.parametrize(("text", "look"), ORDERED[:4])
def test_uneven_light_hardly_moves_the_points(text, look):
    target, image, truth = view(text, distance=1.5, **look)
    v, u = np.indices(image.shape)
    lit = image * (0.65 + 0.3 * np.sin(u / 40 + v / 70)) + 90 * np.exp(-((u - 300) ** 2 + (v - 220) ** 2) / 5000)
    assert rms(target, lit.clip(0, 255).astype(np.uint8), truth) < 0.08


@pytest.mark.parametrize("hole", [2, 5])
def test_holes_in_circles_and_a_frame_about_them_change_nothing(hole):
    target, image, truth = view("circles:7x7:1", slant=0.2, distance=1.7, inverted=True)
    for pixel in truth[:: 1 if hole > 2 else 5]:
        cv2.circle(image, (round(pixel.real), round(pixel.imag)), hole, 30, -1)
    corners = truth[[0, 6, 48, 42]] * 1.27 - 0.27 * truth.mean()
    cv2.polylines(image, [np.column_stack([corners.real, corners.imag]).astype(np.int32)], True, 220, 6)
    assert rms(target, image, truth) < 0.04


@pytest.mark.parametrize(("text", "look"), ORDERED[:4])
def test_a_covered_point_is_left_out(text, look):
    target, image, truth = view(text, **look)
    u, v = round(truth[21].real), round(truth[21].imag)
    image[v - 13 : v + 13, u - 16 : u + 3] = 120
    assert 21 not in find_target(image, target).ids
    assert rms(target, image, truth, share=0.9) < 0.06


@pytest.mark.parametrize("text", [CHARUCO, CHARUCO + ":legacy"])
def test_a_charuco_board_printed_as_a_negative_is_found(text):
    target, image, truth = view(text, roll=2.0, blur=1.5)
    assert rms(target, ~image, truth) < 0.06


@pytest.mark.parametrize("negative", [False, True])
def test_markers_lead_to_corners_whose_margins_are_too_thin_for_saddles(negative):
    target, image, truth = view("charuco:4x5:1:0.8:4X4_50", roll=0.7, slant=0.9, distance=3, blur=0.5)
    assert rms(target, ~image if negative else image, truth) < 0.05


def test_only_a_charuco_board_may_be_partly_out_of_view():
    target, image, truth = view(CHARUCO, distance=1.2, aside=0.75)
    assert 0.3 < (truth.real < SIZE[0]).mean() < 0.7
    assert rms(target, image, truth, share=0.9 * (truth.real < SIZE[0]).mean()) < 0.05
    target, image, _ = view(CHESSBOARD, distance=1.2, aside=0.75)
    assert find_target(image, target) is None


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("chessboard:10x7:1", CHESSBOARD),
        ("chessboard:8x6:1", CHESSBOARD),
        ("circles:9x6:1", CHESSBOARD),
        ("circles:8x7:1", "circles:9x7:1"),
        ("acircles:9x7:1", "circles:9x7:1"),
        ("circles:4x11:1", "acircles:4x11:1"),
        ("acircles:11x4:1", "acircles:4x11:1"),
        ("acircles:4x9:1", "acircles:4x11:1"),
        (CHARUCO, CHARUCO + ":legacy"),
        (CHARUCO + ":legacy", CHARUCO),
        ("charuco:8x6:1:0.75:5X5_100", "charuco:8x6:1:0.75:5X5_100:legacy"),
        ("charuco:6x9:1:0.75:5X5_100", CHARUCO),
        ("charuco:8x5:1:0.75:5X5_100", CHARUCO),
        ("charuco:9x6:1:0.75:4X4_50", "charuco:9x6:1:0.75:6X6_50"),
        ("charuco:9x5:1:0.75:5X5_100", CHARUCO),
        ("charuco:4x4:1:0.75:5X5_100", "charuco:4x4:1:0.75:5X5_100:legacy"),
        (CHARUCO, CHESSBOARD),
        (CHESSBOARD, "charuco:9x6:1:0.75:5X5_50"),
    ],
)
def test_a_wrong_target_is_not_found_and_the_right_one_is_named(given, shown):
    target, image, _ = view(shown)
    assert find_target(image, known(given)) is None
    assert guess_target(image, parse_target(given)) == target


@pytest.mark.parametrize(("shown", "given"), [(CHESSBOARD, "chessboard:8x6:1"), ("circles:9x7:1", "circles:8x7:1")])
def test_part_of_a_board_whose_last_column_is_spoilt_is_not_taken_for_a_smaller_one(shown, given):
    _, image, truth = view(shown, roll=0, slant=0, distance=1.5)
    for pixel in truth[8::9]:
        u, v = round(pixel.real), round(pixel.imag)
        cv2.line(image, (u + 4, v - 5), (u + 45, v - 5), 30, 5)
    assert find_target(image, parse_target(given)) is None


@pytest.mark.parametrize(("text", "_"), ORDERED[:4])
def test_nothing_is_found_where_nothing_is(text, _):
    target, noise = known(text), np.random.default_rng(0).integers(0, 256, SIZE[::-1], np.uint8)
    for image in (noise, cv2.equalizeHist(cv2.GaussianBlur(noise, (0, 0), 3)), noise * 0, noise[:1], noise[:9, :9]):
        assert guess_target(image, target) is None


def test_a_few_corners_that_fit_a_wrong_charuco_board_do_not_hide_the_right_one():
    _, image, _ = view("charuco:4x5:1:0.75:4X4_50")
    wrong = known("charuco:5x4:1:0.75:4X4_50")
    with pytest.raises(RefusedError, match="but charuco:4x5"):
        check_target([image], wrong, most_seen=6)
    check_target([image], wrong, most_seen=12)


def test_an_opencv_without_marker_dictionaries_is_named(monkeypatch):
    _, image, _ = view(CHESSBOARD)
    monkeypatch.delattr(cv2, "aruco", raising=False)
    marker_bits.cache_clear()
    with pytest.raises(SettingError, match="no ChArUco dictionaries"):
        find_target(image, parse_target(CHARUCO))


def test_a_colour_image_is_refused():
    with pytest.raises(ImageError, match="not a grey image"):
        find_target(np.zeros((48, 64, 3), np.uint8), parse_target(CHESSBOARD))


def test_threads_give_the_same_result():
    views = [view(text, **look)[1::-1] for text, look in ORDERED[:3]] * 4
    with ThreadPoolExecutor(4) as pool:
        for sighting, each in zip(pool.map(lambda each: find_target(*each), views), views, strict=True):
            assert np.array_equal(sighting.pixels, find_target(*each).pixels)


def test_both_cameras_of_the_scene_see_every_stop_where_the_truth_has_it():
    left, right = CameraScene("left"), CameraScene("right")
    assert len(left.stops) > 20
    for time in np.arange(0.1, len(left.stops) * left.period, left.period):
        for scene in (left, right):
            truth = true_pixels(scene.target.points, scene.lens, scene.pose(time))
            assert rms(scene.target, scene.shot(time).frame.pixels, truth) < 0.04
        first, second = (-scene.pose(time).translation @ scene.pose(time).rotation for scene in (left, right))
        assert np.linalg.norm(first - second) == pytest.approx(left.baseline)


@pytest.mark.parametrize(
    ("files", "text", "limit"),
    [
        ("opencv_stereo/left*", "chessboard:9x6:0.025", 0.165),
        ("opencv_stereo/right*", "chessboard:9x6:0.025", 0.165),
        ("circles_sym/*", "circles:10x8:0.025", 0.51),
        ("circles_asym/*", "acircles:14x24:0.6:1.039", 0.225),
    ],
)
def test_real_views_are_all_found_and_fit_one_camera(data, files, text, limit):
    target = parse_target(text)
    images = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted((data / "camera").glob(files))]
    pixels = [find_target(image, target).pixels.astype(np.complex64).view("f4").reshape(-1, 2) for image in images]
    points = [target.points.astype("f4")] * len(images)
    assert cv2.calibrateCamera(points, pixels, images[0].shape[::-1], None, None)[0] < limit


@pytest.mark.parametrize("given", ["chessboard:8x6:0.025", "chessboard:8x5:0.025", "chessboard:10x7:0.025"])
def test_the_board_on_a_screen_behind_does_not_pass_for_a_wrong_size(data, given):
    images = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in (data / "camera" / "opencv_stereo").iterdir()]
    assert {str(guess_target(image, parse_target(given))) for image in images} == {"chessboard:9x6:0.025"}


def test_real_fisheye_views_are_all_found(data):
    paths, target = sorted((data / "camera" / "fisheye_boofcv").iterdir()), parse_target("chessboard:4x6:1")
    assert [len(find_target(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), target).ids) for path in paths] == [24] * 26
