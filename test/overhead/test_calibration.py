from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from robocal_ros.errors import ImageError, RefusedError
from robocal_ros.files.camera_file import placed_camera
from robocal_ros.files.documents import read_field
from robocal_ros.files.pictures import read_picture
from robocal_ros.geometry.camera import onto_plane, project
from robocal_ros.geometry.field import Area
from robocal_ros.geometry.lens import Lens
from robocal_ros.imaging.decode import to_bgr
from robocal_ros.overhead.calibration.calibrate import calibrate, pictures
from robocal_ros.overhead.calibration.drift import MAX_MISPLACEMENT, misplacement
from robocal_ros.overhead.calibration.settings import OverheadCalibrationSettings
from robocal_ros.sim.overhead import hanging_camera
from robocal_ros.sim.scenarios.overhead_calibration import (
    REAL,
    OverheadCase,
    drawn_error,
    photograph,
    random_venue,
    robot_error,
)

FIELD, SMALL = read_field("ssl_div_b"), [(780, 580)]
CAMERA = hanging_camera(960, 720, 0.0105)


def seen_by(camera, field=FIELD, **options):
    bgr = photograph(np.random.default_rng(1), camera, field, **options)
    return OverheadCase(bgr, camera, field, OverheadCalibrationSettings(height=camera.position[2]))


@cache
def whole():
    return seen_by(CAMERA)


def run(venue, lens=None, **settings):
    return calibrate(venue.bgr, venue.field, venue.settings.model_copy(update=settings), lens)


def turned(camera, *angles):
    rotation = Rotation.from_rotvec(angles).as_matrix() @ camera.field_from_camera
    return camera._replace(field_from_camera=rotation)


@pytest.mark.parametrize("kind", ["whole", "half", "quarter"])
@pytest.mark.parametrize("options", [{}, {"slants": (20, 45)}, {"missing": True}], ids=["down", "slanted", "missing"])
def test_random_cameras_place_robots_to_two_millimetres(kind, options):
    venue = random_venue(len(kind) + 10 * len(str(options)), kind, sizes=SMALL, **options)
    assert robot_error(venue, run(venue)) < 0.002


@pytest.mark.parametrize("k1", [-0.15, 0.12])
def test_distortion_of_either_sign_is_recovered(k1):
    camera = CAMERA._replace(lens=CAMERA.lens._replace(distortion=np.array([k1, 0.04, 0, 0, 0, 0, 0, 0])))
    lens = run(seen_by(camera)).lens
    assert lens.distortion[0] == pytest.approx(k1, abs=0.01)
    assert lens.matrix[0, 0] == pytest.approx(camera.lens.matrix[0, 0], rel=0.005)


@pytest.mark.parametrize(("left", "top", "part"), [(340, 0, "+x"), (430, 0, "+x"), (430, 310, "+x-y")])
def test_an_image_that_is_cropped_on_one_side_has_its_axis_found(left, top, part):
    matrix = CAMERA.lens.matrix - [[0, 0, left], [0, 0, top], [0, 0, 0]]
    camera = CAMERA._replace(width=960 - left, height=720 - top, lens=CAMERA.lens._replace(matrix=matrix))
    venue = OverheadCase(
        whole().bgr[top:, left:].copy(), camera, FIELD, OverheadCalibrationSettings(height=6.0, part=part)
    )
    calibration = run(venue)
    assert robot_error(venue, calibration) < 0.002
    assert calibration.lens.matrix[:2, 2] == pytest.approx(matrix[:2, 2], abs=10)
    with pytest.raises(RefusedError):
        run(replace(venue, field=FIELD.model_copy(update={"width": 5.8})))


def test_a_wide_lens_is_modelled_out_to_the_corners():
    lens = Lens(np.array([[590.0, 0, 482], [0, 590, 357], [0, 0, 1]]), np.zeros(8), True)
    venue = seen_by(CAMERA._replace(lens=lens, position=CAMERA.position * 0.85))
    calibration = run(venue)
    assert robot_error(venue, calibration) < 0.002
    assert np.isfinite(onto_plane(placed_camera(calibration)[0], np.array([0, 959 + 719j]), 0.0)).all()


def test_a_camera_that_looks_straight_down_needs_its_height_or_its_lens():
    with pytest.raises(RefusedError, match="--height"):
        run(whole(), height=0)
    with pytest.raises(RefusedError, match="check the height"):
        run(whole(), height=0.6)
    calibration = run(whole(), CAMERA.lens, height=0)
    assert calibration.pose.position == pytest.approx(CAMERA.position, abs=0.005)
    assert (calibration.lens.matrix == CAMERA.lens.matrix).all()
    assert (calibration.report.lens, calibration.report.height) == ("given", "from the lines")


def test_a_slanted_view_tells_its_height_and_refuses_a_wrong_one():
    venue = seen_by(hanging_camera(960, 720, 0.013, slant=0.6))
    assert run(venue, height=0).pose.position[2] == pytest.approx(venue.camera.position[2], rel=0.02)
    with pytest.raises(RefusedError, match="above the floor, not 7 m"):
        run(venue, height=7)


