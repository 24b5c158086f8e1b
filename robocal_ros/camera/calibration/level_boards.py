"""Boards that lay level at known heights, as on a table. The heights stand in for the tilts that they lack."""

import math
from dataclasses import replace

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.errors import RefusedError
from robocal_ros.geometry.adjustment import FreeParameters, adjust
from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.held_out import rms
from robocal_ros.geometry.lens import FX, FY
from robocal_ros.geometry.rigid import compose, invert, nearest_rotation

_SLIDING = np.array([False, False, True, True, True, False])
"""A level board can turn about z, and move along x and y."""
_WORST_RATIO, _LEEWAY = 2.0, 1 / 3000
"""By what factor, and what further share of the image's diagonal, holding the boards level may raise the error."""
_OBLONG = 0.015
"""Two heights that are wrongly far apart fit just as well, by making the pixels oblong."""


def levelled(fit: BundleFit, heights: Floats) -> BundleFit:
    """Solved in a frame in which the boards, which are roughly parallel already, lie level. Up is to the cameras."""
    used = np.unique(fit.seen.view)
    poses = fit.bundle.rig_from_target[used]
    up = np.median(poses[:, :, 2], axis=0)
    up *= -np.sign(np.median(poses[:, :, 3] @ up)) / np.linalg.norm(up)
    across = np.cross(up, poses[0, :, 0])
    rotation = nearest_rotation(np.array([np.cross(across, up), across, up]))
    fit = moved(fit, np.column_stack([rotation, (0, 0, np.median(heights[used] - poses[:, :, 3] @ up))]))
    poses = fit.bundle.rig_from_target.copy()
    poses[:, :, :3] = nearest_rotation(poses[:, :, :3] * [[1, 1, 0], [1, 1, 0], [0, 0, 0]])
    poses[:, 2, 3] = heights
    free = FreeParameters(fit.free.lenses, tuple(range(len(fit.bundle.lenses))), np.tile(_SLIDING, (len(poses), 1)))
    return BundleFit(adjust(replace(fit.bundle, rig_from_target=poses), fit.seen, free, scale=3.0), fit.seen, free)


def from_first_board(fit: BundleFit) -> BundleFit:
    first = fit.bundle.rig_from_target[fit.seen.view.min()]
    (cosine, sine), (x, y) = first[:2, 0], first[:2, 3]
    return moved(fit, invert(np.array([[cosine, -sine, 0, x], [sine, cosine, 0, y], [0, 0, 1, 0]])))


def moved(fit: BundleFit, new_from_old: Floats) -> BundleFit:
    cameras = compose(fit.bundle.camera_from_rig, invert(new_from_old))
    poses = compose(new_from_old, fit.bundle.rig_from_target)
    return replace(fit, bundle=replace(fit.bundle, camera_from_rig=cameras, rig_from_target=poses))


def check_heights(heights: Floats) -> None:
    if (np.unique(heights, return_counts=True)[1] > 1).sum() < 2:
        raise RefusedError("its boards all lie in one plane, or all but one; show two or more at each of two heights")


def check_level(fit: BundleFit, loose: BundleFit, size: tuple[int, int]) -> None:
    error, least = (rms(each.bundle.residuals(each.seen)) for each in (fit, loose))
    aspect = np.abs(fit.bundle.lenses[:, FX] / fit.bundle.lenses[:, FY] - 1).max()
    if not (error < _WORST_RATIO * least + _LEEWAY * math.hypot(*size) and aspect < _OBLONG):
        raise RefusedError(
            "the boards do not lie level at the stated heights; check the heights, their order and the target's size"
        )
