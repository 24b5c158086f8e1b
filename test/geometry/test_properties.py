"""Round trips and invariance, on seeded random geometry."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from robocal_ros.geometry.camera import Camera, onto_plane, project
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.helmert import fit_helmert
from robocal_ros.geometry.lens import Lens, pack, project_points, unpack, unproject_pixels
from robocal_ros.geometry.plane_pose import mirrored_poses, plane_poses
from robocal_ros.geometry.rigid import IDENTITY, align, angle_between, apply, compose, invert, nearest_rotation
from robocal_ros.geometry.triangulation import COVARIANCE, ERROR, POSITION, pack_cameras, triangulate
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping

SPREADS = {
    "plumb_bob": [0.05, 0.01, 0.002, 0.002, 0.002, 0, 0, 0],
    "rational": [0.05, 0.01, 0.002, 0.002, 0.002, 0.05, 0.01, 0.002],
    "fisheye": [0.01, 0.001, 1e-4, 1e-5, 0, 0, 0, 0],
}


@pytest.fixture(params=range(12))
def random(request):
    return np.random.default_rng(request.param)


def close(found, expected, tolerance=1e-9):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, equal_nan=False)


def motion(random, turn=2.0, shift=3.0):
    return np.column_stack([Rotation.from_rotvec(random.normal(0, turn, 3)).as_matrix(), random.normal(0, shift, 3)])


def lens(random, model=None):
    model, focal = model or random.choice(list(SPREADS)), random.uniform(300, 3000)
    matrix = np.array([[focal, random.normal(), 640], [0, focal * random.uniform(0.9, 1.1), 480], [0, 0, 1]])
    return Lens(matrix, random.uniform(-2, 2, 8) * SPREADS[model], bool(model == "fisheye"))


def plane_points(random, count):
    return random.uniform(-1, 1, (count, 2)) @ (1, 1j)


def test_motions_form_a_group_that_keeps_angles(random):
    a, b, c = (motion(random) for _ in range(3))
    close(compose(compose(a, b), c), compose(a, compose(b, c)))
    close(compose(a, invert(a)), IDENTITY)
    close(angle_between(compose(c, a), compose(c, b)), Rotation.from_matrix(a[:, :3].T @ b[:, :3]).magnitude(), 1e-7)


def test_alignment_never_mirrors(random):
    truth, flat = motion(random), random.normal(size=(4, 3)) * (1, 1, 0)
    close(align(flat, apply(truth, flat)), truth)
    rotation = nearest_rotation(random.normal(size=(3, 3)))
    close(rotation @ rotation.T, np.eye(3))
    close(np.linalg.det(rotation), 1)


@pytest.mark.parametrize("model", SPREADS)
def test_a_pixel_leads_back_to_its_direction_at_any_distance(random, model):
    packed = pack(lens(random, model))
    off_axis, about = random.uniform(0, 1.7 if model == "fisheye" else 0.7, 200), random.uniform(0, 7, 200)
    off_axis[0] = 0
    directions = np.column_stack([np.sin(off_axis) * np.cos(about), np.sin(off_axis) * np.sin(about), np.cos(off_axis)])
    close(
        unproject_pixels(packed, project_points(packed, directions * 10 ** random.uniform(-3, 3, (200, 1)))), directions
    )
    close(pack(unpack(packed)), packed, 0)


def test_a_camera_sees_the_same_when_it_moves_with_the_floor(random):
    downwards = motion(random, turn=0.1)[:, :3] * (1, -1, -1)
    camera, points = Camera(1280, 960, lens(random), downwards, np.array([0.0, 0, 5])), plane_points(random, 50)
    yaw, shift = random.uniform(0, 7), random.normal(0, 9, 3)
    turned = Rotation.from_euler("z", yaw).as_matrix() @ downwards
    moved = camera._replace(field_from_camera=turned, position=camera.position + shift)
    close(onto_plane(moved, project(camera, points, 0.0), shift[2]), points * np.exp(1j * yaw) + complex(*shift[:2]))


def test_triangulation_depends_neither_on_the_frame_nor_on_the_order_of_cameras(random):
    count, points = random.integers(3, 7), random.uniform(-0.5, 0.5, (40, 3))
    lenses = np.array([pack(lens(random)) for _ in range(count)])
    poses = np.array([motion(random, shift=0.2) + 4 * np.eye(3, 4, 1) * [[0], [0], [1]] for _ in range(count)])
    pixels = np.column_stack(
        [project_points(each, apply(pose, points)) for each, pose in zip(lenses, poses, strict=True)]
    )
    pixels[np.arange(40), random.integers(count, size=40)] = np.nan
    close(triangulate(pack_cameras(lenses, poses), pixels)[:, POSITION], points, 1e-6)

    pixels += 0.3 * plane_points(random, pixels.size).reshape(pixels.shape)
    new_from_old, order = motion(random, shift=100), random.permutation(count)
    old = triangulate(pack_cameras(lenses, poses), pixels)
    new = triangulate(pack_cameras(lenses, compose(poses, invert(new_from_old)))[order], pixels[:, order].copy())
    close(new[:, POSITION], apply(new_from_old, old[:, POSITION]), 1e-7)
    close(new[:, ERROR], old[:, ERROR], 1e-5)
    rotation = new_from_old[:, :3]
    close(new[:, COVARIANCE].reshape(-1, 3, 3), rotation @ old[:, COVARIANCE].reshape(-1, 3, 3) @ rotation.T)


def test_a_helmert_fit_follows_its_points_and_ignores_the_scale_of_its_weights(random):
    model, seen, weights = plane_points(random, 5), plane_points(random, 5), random.uniform(0.1, 2, 5)
    (origin, axis, gap), (shift, turn) = fit_helmert(model, seen, weights), 100 * plane_points(random, 2)
    close(fit_helmert(model, shift + turn * seen, 7 * weights), (shift + turn * origin, turn * axis, abs(turn) * gap))


def test_a_plane_gives_its_pose_and_mirroring_twice_restores_it(random):
    pose, points = motion(random), random.uniform(-1, 1, (random.integers(6, 30), 3)) * (1, 1, 0)
    placed, centres = apply(pose, points), points.mean(axis=0)[None]
    found = plane_poses(points, placed / np.linalg.norm(placed, axis=1, keepdims=True), np.zeros(len(points), int), 1)
    close(found[0], pose, 1e-5)
    other = mirrored_poses(found, centres)
    close(apply(other, centres), apply(found, centres))
    close(np.linalg.det(other[0, :, :3]), 1)
    close(mirrored_poses(other, centres), found)


def test_a_field_is_the_same_whether_measured_to_centres_or_to_edges(random):
    length, width, line = random.uniform((9, 6, 0.01), (22, 9, 0.15))
    depth, across, radius = random.uniform(0.5, 2, 3)

    def field(grown, measured_to):
        return Field(
            length=length + grown,
            width=width + grown,
            line_width=line,
            measured_to=measured_to,
            centre_circle_radius=radius + grown / 2,
            penalty_area={"depth": depth + grown, "width": across + grown},
        )

    centres, edges = field(0, "line_centres"), field(line, "outer_edges")
    close(edges.straight_lines(), centres.straight_lines())
    close(edges.circular_lines(), centres.circular_lines())
    assert all(np.linalg.norm(np.diff(curve, axis=0), axis=1).max() <= 0.1 for curve in edges.polylines(0.1))


def test_a_mirror_maps_the_floor_back_and_turns_it_with_its_mount(random):
    near = random.uniform(0.4, 1.2)
    profile = near * (1 - random.uniform(0.8, 1) * PROFILE_RADII ** random.uniform(1.5, 2.5))
    terms = map(tuple, random.normal(0, 0.01, (3, 2)))
    mapping = Mapping(
        tuple(random.uniform(200, 900, 2)), random.uniform(150, 600), profile, random.random() < 0.5, 0.0, *terms
    )
    ground, yaw = 4 * plane_points(random, 200), random.uniform(-3, 3)
    pixels = mapping.to_pixels(ground[:, None].view(float))
    close(mapping.to_ground(pixels) @ (1, 1j), ground, 0.002)
    turned = replace(mapping, mount_yaw=yaw).to_ground(pixels)
    close(turned @ (1, 1j), mapping.to_ground(pixels) @ (1, 1j) * np.exp(1j * yaw))
