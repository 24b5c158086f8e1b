"""One camera's clock, and the timeline of several."""

import pytest

from robocal_ros.clocks import CameraClock, FrameTimes, StampOrder, Timeline
from robocal_ros.units import SECOND

NOW, PERIOD = 1_800_000_000 * SECOND, SECOND // 60


def run(timeline, frames, start=0, speed=1.0, **leads):
    """Each camera's last answer, less the true time of its frame."""
    errors = {}
    for index in range(start, start + frames):
        for phase, (name, lead) in enumerate(leads.items()):
            taken = index * PERIOD + phase * PERIOD // 3
            time, _ = timeline.place(name, FrameTimes(NOW + taken + round(lead * SECOND), NOW + round(taken / speed)))
            errors[name] = None if time is None else (time - NOW - taken) / SECOND
    return errors


@pytest.mark.parametrize("lead", [0.5, -3.0, 3600.0, -1.8e9])
@pytest.mark.parametrize("wrong_is_first", [False, True])
def test_a_wrong_clock_is_named_and_its_frames_are_put_right(lead, wrong_is_first):
    timeline, leads = Timeline(0.05), dict(sorted({"right": 0, "wrong": lead}.items(), reverse=wrong_is_first))
    assert None in run(timeline, 2, **leads).values()
    assert run(timeline, 30, 2, **leads) == {"right": 0, "wrong": pytest.approx(0, abs=1e-6)}
    (trouble,) = timeline.troubles(NOW)
    assert f"the stamps of wrong are {abs(lead):.3f} s {'ahead of' if lead > 0 else 'behind'} those of right" in trouble
    assert run(timeline, 20, 32, right=0, wrong=0) == {"right": 0, "wrong": 0}
    assert not list(timeline.troubles(NOW))


def test_a_small_lead_may_be_latency_so_it_is_only_reported():
    timeline = Timeline(0.05)
    assert run(timeline, 20, a=0, b=-0.1) == {"a": 0, "b": -0.1}
    assert "0.100 s behind" in next(timeline.troubles(NOW))


def test_a_clock_that_is_set_back_a_little_starts_afresh_but_late_frames_do_not():
    def restarts(frames):
        timeline = Timeline(0.05)
        timings = (FrameTimes(NOW + frame * PERIOD, NOW + turn * PERIOD) for turn, frame in enumerate(frames))
        return sum(timeline.place("top", timing)[1] for timing in timings)

    assert restarts([*range(30), *range(18, 40)]) == 1
    assert restarts([*range(30), 20, 21, 30, 22, *range(31, 40)]) == 0


@pytest.mark.parametrize("speed", [0.05, 1.0, 30.0])
def test_a_recording_at_any_speed_with_a_camera_that_pauses_is_no_trouble(speed):
    timeline = Timeline(0.05)
    for start, frames, cameras in ((0, 30, "ab"), (30, 200, "b"), (230, 30, "ab"), (260, 200, "a"), (460, 30, "ab")):
        assert run(timeline, frames, start, speed, **dict.fromkeys(cameras, 0)) == dict.fromkeys(cameras, 0)
        assert not list(timeline.troubles(NOW))


def test_stamps_that_stand_still_and_a_host_whose_clock_is_off_are_named():
    timeline = Timeline(0.05)
    for index in range(60):
        timeline.place("still", FrameTimes(0, NOW + index * PERIOD))
    assert "the stamps of still do not advance" in next(timeline.troubles(NOW))
    timeline = Timeline(0.05)
    for time in range(NOW, NOW + SECOND, PERIOD):
        timeline.place("far", FrameTimes(time, time, time + SECOND // 25))
    assert "the host of far is 0.040 s ahead of this one" in next(timeline.troubles(NOW))


def test_a_clock_tells_late_frames_from_a_restart_and_keeps_its_period():
    clock = CameraClock(restart_jump=50)
    assert [clock.add(stamp) for stamp in (100, 110)] == [StampOrder.ADVANCES] * 2
    assert [clock.add(stamp) for stamp in (110, 60)] == [StampOrder.STUCK] * 2
    assert (clock.newest, clock.period, clock.stuck_frames) == (110, 10, 2)
    assert clock.add(59) is StampOrder.RESTARTS
    assert (clock.newest, clock.period, clock.stuck_frames) == (59, 10, 0)
    assert clock.add(64) is StampOrder.ADVANCES and clock.period == 5
