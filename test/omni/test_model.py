from dataclasses import replace

import numpy as np
import pytest

from robocal_ros.field_lines.fit import ground_derivatives
from robocal_ros.field_lines.matching import COST, RESIDUAL, line_map, pixels_per_metre
from robocal_ros.omni.calibration.far_edge import far_edge
from robocal_ros.omni.calibration.model import MirrorModel
from robocal_ros.omni.calibration.priors import conic_profiles, measured_otherwise
from robocal_ros.omni.calibration.refine import refine
from robocal_ros.omni.calibration.view import mirror_view
from robocal_ros.sim.omni_mirror import MirrorRig


@pytest.fixture(scope="module")
def view(case):
    return mirror_view(case.bgr)


@pytest.fixture(scope="module")
def refined(case, calibration, view):
    basin = replace(calibration.mapping, mount_yaw=0.0), case.pose + np.array([0, 0, calibration.mirror.mount_yaw])
    return refine([basin], 0, [view], case.pose[None], case.field, 0.75)


def test_the_floor_moves_with_the_parameters_as_by_finite_differences(refined, case):
    model, parameters, pixels = refined.model, refined.fit.parameters, np.vstack([case.pixels, [0, 0]])
    plain = ground_derivatives(lambda p, at: model.mapping(p).to_ground(at), parameters, pixels)[:23]
    np.testing.assert_allclose(model.ground_derivatives(parameters, pixels), plain, rtol=1e-3, atol=1e-4)


def test_the_jacobian_predicts_the_residuals_of_several_views(refined, case, view):
    model = MirrorModel(refined.model.start, [view, view], case.field, every=3)
    parameters = np.insert(refined.fit.parameters, 26, [*refined.poses[0], 0.002, -0.001])
    step = np.random.default_rng(0).normal(0, 1e-6, len(parameters))
    before, after = (model.linearise(p, 2).matches for p in (parameters, parameters + step))
    metres = [matches[:, RESIDUAL] / pixels_per_metre(matches) for matches in (before, after)]
    predicted = model.linearise(parameters, 2).jacobian @ step / pixels_per_metre(before)
    good = before[:, COST] < 1
    np.testing.assert_allclose((metres[1] - metres[0])[good], predicted[good], rtol=1e-2, atol=1e-8)


def test_shifts_lay_the_markings_on_those_of_a_field_that_is_measured_otherwise(case):
    lines, other = line_map(case.field), line_map(measured_otherwise(case.field))
    shifts = lines.shifts_to(other)
    assert np.abs(shifts).max() == pytest.approx(case.field.border_width / 2)
    np.testing.assert_allclose(lines.shifted(shifts).shifts_to(other), 0, atol=1e-12)


@pytest.mark.parametrize("levelling", [-0.4, 0.0, 0.9, 3.0])
def test_a_conics_profile_is_that_of_a_ray_traced_one(levelling):
    rig = MirrorRig(flattening=levelling, lean=(0, 0), squint=(0, 0), shift=(0, 0), principal_offset=(0, 0))
    pixels, ground = rig.ground_truth(0.5, 4.0)
    outwards = np.linspace(0, 230, 2301)
    rising = rig.rays(np.column_stack([319.5 + outwards, np.full(len(outwards), 239.5)]))[1][:, 2]
    horizon, focal_length = np.interp(0, rising, outwards), rig.fill * 240 * 0.1135 / 0.03
    radii = np.hypot(*(pixels - (319.5, 239.5)).T) / horizon
    profile = conic_profiles(np.array([[levelling, 1.0, np.arctan(horizon / focal_length), rig.height]]), radii)[0]
    np.testing.assert_allclose(radii / profile, np.hypot(*ground.T), rtol=0.01)


def test_the_far_edge_is_found_where_the_carpet_ends(refined, view):
    edge = far_edge(refined.model, refined.fit.parameters, refined.average.covariance, view, 0)
    # The simulator's carpet reaches half a metre further than its field file says, which is one or two pixels.
    assert len(edge.residuals) >= 6
    assert 0.3 < np.median(edge.residuals) < 2


def test_there_is_no_far_edge_where_the_carpet_goes_on(refined, view):
    endless = replace(view, bgr=np.full_like(view.bgr, (55, 110, 40)))
    assert far_edge(refined.model, refined.fit.parameters, refined.average.covariance, endless, 0) is None
