"""The field lines in one image of the mirror, and where the robot and the floor lie in that image."""

from dataclasses import dataclass

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Floats
from robocal_ros.errors import RefusedError
from robocal_ros.field_lines.points import CARPET_SIDES, find_line_points
from robocal_ros.field_lines.view import FieldView, link_strokes, mean_by_label
from robocal_ros.imaging.carpet import Carpet, learn_carpet
from robocal_ros.omni.image_scale import REFERENCE_RADIUS, reduced

_MAX_BEYOND_CARPET = 6  # Reference pixels. The outermost lines may have too little carpet behind them for it to show.
_MIN_STROKE_LENGTH = 8  # Reference pixels. Shorter strokes are litter, shoes, glints and the hall.
_MIN_STROKE_WIDTHS = 2.5  # A stroke's length over its width. Balls and sheets of paper have less.
_MIN_POINTS = 100  # Fewer line points are hardly one line.
_LINE_HALF_WIDTH = 2  # Pixels of the carpet's mask. A hole in it that is no deeper is a line, and not the robot.


@dataclass(frozen=True)
class MirrorView(FieldView):
    """All pixels are those of the reduced image."""

    centre: Floats  # (2,) the middle of the robot's body, which is near the mirror's axis.
    radius: float  # From there to the farthest lines.


def mirror_view(bgr: Bytes, carpet_leeway: float = 1.0) -> MirrorView:
    """Raises RefusedError if the image shows no carpet, or too few lines."""
    bgr = reduced(bgr)
    carpet = learn_carpet(bgr, carpet_leeway)
    outline = carpet.outline()
    floor = cv2.fillConvexPoly(np.zeros(bgr.shape[:2], np.uint8), np.rint(outline).astype(np.int32), 1)
    centre = _body_centre(carpet, floor)
    pixel_scale = float(np.percentile(np.hypot(*(outline - centre).T), 75)) / REFERENCE_RADIUS

    points = find_line_points(bgr, carpet, 1)
    u, v = np.rint(points[:, :2]).astype(int).T
    points = points[cv2.distanceTransform(1 - floor, cv2.DIST_L2, 3)[v, u] <= _MAX_BEYOND_CARPET * pixel_scale]
    view = FieldView(bgr, carpet, points, link_strokes(points, 1), np.ones(len(points)), pixel_scale)
    # A stroke with carpet on one side only may be the foot of a wall, so it has to be twice as long.
    min_length = np.where(mean_by_label(view.strokes, points[:, CARPET_SIDES]) > 1.5, 1.0, 2.0) * _MIN_STROKE_LENGTH
    view = view.subset(view.on_long_strokes(min_length, _MIN_STROKE_WIDTHS))
    if len(view.points) < _MIN_POINTS:
        raise RefusedError(
            "too few field lines are seen in the image; check focus and exposure, and stand the robot on the field"
        )
    radius = float(np.percentile(np.hypot(*(view.points[:, :2] - centre).T), 98))
    return MirrorView(**vars(view), centre=centre, radius=radius)


def _body_centre(carpet: Carpet, floor: Bytes) -> Floats:
    """The deepest point of the hole in the carpet, with holes near the middle of the floor preferred."""
    height, width = carpet.mask.shape
    inside = floor[:: carpet.scale, :: carpet.scale][:height, :width]
    hole = cv2.distanceTransform(inside & ~carpet.mask, cv2.DIST_L2, 5)
    depth = cv2.distanceTransform(np.pad(inside, 1), cv2.DIST_L2, 5)[1:-1, 1:-1]
    score = cv2.GaussianBlur(np.maximum(hole - _LINE_HALF_WIDTH, 0.3) * depth**2, (0, 0), 1.5)
    return (np.array(cv2.minMaxLoc(score)[3]) + 0.5) * carpet.scale - 0.5
