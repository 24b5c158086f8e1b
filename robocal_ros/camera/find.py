"""Finding a target in an image."""

import cv2
import numpy as np

from robocal_ros.arrays import Bytes
from robocal_ros.camera.target import Sighting, Target


def find_target(grey: Bytes, target: Target) -> Sighting | None:
    """The target's points in the image, or None if it is not there."""
    size = target.columns, target.rows
    if target.has_circles:
        layout = cv2.CALIB_CB_ASYMMETRIC_GRID if target.kind == "acircles" else cv2.CALIB_CB_SYMMETRIC_GRID
        found, points = cv2.findCirclesGrid(grey, size, flags=layout)
    else:
        found, points = cv2.findChessboardCorners(grey, size)
        if found:
            points = cv2.cornerSubPix(grey, points, (5, 5), (-1, -1), (3, 30, 0.001))
    return Sighting(np.arange(len(target.points)), points.reshape(-1, 2) @ np.array([1, 1j])) if found else None


def guess_target(grey: Bytes, target: Target) -> Target | None:
    """A target like the given one that the image does show."""
    return target if find_target(grey, target) else None
