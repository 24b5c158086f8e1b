"""The tracker, on detections whose truth is known."""

import numpy as np
import pytest

from robocal_ros.clocks import FrameTimes
from robocal_ros.errors import RobocalError
from robocal_ros.overhead.detections import BALL, BLUE, DETECTION, YELLOW
from robocal_ros.overhead.tracking.pool import MAX_CAMERAS
from robocal_ros.overhead.tracking.tracker import Tracker, TrackerSettings
from robocal_ros.sim.match import Match
from robocal_ros.sim.scenarios.matches import filmed, idealised, score, tracked
from robocal_ros.sim.scenarios.venues import jitter
from robocal_ros.units import SECOND

RATE = 60


def table(*things, noise=0.0, rng=None):
    """Each thing is (kind, id, x + iy), and may go on with a yaw and a confidence."""
    rows = np.zeros(len(things), DETECTION)
    for row, (kind, number, at, *rest) in zip(rows, things, strict=True):
        at += complex(*rng.normal(0, noise, 2)) if noise else 0
        row["kind"], row["id"], row["x"], row["y"] = kind, number, at.real, at.imag
        row["yaw"], row["confidence"] = (*rest, *(0.0, 0.9)[len(rest) :])
    return rows


def play(seconds, tracker=None, rate=RATE, noise=0.0003, **cameras):
    """Each camera is a function from the time to things. The result is the tracks by time."""
    rng, frames = np.random.default_rng(0), []
    for index in range(round(seconds * rate)):
        for phase, (name, see) in enumerate(cameras.items()):
            time = (index + 0.37 * phase) / rate
            frames.append((time, name, table(*see(time), noise=noise, rng=rng)))
    return dict(tracked(frames, tracker))


def during(states, start, end=np.inf):
    return {time: tracks for time, tracks in states.items() if start <= time < end}


def places(tracks):
    return tracks["x"].astype(float) + 1j * tracks["y"]


def worst(states, path):
    """The largest distance from `path`, where every state must hold exactly one track."""
    return max(abs(places(tracks).item() - path(time)) for time, tracks in states.items())


def names(states):
    return {tuple(tracks[["kind", "id"]].tolist()) for tracks in states.values()}


@pytest.fixture(scope="module")
def match():
    return Match(3.0, seed=7)


def test_a_blurred_match_is_tracked_from_its_images_through_a_change_of_light(match):
    result = score(match, tracked(filmed(match, 0.3)))
    assert (result.robots.wrong, result.robots.missing, result.balls.wrong, result.balls.missing) == (0, 0, 0, 0)
    assert result.robots.rms[0] < 0.003


@pytest.mark.parametrize(("loss", "noise", "speed_error"), [(0, 0.0003, 0.1), (0.1, 0.001, 0.13)])
def test_a_match_with_collisions_keeps_every_id(match, loss, noise, speed_error):
    rng = np.random.default_rng(0)
    result = score(match, tracked(seen for seen in idealised(match, 3.0, noise) if rng.random() >= loss), 0.2)
    assert match.collisions >= 3
    assert (result.robots.wrong, result.robots.missing, result.balls.missing) == (0, 0, 0)
    assert np.less(result.robots.rms[:2], (0.003, speed_error)).all()


def test_a_stopped_camera_leaves_the_other_half_alone_and_returns(match):
    frames = [seen for seen in idealised(match, 3.0, 0.0003) if seen.camera == "west" or not 0.5 < seen.time < 2]
    states = dict(tracked(frames))
    west, back = score(match, during(states, 0.5, 2).items(), east=0), score(match, states.items(), 2.1)
    assert (west.robots.wrong, west.robots.missing, back.robots.wrong, back.robots.missing) == (0, 0, 0, 0)
    assert max(west.robots.rms[0], back.robots.rms[0]) < 0.003
    assert max(map(len, during(states, 1.9, 2).values())) < 20


def test_a_late_camera_costs_no_robot(match):
    frames, tracker = list(idealised(match, 3.0, 0.0003)), Tracker()
    arrivals = sorted((seen.time + 0.03 * (seen.camera == "east"), index) for index, seen in enumerate(frames))
    states = [
        tracker.add(
            frames[i].camera, FrameTimes(round(frames[i].time * SECOND), round(at * SECOND)), frames[i].detections
        )
        for at, i in arrivals
    ]
    result = score(match, [(state.stamp / SECOND, state.tracks) for state in states], 0.2)
    assert (np.diff([state.stamp for state in states]) >= 0).all()
    assert (result.robots.wrong, result.robots.missing, result.robots.rms[0] < 0.003) == (0, 0, True)
    assert not list(tracker.troubles(3 * SECOND))


