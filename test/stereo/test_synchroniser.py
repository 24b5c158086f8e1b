import numpy as np
import pytest

from robocal_ros.errors import RobocalError
from robocal_ros.imaging.segments import SEGMENT
from robocal_ros.stereo.positioning.synchroniser import Synchroniser
from robocal_ros.units import SECOND

EPOCH, PERIOD = 1_800_000_000 * SECOND, SECOND // 60
SHAPE = np.array([0, 9, 20 + 3j, 5 + 14j])
"""Closer together than the 12 pixels that they move in a frame."""


def truth(stamp):
    time = (stamp - EPOCH) / SECOND
    return 500 + 400j + 240 * np.exp(3j * time) + SHAPE


def table(pixels):
    segments = np.zeros(len(pixels), SEGMENT)
    segments["u"], segments["v"], segments["area"] = pixels.real, pixels.imag, 12
    return segments


def play(offsets, frames=60, skip=lambda camera, index: False, clocks=(0, 0, 0)):
    timing, rng = Synchroniser("abc"[: len(offsets)]), np.random.default_rng(0)
    shots = sorted((EPOCH + i * PERIOD + at, c, i) for i in range(frames) for c, at in enumerate(offsets))
    return [
        instant
        for stamp, camera, index in shots
        if not skip(camera, index)
        for instant in timing.add(camera, stamp + clocks[camera], table(rng.permutation(truth(stamp))))
    ]


@pytest.mark.parametrize("offset", [0, 8_000_000, -3_000_000])
def test_every_view_shows_the_same_instant(offset):
    instants = play([0, offset])
    assert [instant.stamp for instant in instants[:59]] == [EPOCH + i * PERIOD for i in range(59)]
    for stamp, views in instants[2:]:
        for view in views:
            assert np.abs(view["pixel"][:, None] - truth(stamp)).min(axis=0).max() < 0.01


@pytest.mark.parametrize("dead", [0, 2])
def test_two_of_three_cameras_carry_on(dead):
    instants = play([0, 5_000_000, 9_000_000], skip=lambda camera, index: camera == dead and 20 <= index < 40)
    assert sum(sum(view is not None for view in views) >= 2 for _, views in instants) >= 57
    assert (np.diff([instant.stamp for instant in instants]) > 0).all()


def test_nothing_is_interpolated_across_a_long_gap():
    for stamp, views in play([0, 8_000_000], skip=lambda camera, index: camera == 1 and 20 <= index < 40):
        assert views[1] is None or not 20 <= (stamp - EPOCH) // PERIOD <= 40


@pytest.mark.parametrize("offset", [SECOND // 5, -SECOND // 5, -EPOCH + SECOND])
def test_stamps_from_another_clock_are_named_and_never_paired(offset):
    assert all(any(view is None for view in views) for _, views in play([0, 0], 9, clocks=(0, offset)))
    with pytest.raises(RobocalError, match="different clocks"):
        play([0, 0], clocks=(0, offset))


@pytest.mark.parametrize("milliseconds", [60, 70, -60, -70])
def test_an_offset_just_beyond_the_limit_is_named(milliseconds):
    with pytest.raises(RobocalError, match="different clocks"):
        play([0, 8_000_000], clocks=(0, milliseconds * 1_000_000))


def test_a_bag_may_start_again():
    timing = Synchroniser("ab")
    stamps = [EPOCH + i * PERIOD for i in range(60)] * 2
    instants = [one for stamp in stamps for camera in (0, 1) for one in timing.add(camera, stamp, table(truth(stamp)))]
    assert [stamp for stamp, views in instants if all(view is not None for view in views)] == stamps


def test_unusable_frames_are_named():
    timing = Synchroniser("ab")
    with pytest.raises(RobocalError, match="limit of 64"):
        timing.add(0, 1, table(np.zeros(65)))
    with pytest.raises(RobocalError, match="no field area, color"):
        timing.add(0, 1, table(SHAPE)[["u", "v"]])
    with pytest.raises(RobocalError, match="do not advance"):
        for _ in range(12):
            timing.add(0, 0, table(SHAPE))


def test_stamps_may_be_negative():
    before_1970 = play([0, 8_000_000], clocks=(-EPOCH - SECOND // 2,) * 2)
    assert [instant.stamp + EPOCH + SECOND // 2 for instant in before_1970] == [i.stamp for i in play([0, 8_000_000])]
