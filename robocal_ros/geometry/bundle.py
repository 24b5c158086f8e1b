"""Cameras that see a rigid target in many poses, and the least-squares equations of what they saw.

The target may be a board, a wand, or all the surveyed points of a room in one fixed pose. A view is one pose of it.
The parameters that all views share are one vector: each camera's lens and then its pose, and last the target's warp.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats, Ints
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.geometry.lens import FISHEYE, lens_derivatives, project_point
from robocal_ros.geometry.rigid import rotate_vector, transform_point, updated_poses
from robocal_ros.kernels import inline_kernel, kernel

POSE = FISHEYE  # Index of the first of a camera's six pose parameters. The lens's parameters come before it.
PER_CAMERA = POSE + 6  # Shared parameters of one camera.
UNSEEN_ERROR = 1e4  # Pixels. A point behind its camera counts as this far off, which is more than any image is wide.
_BATCH = 64  # Points whose Jacobian rows are multiplied in one call, which is faster than one by one.


class Observations(NamedTuple):
    """Which camera saw which point in which view, and at which pixel u + iv. Each array is (n,).

    Adjusting is fastest if the observations of one view and camera follow each other.
    """

    camera: Ints
    view: Ints
    point: Ints
    pixel: Complexes

    def only(self, chosen: Bools | Ints) -> "Observations":
        return Observations(self.camera[chosen], self.view[chosen], self.point[chosen], self.pixel[chosen])


class NormalEquations(NamedTuple):
    """The blocks of JᵀJ. The residuals are a further shared column of the Jacobian J, so that this holds Jᵀr too."""

    shared: Floats  # (size + 1, size + 1).
    coupling: Floats  # (views, 6, size + 1).
    views: Floats  # (views, 6, 6).
    cost: float  # Square pixels.


@dataclass(frozen=True)
class Bundle:
    lenses: Floats  # (cameras, PACKED).
    camera_from_rig: Floats  # (cameras, 3, 4).
    rig_from_target: Floats  # (views, 3, 4).
    points: Floats  # (points, 3) metres: the nominal target, as it was meant to be made.
    modes: Floats = field(default_factory=lambda: np.empty((0, 0, 3)))  # (modes, points, 3): ways in which it may warp.
    warp: Floats = field(default_factory=lambda: np.empty(0))  # (modes,) metres: how much it does in each way.

    @property
    def size(self) -> int:
        """The number of shared parameters."""
        return PER_CAMERA * len(self.lenses) + len(self.warp)

    @property
    def true_points(self) -> Floats:
        """(points, 3) metres: the target with its warp."""
        return self.points + self.modes.T.dot(self.warp).T if len(self.warp) else self.points

    def without_warp(self) -> "Bundle":
        return replace(self, warp=np.zeros_like(self.warp))

    def stepped(self, shared: Floats, views: Floats) -> "Bundle":
        """After a (size,) step of the shared parameters and (views, 6) steps of the target's poses."""
        first_mode = PER_CAMERA * len(self.lenses)
        cameras = shared[:first_mode].reshape(-1, PER_CAMERA)
        lenses = self.lenses.copy()
        lenses[:, :POSE] += cameras[:, :POSE]
        return replace(
            self,
            lenses=lenses,
            camera_from_rig=updated_poses(self.camera_from_rig, cameras[:, POSE:].copy()),
            rig_from_target=updated_poses(self.rig_from_target, views),
            warp=self.warp + shared[first_mode:],
        )

    def residuals(self, seen: Observations) -> Complexes:
        """(n,) pixels: each point's projection minus where it was seen. NaN behind a camera."""
        return _residuals(self.lenses, self.camera_from_rig, self.rig_from_target, self.true_points, seen)

    def errors(self, seen: Observations) -> Floats:
        """(n,) pixels: the lengths of the residuals, and UNSEEN_ERROR behind a camera."""
        return np.nan_to_num(np.abs(self.residuals(seen)), nan=UNSEEN_ERROR)

    def equations(self, seen: Observations, scale: float = math.inf) -> NormalEquations:
        """Linearised at this bundle. Residuals beyond `scale` pixels lose weight, by Cauchy's loss."""
        state = self.lenses, self.camera_from_rig, self.rig_from_target, self.true_points, self.modes
        return NormalEquations(*_normal_equations(*state, seen, scale))


