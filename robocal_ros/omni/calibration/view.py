"""What one image offers to a calibration: its line points, and where the robot and the floor lie in it."""

from dataclasses import dataclass

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Floats, Ints
from robocal_ros.errors import RefusedError
from robocal_ros.field_lines.points import CARPET_SIDES, find_line_points
from robocal_ros.field_lines.strokes import are_lines, link_strokes, mean_along
from robocal_ros.imaging.carpet import Carpet, learn_carpet

_LARGEST_SIDE = 900
"""Pixels. An image whose shorter side is longer is reduced first: its lines are several pixels wide anyway."""
RADIUS_IN_UNITS = 200
"""Tolerances are stated for a floor of this radius in pixels, which is that of a 640x480 image."""
_SHORTEST_STROKE = 8
"""Units. Shorter strokes are litter, shoes, glints and the hall."""
_SLENDERNESS = 2.5
"""The least length of a stroke, in widths. Balls and sheets of paper are stubbier."""
_WIDEST_LINE = 2
"""Pixels of the carpet's mask: half the width of holes that are lines, not the robot."""
_FEWEST_POINTS = 100
_BEYOND_CARPET = 6
"""Units. The outermost lines may have too little carpet behind them for it to show."""


@dataclass(frozen=True)
class MirrorView:
    """All pixels are those of the reduced image."""

    bgr: Bytes
    carpet: Carpet
    points: Floats
    """(n, 7) line points."""
    strokes: Ints
    """(n,) which stroke each point belongs to."""
    centre: Floats
    """(2,) the middle of the robot's body, which is near the mirror's axis."""
    reach: float
    """From there to the farthest lines."""
    unit: float
    """The pixels in one unit of tolerance."""


def reduction(width: int, height: int) -> int:
    return -(-min(width, height) // _LARGEST_SIDE)


def reduced(bgr: Bytes) -> Bytes:
    factor = reduction(bgr.shape[1], bgr.shape[0])
    if factor == 1:
        return bgr
    height, width = bgr.shape[0] // factor, bgr.shape[1] // factor
    return cv2.resize(bgr[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA)


def mirror_view(bgr: Bytes, leeway: float = 1.0) -> MirrorView:
    bgr = reduced(bgr)
    carpet = learn_carpet(bgr, leeway)
    outline = carpet.outline()
    floor = cv2.fillConvexPoly(np.zeros(bgr.shape[:2], np.uint8), np.rint(outline).astype(np.int32), 1)
    centre = _body_centre(carpet, floor)
    unit = float(np.percentile(np.hypot(*(outline - centre).T), 75)) / RADIUS_IN_UNITS

    points = find_line_points(bgr, carpet, 1)
    u, v = np.rint(points[:, :2]).astype(int).T
    points = points[cv2.distanceTransform(1 - floor, cv2.DIST_L2, 3)[v, u] <= _BEYOND_CARPET * unit]
    strokes = link_strokes(points, 1)
    # A stroke with carpet on one side only may be the foot of a wall, so it has to be longer.
    shortest = _SHORTEST_STROKE * unit * np.where(mean_along(strokes, points[:, CARPET_SIDES]) > 1.5, 1, 2)
    keep = are_lines(points, strokes, np.ones(len(points)), shortest, _SLENDERNESS)
    if keep.sum() < _FEWEST_POINTS:
        raise RefusedError(
            "too few field lines are seen in the image; check focus and exposure, and stand the robot on the field"
        )
    reach = float(np.percentile(np.hypot(*(points[keep, :2] - centre).T), 98))
    return MirrorView(bgr, carpet, points[keep], strokes[keep], centre, reach, unit)


def _body_centre(carpet: Carpet, floor: Bytes) -> Floats:
    """The deepest point of the hole in the carpet, with holes near the middle of the floor preferred."""
    height, width = carpet.mask.shape
    inside = floor[:: carpet.scale, :: carpet.scale][:height, :width]
    hole = cv2.distanceTransform(inside & ~carpet.mask, cv2.DIST_L2, 5)
    depth = cv2.distanceTransform(np.pad(inside, 1), cv2.DIST_L2, 5)[1:-1, 1:-1]
    merit = cv2.GaussianBlur(np.maximum(hole - _WIDEST_LINE, 0.3) * depth**2, (0, 0), 1.5)
    return (np.array(cv2.minMaxLoc(merit)[3]) + 0.5) * carpet.scale - 0.5