@pytest.mark.parametrize("offset", [0.03j, -0.03, 0.2j])
def test_cameras_that_disagree_hand_over_without_a_jump_and_are_reported(offset):
    def camera(side, shift):
        return lambda t: [(BLUE, 3, t - 1.5 + shift)] if side * (t - 1.5) > -0.5 else []

    states = during(play(3.5, tracker := Tracker(), west=camera(-1, 0), east=camera(1, offset)), 0.2)
    tracks, times = np.concatenate(list(states.values())), np.array(list(states))
    assert len(tracks) == len(times)
    assert abs(np.diff(places(tracks) - times)).max() < 0.001 + abs(offset) / 12
    assert abs(tracks["vx"] + 1j * tracks["vy"] - 1).max() < 0.1
    assert abs(places(tracks)[-1] - (times[-1] - 1.5 + offset)) < 0.002
    assert tracker.disagreements() == {("west", "east"): pytest.approx(abs(offset), rel=0.05)}
    assert [trouble[:31] for trouble in tracker.troubles(0)] == ["cameras disagree: west and east"]


def test_a_hidden_robot_is_carried_on_and_one_that_is_gone_expires():
    states = play(3, top=lambda t: [] if 0.5 < t < 0.8 or t > 1.5 else [(YELLOW, 1, 2 * t + 1j)])
    assert worst(during(states, 0.1, 1.6), lambda t: 2 * t + 1j) < 0.03
    assert (states[0.75]["unseen"], states[0.75]["confidence"]) == pytest.approx((0.25, 0.9 * 0.75))
    assert (names(during(states, 2, 2.5)), names(during(states, 2.52))) == ({((YELLOW, 1),)}, {()})


def test_a_robot_hidden_in_a_collision_does_not_pass_through_the_other():
    states = play(1.2, top=lambda t: [(BLUE, 0, 1.18 + 0j), *([(BLUE, 1, 2 * t + 0j)] if t < 0.49 else [])])
    assert all(abs(tracks["x"][1] - 1.0) < 0.05 for tracks in during(states, 0.55).values())


def test_two_robots_that_collide_unseen_keep_their_ids():
    def gap(t):
        return 0.09 + 1.5 * max(0.5 - t, 0) + 0j

    states = play(1.2, top=lambda t: [] if 0.48 < t < 0.7 else [(BLUE, 0, -gap(t)), (YELLOW, 0, gap(t))])
    assert max(abs(places(tracks) - [-0.09, 0.09]).max() for tracks in during(states, 0.75).values()) < 0.01


@pytest.mark.parametrize("misread", [(BLUE, 9), (YELLOW, 3), (BLUE, 4)])
def test_an_id_is_held_through_a_misread_colour_even_as_the_neighbours(misread):
    def see(t):
        return [(*(misread if 1 < t < 1.7 else (BLUE, 3)), t + 0j), (BLUE, 4, t + 0.17j)]

    states = during(play(2, top=see), 0.1)
    assert names(states) == {((BLUE, 3), (BLUE, 4))}
    assert max(abs(places(tracks) - [t, t + 0.17j]).max() for t, tracks in states.items()) < 0.003


def test_a_new_cover_and_a_robot_that_was_carried_elsewhere_are_accepted():
    covered = play(5, top=lambda t: [(BLUE, 3 if t < 2.5 else 8, 0j)])
    assert (names(during(covered, 0.1, 4.4)), names(during(covered, 4.6))) == ({((BLUE, 3),)}, {((BLUE, 8),)})
    carried = play(1, top=lambda t: [(BLUE, 3, 0j if t < 0.5 else 4j)])
    assert worst(during(carried, 0.65), lambda _: 4j) < 0.003


def test_two_robots_with_one_id_give_one_steady_track_and_a_message():
    states = play(2, tracker := Tracker(), top=lambda t: [(BLUE, 2, 1j), (BLUE, 2, 0j)][:: 1 if t < 1 else -1])
    assert worst(during(states, 0.1), lambda _: 1j) < 0.003
    assert "blue_2 is seen in two places" in next(tracker.troubles(0))


def test_yaw_and_its_rate_follow_a_spin_through_pi():
    for time, tracks in during(play(2, top=lambda t: [(BLUE, 0, 0j, np.angle(np.exp(-9j * t)))]), 0.3).items():
        assert abs(np.exp(1j * tracks["yaw"]) - np.exp(-9j * time)) < 0.01
        assert (tracks["yaw_rate"], abs(tracks["yaw"]) <= np.float32(np.pi)) == (pytest.approx(-9, abs=0.2), True)


def test_ghost_balls_that_flicker_lie_still_or_ride_on_a_robot_are_dropped():
    rng = np.random.default_rng(1)

    def see(t):
        ghosts = [(BALL, 0, complex(*rng.uniform(-4, 4, 2))) for _ in range(3)]
        ghosts += [(BALL, 0, 2 + 2j, 0, 1.0), (BALL, 0, t - 2j + 0.06), (BLUE, 1, t - 2j)]
        return ghosts + ([] if 1 < t < 1.4 else [(BALL, 0, t + 0j, 0, 0.8)])

    balls = {time: tracks[tracks["kind"] == BALL] for time, tracks in play(2.5, top=see).items()}
    assert worst(during(balls, 0.3), lambda t: t) < 0.03
    assert names(play(2, top=lambda t: see(t)[:3])) == {()}


