from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from robocal_ros.geometry.adjustment import FreeParameters, adjust, adjust_robustly, refitter
from robocal_ros.geometry.bundle import Bundle, Observations
from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.lens import FX, project_points, unproject_pixels
from robocal_ros.geometry.lens_models import MODELS, convert_lens, ideal_lens, image_corners, reaches_corners
from robocal_ros.geometry.plane_pose import plane_poses
from robocal_ros.geometry.rigid import IDENTITY, align, apply, compose, invert, updated_poses
from robocal_ros.geometry.triangulation import COVARIANCE, ERROR, POSITION, pack_cameras, triangulate

SIZE = (640, 480)


def motions(rng, count, mean=(0, 0, 0), turn=0.3, shift=0.1):
    steps = rng.normal((0, 0, 0, *mean), (turn,) * 3 + (shift,) * 3, (count, 6))
    return updated_poses(np.array([IDENTITY] * count), steps)


def scene(seed, views=6):
    """A rational lens and a fisheye, each of which sees all of a flexible target in every view."""
    rng = np.random.default_rng(seed)
    lenses = np.array([ideal_lens(500, SIZE), ideal_lens(250, SIZE, True)])
    lenses[0, :8], lenses[1, :4] = rng.normal(0, 0.02, 8), rng.normal(0, 0.01, 4)
    points, modes = rng.normal(0, 0.15, (70, 3)), rng.normal(0, 1, (2, 70, 3))
    cameras = np.array([IDENTITY, *motions(rng, 1, turn=0.1)])
    bundle = Bundle(lenses, cameras, motions(rng, views, (0, 0, 1.2)), points, modes, rng.normal(0, 1e-3, 2))
    view, camera, point = np.indices((views, 2, len(points))).reshape(3, -1)
    seen = Observations(camera, view, point, np.zeros(len(view), complex))
    return bundle, seen._replace(pixel=bundle.residuals(seen)), rng


@pytest.mark.parametrize("seed", range(3))
def test_equations_match_numeric_derivatives(seed):
    bundle, seen, rng = scene(seed, views=2)
    seen = seen._replace(pixel=seen.pixel + rng.normal(size=len(seen.pixel)))
    steps = 1e-6 * np.eye(bundle.size + 12)

    def residuals(step):
        return bundle.stepped(step[: bundle.size], step[bundle.size :].reshape(2, 6)).residuals(seen).view(float)

    jacobian = np.array([residuals(step) - residuals(-step) for step in steps]).T / 2e-6
    shared = np.column_stack([jacobian[:, : bundle.size], bundle.residuals(seen).view(float)])
    found, second = bundle.equations(seen), jacobian[:, -6:]
    for actual, expected in (
        (found.shared, shared.T @ shared),
        (found.coupling[1], second.T @ shared),
        (found.views[1], second.T @ second),
    ):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-2)


@pytest.mark.parametrize("seed", range(3))
def test_adjustment_returns_to_the_truth_despite_outliers(seed):
    truth, seen, rng = scene(seed)
    free = FreeParameters((replace(MODELS["rational"], terms=()), MODELS["fisheye"]), cameras=(1,), modes=2)
    start = truth.stepped(
        free.basis(truth) @ rng.normal(0, 0.005, free.basis(truth).shape[1]), rng.normal(0, 0.05, (6, 6))
    )
    wrong = rng.random(len(seen.pixel)) < 0.05
    found, kept = adjust_robustly(start, seen._replace(pixel=seen.pixel + 15 * wrong), free)
    assert (kept == ~wrong).all()
    assert np.abs(found.residuals(seen)).max() < 1e-3
    np.testing.assert_allclose(found.camera_from_rig, truth.camera_from_rig, atol=1e-5)


@pytest.mark.parametrize("knock", [0.0, 0.1])
def test_a_refit_to_some_views_is_their_full_adjustment_even_from_a_poor_start(knock):
    truth, seen, rng = scene(0, views=12)
    seen = seen._replace(pixel=seen.pixel + rng.normal(0, 0.2, 2 * len(seen.pixel)).view(complex))
    free, some = (
        FreeParameters((MODELS["rational"], MODELS["fisheye2"]), cameras=(1,), modes=2),
        seen.only(seen.view != 3),
    )
    start = adjust(truth, seen, free).stepped(np.zeros(truth.size), rng.normal(0, knock, (12, 6)))
    quick, full = refitter(start, seen, free)(some), adjust(start, some, free)
    change = np.abs(full.residuals(some) - start.residuals(some)).mean()
    assert np.abs(quick.residuals(some) - full.residuals(some)).mean() < min(0.1 * change, 0.01)


