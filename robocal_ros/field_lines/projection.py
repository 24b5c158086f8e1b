"""Where a field's markings should appear in the image of any camera, and the picture of them over that image."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Floats, Ints
from robocal_ros.geometry.field import Field

# Takes (n, 2) metres on the field. Gives (n, 2) pixels, with NaN for a point that the camera cannot see.
PixelFunction = Callable[[Floats], Floats]

MARKING_COLOUR = 255, 0, 255  # Blue, green and red. No carpet and no line has this colour.
_STEPS = 300  # Along the field's length. Arcs then look round.


class ProjectedMarkings(NamedTuple):
    """Short steps along every marking. Those that the camera cannot see are NaN."""

    pixels: Floats  # (n, 2) where each step starts.
    lengths: Floats  # (n,) pixels along the marking.
    widths: Floats  # (n,) pixels across its paint.
    markings: Ints  # (n,) its index in the `LineMap`.


def project_markings(field: Field, to_pixels: PixelFunction) -> ProjectedMarkings:
    curves = field.polylines(field.length / _STEPS)
    ground = np.vstack([curve[:-1] for curve in curves])
    steps = np.vstack([curve[1:] for curve in curves]) - ground
    sideways = steps[:, ::-1] * [-1, 1] * field.line_width / np.hypot(*steps.T)[:, None]
    pixels, ahead, beside = (to_pixels(ground + step) for step in (0, steps, sideways))
    (along_u, along_v), (across_u, across_v) = (ahead - pixels).T, (beside - pixels).T
    lengths = np.hypot(along_u, along_v)
    widths = np.abs(along_u * across_v - along_v * across_u) / (lengths + 1e-9)
    markings = np.repeat(np.arange(len(curves)), [len(curve) - 1 for curve in curves])
    return ProjectedMarkings(pixels, lengths, widths, markings)


def draw_markings(
    bgr: Bytes,
    field: Field,
    to_pixels: PixelFunction,
    colour: tuple[int, int, int] = MARKING_COLOUR,
    steps: int = _STEPS,
) -> Bytes:
    """A copy of the image with the markings drawn over it, in `steps` straight pieces for each length of the field."""
    picture = bgr.copy()
    for curve in field.polylines(field.length / steps):
        draw_curve(picture, to_pixels(curve), colour)
    return picture


def draw_curve(picture: Bytes, curve: Floats, colour: tuple[int, int, int]) -> None:
    """Draw to a sixteenth of a pixel. `curve` is (n, 2) pixels, with NaN where it is interrupted."""
    visible = np.isfinite(curve[:, 0])
    pieces = np.split(np.arange(len(curve)), np.flatnonzero(np.diff(visible)) + 1)
    lines = [np.rint(16 * curve[piece]).astype(np.int32) for piece in pieces if visible[piece[0]]]
    cv2.polylines(picture, lines, False, colour, 1, cv2.LINE_AA, shift=4)
