from itertools import permutations

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from robocal_ros.camera.calibration.fixed_cameras import first_shared_view, fixed_cameras
from robocal_ros.errors import RefusedError
from robocal_ros.geometry.lens import FX, FY
from robocal_ros.sim.scenarios.stereo import BOARD, HEIGHTS, random_room, waved
from robocal_ros.stereo.calibration.origin import on_board, on_markers
from robocal_ros.stereo.calibration.result import RigFit
from robocal_ros.stereo.calibration.wand import fit_wand

L = np.array([[0, 0, 0], [0.8, 0, 0], [0, -0.4, 0]])


def nearly_perfect(room, rig, factor=1.3):
    return room.errors(rig).mean() < factor * room.errors(room.true_rig()).mean()


@pytest.mark.parametrize(("cameras", "kind"), [(2, "normal"), (3, "fisheye")])
def test_a_held_board_places_the_cameras(cameras, kind):
    room = random_room(1, cameras, kind)
    found = fixed_cameras(room.held_views(BOARD, 30), BOARD, room.sizes, np.empty(0))
    assert nearly_perfect(room, RigFit.of(*found, has_origin=False).rig)


@pytest.mark.parametrize("kind", ["normal", "action"])
def test_level_boards_give_true_heights_and_an_origin_below_the_first(kind):
    room = random_room(2, kind=kind)
    views = room.level_views(BOARD, HEIGHTS)
    rig = RigFit.of(*fixed_cameras(views, BOARD, room.sizes, HEIGHTS), has_origin=True).rig
    pixels, points = room.samples(200)
    assert np.abs(rig.locate(pixels).positions[:, 2] - points[:, 2]).mean() < 0.0015
    first = first_shared_view(views[:1], BOARD)
    trials = [rig.locate(np.array([[first[0, 0], other]])) for other in first[[0, -1], 1]]
    np.testing.assert_allclose(
        min(trials, key=lambda t: np.nan_to_num(t.errors[0], nan=9e9)).positions[0], (0, 0, 0.7), atol=0.003
    )


@pytest.mark.parametrize(
    ("stated", "message"),
    [(np.full(12, 0.7), "one plane"), (np.repeat([0.7, 1.2], [9, 3]), "stated heights"), (np.roll(HEIGHTS, 1), "")],
)
def test_wrong_heights_are_refused(stated, message):
    room = random_room(3)
    with pytest.raises(RefusedError, match=message or "stated heights|disagrees"):
        fixed_cameras(room.level_views(BOARD, HEIGHTS), BOARD, room.sizes, stated)


def test_level_boards_without_their_heights_are_refused():
    room = random_room(3)
    with pytest.raises(RefusedError, match="one angle"):
        fixed_cameras(room.level_views(BOARD, HEIGHTS), BOARD, room.sizes, np.empty(0))


@pytest.mark.parametrize(("cameras", "kind"), [(2, "long"), (4, "normal"), (3, "fisheye")])
def test_a_wand_places_the_cameras_despite_stray_blobs(cameras, kind):
    room = random_room(4, cameras, kind)
    ends = waved(room)
    ends[::15, 0, 1] += 90j
    fit = fit_wand(ends, 0.5, room.lenses, room.sizes)
    assert nearly_perfect(room, fit.rig)
    assert fit.outliers
    with pytest.raises(RefusedError, match="which way is up"):
        fit.rig.check_origin()


def test_a_wand_mends_a_focal_length_that_is_a_little_off_and_names_a_wrong_lens():
    room = random_room(5)
    lenses = room.lenses.copy()
    lenses[1, [FX, FY]] *= 1.02
    assert nearly_perfect(room, fit_wand(waved(room), 0.5, lenses, room.sizes).rig)
    lenses[1, [FX, FY]] *= 1.15
    with pytest.raises(RefusedError, match="lens file of camera 2"):
        fit_wand(waved(room), 0.5, lenses, room.sizes)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda ends: ends[:20], "wave it for longer"),
        (lambda ends: np.dstack([ends[:, :, 0], np.roll(ends[:, :, 1], 40, axis=0)]), "one clock"),
        (lambda ends: ends[np.isfinite(ends).all(axis=(1, 2))][[0] * 200], "one clock|one plane"),
    ],
)
def test_a_poor_wand_recording_is_refused(spoil, message):
    room = random_room(6)
    with pytest.raises(RefusedError, match=message):
        fit_wand(spoil(waved(room)), 0.5, room.lenses, room.sizes)


def askew(room):
    turn = Rotation.from_rotvec((2, 1, 0.5)).as_matrix()
    return room.true_rig().in_frame(np.c_[turn, (1, 2, 3)]).with_changes(has_origin=False)


def positions(rig):
    return np.array([camera.pose.position for camera in rig.cameras])


@pytest.mark.parametrize("order", list(permutations(range(3)))[1::2])
def test_an_l_of_markers_sets_the_origin_in_any_order(order):
    room = random_room(7, kind="action")
    left, right = room.pixels(L + np.array([0, 0, 0.3]), 0.01).T
    rig = on_markers(askew(room), [left, right[list(order)]], 0.3)
    assert rig.has_origin
    np.testing.assert_allclose(positions(rig), positions(room.true_rig()), atol=0.002)


def test_markers_that_are_no_l_are_refused():
    room = random_room(7, kind="action")
    with pytest.raises(RefusedError, match="do not form an L"):
        on_markers(askew(room), room.pixels(L * (0.5, 1, 1) + (0, 0, 0.3)).T, 0)
    with pytest.raises(RefusedError, match="they show 2, 2"):
        on_markers(askew(room), room.pixels(L[:2]).T, 0)


def test_a_board_on_the_floor_sets_the_origin_though_the_cameras_count_it_from_opposite_ends():
    room = random_room(8, kind="action")
    pixels = room.pixels(BOARD.points * (1, -1, 1) + (0, 0, 0.4), 0.02)
    pixels[:, 1] = pixels[::-1, 1]
    rig = on_board(askew(room), pixels, BOARD.points, BOARD.symmetries, 0.4)
    np.testing.assert_allclose(positions(rig), positions(room.true_rig()), atol=0.003)
    with pytest.raises(RefusedError, match="stated size"):
        on_board(askew(room), pixels, 1.3 * BOARD.points, BOARD.symmetries, 0.4)
