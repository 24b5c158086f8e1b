"""A first guess of the cameras' poses, from a wand whose two ends look alike."""

import cv2
import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.errors import RefusedError
from robocal_ros.geometry.lens import unproject_pixels
from robocal_ros.geometry.rigid import IDENTITY, compose
from robocal_ros.geometry.triangulation import POSITION, pack_cameras
from robocal_ros.stereo.calibration.correspondence import match_across_cameras, triangulate_groups

FEWEST_SHARED = 30  # Moments in which a camera and another both show the wand. Fewer give no reliable pose.
END_ORDERS = np.array([0, 1]), np.array([1, 0])
# Radians, for RANSAC. All are tried, as the right one depends on the lens: the point halfway between the ends in an
# image is further from the wand's true middle in a wide lens than in a long one.
_TOLERANCES = 0.01, 0.003, 0.001, 0.0003


def initial_poses(ends: Complexes, length: float, lenses: Floats) -> Floats:
    """(cameras, 3, 4) camera_from_rig, from (moments, 2, cameras) pixels. The rig's frame is the first camera's.

    Cameras are added one by one, each relative to the placed camera with which it shares the most moments.
    """
    seeing = np.isfinite(ends[:, 0]).astype(int)
    shared = seeing.T @ seeing
    poses = {0: IDENTITY}
    while len(poses) < len(lenses):
        pairs = [(old, new) for old in poses for new in range(len(lenses)) if new not in poses]
        old, new = max(pairs, key=lambda pair: shared[pair])
        if shared[old, new] < FEWEST_SHARED:
            raise RefusedError(
                f"camera {new + 1} shows the wand's two markers together with another camera in {shared[old, new]} "
                f"moments, and needs {FEWEST_SHARED}; wave it for longer where their views overlap, and hide others"
            )
        both = ends[seeing[:, old] & seeing[:, new] > 0][:, :, [old, new]]
        poses[new] = compose(_second_from_first(both, length, lenses[[old, new]]), poses[old])
    return np.array([poses[camera] for camera in range(len(lenses))])


def _second_from_first(ends: Complexes, length: float, lenses: Floats) -> Floats:
    """By the essential matrix of the wand's middle, which is the same point whichever end is which.

    The pose in which the wand's length varies least_variation is kept, and is scaled to the true length.
    """
    middles = np.array(
        [
            unproject_pixels(lens, own.ravel()).reshape(-1, 2, 3).sum(axis=1)
            for lens, own in zip(lenses, ends.transpose(2, 0, 1), strict=True)
        ]
    )
    middles = middles[:, (middles[:, :, 2] > 0.2).all(axis=0)]
    first, second = middles[:, :, :2] / middles[:, :, 2:]
    best, least_variation = IDENTITY, np.inf
    for tolerance in _TOLERANCES:
        essential, _ = cv2.findEssentialMat(first, second, np.eye(3), cv2.RANSAC, 0.9999, tolerance)
        if essential is None:
            continue
        _, rotation, shift, _ = cv2.recoverPose(essential[:3], first, second, np.eye(3))
        cameras = pack_cameras(lenses, np.array([IDENTITY, np.hstack([rotation, shift])]))
        found = triangulate_groups(cameras, match_across_cameras(cameras, ends, END_ORDERS))[:, :, POSITION]
        lengths = np.sort(np.linalg.norm(found[:, 0] - found[:, 1], axis=1))
        short, median, long = lengths[np.array([1, 2, 3]) * len(lengths) // 4]
        if long / short < least_variation:
            best, least_variation = np.hstack([rotation, shift * length / median]), long / short
    return best
