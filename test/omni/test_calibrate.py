import math
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from robocal_ros.errors import ImageError, RefusedError
from robocal_ros.files.documents import read_field
from robocal_ros.omni.calibration import calibrate as module
from robocal_ros.omni.calibration import refine
from robocal_ros.omni.calibration.calibrate import PosedImage, calibrate
from robocal_ros.omni.settings import MirrorCalibrationSettings
from robocal_ros.sim.omni import OmniScene
from robocal_ros.sim.scenarios.omni import ALTERATIONS, misread, random_case


@cache
def rendered(pose):
    return OmniScene().render(np.array(pose))


def seen_by(case, scene, pose=None, **changes):
    rig, pose = replace(scene.rig, **changes), case.pose if pose is None else np.array(pose)
    if not changes:
        return replace(case, bgr=rendered(tuple(pose)), pose=pose)
    pixels, ground = rig.ground_truth()
    return replace(case, bgr=OmniScene(rig).render(pose), pose=pose, pixels=pixels, ground=ground)


def test_finds_the_mapping_and_the_mounting_yaw(case, calibration, scene):
    assert case.error(calibration.mapping) < 0.015
    assert calibration.mirror.mount_yaw == pytest.approx(scene.rig.mount_yaw, abs=0.003)
    assert calibration.report.poses[0][2] == pytest.approx(case.pose[2])
    assert calibration.report.assumed == ()


def test_reports_where_a_misplaced_robot_stood(case):
    found = case.misplaced(np.random.default_rng(0), 0.2).calibrate()
    assert math.dist(found.report.poses[0][:2], case.pose[:2]) < 0.03
    assert case.error(found.mapping) < 0.03


def test_a_given_mounting_frees_the_heading(case, scene):
    backwards = seen_by(case, scene, mount_yaw=3.0)
    found = replace(backwards, pose=case.pose + np.array([0, 0, 0.15])).calibrate(mount_yaw=3.0)
    assert found.report.poses[0][2] == pytest.approx(case.pose[2], abs=0.005)
    assert backwards.error(found.mapping) < 0.02


@pytest.mark.parametrize("seed", range(8))
def test_random_mirrors_and_venues(seed):
    case = random_case(seed)
    assert case.error(case.calibrate(seed=seed).mapping) < 0.06


@pytest.mark.parametrize("name", ALTERATIONS)
def test_altered_images(case, name):
    altered = ALTERATIONS[name](case)
    assert altered.error(altered.calibrate().mapping) < 0.05


def test_several_poses_make_one_calibration(case, scene):
    poses = np.array([[3.4, -1.4, 0.5], [0.6, 0.4, 2.0], [-4.2, 2.9, -1.0]])
    stations = [PosedImage(scene.render(pose), tuple(pose + np.array([0.1, -0.12, 0]))) for pose in poses]
    found = calibrate(stations, case.field, MirrorCalibrationSettings())
    assert case.error(found.mapping) < 0.015
    np.testing.assert_allclose(found.report.poses, poses, atol=0.02)
    with pytest.raises(RefusedError, match="image 2"):
        calibrate([stations[0], stations[1]._replace(pose=(-3.0, 1.0, 0.0))], case.field, MirrorCalibrationSettings())
    with pytest.raises(ImageError, match="differ in size"):
        calibrate([stations[0], stations[1]._replace(bgr=case.bgr[:400])], case.field, MirrorCalibrationSettings())


def test_a_robot_that_rocks_between_poses_gives_its_mean_tilt(case, scene):
    poses, (roll, pitch) = [(3.4, -1.4, 0.5), (0.6, 0.4, 2.0)], scene.rig.lean
    views = [seen_by(case, scene, poses[i], lean=(roll + more, pitch)) for i, more in enumerate((0.009, -0.009))]
    found = calibrate(
        [PosedImage(view.bgr, tuple(view.pose)) for view in views], case.field, MirrorCalibrationSettings()
    )
    assert case.error(found.mapping) < 0.015
    np.testing.assert_allclose(found.report.poses, poses, atol=0.02)
    assert "leant by up to 0.5 degrees" in found.summary()
    assert "field file" not in found.summary()


def test_a_far_line_is_not_taken_for_its_neighbour():
    case = random_case(7127)  # the penalty line fits the goal line nearly as well, with a mapping that is 28 cm wrong
    assert max(case.error(case.calibrate(seed=seed).mapping) for seed in (0, 1, 127)) < 0.06


def test_a_previous_calibration_spares_the_cold_search(case, scene, calibration, monkeypatch):
    starts, search = [], module.search
    monkeypatch.setattr(module, "search", lambda *a, **named: starts.append(a[-1]) or search(*a, **named))
    knocked = seen_by(case, scene, lean=(0.03, 0.0))
    assert knocked.error(calibration.mapping) > 0.2
    assert knocked.error(knocked.calibrate(calibration).mapping) < 0.02
    assert len(starts) == 1
    assert starts[0] is not None