def test_x_points_right_unless_told_otherwise():
    upside_down = replace(whole(), bgr=whole().bgr[::-1, ::-1])
    for venue, towards, sign in (whole(), "", 1), (upside_down, "", 1), (whole(), "left", -1):
        calibration = run(venue, x_towards=towards)
        centre, ahead = project(placed_camera(calibration)[0], np.array([0, 1 + 0j]), 0.0)
        assert sign * (ahead - centre).real > 50
        assert not calibration.report.assumed


def test_the_part_settles_which_end_is_seen_and_its_absence_is_reported():
    venue = random_venue(3, "quarter", sizes=SMALL)
    part = venue.settings.part
    opposite, mirrored = part.translate(str.maketrans("+-", "-+")), part[:2] + "+-"[part[2] == "+"] + "y"
    assert run(venue, part=opposite).pose.position[:2] == pytest.approx(-venue.camera.position[:2], abs=0.2)
    with pytest.raises(RefusedError, match="shows the part"):
        run(venue, part=mirrored)
    assert "assumed" in run(venue, part="whole").summary()


def test_corners_are_the_way_out_when_too_few_lines_are_left():
    field = FIELD.model_copy(update={"penalty_area": None, "lines": ()})
    venue = seen_by(CAMERA, field)
    bgr, y = venue.bgr.copy(), project(CAMERA, np.array([-2.8j]), 0.0)[0].imag
    bgr[round(y) - 40 :] = bgr[300, 300]  # a touch line is gone, and only one line runs along the field
    venue = replace(venue, bgr=bgr)
    with pytest.raises(RefusedError):
        run(venue)
    corners = project(CAMERA, np.array([4.5 + 3j, -4.5 - 3j, -4.5 + 3j, 4.5 - 3j]), 0.0) + np.array([1, -1j, 1j, -1])
    assert robot_error(venue, run(venue, corners=tuple(corners.view(float)))) < 0.01
    with pytest.raises(RefusedError, match="cannot be a rectangle"):
        run(venue, corners=(0, 0, 100, 100, 200, 200, 300, 300))


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        (read_field("ssl_div_a"), "do not match the field"),
        (read_field("msl_12x8"), "do not match the field"),
        (FIELD.model_copy(update={"width": 6.3}), "do not match the field"),
        (FIELD.model_copy(update={"penalty_area": Area(depth=1.2, width=2)}), r"line at x = -?3.30 m .* 20 cm away"),
    ],
)
def test_another_field_is_refused(field, cause):
    with pytest.raises(RefusedError, match=cause):
        run(replace(whole(), field=field))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda bgr: bgr[240:480, 320:640],
        lambda bgr: cv2.medianBlur(bgr, 21),
        lambda bgr: bgr[:8, :8],
        lambda bgr: bgr // 30,
        lambda bgr: np.random.default_rng(0).integers(0, 256, bgr.shape, np.uint8),
        lambda bgr: np.where((np.indices(bgr.shape)[:2] % 16 == 0).any(axis=0), 230, 60).astype(np.uint8),
    ],
    ids=["centre only", "no lines", "tiny", "dark", "noise", "tiles"],
)
def test_a_picture_without_enough_of_a_field_is_refused(spoil):
    with pytest.raises(RefusedError, match=r"too few field lines|too dark|no carpet|do not match"):
        run(replace(whole(), bgr=spoil(whole().bgr)))


def test_the_error_is_reported_and_the_field_is_drawn_on_its_lines():
    exact, careless = whole(), seen_by(CAMERA, laid_to=0.005)
    calibration = run(exact)
    assert calibration.report.ground_error < 0.001 < run(careless).report.ground_error
    drawn = (pictures(calibration, exact.bgr, FIELD)["overlay"] != exact.bgr).any(axis=2)
    on_line, on_carpet = np.rint(project(CAMERA, np.array([2 + 3j, 2 + 2j]), 0.0).view(float)).astype(int).reshape(2, 2)
    assert drawn[on_line[1], on_line[0]] and not drawn[on_carpet[1], on_carpet[0]]


def test_a_moved_camera_is_noticed():
    bgr = whole().bgr
    assert misplacement(bgr, CAMERA, FIELD) < MAX_MISPLACEMENT / 4
    assert misplacement(
        bgr, CAMERA._replace(position=CAMERA.position + np.array([0.02, 0, 0])), FIELD
    ) == pytest.approx(0.02, 0.1)
    assert misplacement(bgr, turned(CAMERA, 0.002, 0, 0), FIELD) > MAX_MISPLACEMENT
    for angles in (0.03, 0, 0), (0, 0.03, 0), (0.1, 0.1, 0.3):
        assert misplacement(bgr, turned(CAMERA, *angles), FIELD) > 0.05
    with pytest.raises(ImageError, match="960x720"):
        misplacement(bgr[:600], CAMERA, FIELD)


@pytest.mark.parametrize("name", REAL)
def test_the_drawn_field_lies_on_real_lines(data, name):
    (field, height), bgr = REAL[name], to_bgr(read_picture(data / "overhead" / name))
    calibration = calibrate(bgr, field, OverheadCalibrationSettings(height=height))
    assert drawn_error(bgr, calibration, field) < 1.5
    assert misplacement(bgr, placed_camera(calibration)[0], field) < MAX_MISPLACEMENT