@kernel
def _residuals(lenses: Floats, cameras: Floats, views: Floats, points: Floats, seen: Observations) -> Complexes:
    camera, view, point, pixel = seen
    residuals = np.empty_like(pixel)
    for i in range(len(point)):
        x, y, z = transform_point(views[view[i]], points[point[i], 0], points[point[i], 1], points[point[i], 2])
        x, y, z = transform_point(cameras[camera[i]], x, y, z)
        residuals[i] = project_point(lenses[camera[i]], x, y, z)[0] - pixel[i]
    return residuals


@inline_kernel
def _pose_derivatives(row: Complexes, by: tuple[complex, complex, complex], x: float, y: float, z: float) -> None:
    """Fill row[:6] with a pixel's derivatives by an `update_pose` step, given those `by` the rotated point x, y, z."""
    row[0], row[1], row[2] = by[2] * y - by[1] * z, by[0] * z - by[2] * x, by[1] * x - by[0] * y
    row[3], row[4], row[5] = by


@inline_kernel
def _jacobian_row(
    lens: Floats, camera: Floats, view: Floats, points: Floats, modes: Floats, point: int, row: Complexes
) -> complex:
    """Return a point's pixel, and fill `row` with its derivatives.

    These are by the camera's parameters, by the modes, and after one entry for the residual, by the target's pose.
    """
    a, b, c = rotate_vector(view, points[point, 0], points[point, 1], points[point, 2])
    x, y, z = transform_point(camera, a + view[0, 3], b + view[1, 3], c + view[2, 3])
    pixel, by_x, by_y, by_z = project_point(lens, x, y, z)
    lens_derivatives(lens, x, y, z, row)
    _pose_derivatives(row[POSE:], (by_x, by_y, by_z), x - camera[0, 3], y - camera[1, 3], z - camera[2, 3])
    by_rig = (  # The derivatives by the point's coordinates in the rig's frame.
        by_x * camera[0, 0] + by_y * camera[1, 0] + by_z * camera[2, 0],
        by_x * camera[0, 1] + by_y * camera[1, 1] + by_z * camera[2, 1],
        by_x * camera[0, 2] + by_y * camera[1, 2] + by_z * camera[2, 2],
    )
    _pose_derivatives(row[-6:], by_rig, a, b, c)
    for mode in range(len(modes)):
        a, b, c = rotate_vector(view, modes[mode, point, 0], modes[mode, point, 1], modes[mode, point, 2])
        row[PER_CAMERA + mode] = by_rig[0] * a + by_rig[1] * b + by_rig[2] * c
    return pixel


@kernel
def _normal_equations(
    lenses: Floats, cameras: Floats, views: Floats, points: Floats, modes: Floats, seen: Observations, scale: float
) -> tuple[Floats, Floats, Floats, float]:
    camera, view, point, pixel = seen
    size = PER_CAMERA * len(lenses) + len(modes)
    shared = np.zeros((size + 1, size + 1))
    coupling = np.zeros((len(views), 6, size + 1))
    view_blocks = np.zeros((len(views), 6, 6))
    cost = 0.0
    local = PER_CAMERA + len(modes) + 1  # The shared columns of one observation: its camera, the modes, the residual.
    column = np.arange(local) + (size + 1 - local)  # Where each of those is among all shared columns.
    row = np.empty(local + 6, np.complex128)
    rows = np.empty((2 * _BATCH, local + 6))
    filled = 0
    for i in range(len(pixel)):
        c, v = camera[i], view[i]
        row[local - 1] = _jacobian_row(lenses[c], cameras[c], views[v], points, modes, point[i], row) - pixel[i]
        square = squared_norm(row[local - 1])
        if math.isnan(square) or square > UNSEEN_ERROR**2:
            square = UNSEEN_ERROR**2
        else:
            weight = 1 / math.sqrt(1 + square / scale**2)
            for j in range(len(row)):
                rows[filled, j], rows[filled + 1, j] = weight * row[j].real, weight * row[j].imag
            filled += 2
        cost += square if math.isinf(scale) else scale**2 * math.log1p(square / scale**2)
        if filled and (filled == len(rows) or i + 1 == len(pixel) or camera[i + 1] != c or view[i + 1] != v):
            block = np.dot(rows[:filled].T, rows[:filled])
            filled = 0
            for j in range(PER_CAMERA):
                column[j] = PER_CAMERA * c + j
            for j in range(local):
                for k in range(local):
                    shared[column[j], column[k]] += block[j, k]
            for j in range(6):
                for k in range(local):
                    coupling[v, j, column[k]] += block[local + j, k]
                for k in range(6):
                    view_blocks[v, j, k] += block[local + j, local + k]
    return shared, coupling, view_blocks, cost
