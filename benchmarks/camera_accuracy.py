"""Held-out errors on real images, and how often simulated truth lies within the stated deviations."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from scipy.optimize import least_squares

from benchmarks import DATA, Row, on_all_cores, without_data
from robocal_ros.arrays import Bools, Floats
from robocal_ros.camera.calibration.calibrate import calibrate, observations
from robocal_ros.camera.calibration.initial_guess import bundle_with_lens
from robocal_ros.camera.calibration.multi_camera import distances_from_board
from robocal_ros.camera.settings import CameraCalibrationSettings
from robocal_ros.camera.targets.target import Sighting
from robocal_ros.errors import RefusedError
from robocal_ros.files.camera_file import CameraFile
from robocal_ros.geometry.held_out import reposed_residuals, rms
from robocal_ros.geometry.lens import CX, CY, FX, FY, SKEW, project_points, unpack, unproject_pixels
from robocal_ros.geometry.lens_models import MODELS, angles_from_axis
from robocal_ros.geometry.triangulation import POSITION, pack_cameras, triangulate
from robocal_ros.sim.scenarios.camera import (
    CHESSBOARD,
    KINDS,
    CameraCase,
    random_lens,
    random_views,
    real_case,
    solve,
    zhang_case,
)

BASELINES = {
    "opencv_stereo/left*": "ROS 1.43, OpenCV's tutorial 0.42, well-set OpenCV 0.20",
    "circles_sym": "OpenCV 0.51, finding 4 of 6",
    "circles_asym": "OpenCV 0.226 once indexed, finding 0 of 7",
    "fisheye_boofcv": "OpenCV 0.225, given a seed",
}
SETTINGS = CameraCalibrationSettings()
CAMERAS = 100


def squares_through_opencv(file: CameraFile, sighting: Sighting, points: Floats) -> Floats:
    """Squared residuals of a view whose pose OpenCV solves, with the file's numbers as a ROS node would use them."""
    matrix, terms = file.lens.matrix, np.array(file.distortion_coefficients.data)
    board, pixels = points[sighting.ids], sighting.pixels.view(float).reshape(-1, 1, 2)
    if not file.lens.fisheye:
        pose = cv2.solvePnP(board, pixels, matrix, terms)[1:]
        return np.square(cv2.projectPoints(board, *pose, matrix, terms)[0] - pixels).sum(axis=2).ravel()

    def gaps(pose: Floats) -> Floats:
        return (cv2.fisheye.projectPoints(board[:, None], pose[:3], pose[3:], matrix, terms)[0] - pixels).ravel()

    start = cv2.solvePnP(board, cv2.fisheye.undistortPoints(pixels, matrix, terms), np.eye(3), None)[1:]
    return np.square(least_squares(gaps, np.ravel(start), method="lm").fun).reshape(-1, 2).sum(axis=1)


def left_out_error(case: CameraCase) -> tuple[float, float, str]:
    """The whole default, choices and all, runs without each view. Every point of that view counts.

    Returns the error by our projection, and by OpenCV's on the views that it can project: those within 85 degrees.
    """
    ours, theirs, models = [], [], Counter()
    views = [view for view in case.views if view[0]]
    for index, (sighting,) in enumerate(views):
        camera = calibrate(views[:index] + views[index + 1 :], case.board, [case.size], SETTINGS).cameras[0]
        seen, _ = observations([sighting], case.board.points)
        ours.append(reposed_residuals(bundle_with_lens(camera.lens, seen, case.board.points), seen))
        models[camera.model.name] += 1
        if angles_from_axis(camera.lens, sighting.pixels).max() < np.radians(85):
            file = CameraFile.of("camera", case.size, unpack(camera.lens))
            theirs.append(squares_through_opencv(file, sighting, case.board.points))
    return rms(np.concatenate(ours)), np.sqrt(np.concatenate(theirs).mean()), models.most_common(1)[0][0]


