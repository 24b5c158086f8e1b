"""The world's frame, from a board or three markers on the floor. Up is the side on which the cameras are."""

import math
from collections.abc import Sequence
from itertools import permutations

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints
from robocal_ros.errors import RefusedError
from robocal_ros.geometry.adjustment import FreeParameters, adjust
from robocal_ros.geometry.bundle import Bundle, Observations
from robocal_ros.geometry.rigid import align, apply, invert
from robocal_ros.geometry.triangulation import ERROR, POSITION
from robocal_ros.stereo.calibration.correspondence import match_across_cameras, triangulate_groups
from robocal_ros.stereo.rig import Rig

_WORST_SHAPE = 0.02  # Of the board's size. A larger median error means another board, or a rig of the wrong scale.
_WORST_CORNER = math.radians(10)  # From a right angle. An L that is laid by eye is better than this.
_LEAST_LEG_RATIO = 1.2  # The long leg of the L over the short one. With less, the two could be confused.


def on_board(rig: Rig, pixels: Complexes, board: Floats, turns: Sequence[Ints], height: float) -> Rig:
    """The rig in the frame of a level board, from (points, cameras) pixels of its (points, 3) `board` points.

    The origin is `height` metres below the first point, and x runs along the rows. `turns` are the orders in which a
    camera may see a symmetric board's points.
    """
    pixels, found = _match_and_triangulate(rig, pixels, turns)
    located = np.isfinite(found[:, 0])
    if located.sum() < 4:
        raise RefusedError("two cameras must see the board on the floor; move it to where their views overlap")
    pose = align(board[located], found[located])
    if np.median(np.linalg.norm(apply(pose, board) - found, axis=1)[located]) > _WORST_SHAPE * np.ptp(board):
        raise RefusedError("the board on the floor is not of the stated size; check the target, and the rig's scale")
    camera, point = map(np.ascontiguousarray, np.nonzero(np.isfinite(pixels.T)))
    start = Bundle(rig.packed[:, 3].copy(), rig.packed[:, :3, :4].copy(), pose[None], board)
    seen = Observations(camera, np.zeros_like(camera), point, pixels[point, camera])
    pose = adjust(start, seen, FreeParameters(), scale=1.0).rig_from_target[0]
    return _with_floor_frame(rig, pose[:, 3], pose[:, 0], pose[:, 1], height)


def on_markers(rig: Rig, markers: Sequence[Complexes], height: float) -> Rig:
    """The rig in the frame of three markers that lie in an L, from each camera's still pixels.

    The origin is `height` metres below the corner of the L, and x runs along its longer leg.
    """
    if sum(len(own) == 3 for own in markers) < 2:
        raise RefusedError(
            f"two cameras must each show three still markers, but they show {', '.join(str(len(m)) for m in markers)}; "
            "lay three in an L on the floor, and cover all else"
        )
    pixels = np.column_stack([own if len(own) == 3 else np.full(3, np.nan, complex) for own in markers])
    _, found = _match_and_triangulate(rig, pixels, list(map(np.array, permutations(range(3)))))
    # The corner faces the longest side, and the end of the longer leg faces the shortest.
    end, side, corner = found[np.linalg.norm(np.roll(found, 1, 0) - np.roll(found, -1, 0), axis=1).argsort()]
    long, short = math.dist(end, corner), math.dist(side, corner)
    square = abs((end - corner) @ (side - corner)) < math.sin(_WORST_CORNER) * long * short
    if not (square and long > _LEAST_LEG_RATIO * short):
        raise RefusedError(
            f"the three markers, with legs of {long:.2f} and {short:.2f} m, do not form an L; "
            "lay them at a right angle, with one leg about twice as long as the other"
        )
    return _with_floor_frame(rig, corner, end - corner, side - corner, height)


def _match_and_triangulate(rig: Rig, pixels: Complexes, orders: Sequence[Ints]) -> tuple[Complexes, Floats]:
    pixels = match_across_cameras(rig.packed, pixels[None], orders)
    found = triangulate_groups(rig.packed, pixels)[0]
    rig.check_agreement(pixels[0], found[:, ERROR])
    return pixels[0], found[:, POSITION]


def _with_floor_frame(rig: Rig, point: Floats, forwards: Floats, sideways: Floats, height: float) -> Rig:
    """`forwards` becomes x, and spans a level plane with `sideways`. The origin is `height` below `point`."""
    up = np.cross(forwards, sideways)
    above = np.mean([camera.pose.position for camera in rig.cameras], axis=0) - point
    x = forwards / np.linalg.norm(forwards)
    z = up / math.copysign(float(np.linalg.norm(up)), up @ above)
    return rig.in_frame(invert(np.column_stack([x, np.cross(z, x), z, point - height * z])))
