"""The rectification and projection matrices of a stereo pair, for any lens models."""

from collections.abc import Sequence

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.geometry.lens import FY, unproject_pixels
from robocal_ros.geometry.rigid import invert


def rectify(
    lenses: Sequence[Floats], sizes: Sequence[tuple[int, int]], second_from_first: Floats
) -> list[tuple[Floats, Floats]]:
    """R and P of each camera. Rows line up, or columns if one camera is above the other; infinity has no disparity."""
    second = invert(second_from_first)
    baseline, ahead = second[:, 3], second[:, 2] + (0, 0, 1)
    axis = int(abs(baseline[1]) > abs(baseline[0]))
    along = np.copysign(1, baseline[axis]) * baseline / np.linalg.norm(baseline)
    ahead = ahead - along * (along @ ahead)
    ahead /= np.linalg.norm(ahead)
    common = np.array([np.cross(along, ahead), along, ahead] if axis else [along, np.cross(ahead, along), ahead])
    rotations = common, common @ second[:, :3]
    centres = (np.array(sizes) - 1) / 2
    middle = sum(
        rotation @ unproject_pixels(lens, np.array([complex(*centre)]))[0]
        for rotation, lens, centre in zip(rotations, lenses, centres, strict=True)
    )
    focal_length = np.mean([lens[FY] for lens in lenses])
    projections = np.array([np.diag([focal_length, focal_length, 1.0]) @ np.eye(3, 4)] * 2)
    projections[:, :2, 2] = centres.mean(axis=0) - focal_length * np.array(middle)[:2] / np.array(middle)[2]
    projections[1, axis, 3] = -focal_length * (along @ baseline)
    return list(zip(rotations, projections, strict=True))
