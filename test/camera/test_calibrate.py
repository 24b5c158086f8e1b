import json
import subprocess
import sys
from typing import get_args

import cv2
import numpy as np
import pytest

from robocal_ros.camera.calibration.calibrate import calibrate, fixes_a_pose, observations
from robocal_ros.camera.calibration.rectification import rectify
from robocal_ros.camera.paper.population import OPTIMISERS, Reprojection, evolve
from robocal_ros.camera.paper.zhang import closed_form
from robocal_ros.camera.settings import CameraCalibrationSettings, ModelName
from robocal_ros.camera.targets.target import Sighting, parse_target
from robocal_ros.errors import RefusedError
from robocal_ros.geometry.held_out import rms
from robocal_ros.geometry.lens import CX, CY, FX, FY, project_points, unpack
from robocal_ros.geometry.lens_models import MODELS, ideal_lens, reaches_corners
from robocal_ros.geometry.rigid import IDENTITY, apply, updated_poses
from robocal_ros.sim.scenarios.camera import CHESSBOARD, KINDS, random_lens, random_views, real_case, solve, zhang_case

SIZE, MATRIX = (640, 480), [FX, FY, CX, CY]
LENS = ideal_lens(550, SIZE) + np.pad([-0.2, 0.08, 0.002, -0.001], (0, 10))
SQUARE = parse_target("chessboard:7x7:0.03")


def views_of(seed=0, **options):
    return random_views(LENS, SIZE, np.random.default_rng(seed), **options)


def calibrated(views, board=CHESSBOARD, **settings):
    return calibrate(views, board, [SIZE] * len(views[0]), CameraCalibrationSettings(**settings))


def placed(*steps):
    return (IDENTITY, *updated_poses(np.array([IDENTITY] * len(steps)), np.array(steps, float)))


@pytest.mark.parametrize("kind", KINDS)
def test_any_lens_is_found_with_no_hint_and_honest_deviations(kind):
    scores = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        lens, size = random_lens(kind, rng)
        camera = calibrate(random_views(lens, size, rng), CHESSBOARD, [size], CameraCalibrationSettings()).cameras[0]
        assert camera.error == pytest.approx(0.1 * 2**0.5, rel=0.1)
        assert reaches_corners(camera.lens, size)
        assert camera.model.fisheye == lens[-1] or kind == "action"
        scores += list((camera.lens - lens)[MATRIX] / np.sqrt(camera.covariance.diagonal()[MATRIX]))
    assert 0.4 < rms(np.array(scores)) < 1.5


def test_users_can_name_every_lens_model():
    assert set(get_args(ModelName)) == {"auto", *MODELS}


