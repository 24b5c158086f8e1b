import numpy as np
import pytest

from robocal_ros.errors import FileError, ImageError
from robocal_ros.files.camera_file import write_camera
from robocal_ros.files.pictures import read_picture
from robocal_ros.imaging.decode import to_bgr
from robocal_ros.imaging.frame import ENCODINGS, Frame
from robocal_ros.imaging.segments import SEGMENT
from robocal_ros.overhead.detections import BALL
from robocal_ros.overhead.localizer import Localizer
from robocal_ros.overhead.pattern import pattern_from, read_pattern_file
from robocal_ros.overhead.segmenter import Segmenter
from robocal_ros.overhead.settings import LocalizerSettings, SegmenterSettings
from robocal_ros.sim.overhead import OverheadScene, hanging_camera
from robocal_ros.sim.scenarios.marker_weighting import FILE, disturbed_sector, experiment, quality_needed
from robocal_ros.sim.scenarios.venues import (
    ALTERATIONS,
    SIMULATED,
    alter,
    real_shots,
    rendered_shots,
    score,
    simulated_shots,
)
from robocal_ros.sim.scoring import Score

SMALL = hanging_camera(800, 600, above=4.0)


def detect(frame):
    return Localizer().locate(Segmenter().segment(frame), frame.width, frame.height)


def is_complete(tally):
    return tally.found == tally.total > 0 and not tally.false


@pytest.fixture
def camera_file(tmp_path):
    write_camera(tmp_path / "camera.yaml", SMALL)
    return str(tmp_path / "camera.yaml")


def test_real_frames_need_no_set_up(real):
    together, apart = score(real.values(), Score()), Score()
    for shot in real.values():
        score([shot], apart)
    assert is_complete(apart.robots)
    assert is_complete(apart.balls)
    assert is_complete(together.robots)
    assert together.balls.found >= 0.97 * together.balls.total


@pytest.mark.parametrize("name", ALTERATIONS)
def test_altered_real_frames_need_none_either(real, name):
    result = Score()
    for shot in list(real.values())[1::3]:
        score([alter(shot, **ALTERATIONS[name])], result)
    assert result.robots.found >= 0.97 * result.robots.total
    assert not result.robots.false


def test_rendered_frames_are_placed_to_a_fraction_of_a_millimetre(data):
    localizer = Localizer(LocalizerSettings(camera_file=str(data / "rendered/ssl_camera.yaml")))
    result = score(rendered_shots(data), Score(), localizer=localizer)
    assert is_complete(result.robots)
    assert is_complete(result.balls)
    assert result.robots.position_rms < 0.25e-3
    assert result.robots.yaw_rms < np.radians(0.4)
    assert max(result.balls.position_errors) < 1e-3


def test_pictures_of_other_things_hold_no_robots(data):
    for path in [data / "overhead/oblique_empty_field.png", *(data / "omni").glob("*.png")]:
        assert (detect(read_picture(path))["kind"] == BALL).all(), path


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", SIMULATED)
def test_simulated_venues_work_from_their_first_frame(name, seed):
    assert is_complete(score(simulated_shots(name, seed, 2), Score()).robots)


@pytest.mark.parametrize("encoding", [name for name in ENCODINGS if not name.startswith("mono")])
def test_every_encoding_gives_the_same_poses(camera_file, encoding):
    scene = OverheadScene(SMALL, robots=6, encoding=encoding, heights=(0.09, 0.145))
    localizer = Localizer(LocalizerSettings(camera_file=camera_file, blue_height=0.09, yellow_height=0.145))
    result = score([scene.shot(0)], Score(), localizer=localizer)
    assert is_complete(result.robots)
    assert is_complete(result.balls)
    assert result.robots.position_rms < 0.5e-3
    assert result.balls.position_rms < 1.5e-3


def test_a_12_bit_camera_that_leaves_the_high_bits_empty_works():
    frame, truth = OverheadScene(SMALL, robots=6, encoding="bayer_bggr16").shot(0)
    result = Score().add(detect(Frame.from_array(frame.pixels >> 4, frame.encoding)), truth)
    assert is_complete(result.robots)
    assert is_complete(result.balls)


def test_a_16_bit_mosaic_with_an_odd_step_is_read():
    frame, truth = OverheadScene(SMALL, robots=6, encoding="bayer_gbrg16").shot(0)
    rows = np.pad(frame.data.reshape(frame.height, frame.step), [(0, 0), (0, 1)])
    padded = Frame.view(rows, frame.width, frame.height, frame.step + 1, frame.encoding)
    assert is_complete(Score().add(detect(padded), truth).robots)


def test_real_frames_keep_their_balls_with_10_bits_in_16(data):
    for frame, truth in list(real_shots(data).values())[::3]:
        deep = Frame.from_array(to_bgr(frame).astype(np.uint16) << 2, "bgr16")
        found = [Score().add(detect(each), truth).balls.found for each in (frame, deep)]
        assert found[0] == found[1] > 0


