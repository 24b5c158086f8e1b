"""Cameras that see a rigid target in many poses, and the least-squares equations of what they saw.

The target may be a board, a wand, or all the surveyed points of a room in one fixed pose. The shared parameters are
one vector: for each camera its lens and then its pose, and last the amounts of the target's modes.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats, Ints
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.geometry.lens import (
    CX,
    CY,
    FISHEYE,
    FX,
    FY,
    SKEW,
    TERMS,
    distort,
    distortion_derivatives,
    normalise,
    project_point,
    scale_to_pixels,
)
from robocal_ros.geometry.rigid import rotate_vector, transform_point, updated_poses
from robocal_ros.kernels import inline_kernel, kernel

POSE = FISHEYE
"""Where a camera's six pose parameters begin."""
PER_CAMERA = POSE + 6

_UNSEEN = 1e8
"""Square pixels: the cost of a point that falls behind its camera."""


class Observations(NamedTuple):
    """(n,) each. Those of one view and camera are best kept together."""

    camera: Ints
    view: Ints
    point: Ints
    pixel: Complexes

    def only(self, chosen: Bools | Ints) -> "Observations":
        return Observations(self.camera[chosen], self.view[chosen], self.point[chosen], self.pixel[chosen])


@dataclass(frozen=True)
class Bundle:
    lenses: Floats
    """(cameras, PACKED)."""
    camera_from_rig: Floats
    """(cameras, 3, 4)."""
    rig_from_target: Floats
    """(views, 3, 4)."""
    points: Floats
    """(points, 3): the target as it was meant to be."""
    modes: Floats = field(default_factory=lambda: np.empty((0, 0, 3)))
    """(modes, points, 3): ways in which it may differ from that."""
    warp: Floats = field(default_factory=lambda: np.empty(0))
    """(modes,): by how much it does."""

    @property
    def size(self) -> int:
        """Of the vector of shared parameters."""
        return PER_CAMERA * len(self.lenses) + len(self.warp)

    @property
    def true_points(self) -> Floats:
        return self.points + self.modes.T.dot(self.warp).T if len(self.warp) else self.points

    def stepped(self, shared: Floats, views: Floats) -> "Bundle":
        count = PER_CAMERA * len(self.lenses)
        cameras, lenses = shared[:count].reshape(-1, PER_CAMERA), self.lenses.copy()
        lenses[:, :POSE] += cameras[:, :POSE]
        return replace(
            self,
            lenses=lenses,
            camera_from_rig=updated_poses(self.camera_from_rig, cameras[:, POSE:].copy()),
            rig_from_target=updated_poses(self.rig_from_target, views),
            warp=self.warp + shared[count:],
        )

    def residuals(self, seen: Observations) -> Complexes:
        """Pixels from where each point was seen to where it should be; NaN behind a camera."""
        return _residuals(self.lenses, self.camera_from_rig, self.rig_from_target, self.true_points, *seen)

    def equations(self, seen: Observations, scale: float = math.inf) -> "Equations":
        """Linearised here. Residuals beyond `scale` pixels lose weight, by Cauchy's loss."""
        state = self.lenses, self.camera_from_rig, self.rig_from_target, self.true_points, self.modes
        return Equations(*_equations(*state, seen.camera, seen.view, seen.point, seen.pixel, scale))


class Equations(NamedTuple):
    """Blocks of JᵀJ, where the last of the shared columns of J holds the residuals."""

    shared: Floats
    """(size + 1, size + 1)."""
    coupling: Floats
    """(views, 6, size + 1)."""
    views: Floats
    """(views, 6, 6)."""
    cost: float


@kernel
def _residuals(
    lenses: Floats, cameras: Floats, views: Floats, points: Floats, camera: Ints, view: Ints, point: Ints, at: Complexes
) -> Complexes:
    residuals = np.empty_like(at)
    for i in range(len(at)):
        x, y, z = transform_point(views[view[i]], points[point[i], 0], points[point[i], 1], points[point[i], 2])
        x, y, z = transform_point(cameras[camera[i]], x, y, z)
        residuals[i] = project_point(lenses[camera[i]], x, y, z)[0] - at[i]
    return residuals


