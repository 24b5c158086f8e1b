from functools import partial

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from robocal_ros.errors import RobocalError
from robocal_ros.geometry.lens import project_points
from robocal_ros.geometry.quaternions import pose_difference, quaternion_of
from robocal_ros.geometry.rigid import angle_between, apply, compose, invert
from robocal_ros.imaging.segments import SEGMENT
from robocal_ros.schema import validate
from robocal_ros.sim.flight import LAP, LAYOUT, STANDING, Flight, flight_rig
from robocal_ros.sim.scenarios.flights import errors_of, fly, ideal_segments, positioner_for
from robocal_ros.stereo.bodies import Body, BodyFile
from robocal_ros.stereo.paper.gabp import fit_network
from robocal_ros.stereo.positioner import UNOBSERVED_VARIANCE, Positioner
from robocal_ros.stereo.positioning.blobs import BLOB
from robocal_ros.stereo.positioning.follower import BodyFollower
from robocal_ros.stereo.positioning.matching import RigGeometry
from robocal_ros.stereo.positioning.settings import PositionerSettings
from robocal_ros.units import SECOND

RIG, LONE = flight_rig(), np.zeros((1, 3))
OTHER = np.array([[0.1, 0.0, 0.0], [-0.03, 0.06, 0.04], [-0.08, -0.1, 0.0], [0.01, 0.04, -0.04]])
MIDDLE = np.array([0.1, 0.0, 1.0])


def eyes(flight, noise=0.1, seed=0):
    return partial(ideal_segments, flight, noise=noise, rng=np.random.default_rng(seed))


def bodies(**layouts):
    return BodyFile(bodies={name: Body.around(xyz, np.ones(len(xyz), int)) for name, xyz in layouts.items()})