def test_all_sixteen_ids_of_both_teams_are_read():
    result = score([OverheadScene(hanging_camera(1400, 1000), robots=32).shot(0)], Score())
    assert is_complete(result.robots)
    assert result.robots.total == 32


@pytest.mark.parametrize("fill", ["noise", 0, 255])
@pytest.mark.parametrize("encoding", ["bayer_rggb8", "bgr8"])
def test_noise_and_blank_frames_hold_no_robots_and_spoil_nothing(encoding, fill):
    shot, segmenter = OverheadScene(SMALL, robots=6, encoding=encoding).shot(0), Segmenter()
    shape = shot.frame.pixels.shape
    pixels = (
        np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        if fill == "noise"
        else np.full(shape, fill, np.uint8)
    )
    bad = Frame.from_array(pixels, encoding)
    for _ in range(2):
        assert (Localizer().locate(segmenter.segment(bad), 800, 600)["kind"] == BALL).all()
        assert is_complete(score([shot], Score(), segmenter).robots)


def test_a_ball_alone_is_found():
    assert is_complete(score([OverheadScene(SMALL, robots=0, seed=3).shot(1)], Score()).balls)


def test_a_field_that_is_too_small_drops_balls_but_never_robots(tmp_path, camera_file):
    (tmp_path / "f.yaml").write_text(
        "{length: 0.2, width: 0.2, line_width: 0.01, margin: {touch_line: 0.01, goal_line: 0.01}}"
    )
    localizer = Localizer(LocalizerSettings(camera_file=camera_file, field=str(tmp_path / "f.yaml")))
    result = score([OverheadScene(SMALL, robots=6).shot(0)], Score(), localizer=localizer)
    assert is_complete(result.robots)
    assert result.balls.found == 0


def test_nonsense_among_the_segments_is_ignored():
    frame, truth = OverheadScene(SMALL, robots=6).shot(0)
    nonsense = [(np.nan, 5, 50, 1, 1), (5, np.inf, 50, 1, 3), (5, 5, -1, 1, 1), (5, 5, 50, np.nan, 200)]
    segments = np.concatenate([np.array(nonsense, SEGMENT), Segmenter().segment(frame)])
    result = Score().add(Localizer().locate(segments, 800, 600), truth)
    assert is_complete(result.robots)
    assert is_complete(result.balls)


def test_a_camera_file_for_another_resolution_is_refused(camera_file):
    with pytest.raises(ImageError, match=r"image is 640x480, but .*camera.yaml is for 800x600"):
        score(
            [OverheadScene(hanging_camera(640, 480), robots=2).shot(0)],
            Score(),
            localizer=Localizer(LocalizerSettings(camera_file=camera_file)),
        )


def test_touching_robots_with_sector_patterns_are_separated(camera_file):
    scene = OverheadScene(SMALL, robots=8, pattern="sectors")
    chain = (
        Segmenter(SegmenterSettings(pattern="sectors")),
        Localizer(LocalizerSettings(pattern="sectors", camera_file=camera_file)),
    )
    result = score(map(scene.shot, range(6)), Score(), *chain)
    assert is_complete(result.robots)
    assert result.robots.position_rms < 2e-3


OWN_PATTERN = """
radius: 0.085
team_marker_radius: 0.022
discs: [{x: 0.045, y: 0.035, radius: 0.018}, {x: 0.045, y: -0.035, radius: 0.018}, {x: -0.06, y: 0, radius: 0.018}]
ids: {3: [pink, green, green], 20: [green, pink, pink], 200: [green, green, pink]}
"""


def test_a_lab_can_add_its_own_pattern(tmp_path):
    path = str(tmp_path / "own.yaml")
    (tmp_path / "own.yaml").write_text(OWN_PATTERN)
    chain = Segmenter(SegmenterSettings(pattern=path)), Localizer(LocalizerSettings(pattern=path))
    assert is_complete(score(map(OverheadScene(SMALL, robots=6, pattern=path).shot, range(3)), Score(), *chain).robots)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("x: -0.06", "x: -60", "within 'radius'"),
        ("[green, green, pink]", "[pink, green, green]", "of its own"),
        ("pink]}", "red]}", "'red'"),
    ],
)
def test_an_unreadable_pattern_is_refused(tmp_path, old, new, cause):
    (tmp_path / "own.yaml").write_text(OWN_PATTERN.replace(old, new))
    with pytest.raises(FileError, match=cause):
        read_pattern_file(str(tmp_path / "own.yaml"))


def test_algorithm_5_yields_the_quality_asked_for():
    quality = np.linspace(0.01, 1, 50)
    _, areas = disturbed_sector(np.random.default_rng(0), quality, 0.0, 2 * np.pi / 3)
    assert areas == pytest.approx(quality * pattern_from(FILE).areas[1])


def test_weights_lower_the_marker_quality_that_is_needed():
    needed = {name: quality_needed(mean) for name, (mean, _) in experiment(1, 100_000).items()}
    assert 60 < needed["unity"] < 75
    assert max(needed["area"], needed["ratio"]) < needed["unity"] - 8
