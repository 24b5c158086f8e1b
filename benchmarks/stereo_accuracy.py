"""The three ways to calibrate a rig: on real and rendered data, and in random simulated rooms."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks import DATA, Row, on_all_cores, without_data
from robocal_ros.arrays import Floats
from robocal_ros.camera.calibration.calibrate import View
from robocal_ros.camera.calibration.corner_table import read_corners
from robocal_ros.camera.calibration.fixed_cameras import first_shared_view, fixed_cameras
from robocal_ros.camera.calibration.multi_camera import distances_from_board
from robocal_ros.camera.targets.target import BoardPoints
from robocal_ros.errors import RefusedError
from robocal_ros.sim.scenarios.camera import KINDS
from robocal_ros.sim.scenarios.stereo import BOARD, HEIGHTS, Room, random_room, waved
from robocal_ros.stereo.calibration.result import RigFit
from robocal_ros.stereo.calibration.samples import fit_samples
from robocal_ros.stereo.calibration.wand import fit_wand
from robocal_ros.stereo.tables import read_samples

ROOMS = 40
TABLES = {
    ("rendered/stereo_train", "rendered/stereo_test_planes"): "the paper's best: 9.94 mm",
    ("rendered/stereo_train", "rendered/stereo_test_volume"): "",
    ("stereo/drone_cam3_cam4_train", "stereo/drone_cam3_cam4_test"): "with the data set's intrinsics: 75 mm",
    ("stereo/drone_cam4_cam5_train", "stereo/drone_cam4_cam5_test"): "with the data set's intrinsics: 166 mm",
}


def table(training: str, test: str, baseline: str) -> Row:
    rig = fit_samples(*read_samples(DATA / f"{training}.csv")).rig
    pixels, points = read_samples(DATA / f"{test}.csv")
    errors = 1e3 * np.linalg.norm(rig.locate(pixels).positions - points, axis=1)
    return Row(test, f"mean {errors.mean():.2f} mm; the fit reported {1e3 * rig.held_out_error:.2f}", baseline)


def distances_without(views: list[View], board: BoardPoints, index: int) -> Floats | None:
    """Millimetres, for every corner of that view, when the whole calibration runs without it; None for a refusal."""
    try:
        found = fixed_cameras(views[:index] + views[index + 1 :], board, [(1280, 720)] * len(views[0]), np.empty(0))
    except RefusedError:
        return None
    points = RigFit.of(*found, has_origin=False).rig.locate(first_shared_view([views[index]], board)).positions
    return 1e3 * distances_from_board(points, board.points)


def left_out_board(cameras: tuple[int, ...], baseline: str) -> Row:
    views, board = read_corners(DATA / "stereo/caliscope_4cam_corners.csv", cameras)
    shared = np.array([(np.isfinite(first_shared_view([view], board)).sum(axis=1) > 1).sum() for view in views])
    trials = on_all_cores(partial(distances_without, views, board), np.flatnonzero(shared >= 6))
    distances = [each for each in trials if each is not None]
    refused = len(trials) - len(distances)
    result = f"RMS {np.sqrt(np.nanmean(np.square(distances))):.2f} mm, mean {np.nanmean(distances):.2f} mm"
    return Row(f"caliscope, cameras {cameras}", f"{result}; {len(distances)} boards, {refused} refused", baseline)


def by_level_boards(room: Room) -> RigFit:
    found = fixed_cameras(room.level_views(BOARD, HEIGHTS), BOARD, room.sizes, HEIGHTS)
    return RigFit.of(*found, has_origin=False)


def by_held_board(room: Room) -> RigFit:
    return RigFit.of(*fixed_cameras(room.held_views(BOARD, 30), BOARD, room.sizes, np.empty(0)), has_origin=False)


ROUTES: dict[str, Callable[[Room], RigFit]] = {
    "200 samples": lambda room: fit_samples(*room.samples(200)),
    "30 views of a held board": by_held_board,
    "12 level boards": by_level_boards,
    "a wand": lambda room: fit_wand(waved(room), 0.5, room.lenses, room.sizes),
}


def error_ratio(route: str, seed: int) -> float | None:
    """Against the error with the true cameras; None for a refusal."""
    room = random_room(500 + seed, 2 + seed % 3, list(KINDS)[seed % 4])
    try:
        rig = ROUTES[route](room).rig
    except RefusedError:
        return None
    pixels, points = room.samples(500)
    floor = np.linalg.norm(room.true_rig().locate(pixels).positions - points, axis=1).mean()
    return room.errors(rig).mean() / floor


def simulated(route: str) -> Row:
    ratios = list(filter(None, on_all_cores(partial(error_ratio, route), range(ROOMS))))
    result = (
        f"{len(ratios)} accepted; {np.median(ratios):.2f} times the true cameras' error, {max(ratios):.2f} at worst"
    )
    return Row(f"{ROOMS} simulated rooms, {route}", result)


def measure() -> Iterator[Row]:
    if DATA.is_dir():
        yield from (table(*files, baseline) for files, baseline in TABLES.items())
        yield left_out_board((0, 1), "OpenCV: 0.80 mm")
        yield left_out_board((0, 1, 2, 3), "")
    else:
        yield without_data("real data")
    yield from map(simulated, ROUTES)
