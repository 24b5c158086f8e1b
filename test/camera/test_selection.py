import cv2
import numpy as np
import pytest

from robocal_ros.camera.capture.guidance import READY, next_step
from robocal_ros.camera.capture.pairing import FramePairer
from robocal_ros.camera.capture.selection import MOST_VIEWS, ExaminedView, ViewSelector, examine
from robocal_ros.camera.targets.target import Sighting
from robocal_ros.geometry.lens import project_points
from robocal_ros.geometry.lens_models import ideal_lens
from robocal_ros.geometry.rigid import IDENTITY, apply, updated_poses
from robocal_ros.sim.camera import CameraScene
from robocal_ros.sim.scenarios.camera import CHESSBOARD, random_views

SIZE = (640, 480)
LENS = ideal_lens(550, SIZE)


@pytest.fixture(scope="module")
def scene():
    return CameraScene()


def test_only_sharp_still_and_new_views_are_kept(scene):
    selector, grey = ViewSelector(scene.target, strict=True), scene.shot(0).frame.pixels

    def offer(*images):
        return [selector.offer(examine([np.ascontiguousarray(image)], scene.target)) for image in images]

    smeared = cv2.blur(grey, (13, 1))
    assert offer(np.full_like(grey, 90), smeared, smeared) == ["absent", "moving", "blurred"]
    assert offer(np.roll(grey, 5, 1), np.roll(grey, 10, 1), np.roll(grey, 10, 1)) == ["moving", "moving", "kept"]
    assert offer(grey, *[scene.shot(scene.period).frame.pixels] * 2) == ["known", "moving", "kept"]


def test_a_recording_keeps_the_sharper_of_two_like_views(scene):
    selector, grey = ViewSelector(scene.target, strict=False), scene.shot(0).frame.pixels
    for image in (cv2.GaussianBlur(grey, (0, 0), 2), grey, cv2.GaussianBlur(grey, (0, 0), 1.5)):
        selector.offer(examine([image], scene.target), [image])
    assert [kept.greys[0] is grey for kept in selector.kept] == [True]


def test_an_endless_recording_keeps_a_bounded_number_of_views():
    selector = ViewSelector(CHESSBOARD, strict=False)
    for view in random_views(LENS, SIZE, np.random.default_rng(0), 600):
        selector.offer(ExaminedView(view, view[0].pixels[None] / 800, 1.0))
    assert MOST_VIEWS / 3 < len(selector.kept) <= MOST_VIEWS


def test_advice_asks_for_the_missing_tilt_then_for_coverage():
    def tilted(x, y):
        pose = updated_poses(np.array([IDENTITY]), np.array([[x, y, 0, 0, 0, 0.8]]))[0]
        return [Sighting(np.arange(54), project_points(LENS, apply(pose, CHESSBOARD.points - (0.12, 0.075, 0))))]

    def advice(views):
        return next_step(views, CHESSBOARD.points, [SIZE])

    # A positive turn about y takes the left edge away; one about x, the bottom.
    assert "right edge" in advice([tilted(0, 0.5), tilted(0.5, 0), tilted(-0.5, 0)])
    assert "top edge" in advice([tilted(0, 0.5), tilted(0, -0.5), tilted(0.5, 0)])
    assert "move the board" in advice([tilted(0, 0.5), tilted(0, -0.5), tilted(0.5, 0), tilted(-0.5, 0)])
    assert advice(random_views(LENS, SIZE, np.random.default_rng(0), 60)) == READY


def test_a_dropped_frame_does_not_shift_later_pairs():
    moments, pairs = FramePairer(2, max_skew=0.05), []
    for frame in range(10):
        for camera in (0, 1):
            if (frame, camera) != (3, 0):
                pairs.append(moments.add(camera, frame / 30 + camera * 0.004, frame))
    assert list(filter(None, pairs)) == [[frame, frame] for frame in range(10) if frame != 3]