def show(positioner, points_at, start, end, cameras=RIG.packed, colours=1):
    """Synchronised cameras see `points_at(time)`, or each its own points if that is a tuple."""
    fixes, rng = [], np.random.default_rng(0)
    for frame in range(round(60 * start), round(60 * end)):
        points = points_at(frame / 60)
        for index, camera in enumerate(cameras):
            own = np.reshape(points[index] if isinstance(points, tuple) else points, (-1, 3))
            pixels = project_points(camera[3], apply(camera[:3, :4], own))
            segments = np.zeros(len(own), SEGMENT)
            segments["u"], segments["v"] = rng.normal([pixels.real, pixels.imag], 0.1)
            segments["area"], segments["color"] = 30, colours
            fixes += positioner.add(index, frame * SECOND // 60, segments)
    return fixes


def turned(cameras, axis, degrees):
    cameras = cameras.copy()
    cameras[1, :3, :4] = Rotation.from_euler(axis, degrees, degrees=True).as_matrix() @ cameras[1, :3, :4]
    return cameras


def test_a_flight_is_followed_to_millimetres_with_honest_velocity_and_covariance():
    flight = Flight(troubles=False)
    fixes = fly(positioner_for(flight, eyes(flight)), flight, eyes(flight), STANDING, 10)
    millimetres, degrees = errors_of(fixes, flight).rms
    assert len(fixes) > 0.98 * 360 and millimetres < 1 and degrees < 0.4
    misses, surprises = [], []
    for fix in fixes[20:]:
        before, now, after = (flight.pose(fix.stamp / SECOND + dt) for dt in (-1e-3, 0, 1e-3))
        misses.append(fix.velocity - np.roll(pose_difference(after, before), 3) / 2e-3)
        gap = np.roll(pose_difference(fix.pose, now), 3)
        surprises.append(gap @ np.linalg.solve(fix.covariance, gap))
    assert np.linalg.norm(fixes[-1].velocity[:3]) > 1.9
    assert (np.sqrt(np.mean(np.square(misses), axis=0)) < np.repeat([0.03, 0.2], 3)).all()
    assert 2 < np.median(surprises) < 12  # six degrees of freedom


@pytest.mark.parametrize(("markers", "cameras", "seed"), [(4, 2, 2), (3, 2, 0), (1, 2, 1), (1, 2, 16), (4, 3, 3)])
def test_no_pose_is_far_wrong_among_obstacles_and_decoys(markers, cameras, seed):
    flight = Flight(LAYOUT[:markers] - LAYOUT[:markers].mean(axis=0), cameras, seed=seed)
    see = eyes(flight, seed=seed)
    fixes = fly(positioner_for(flight, see), flight, see, STANDING, LAP)
    errors = errors_of(fixes, flight)
    assert len(fixes) > 0.6 * 720 and errors.metres.max() < 0.05
    assert markers < 3 or errors.radians.max() < 0.2


@pytest.mark.parametrize("layout", [LONE, LAYOUT[:2] - LAYOUT[:2].mean(axis=0), LAYOUT])
def test_without_a_body_the_centroid_is_followed_and_attitude_is_unknown(layout):
    flight = Flight(layout, troubles=False)
    fixes = fly(Positioner(RIG), flight, eyes(flight), 6, 8)
    assert len(fixes) > 90 and errors_of(fixes, flight).metres.max() < 0.01
    assert not any(fix.has_attitude for fix in fixes)
    assert (fixes[-1].covariance.diagonal()[3:] == UNOBSERVED_VARIANCE).all() and (
        fixes[-1].pose[:, :3] == np.eye(3)
    ).all()


def test_a_pose_is_passed_on_only_while_the_body_is_tracked():
    geometry = RigGeometry(RIG.packed, 0.1, 1.0, np.repeat([-np.inf, np.inf], 3).reshape(2, 3))
    follower, states = BodyFollower(bodies(drone=LAYOUT).bodies["drone"], geometry), []
    for frame, visible in enumerate([0, 1, 1, 1, 0, 1, 0, 0, 0, 1], start=1):
        blobs = np.zeros(8 * visible, BLOB)
        if visible:
            pixels = [project_points(camera[3], apply(camera[:3, :4], LAYOUT + MIDDLE)) for camera in RIG.packed]
            blobs["pixel"], blobs["camera"], blobs["color"] = np.concatenate(pixels), np.repeat([0, 1], 4), 1
        follower.search(frame * SECOND // 60, blobs, geometry.match(blobs))
        fit = follower.choose(blobs, np.zeros(len(blobs), bool), rig_in_doubt=False)
        states.append(follower.state.name)
        assert (fit is not None) == (states[-1] == "TRACKING")
    found = ["SEARCHING", "CONFIRMING", "CONFIRMING", "TRACKING"]
    assert states == [*found, "COASTING", "TRACKING", "COASTING", "COASTING", "SEARCHING", "CONFIRMING"]


def test_two_separate_markers_and_no_body_give_no_pose():
    positioner = Positioner(RIG)
    assert not show(positioner, lambda _: [MIDDLE, np.add(MIDDLE, (0.6, 0, 0.3))], 0, 1)
    assert "2 separate markers" in positioner.trouble("target")
    within = Positioner(RIG, settings=PositionerSettings(volume=(-1, -1, 0, 0.5, 1, 2)))
    assert show(within, lambda _: [MIDDLE, np.add(MIDDLE, (0.6, 0, 0.3))], 0, 1)[-1].pose[:, 3] == pytest.approx(
        MIDDLE, abs=3e-3
    )


def test_a_marker_that_flies_past_a_lamp_is_not_taken_for_one_body_with_it():
    def both(time):
        return [MIDDLE, np.add(MIDDLE, (2 * time - 1, 0, 0.4))]

    assert not show(Positioner(RIG), both, 0, 1)


def test_a_lone_marker_is_not_exchanged_for_a_decoy_however_long_it_is_hidden():
    positioner, elsewhere = Positioner(RIG), np.add(MIDDLE, (-0.5, 0.2, -0.3))

    def decoy(time):
        return np.add(MIDDLE, (0.3, 0.2 * np.sin(time), 0.2))

    assert show(positioner, lambda _: MIDDLE, 0, 1)
    assert len(show(positioner, lambda time: [MIDDLE, decoy(time)], 1, 2)) == 60
    assert not show(positioner, decoy, 2, 7)
    again = show(positioner, lambda time: [elsewhere, decoy(time)], 7, 7.5)
    assert len(again) > 25 and np.abs(again[0].pose[:, 3] - elsewhere).max() < 3e-3


def test_a_lone_marker_is_kept_through_a_sudden_start():
    positioner = Positioner(RIG)
    assert show(positioner, lambda _: MIDDLE, 0, 1)
    assert len(show(positioner, lambda time: np.add(MIDDLE, (2 * time - 2, 0, 0)), 1, 1.5)) > 25


def test_a_glint_on_the_epipolar_line_does_not_stand_in_for_a_hidden_marker():
    positioner = Positioner(RIG)
    ghost = MIDDLE + 0.05 * (MIDDLE - RIG.cameras[0].pose.position)
    assert show(positioner, lambda _: MIDDLE, 0, 1)
    assert not show(positioner, lambda _: (MIDDLE, ghost), 1, 1.9)


def test_a_reflection_in_the_floor_is_not_taken_even_when_it_is_alone():
    positioner, low = Positioner(RIG), np.array([0.1, 0.3, 0.4])
    assert show(positioner, lambda _: [low, low * (1, 1, -1)], 0, 1)[-1].pose[2, 3] == pytest.approx(0.4, abs=3e-3)
    assert not show(positioner, lambda _: [], 1, 4) + show(positioner, lambda _: [0.4, 0.3, -0.5], 4, 5)


def test_two_bodies_of_one_colour_are_learnt_in_turn_and_told_apart():
    positioner, flights = Positioner(RIG), {"a": Flight(LAYOUT, seed=0), "b": Flight(OTHER, seed=4)}

    def points(names, time):
        return np.vstack([apply(flights[name].pose(time), flights[name].layout) for name in names])

    for start, names in enumerate(["a", "ab"]):
        positioner.start_capture(names[-1])
        show(positioner, partial(points, names), start, start + 1)
        positioner.set_bodies(BodyFile(bodies=positioner.bodies.bodies | {names[-1]: positioner.finish_capture()}))
    fixes = show(positioner, partial(points, "ab"), 5, 8)
    for name, flight in flights.items():
        own = [fix for fix in fixes if fix.name == name]
        assert len(own) > 170 and errors_of(own, flight).metres.max() < 0.01
    assert {fix.name for fix in show(positioner, partial(points, "b"), 8, 10)} == {"b"}


def test_colours_settle_the_heading_of_a_square():
    square, colours = np.array([[0.1, 0, 0], [0, 0.1, 0], [-0.1, 0, 0], [0, -0.1, 0]]), np.array([1, 1, 3, 5])
    pose = np.column_stack([Rotation.from_euler("z", 2.0).as_matrix(), MIDDLE])
    positioner = Positioner(RIG, BodyFile(bodies={"x": Body.around(square, colours)}))
    assert angle_between(show(positioner, lambda _: apply(pose, square), 0, 0.2, colours=colours)[-1].pose, pose) < 0.03
    with pytest.raises(RobocalError, match="looks the same when it is turned"):
        validate(BodyFile, {"bodies": {"x": Body.around(square, np.ones(4, int))}})


def test_bodies_that_cannot_be_told_apart_are_refused():
    with pytest.raises(ValueError, match="'b' cannot be told from 'a'"):
        bodies(a=LAYOUT, b=LAYOUT[:3])


@pytest.mark.parametrize(
    ("points_at", "end", "message"),
    [
        (lambda time: LAYOUT + MIDDLE + (0.2 * time, 0, 0), 1, "moved"),
        (lambda _: [], 1, "no marker"),
        (lambda _: LAYOUT + MIDDLE, 0.2, "too few frames"),
    ],
)
def test_a_poor_capture_is_refused(points_at, end, message):
    positioner = Positioner(RIG)
    positioner.start_capture("drone")
    show(positioner, points_at, 0, end)
    with pytest.raises(RobocalError, match=message):
        positioner.finish_capture()


def captured(rig, views):
    positioner = Positioner(rig)
    positioner.start_capture("drone")
    show(positioner, lambda _: views, 0, 1, rig.packed)
    return positioner.finish_capture().model


def with_two_merged(rig):
    """Markers, and what each camera sees of them: in the first, the last one lies nearly behind another."""
    points = LAYOUT + MIDDLE
    points[3] = points[0] + 0.05 * (points[0] - rig.cameras[0].pose.position) + (0.004, 0, 0.004)
    merged = np.vstack([(points[0] + points[3]) / 2, points[1:3]])
    return points, (merged, *[points] * (len(rig.cameras) - 1))


def test_markers_that_cover_each_other_in_one_of_two_views_are_not_learnt():
    with pytest.raises(RobocalError, match="turn"):
        captured(RIG, with_two_merged(RIG)[1])


def test_a_third_camera_makes_up_for_markers_that_cover_each_other():
    points, views = with_two_merged(flight_rig(3))
    model = captured(flight_rig(3), views)
    assert np.linalg.norm(model[:, None] - (points - points.mean(axis=0)), axis=2).min(axis=0).max() < 1e-3


def test_a_glint_beside_the_body_does_not_keep_it_from_being_learnt():
    points = LAYOUT + MIDDLE
    assert len(captured(RIG, (np.vstack([points, np.add(MIDDLE, (0, 0, 0.18))]), points))) == 4


@pytest.mark.parametrize("known", [BodyFile(), bodies(drone=LAYOUT)])
@pytest.mark.parametrize(
    ("cameras", "message"),
    [(RIG.packed[::-1], "swapped"), (turned(RIG.packed, "x", 1.0), "moved"), (turned(RIG.packed, "x", -0.3), "moved")],
)
def test_wrong_cameras_are_named_and_give_no_pose(known, cameras, message):
    flight = Flight(troubles=False)
    for layout in [LAYOUT] if known.bodies else [LONE, LAYOUT]:
        positioner = Positioner(RIG, known)
        assert not show(positioner, lambda time, layout=layout: apply(flight.pose(time), layout), 3, 9, cameras)
        assert message in (positioner.agreement.fault or positioner.trouble(next(iter(known.bodies), "target")))


def test_a_camera_turned_along_the_baseline_shows_in_the_size_of_the_body():
    flight, positioner = Flight(troubles=False), Positioner(RIG, bodies(drone=LAYOUT))
    first, second = (camera.pose.frame_from_camera for camera in RIG.cameras)
    normal = np.cross(first[:, 3] - MIDDLE, second[:, 3] - MIDDLE)
    knocked, cameras = second.copy(), RIG.packed.copy()
    knocked[:, :3] = Rotation.from_rotvec(0.012 * normal / np.linalg.norm(normal)).as_matrix() @ second[:, :3]
    cameras[1, :3, :4] = invert(knocked)
    assert show(positioner, lambda time: apply(flight.pose(time), LAYOUT), 3, 6)
    assert not show(positioner, lambda _: LAYOUT + MIDDLE, 6, 9, cameras)
    assert "moved since calibration" in positioner.trouble("drone")
    assert show(positioner, lambda _: LAYOUT + MIDDLE, 9, 10)


def test_a_third_camera_that_was_moved_is_named_and_the_others_carry_on():
    rig = flight_rig(3)
    positioner = Positioner(rig, bodies(drone=LAYOUT))
    fixes = show(positioner, lambda _: LAYOUT + MIDDLE, 0, 3, turned(rig.packed, "x", 3.0))
    assert len(fixes) > 170 and max(np.abs(fix.pose[:, 3] - MIDDLE).max() for fix in fixes) < 0.005
    assert positioner.agreement.left_out == ["camera2"]


def test_a_network_gives_no_pose_outside_its_samples():
    points = MIDDLE + np.random.default_rng(0).uniform(-0.4, 0.4, (400, 3))
    pixels = np.column_stack([project_points(camera[3], apply(camera[:3, :4], points)) for camera in RIG.packed])
    positioner = Positioner(RIG.with_changes(method="bp", network=fit_network(pixels, points, "bp")[0]))
    fixes = show(positioner, lambda time: np.add(MIDDLE, (0.5 * time, 0, 0)), 0, 2)
    reached = np.array([fix.pose[:, 3] - MIDDLE for fix in fixes])
    assert 0.3 < reached[:, 0].max() < 0.7 and np.abs(reached[:, 1:]).max() < 0.01
    assert "outside the region" in positioner.trouble("target")


def test_settings_must_suit_the_rig():
    with pytest.raises(RobocalError, match="names 3 cameras, but the rig has 2"):
        Positioner(RIG, settings=PositionerSettings(cameras=("a", "b", "c")))
    with pytest.raises(RobocalError, match="which way is up"):
        Positioner(RIG.model_copy(update={"has_origin": False}))


def test_rotations_agree_with_scipy():
    start = np.column_stack([Rotation.from_rotvec([0.3, -1, 2]).as_matrix(), np.zeros(3)])
    for vector in [*np.random.default_rng(0).uniform(-1.8, 1.8, (50, 3)), (0, 0, 0), (0, 3.1415, 0)]:
        rotation = Rotation.from_rotvec(vector)
        motion = np.column_stack([rotation.as_matrix(), np.ones(3)])
        assert quaternion_of(motion) == pytest.approx(rotation.as_quat(), abs=1e-9)
        assert pose_difference(compose(motion, start), start) == pytest.approx([*vector, 1, 1, 1], abs=1e-9)
