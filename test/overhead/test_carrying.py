"""Robots with hidden markers, followed in the images."""

from functools import cache

import cv2
import numpy as np
import pytest

from robocal_ros.geometry.camera import project
from robocal_ros.imaging.frame import Frame
from robocal_ros.overhead.localizer import Localizer
from robocal_ros.overhead.pattern import pattern_from, read_pattern_file
from robocal_ros.overhead.segmenter import Segmenter
from robocal_ros.overhead.settings import SegmenterSettings
from robocal_ros.sim.overhead import OverheadScene, hanging_camera
from robocal_ros.sim.scoring import Score

CENTRES = pattern_from(read_pattern_file("league")).centres.conjugate()


@cache
def filmed(slant):
    scene = OverheadScene(hanging_camera(640, 480, above=4.0, slant=slant), robots=4, encoding="rgb8")
    return scene.camera, {index: scene.shot(index / 40) for index in range(26) if index % 7 != 6}


def follow(cover, colour=(25, 25, 25), carry=True, slant=0.02, offset=0, size=6):
    """The robots' tally over the frames in which `cover` names the hidden markers of each. Some frames are dropped."""
    (camera, shots), score = filmed(slant), Score()
    segmenter, localizer = Segmenter(SegmenterSettings(carry=carry)), Localizer()
    localizer.use_camera(camera, "field", "the camera")
    for index, (frame, truth) in shots.items():
        pixels = frame.pixels.copy()
        for robot in truth[:-1] if index > 2 else []:
            places = robot["x"] + 1j * robot["y"] + np.exp(1j * robot["yaw"]) * CENTRES[cover] * (1 + offset)
            for at in project(camera, places, 0.15):
                cv2.circle(pixels, (round(at.real), round(at.imag)), size, colour, cv2.FILLED)
        found = localizer.locate(segmenter.segment(Frame.from_array(pixels, "rgb8")), 640, 480)
        if index > 2:
            score.add(found, truth)
    return score.robots


@pytest.mark.parametrize(
    "case",
    [
        {"cover": [1]},
        {"cover": [0], "colour": (10, 10, 10), "size": 7},
        {"cover": [2, 3]},
        {"cover": [4], "colour": (30, 40, 120), "size": 12, "offset": 0.4},
        {"cover": [1], "offset": 0.2},
        {"cover": [3], "slant": 0.5},
    ],
)
def test_a_robot_keeps_its_id_and_pose_while_markers_are_hidden(case):
    robots = follow(**case)
    assert (robots.found, robots.false) == (robots.total, 0)
    assert robots.position_rms < 0.003


@pytest.mark.parametrize("case", [{"cover": [1], "carry": False}, {"cover": [0, 1, 2]}])
def test_nothing_is_guessed_from_one_frame_or_from_two_markers(case):
    robots = follow(**case)
    assert (robots.found, robots.false) == (0, 0)


def test_robots_that_turn_up_far_away_are_not_looked_for_where_they_were():
    scene, segmenter = OverheadScene(hanging_camera(1200, 900), robots=4), Segmenter(SegmenterSettings(carry=True))
    for time in range(6):
        segmenter.segment(scene.shot(time).frame)
        assert len(segmenter._followed) == 4