def left_out_pair_error(left: CameraCase, right: CameraCase) -> float:
    views, distances = [[*one, *other] for one, other in zip(left.views, right.views, strict=True)], []
    for index, pair in enumerate(views):
        cameras = calibrate(views[:index] + views[index + 1 :], left.board, [left.size] * 2, SETTINGS).cameras
        rig = pack_cameras(np.array([c.lens for c in cameras]), np.array([c.camera_from_rig for c in cameras]))
        pixels = np.full((len(left.board.points), 2), np.nan, complex)
        for column, sighting in zip(pixels.T, pair, strict=True):
            column[sighting.ids] = sighting.pixels
        distances.append(distances_from_board(triangulate(rig, pixels)[:, POSITION], left.board.points))
    return rms(np.concatenate(distances))


def real() -> Iterator[Row]:
    for name, baseline in BASELINES.items():
        case = real_case(DATA, name)
        ours, theirs, model = left_out_error(case)
        found = sum(view[0] is not None for view in case.views)
        result = f"{ours:.3f} px ({theirs:.3f} through OpenCV), {model}, {found} of {len(case.views)} views"
        yield Row(f"{name}, left-out view", result, baseline)
    error = left_out_pair_error(*(real_case(DATA, f"opencv_stereo/{side}*") for side in ("left", "right")))
    yield Row("opencv_stereo, left-out pair", f"{1e3 * error:.3f} mm", "OpenCV's tutorial 0.80, refined corners 0.26")
    case, published = zhang_case(DATA), json.loads((DATA / "camera/zhang1998/published_result.json").read_text())
    seen, _ = observations([view[0] for view in case.views], case.board.points)
    radial = MODELS["radial"]
    for what, model in (("without", radial), ("with", replace(radial, matrix=(*radial.matrix, (SKEW,))))):
        lens = solve(seen, case.board.points, case.size, model).bundle.lenses[0]
        gap = np.abs(lens[[FX, FY, CX, CY]] - [published[name] for name in ("fx", "fy", "cx", "cy")]).max()
        yield Row(f"zhang1998, two radial terms {what} skew", f"fx {lens[FX]:.2f}; at most {gap:.2f} px from his")


def trial(kind: str, bow: float, seed: int) -> tuple[Bools, float, float] | None:
    """Which parameters lie within two deviations, the focal length's error and the round trip's; None for a refusal."""
    rng = np.random.default_rng(seed)
    lens, size = random_lens(kind, rng)
    points = CHESSBOARD.points.copy()
    points[:, 2] = bow * np.sin(np.pi * points[:, 0] / points[:, 0].max())
    views = random_views(lens, size, rng, rng.integers(8, 20), rng.uniform(0.05, 0.3), points)
    try:
        camera = calibrate(views, CHESSBOARD, [size], SETTINGS).cameras[0]
    except RefusedError:
        return None
    comparable = camera.model.fisheye == bool(lens[-1]) and camera.model.name != "rational"
    places = [FX, FY, CX, CY, *camera.model.terms * comparable]
    within = np.abs(camera.lens - lens)[places] < 2 * np.sqrt(camera.covariance.diagonal()[places])
    grid = (np.linspace(0, size[0] - 1, 17) + 1j * np.linspace(0, size[1] - 1, 13)[:, None]).ravel()
    lit = grid[angles_from_axis(lens, grid) < np.radians(90)]
    round_trip = np.abs(project_points(camera.lens, unproject_pixels(camera.lens, lit)) - lit).max()
    return within, abs(camera.lens[FX] / lens[FX] - 1), round_trip


def simulated(kind: str, bow: float) -> Row:
    trials = on_all_cores(partial(trial, kind, bow), range(1000, 1000 + CAMERAS))
    within, focal, round_trip = zip(*filter(None, trials), strict=True)
    within, refused = np.concatenate(within), CAMERAS - len(focal)
    return Row(
        f"{CAMERAS} simulated {kind} lenses" + f", board bowed {1e3 * bow:g} mm" * (bow > 0),
        f"{np.mean(within):.1%} of parameters within 2 deviations; focal length {np.median(focal):.2%} off at the "
        f"median, {max(focal):.2%} at worst; round trip {np.max(round_trip):.0e} px; {refused} refused",
    )


def measure() -> Iterator[Row]:
    yield from real() if DATA.is_dir() else [without_data("real images")]
    yield from (simulated(kind, 0.0) for kind in KINDS)
    yield simulated("normal", 0.0005)
