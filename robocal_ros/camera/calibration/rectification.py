"""The rectification and projection matrices of a stereo pair, for any lens models."""

from collections.abc import Sequence

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.geometry.lens import FY, unproject_pixels
from robocal_ros.geometry.rigid import invert


def rectify(
    lenses: Sequence[Floats], sizes: Sequence[tuple[int, int]], second_from_first: Floats
) -> list[tuple[Floats, Floats]]:
    """CameraInfo's (3, 3) R and (3, 4) P for each camera, from two packed lenses and a (3, 4) pose.

    Rows line up, or columns if one camera is above the other. Points at infinity have no disparity.
    """
    first_from_second = invert(second_from_first)
    baseline = first_from_second[:, 3]
    axis = int(abs(baseline[1]) > abs(baseline[0]))  # 0 for cameras side by side, 1 for one above the other.
    # The common orientation has that axis along the baseline, and z as near as it can be to both optical axes.
    along = np.copysign(1, baseline[axis]) * baseline / np.linalg.norm(baseline)
    ahead = first_from_second[:, 2] + (0, 0, 1)
    ahead -= along * (along @ ahead)
    ahead /= np.linalg.norm(ahead)
    common = np.array([np.cross(along, ahead), along, ahead] if axis else [along, np.cross(ahead, along), ahead])
    rotations = common, common @ first_from_second[:, :3]
    # The principal point keeps what the images showed at their centres at the centre.
    centres = (np.array(sizes) - 1) / 2
    middle = np.sum([rotations[n] @ unproject_pixels(lenses[n], centres[n].view(complex))[0] for n in (0, 1)], axis=0)
    focal_length = np.mean([lens[FY] for lens in lenses])
    projections = np.array([np.diag([focal_length, focal_length, 1.0]) @ np.eye(3, 4)] * 2)
    projections[:, :2, 2] = centres.mean(axis=0) - focal_length * middle[:2] / middle[2]
    projections[1, axis, 3] = -focal_length * (along @ baseline)
    return list(zip(rotations, projections, strict=True))
