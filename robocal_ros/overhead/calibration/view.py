"""The field lines in one image of an overhead camera."""

import math
from dataclasses import replace

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Floats
from robocal_ros.errors import RefusedError
from robocal_ros.field_lines.points import NORMAL, WIDTH, find_line_points
from robocal_ros.field_lines.view import FieldView, cut_strokes, link_strokes, mean_by_label
from robocal_ros.imaging.carpet import learn_carpet

REFERENCE_HALF_DIAGONAL = 500  # Pixels, in an 800x600 image. Its pixels are the reference pixels of this camera.
_MIN_STROKE_LENGTH = 12  # Reference pixels. Shorter strokes are markers, lettering and glints.
_MIN_STROKE_WIDTHS = 4  # A stroke's length over its width. Sheets of paper have less.
_MIN_CONTRAST = 0.2  # Share of the median stroke's. Fainter ones are seams, and the traces of lines that were taken up.
_PIECE_LENGTH = 30  # Reference pixels. A piece of a stroke this long is as good as straight; its points err together.
_MIN_POINTS = 200  # Fewer line points are hardly one line.
_MAX_POINTS = 20_000  # A field's lines give up to 8,000. This bounds the time that a striped floor takes.


def overhead_view(bgr: Bytes) -> FieldView:
    """The long, bright strokes, cut into short pieces. Raises RefusedError if there are too few."""
    pixel_scale = math.hypot(*bgr.shape[:2]) / (2 * REFERENCE_HALF_DIAGONAL)
    spacing = max(round(pixel_scale), 1)
    carpet = learn_carpet(bgr)
    points = find_line_points(bgr, carpet, spacing)
    lengths = spacing / np.abs(points[:, NORMAL]).max(axis=1)
    view = FieldView(bgr, carpet, points, link_strokes(points, spacing), lengths, pixel_scale)
    long = view.on_long_strokes(_MIN_STROKE_LENGTH, _MIN_STROKE_WIDTHS)
    if long.sum() < _MIN_POINTS:
        raise RefusedError("too few field lines are seen in the image; check the camera's aim, focus and exposure")
    contrast = mean_by_label(view.strokes, _contrasts(bgr, points))
    view = view.subset(long & (contrast >= min(_MIN_CONTRAST * np.median(contrast[long]), contrast[long].max())))
    pieces = cut_strokes(view.points, view.strokes, _PIECE_LENGTH * pixel_scale)
    return replace(view, strokes=pieces).subset(np.argsort(pieces, kind="stable")).thinned(_MAX_POINTS)


def _contrasts(bgr: Bytes, points: Floats) -> Floats:
    """How much brighter each point is than the brighter of its two sides, as a share of that."""
    grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    beside = (points[:, [WIDTH]] + 2) * points[:, NORMAL]
    u, v = np.rint([points[:, :2] + side * beside for side in (0, -1, 1)]).astype(int).T
    levels = grey[v.clip(0, len(grey) - 1), u.clip(0, grey.shape[1] - 1)] + 4.0  # black is not infinitely dark
    return levels[:, 0] / levels[:, 1:].max(axis=1) - 1