@inline_kernel
def _by_pose(row: Complexes, at: int, by: tuple[complex, complex, complex], x: float, y: float, z: float) -> None:
    """Derivatives by a `nudge`, from those by the point, which the motion's rotation has brought to x, y, z."""
    row[at], row[at + 1], row[at + 2] = by[2] * y - by[1] * z, by[0] * z - by[2] * x, by[1] * x - by[0] * y
    row[at + 3], row[at + 4], row[at + 5] = by


@inline_kernel
def _derive(
    lens: Floats, camera: Floats, view: Floats, point: Floats, modes: Floats, index: int, row: Complexes
) -> complex:
    """Return a point's pixel. Fill `row` with its derivatives by the camera, the modes, nothing, and the view.

    `index` is the point's place in each of the modes.
    """
    a, b, c = rotate_vector(view, point[0], point[1], point[2])
    x, y, z = transform_point(camera, a + view[0, 3], b + view[1, 3], c + view[2, 3])
    pixel, by_x, by_y, by_z = project_point(lens, x, y, z)
    flat = normalise(lens[FISHEYE] > 0, x, y, z)[0]
    bent = distort(lens, lens[FISHEYE] > 0, flat)[0]
    distortion_derivatives(lens, lens[FISHEYE] > 0, flat, row)
    for term in range(TERMS):
        row[term] = scale_to_pixels(lens, row[term])
    row[FX], row[FY], row[CX], row[CY], row[SKEW] = bent.real, complex(0, bent.imag), 1, 1j, bent.imag
    _by_pose(row, POSE, (by_x, by_y, by_z), x - camera[0, 3], y - camera[1, 3], z - camera[2, 3])
    in_rig = (
        by_x * camera[0, 0] + by_y * camera[1, 0] + by_z * camera[2, 0],
        by_x * camera[0, 1] + by_y * camera[1, 1] + by_z * camera[2, 1],
        by_x * camera[0, 2] + by_y * camera[1, 2] + by_z * camera[2, 2],
    )
    _by_pose(row, len(row) - 6, in_rig, a, b, c)
    for mode in range(len(modes)):
        a, b, c = rotate_vector(view, modes[mode, index, 0], modes[mode, index, 1], modes[mode, index, 2])
        row[PER_CAMERA + mode] = in_rig[0] * a + in_rig[1] * b + in_rig[2] * c
    return pixel


@kernel
def _equations(
    lenses: Floats,
    cameras: Floats,
    views: Floats,
    points: Floats,
    modes: Floats,
    camera: Ints,
    view: Ints,
    point: Ints,
    at: Complexes,
    scale: float,
) -> tuple[Floats, Floats, Floats, float]:
    size, local, batch = PER_CAMERA * len(lenses) + len(modes), PER_CAMERA + len(modes) + 1, 64
    shared, coupling = np.zeros((size + 1, size + 1)), np.zeros((len(views), 6, size + 1))
    own, cost = np.zeros((len(views), 6, 6)), 0.0
    row, rows, filled = np.empty(local + 6, np.complex128), np.empty((2 * batch, local + 6)), 0
    place = np.arange(local) + (size + 1 - local)
    for i in range(len(at)):
        c, v = camera[i], view[i]
        residual = _derive(lenses[c], cameras[c], views[v], points[point[i]], modes, point[i], row) - at[i]
        row[local - 1], square, weight = residual, squared_norm(residual), 1.0
        if math.isnan(square) or square > _UNSEEN:
            square = _UNSEEN
        else:
            weight = 1 / math.sqrt(1 + square / scale**2)
            for j in range(len(row)):
                rows[filled, j], rows[filled + 1, j] = weight * row[j].real, weight * row[j].imag
            filled += 2
        cost += square if math.isinf(scale) else scale**2 * math.log1p(square / scale**2)
        if filled and (filled == 2 * batch or i + 1 == len(at) or camera[i + 1] != c or view[i + 1] != v):
            block, filled = np.dot(rows[:filled].T, rows[:filled]), 0
            for j in range(PER_CAMERA):
                place[j] = PER_CAMERA * c + j
            for j in range(local):
                for k in range(local):
                    shared[place[j], place[k]] += block[j, k]
            for j in range(6):
                for k in range(local):
                    coupling[v, j, place[k]] += block[local + j, k]
                for k in range(6):
                    own[v, j, k] += block[local + j, local + k]
    return shared, coupling, own, cost