def test_a_shot_from_a_dribbler_that_hid_the_ball_is_picked_up_at_once():
    def ball(t):
        return min(t, 0.5) + 6.5j * max(t - 1, 0)

    states = play(1.5, top=lambda t: [(BLUE, 1, 0.59 + 0j), *([] if 0.5 < t < 1.07 else [(BALL, 0, ball(t))])])
    balls = {time: tracks[1:] for time, tracks in states.items()}
    assert worst(during(balls, 0.6, 1), ball) < 0.03
    assert worst(during(balls, 1.13), ball) < 0.003
    assert states[1.25]["vy"][1] == pytest.approx(6.5, abs=0.1)


def test_more_balls_are_reported_on_request():
    states = play(0.5, Tracker(TrackerSettings(balls=3)), top=lambda t: [(BALL, 0, 0.1 * n + 0j) for n in range(5)])
    assert len(states[max(states)]) == 3


@pytest.mark.parametrize("rate", [2, 10, 30, 240])
def test_any_frame_rate_and_any_place_serve(rate):
    states = during(play(40 / rate, rate=rate, top=lambda t: [(BLUE, 200, 30 + t + 0j), (BALL, 0, 1j * t)]), 10 / rate)
    assert names(states) == {((BLUE, 200), (BALL, 0))}
    assert max(abs(places(tracks) - [30 + t, 1j * t]).max() for t, tracks in states.items()) < 0.003


def test_a_bag_that_loops_starts_afresh(match):
    lap = list(idealised(match, 1.0, 0.0003))
    for second_lap in (lap, lap[1:]):  # either camera may be the first to jump
        tracker, states = Tracker(), []
        for index, seen in enumerate(lap + second_lap):
            states.append(tracker.add(seen.camera, FrameTimes(round(seen.time * SECOND), index * 7_000_000), seen[2]))
        again = score(match, [(state.stamp / SECOND, state.tracks) for state in states[len(lap) :] if state])
        assert (again.robots.wrong, again.robots.missing, len(again.robots.errors) > 2500) == (0, 0, True)
        assert not list(tracker.troubles(2 * SECOND))


def test_other_layouts_are_read_and_bad_rows_and_tables_are_refused():
    tracker, layout = Tracker(), [("id", "u1"), ("kind", "u1"), ("x", ">f8"), ("y", "f4"), ("yaw", "f4")]
    rows = np.array([(5, BLUE, 1, 2, 0), (6, BLUE, np.nan, 0, 0), (7, 9, 0, 0, 0), (8, BLUE, 1e300, 0, 0)], layout)
    states = [tracker.add("top", FrameTimes(n * 10**7, 0), rows) for n in range(4)]
    assert states[-1].tracks[["kind", "id", "x", "y"]].tolist() == [(BLUE, 5, 1, 2)]
    for bad, cause in ((rows[["x", "y"]], "id, kind, yaw"), (rows[1:2], "camera_file"), (rows.repeat(200), "512")):
        with pytest.raises(RobocalError, match=cause):
            tracker.add("top", FrameTimes(0, 0), bad)


def test_cameras_beyond_the_limit_are_refused_until_one_is_long_gone():
    tracker = Tracker()
    for number in range(MAX_CAMERAS):
        tracker.add(f"cam{number}", FrameTimes(0, 0), table())
    with pytest.raises(RobocalError, match="limit of 32 cameras"):
        tracker.add("new", FrameTimes(0, 0), table())
    tracker.add("cam0", FrameTimes(20 * SECOND, 20 * SECOND), table())
    assert tracker.add("new", FrameTimes(20 * SECOND, 20 * SECOND), table())


def test_random_detections_never_give_doubles_or_nan():
    rng, tracker, stamp = np.random.default_rng(2), Tracker(), 0
    for _ in range(1500):
        things = [(rng.integers(3), rng.integers(4), complex(*rng.random(2)), rng.normal(0, 9)) for _ in range(9)]
        stamp += int(rng.choice([0, 1, 10**4, 10**7, 10**7, 10**8, -(10**7)]))
        if state := tracker.add(f"cam{rng.integers(3)}", FrameTimes(stamp, stamp), table(*things)):
            assert len(set(state.tracks[["kind", "id"]].tolist())) == len(state.tracks)
            assert np.isfinite(state.tracks.tolist()).all()
            assert (state.tracks["position_variance"] >= 0).all()


def test_still_real_robots_jitter_by_less_than_half_of_ssl_visions(real):
    robots, _, balls = jitter(real)
    assert (robots < 0.065, balls < 0.13) == (True, True)
