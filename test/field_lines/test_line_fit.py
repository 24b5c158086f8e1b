from functools import partial

import numpy as np
import pytest
from scipy.spatial import cKDTree

from robocal_ros.field_lines.alignment import ALIGNMENT_TOLERANCES, align_poses
from robocal_ros.field_lines.fit import GaussianPrior, back_project, fit_to_lines
from robocal_ros.field_lines.matching import COST, MARKING, RESIDUAL, line_map, match_all
from robocal_ros.files.documents import read_field
from robocal_ros.geometry.pose2d import compose, from_field, inverse, to_field

FIELD = read_field("msl_18x12")
POSE, METRES_PER_PIXEL = np.array([1.0, -2.0, 0.4]), 0.02


def looking_down(parameters, pixels):
    return to_field(parameters[:3], pixels * METRES_PER_PIXEL * parameters[3])


def line_points(noise, outliers=0):
    rng, curves = np.random.default_rng(0), [from_field(POSE, c) / METRES_PER_PIXEL for c in FIELD.polylines(0.2)]
    tangents = np.vstack([np.gradient(curve, axis=0)[1:-1] for curve in curves])
    normals = tangents[:, ::-1] * [1, -1] / np.hypot(*tangents.T)[:, None]
    pixels = np.vstack([curve[1:-1] for curve in curves]) + rng.normal(0, noise, normals.shape)
    pixels[rng.permutation(len(pixels))[:outliers]] += rng.uniform(-60, 60, (outliers, 2))
    return np.hstack([pixels, normals])


def test_a_residual_is_the_plain_distance_in_pixels():
    ground = back_project(partial(looking_down, [*POSE, 1]), line_points(1.5))
    plain = cKDTree(np.vstack(FIELD.polylines(0.001))).query(ground[:, :2])[0] / METRES_PER_PIXEL
    same = np.isclose(np.abs(match_all(line_map(FIELD), ground, 2.0)[:, RESIDUAL]), plain, atol=0.03)
    assert same.mean() > 0.99  # at a junction, the marking that runs the right way wins over the nearest


def test_points_across_a_line_past_its_end_or_off_the_ground_cost_more():
    scale = METRES_PER_PIXEL, 0, 0, METRES_PER_PIXEL
    rows = [(0, 4, *scale, 1, 0), (0, 4, *scale, 0, 1), (0, 6.5, *scale, 1, 0), (np.nan,) * 8]
    matches = match_all(line_map(FIELD), np.array(rows), 2.0)
    assert matches[0, COST] == pytest.approx(0)
    assert (matches[1:, COST] > 20).all()
    assert matches[3, MARKING] == -1


def test_fits_any_camera_despite_outliers():
    points, start = line_points(0.3, outliers=150), np.array([1.1, -1.9, 0.41, 1.01])
    prior, pieces = GaussianPrior(start, np.ones(4)), np.arange(len(points))
    fit = fit_to_lines(looking_down, start, prior, line_map(FIELD), points, pieces, [10.0, 6.0, 3.0, 2.0, 1.5])
    np.testing.assert_allclose(fit.parameters, [*POSE, 1], atol=0.002)
    held_out = np.abs(fit.held_out_residuals(prior, pieces * 4 // len(pieces)))
    assert np.median(held_out) == pytest.approx(0.26, abs=0.06)
    assert held_out @ fit.weights > np.abs(fit.matches[:, RESIDUAL]) @ fit.weights


def test_a_pose_is_aligned_with_the_lines():
    ground = back_project(partial(looking_down, [0, 0, 0, 1]), line_points(0.3))
    poses, scores, _ = align_poses(
        line_map(FIELD), ground, POSE + np.array([[0.2, -0.2, 0.03], [3, 2, 1]]), ALIGNMENT_TOLERANCES
    )
    np.testing.assert_allclose(poses[0], POSE, atol=0.002)
    assert scores[0] > 0.95 > 0.4 > scores[1]


def test_a_pose_and_its_inverse_cancel():
    np.testing.assert_allclose(compose(POSE, inverse(POSE)), 0, atol=1e-12)