def test_another_mirrors_calibration_does_no_harm(case, scene, calibration):
    other = seen_by(case, scene, fill=0.65, flattening=3.0, principal_offset=(-50.0, 30.0))
    assert other.error(other.calibrate(calibration).mapping) < 0.03


def test_says_what_symmetry_hides(case, scene):
    assert seen_by(case, scene, (3.6, 0.0, 0.3)).calibrate().report.assumed == ("the image is mirrored",)
    assert len(seen_by(case, scene, (0.0, 0.0, 0.3)).calibrate().report.assumed) == 2


def test_an_unmirrored_image_needs_its_setting(case, scene):
    plain = seen_by(case, scene, mirrored=False)
    with pytest.raises(RefusedError, match="set 'mirrored' to false"):
        plain.calibrate()
    assert plain.error(plain.calibrate(mirrored=False).mapping) < 0.02


@pytest.mark.parametrize("offset", [(0.8, 0, 0), (-2, 0, 0), (0, 3, 0), (0, 0, 0.5), (0, 0, 1.6), (300, 0, 0)])
def test_refuses_a_wrong_pose(case, offset):
    with pytest.raises(RefusedError, match=r"pose|off the field"):
        replace(case, pose=case.pose + offset).calibrate()


@pytest.mark.parametrize("name", ["msl_18x12", "msl_22x14", "ssl_div_a"])
@pytest.mark.parametrize("pose", [(3.4, -1.4, 0.5), (0.0, 0.0, 0.0)])
def test_refuses_the_wrong_field(case, scene, name, pose):
    with pytest.raises(RefusedError, match="field"):
        replace(seen_by(case, scene, pose), field=read_field(name)).calibrate()


@pytest.mark.parametrize(("seed", "name"), [(3044, "msl_12x8"), (3193, "msl_22x14")])
def test_refuses_a_wrong_field_that_a_few_markings_can_be_strained_to_fit(seed, name):
    with pytest.raises(RefusedError, match="suit them poorly"):
        replace(random_case(seed), field=read_field(name)).calibrate(seed=seed)


def test_tolerates_a_field_that_is_not_quite_as_stated(case):
    area = case.field.penalty_area.model_copy(update={"depth": 1.54})
    stated = case.field.model_copy(update={"penalty_area": area, "width": 8.05, "corner_arc_radius": None})
    assert case.error(replace(case, field=stated).calibrate().mapping) < 0.04


@pytest.mark.parametrize("seed", [3000, 3001, 3006, 3033, 3047])
def test_a_file_that_measures_to_the_other_side_of_the_lines_does_no_harm(seed):
    case = misread(random_case(seed))
    found = case.calibrate(seed=seed)
    assert case.error(found.mapping) < 0.04
    assert found.report.largest_shift == pytest.approx(0.06, abs=0.025)
    assert "from where the field file says" in found.summary()


def test_an_exact_field_is_not_said_to_differ_from_its_file(calibration):
    assert calibration.report.largest_shift < 0.01
    assert "field file" not in calibration.summary()


def test_refuses_images_that_show_no_field(case):
    rng = np.random.default_rng(0)
    carpet = np.full_like(case.bgr, (50, 130, 40))
    blotches = cv2.resize(rng.integers(256, size=(24, 32, 3), dtype=np.uint8), (640, 480))
    for bgr, reason in (
        (case.bgr // 20, "too dark"),
        (carpet, "too few field lines"),
        (np.full_like(carpet, 255), "too few field lines"),
        (cv2.line(carpet.copy(), (0, 200), (640, 210), (255, 255, 255), 5), "lines"),
        (cv2.circle(carpet.copy(), (320, 240), 150, (255, 255, 255), 4), "lines"),
        (rng.integers(256, size=carpet.shape, dtype=np.uint8), "carpet|lines"),
        (blotches, "carpet|lines"),
        (carpet[:8, :8], "carpet|lines"),
    ):
        with pytest.raises(RefusedError, match=reason):
            replace(case, bgr=bgr).calibrate()


def test_the_same_seed_gives_the_same_calibration(case, calibration):
    np.testing.assert_allclose(case.calibrate().mirror.profile, calibration.mirror.profile, atol=1e-4)


@pytest.mark.parametrize("seed", [3044, 3098, 3248])
def test_the_carpets_far_edge_stands_in_for_far_lines(seed, monkeypatch):
    case = random_case(seed)  # the largest field, with lines near the robot or on one side of it only
    assert case.error(case.calibrate(seed=seed).mapping) < 0.09
    monkeypatch.setattr(refine, "far_edge", lambda *_: None)
    with pytest.raises(RefusedError, match="too few lines fit"):
        case.calibrate(seed=seed)
