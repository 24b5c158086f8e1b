import math
from dataclasses import replace

import numpy as np
import pytest

from robocal_ros.errors import ImageError, RefusedError
from robocal_ros.geometry.pose2d import compose, from_field, inverse, to_field, wrap_angle
from robocal_ros.omni.localisation.ball import find_ball
from robocal_ros.omni.localisation.drift import DriftMonitor, misplacement
from robocal_ros.omni.localisation.locate import Locator
from robocal_ros.omni.localisation.obstacles import ANGLES, ObstacleScanner
from robocal_ros.omni.settings import LocatorSettings
from robocal_ros.sim.omni import ROBOT_RADIUS, OmniScene, OmniVenue


@pytest.fixture
def locator(calibration, case):
    return Locator(calibration, case.field)


def is_at(found, pose):
    return math.dist(found[:2], pose[:2]) < 0.05 and abs(wrap_angle(found[2] - pose[2])) < 0.01


@pytest.mark.parametrize("seed", range(6))
def test_finds_the_pose_from_nothing_and_names_its_twin(locator, scene, seed):
    pose = np.random.default_rng(seed).uniform(-1, 1, 3) * [5.8, 3.8, math.pi]
    fix = locator.locate(locator.see(scene.render(pose)))
    assert len(fix.alternatives) == 1
    assert is_at(fix.pose, pose) != is_at(fix.alternatives[0], pose)
    assert (np.linalg.eigvalsh(fix.covariance) > 0).all()
    assert np.trace(fix.covariance) < 0.1**2


@pytest.mark.parametrize("pose", [(3.0, 1.0, 0.3), (-3.0, -1.0, 0.3 - math.pi)])
def test_a_hint_settles_the_symmetry(locator, scene, pose):
    locator.hint(np.add(pose, (1.0, -0.8, 0.5)))
    fix = locator.locate(locator.see(scene.render(np.array(pose))))
    assert is_at(fix.pose, pose)
    assert not fix.alternatives


def test_a_hint_between_the_twins_settles_nothing(locator, scene):
    locator.hint(np.array([0.0, 0.0, 1.9]))
    assert locator.locate(locator.see(scene.render(np.array([3.0, 1.0, 0.3])))).alternatives


def test_follows_a_drive_and_recovers_from_being_carried(locator, scene):
    poses = [*np.linspace((-1.0, 0.5, 0.0), (1.0, 0.0, 1.0), 15), np.array([2.5, 2.0, 2.0])]
    locator.hint(poses[0])
    for pose in poses:
        assert is_at(locator.locate(locator.see(scene.render(pose))).pose, pose)


def test_odometry_carries_the_pose_into_the_other_half(locator, scene):
    first, second = np.array([3.0, 1.0, 0.3]), np.array([-3.0, -1.2, 3.0])
    locator.hint(first)
    locator.locate(locator.see(scene.render(first)))
    locator.move(compose(inverse(first), second))
    assert is_at(locator.locate(locator.see(scene.render(second))).pose, second)


def test_gives_no_pose_without_a_field_and_carries_on(locator, case):
    noise = np.random.default_rng(0).integers(256, size=case.bgr.shape, dtype=np.uint8)
    for bgr in (0 * case.bgr, noise, np.full_like(noise, 255), np.roll(case.bgr, 90, axis=1)):
        with pytest.raises(RefusedError):
            locator.locate(locator.see(bgr))
    with pytest.raises(ImageError, match=r"640x400.*640x480"):
        locator.see(case.bgr[:400])
    assert locator.locate(locator.see(case.bgr)).fit > 0.7


@pytest.mark.parametrize(("degrees", "spoilt"), [(0.0, False), (0.2, False), (1.2, True)])
def test_notices_a_knock(locator, scene, degrees, spoilt):
    knocked, monitor = OmniScene(replace(scene.rig, lean=(0.012 + math.radians(degrees), -0.008))), DriftMonitor()
    for pose in np.linspace((2.0, 1.0, 0.0), (2.4, 1.0, 0.3), 5):
        seen = locator.see(knocked.render(pose))
        monitor.check(locator, seen, locator.locate(seen))
    assert monitor.needs_calibration == spoilt


def test_a_robot_that_rocks_is_not_taken_for_a_knocked_one(locator, scene):
    leaning = [OmniScene(replace(scene.rig, lean=(0.012 + math.radians(lean), -0.008))) for lean in (1.2, -1.2)]
    monitor = DriftMonitor()
    for step in range(7):
        seen = locator.see(leaning[step % 2].render(np.array([2.0, 1.0, 0.0])))
        fix = locator.locate(seen)
        monitor.check(locator, seen, fix)
        assert misplacement(locator, seen, fix) > 0.2
        assert not monitor.needs_calibration


@pytest.mark.parametrize("ball", [(0.6, 0.1), (-1.0, 1.5), (0.5, -4.0)])
def test_finds_the_ball(locator, scene, ball):
    pose = np.array([1.0, 1.0, 0.2])
    seen = locator.see(scene.render(pose, to_field(pose, np.array(ball))))
    assert math.dist(find_ball(locator, seen, LocatorSettings())[:2], ball) < 0.03 * np.hypot(*ball) + 0.02
    assert find_ball(locator, locator.see(scene.render(pose)), LocatorSettings()) is None


def test_a_ball_of_another_colour_needs_its_hue(locator):
    seen = locator.see(OmniScene(venue=OmniVenue(ball=(250, 90, 20))).render(np.zeros(3), np.array([1.5, 0.5])))
    assert find_ball(locator, seen, LocatorSettings()) is None
    assert math.dist(find_ball(locator, seen, LocatorSettings(ball_hue=220))[:2], (1.5, 0.5)) < 0.05


def test_the_scan_shows_robots_but_not_struts_or_lines(locator, scene):
    pose, robots = np.array([0.0, 0.0, 0.0]), np.array([[1.5, 0.3], [-1.5, -2.5]])
    seen = locator.see(scene.render(pose, robots=robots))
    ranges = ObstacleScanner(locator.mapping, seen.bgr.shape).scan(seen.bgr, seen.carpet, locator.clear_from)
    contacts = (np.fmin(ranges, 4) * [np.cos(ANGLES), np.sin(ANGLES)]).T[ranges < 4]
    gaps = np.linalg.norm(contacts[:, None] - from_field(pose, robots), axis=2) - ROBOT_RADIUS
    assert (np.abs(gaps).min(axis=0) < 0.06).all()
    assert (gaps.min(axis=1) < 0.3).all()
    assert 9 <= np.isnan(ranges).sum() < 45