def test_what_is_not_free_stays():
    truth, seen, _ = scene(0)
    start = replace(truth, lenses=truth.lenses * np.where(np.arange(14) == FX, 1.01, 1))
    found = adjust(start, seen, FreeParameters((None, MODELS["fisheye"]), views=False))
    assert (found.lenses[0] == start.lenses[0]).all()
    np.testing.assert_allclose(found.rig_from_target, start.rig_from_target, atol=1e-14)
    assert found.lenses[1, FX] == pytest.approx(250)


@pytest.mark.parametrize("seed", range(5))
def test_rigid_motions(seed):
    rng = np.random.default_rng(seed)
    (a, b), points, step = motions(rng, 2, turn=1.5), rng.normal(size=(5, 3)), rng.normal(size=(1, 6))
    np.testing.assert_allclose(apply(compose(invert(a), b), points), apply(invert(a), apply(b, points)), atol=1e-12)
    np.testing.assert_allclose(align(points, apply(a, points)), a, atol=1e-12)
    turned = Rotation.from_rotvec(step[0, :3]).as_matrix() @ a[:, :3]
    np.testing.assert_allclose(updated_poses(a[None], step)[0], np.c_[turned, a[:, 3] + step[0, 3:]], atol=1e-12)


def test_plane_poses_are_exact_even_beside_and_behind_a_fisheye():
    rng = np.random.default_rng(0)
    poses, points = motions(rng, 20, turn=1.0, shift=2.0), rng.random((8, 3)) * (1, 1, 0) + (5, 0, 0)
    placed = apply(poses, points).reshape(-1, 3)
    directions = placed / np.linalg.norm(placed, axis=1, keepdims=True)
    found = plane_poses(np.tile(points, (20, 1)), directions, np.arange(20).repeat(8), 20)
    np.testing.assert_allclose(found, poses, atol=1e-5)


@pytest.mark.parametrize("focal_length", [140, 170, 330])
def test_unprojection_inverts_projection_out_to_the_corners(focal_length):
    lens = ideal_lens(focal_length, SIZE, True)
    lens[0] = 0.01
    lenses = [lens] + [convert_lens(lens, MODELS["rational"], 1.3)] * (focal_length > 300)
    pixels = np.append(np.random.default_rng(0).uniform(0, SIZE, (500, 2)) @ (1, 1j), image_corners(SIZE))
    for each in lenses:
        assert reaches_corners(each, SIZE)
        assert np.abs(project_points(each, unproject_pixels(each, pixels)) - pixels).max() < 1e-5


def test_a_lens_that_folds_beyond_its_data_is_carried_to_the_corners():
    lens, points = ideal_lens(400, SIZE), np.random.default_rng(0).uniform((-0.35, -0.35, 1), (0.35, 0.35, 1), (99, 3))
    lens[0] = -0.3
    bundle = Bundle(lens[None], np.array([IDENTITY]), np.array([IDENTITY]), points)
    seen = Observations(np.zeros(99, int), np.zeros(99, int), np.arange(99), project_points(lens, points))
    assert not reaches_corners(lens, SIZE)
    fit = BundleFit(bundle, seen, FreeParameters((MODELS["pinhole"],), views=False))
    mended = fit.with_invertible_lenses([SIZE]).bundle
    assert reaches_corners(mended.lenses[0], SIZE)
    assert np.abs(mended.residuals(seen)).max() < 0.1


def test_triangulation_is_exact_and_its_covariance_matches_the_scatter():
    bundle, seen, rng = scene(1, views=1)
    cameras = pack_cameras(bundle.lenses, np.array([IDENTITY, bundle.camera_from_rig[1]]))
    pixels, truth = seen.pixel.reshape(2, -1).T.copy(), apply(bundle.rig_from_target[0], bundle.true_points)
    np.testing.assert_allclose(triangulate(cameras, pixels)[:, POSITION], truth, atol=1e-8)
    noisy = triangulate(cameras, pixels[:1] + 0.1 * rng.normal(size=(5000, 4)).view(complex))
    gaps, covariance = noisy[:, POSITION] - truth[0], 0.01 * noisy[0, COVARIANCE].reshape(3, 3)
    assert np.einsum("ni,ij,nj", gaps, np.linalg.inv(covariance), gaps) / 5000 == pytest.approx(3, rel=0.07)
    assert np.mean(noisy[:, ERROR] ** 2) == pytest.approx(0.01 / 2, rel=0.07)


def test_one_ray_or_rays_that_part_give_nothing():
    cameras = pack_cameras(
        np.array([ideal_lens(500, SIZE)] * 2), np.array([IDENTITY, IDENTITY - 0.2 * np.eye(3, 4, 3)])
    )
    found = triangulate(cameras, np.array([[300 + 200j, np.nan], [300 + 200j, 400 + 200j], [300 + 200j, 200 + 200j]]))
    assert np.isnan(found[:2, POSITION]).all()
    assert found[2, 2] == pytest.approx(1.0)