def test_the_default_method_loads_neither_the_paper_nor_matplotlib():
    script = (
        "import sys, robocal_ros.camera.calibration.report, robocal_ros.camera.warm_up as camera;"
        "camera.warm_up_calibrator(); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "robocal_ros.camera.calibration.calibrate" in loaded
    assert not loaded & {"robocal_ros.camera.paper", "robocal_ros.evolution", "matplotlib"}


def test_one_model_agrees_with_opencv():
    views = views_of()
    seen, _ = observations([view[0] for view in views], CHESSBOARD.points)
    ours = unpack(solve(seen, CHESSBOARD.points, SIZE, MODELS["pinhole"]).bundle.lenses[0])
    pixels = [view[0].pixels.view(float).reshape(-1, 2).astype("f4") for view in views]
    _, matrix, terms, _, _ = cv2.calibrateCamera(
        [CHESSBOARD.points.astype("f4")] * len(views), pixels, SIZE, None, None
    )
    np.testing.assert_allclose(ours.matrix, matrix, atol=0.01)
    np.testing.assert_allclose(ours.distortion[:5], terms.ravel(), atol=1e-3)


def test_stray_points_and_a_misread_view_are_left_out():
    views = views_of()
    views[0][0].pixels[[3, 20]] += 6
    np.random.default_rng(0).shuffle(views[5][0].pixels)
    camera = calibrated([*views, [None]]).cameras[0]
    assert (len(camera.views), camera.outliers) == (11, 2 + 54)
    np.testing.assert_allclose(camera.lens[MATRIX], LENS[MATRIX], atol=1.5)


def test_a_warp_is_estimated_only_where_there_is_one():
    bowed = CHESSBOARD.points + np.outer(1 - (CHESSBOARD.points[:, 0] / 0.12 - 1) ** 2, (0, 0, 0.001))
    found = calibrated(views_of(points=bowed))
    assert found.warp == pytest.approx(0.001, rel=0.1)
    assert found.cameras[0].lens[FX] == pytest.approx(550, abs=3 * found.cameras[0].parameters["fx"][1])
    assert found.cameras[0].warped_error < 0.16 < found.cameras[0].error
    assert calibrated(views_of()).warp == 0


@pytest.mark.parametrize(
    ("views", "cause"),
    [
        (lambda: views_of(count=3), "too few views"),
        (lambda: views_of(count=1) * 8, "one angle"),
        (lambda: views_of(tilt=0), "one angle"),
        (lambda: views_of(tilt=0, noise=0.6, seed=3), "one angle"),
        (lambda: views_of(points=CHESSBOARD.points * (1, 1.2, 1)), "rows are 1.20"),
        (lambda: views_of(noise=4), "misses the points"),
    ],
)
def test_views_that_do_not_fix_a_lens_are_refused(views, cause):
    with pytest.raises(RefusedError, match=cause):
        calibrated(views())


def test_a_strip_of_corners_is_no_view():
    def usable(*ids):
        return fixes_a_pose(Sighting(np.array(ids), np.zeros(len(ids), complex)), CHESSBOARD.points)

    assert usable(0, 1, 2, 9, 10, 11)
    assert not any([usable(0, 1, 9, 10), usable(*range(9)), usable(*range(10))])


@pytest.mark.parametrize(("method", "gap"), [("ide-pso", 0.01), ("pso", 0.01), ("de", 0.01), ("ga", 0.5)])
def test_population_methods_come_close_to_least_squares(method, gap):
    seen, _ = observations([view[0] for view in views_of(count=6)], CHESSBOARD.points)
    best = solve(seen, CHESSBOARD.points, SIZE, MODELS["pinhole"]).bundle
    start = closed_form(seen, CHESSBOARD.points, SIZE)
    # A plain swarm now and then stalls in a local optimum, and rounding decides with which seed.
    results = [evolve(start, seen, MODELS["pinhole"], OPTIMISERS[method], seed)[0] for seed in range(3)]
    assert 1 - 1e-4 < np.median([rms(found.residuals(seen)) for found in results]) / rms(best.residuals(seen)) < 1 + gap


def test_a_population_method_proves_itself_as_least_squares_does():
    views = views_of(count=6)
    searched, solved = (calibrated(views, method=name, model="pinhole").cameras[0] for name in ("de", "zhang"))
    assert searched.fit_error == pytest.approx(solved.fit_error, rel=0.01)
    assert searched.fit_error < searched.error < 1.2 * solved.error


def test_the_objective_is_the_error_with_solved_poses():
    seen, _ = observations([view[0] for view in views_of()], CHESSBOARD.points)
    objective = Reprojection(closed_form(seen, CHESSBOARD.points, SIZE), seen, MODELS["pinhole"])
    population = LENS[objective.places] * np.random.default_rng(0).normal(1, 0.02, (5, 9))
    plain = [rms(objective.bundle(lens).residuals(seen)) for lens in population]
    np.testing.assert_allclose(objective(population), plain, rtol=0.1)


def test_cameras_that_number_a_symmetric_board_differently_are_joined():
    cameras, rng = placed((0, 0.1, np.pi, 0.08, 0, 0), (0.1, 0, 0, 0, 0.06, 0)), np.random.default_rng(1)
    views = views_of(count=18, points=SQUARE.points, cameras=cameras)
    for number, view in enumerate(views):
        view[:] = [Sighting(s.ids, s.pixels[SQUARE.symmetries[rng.integers(len(SQUARE.symmetries))]]) for s in view]
        view[0 if number % 2 else 2] = None  # the first and the last never see it together
    assert len(SQUARE.symmetries) > 1
    found = calibrated(views, SQUARE)
    np.testing.assert_allclose([camera.camera_from_rig for camera in found.cameras], cameras, atol=6e-3)
    assert found.error_3d < 0.002


def test_two_of_three_cameras_in_one_place_do_not_inflate_the_error_in_space():
    views = views_of(count=16, cameras=placed((0, 0.05, 0, 0.001, 0, 0), (0, 0.02, 0, -0.1, 0, 0)))
    for view in views[::2]:
        view[2] = None
    assert calibrated(views).error_3d < 0.001


def test_a_pair_that_moved_is_dropped_and_wrong_pairing_is_refused():
    views = views_of(cameras=placed((0, 0.02, 0, -0.1, 0, 0)))
    views[4][1].pixels[:] += 5
    found = calibrated(views)
    assert sum(len(camera.views) for camera in found.cameras) in (22, 23)
    assert found.baselines[0][0] == pytest.approx(0.1, abs=3e-4)
    with pytest.raises(RefusedError, match="paired rightly"):
        calibrated([[one[0], other[1]] for one, other in zip(views, views[1:] + views[:1], strict=True)])


@pytest.mark.parametrize(("axis", "shift"), [(0, (-0.1, 0.004, 0.01)), (0, (0.1, 0, 0)), (1, (0.01, -0.1, 0))])
def test_rectified_rows_line_up_and_disparity_gives_depth(axis, shift):
    second, points = placed((0.02, -0.03, 0.01, *shift))[1], np.random.default_rng(0).normal((0, 0, 2), 0.2, (20, 3))
    rectified, places = rectify([LENS, LENS], [SIZE, SIZE], second), []
    for (rotation, projection), camera in zip(rectified, (IDENTITY, second), strict=True):
        pixels = project_points(LENS, apply(camera, points)).view(float).reshape(-1, 1, 2)
        places.append(cv2.undistortPoints(pixels, *unpack(LENS)[:2], R=rotation, P=projection[:, :3])[:, 0])
    disparity = places[0] - places[1]
    np.testing.assert_allclose(disparity[:, 1 - axis], 0, atol=0.01)
    np.testing.assert_allclose(-rectified[1][1][axis, 3] / disparity[:, axis], points @ rectified[0][0][2], rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "limit"),
    [("opencv_stereo/left*", 0.17), ("circles_sym", 0.52), ("circles_asym", 0.23), ("fisheye_boofcv", 0.25)],
)
def test_real_images(data, name, limit):
    case = real_case(data, name)
    camera = calibrate(case.views, case.board, [case.size], CameraCalibrationSettings()).cameras[0]
    assert len(camera.views) == len(case.views)
    assert camera.error < limit
    assert camera.model.fisheye == name.startswith("fisheye")


def test_zhangs_own_data(data):
    case, published = zhang_case(data), json.loads((data / "camera/zhang1998/published_result.json").read_text())
    found = calibrated(case.views, case.board, method="zhang").cameras[0].parameters
    assert all(abs(found[name][0] - published[name]) < 0.5 for name in ("fx", "fy", "cx", "cy"))
