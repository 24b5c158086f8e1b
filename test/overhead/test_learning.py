import threading
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from robocal_ros.errors import FileError, ImageError, RefusedError
from robocal_ros.imaging.colours import NOMINAL, Colour
from robocal_ros.imaging.decode import to_bgr
from robocal_ros.imaging.frame import Frame
from robocal_ros.overhead.segmenter import Segmenter
from robocal_ros.overhead.settings import SegmenterSettings
from robocal_ros.sim.overhead import OverheadScene, hanging_camera
from robocal_ros.sim.overhead_render import Look
from robocal_ros.sim.scenarios.venues import alter, score
from robocal_ros.sim.scoring import Score

CAMERA = hanging_camera(800, 600, above=4.0)


@pytest.fixture(scope="module")
def scene():
    return OverheadScene(CAMERA, robots=6)


def found(shots, segmenter):
    result = score(shots, Score(), segmenter)
    assert not result.robots.false
    return result.robots.found


def test_a_steady_venue_is_learnt_once(scene):
    segmenter = Segmenter()
    assert found(map(scene.shot, range(20)), segmenter) == 120
    assert segmenter.surveys == 1


def test_flicker_is_followed_without_learning_again(scene):
    segmenter = Segmenter()
    assert found((alter(scene.shot(n), light=(1, 0.8, 1.2)[n % 3]) for n in range(9)), segmenter) == 54
    assert segmenter.surveys == 1


def test_every_frame_of_a_changing_light_is_right(scene):
    lights = [(1, 1, 1), (0.2, 0.2, 0.2), (1.3, 0.9, 0.4), (0.4, 0.8, 1.3), (1, 1, 1)]
    assert found((alter(scene.shot(n), light=light) for n, light in enumerate(lights)), Segmenter()) == 30


def test_a_team_that_comes_later_is_known_at_once(scene):
    segmenter = Segmenter()
    assert found([OverheadScene(CAMERA, robots=0).shot(0), OverheadScene(CAMERA, robots=1).shot(0)], segmenter) == 1
    assert found([scene.shot(0)], segmenter) == 6


@pytest.mark.parametrize("camera", range(3))
def test_one_robot_of_one_colour_does_not_spoil_those_that_follow(real, camera):
    shot = real[f"quad_cam{camera}_00000.png"]
    for first in shot.truth[np.isin(shot.truth["id"], (8, 9))]:
        alone = to_bgr(shot.frame).copy()
        for other in shot.truth[(shot.truth["kind"] > 0) & (np.hypot(*(shot.truth[c] - first[c] for c in "uv")) > 0)]:
            cv2.circle(
                alone, (round(other["u"]), round(other["v"])), 21, np.median(alone[::9, ::9], axis=(0, 1)).tolist(), -1
            )
        segmenter = Segmenter()
        for _ in range(3):
            segmenter.segment(Frame.from_array(alone, "bgr8"))
        result = score([shot], Score(), segmenter)
        assert (result.robots.found, result.robots.false, result.balls.false) == (12, 0, 0)


def test_robots_that_leave_take_no_knowledge_with_them(scene):
    segmenter = Segmenter()
    found([scene.shot(0)], segmenter)
    learnt = segmenter.venue
    assert found(map(OverheadScene(CAMERA, robots=1).shot, range(3)), segmenter) == 3
    assert segmenter.venue is learnt


def test_a_new_resolution_is_learnt_at_once(scene):
    assert found([scene.shot(0), alter(scene.shot(1), scale=1.7), scene.shot(2)], Segmenter()) == 18


def test_frames_are_answered_while_a_survey_waits_in_the_background(scene):
    with ThreadPoolExecutor(1) as background:
        release, segmenter = threading.Event(), Segmenter(background=background)
        background.submit(release.wait, 60)
        found([scene.shot(0)], segmenter)
        dark = [alter(scene.shot(n), light=(0.4, 0.35, 0.25)) for n in range(4)]
        assert (found(dark[:3], segmenter), segmenter.surveys) == (18, 1)
        release.set()
        background.submit(int).result()
        assert (found(dark[3:], segmenter), segmenter.surveys) == (6, 2)


def test_what_was_learnt_is_saved_and_loaded(scene, tmp_path):
    first, path = Segmenter(), tmp_path / "venue.yaml"
    first.segment(scene.shot(0).frame)
    first.save(path)
    second = Segmenter(SegmenterSettings(venue_file=str(path), adapt=False))
    assert (found([scene.shot(1)], second), second.surveys) == (6, 0)
    frame = scene.shot(2).frame
    assert np.mean(first.classes(frame) != second.classes(frame)) < 1e-4
    with pytest.raises(ImageError, match="was learnt at 800x600"):
        second.segment(alter(scene.shot(0), scale=0.9).frame)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(FileError, match=r"venue\.yaml"):
        Segmenter(SegmenterSettings(venue_file=str(path)))


def test_a_venue_without_robots_does_not_replace_a_saved_one(tmp_path):
    segmenter = Segmenter()
    segmenter.segment(Frame.from_array(np.zeros((64, 64, 3), np.uint8), "rgb8"))
    with pytest.raises(RefusedError, match="no robot has been seen"):
        segmenter.save(tmp_path / "venue.yaml")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("metric", ["k_nearest", "minimum_distance", "mahalanobis"])
def test_labelled_samples_name_colours_that_could_not_be_guessed(tmp_path, metric):
    papers = 0.88 * NOMINAL
    papers[[Colour.PINK, Colour.GREEN]] = papers[[Colour.GREEN, Colour.PINK]]
    rng, lines = np.random.default_rng(0), ["Color;R;G;B"]
    for colour in (Colour.PINK, Colour.GREEN, Colour.BLUE, Colour.YELLOW):
        lines += [f"{colour.name};{r:.0f};{g:.0f};{b:.0f}" for r, g, b in papers[colour] * rng.uniform(0.7, 1, (10, 1))]
    (tmp_path / "samples.csv").write_text("\n".join(lines))
    segmenter = Segmenter(SegmenterSettings(samples_file=str(tmp_path / "samples.csv"), metric=metric))
    assert found(map(OverheadScene(CAMERA, Look(papers=papers), robots=6).shot, range(3)), segmenter) == 18
