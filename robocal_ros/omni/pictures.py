"""Pictures by which a person can judge a calibration. A `pose` is the robot's x, y and yaw on the field."""

from functools import partial

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Floats
from robocal_ros.field_lines.projection import draw_curve, draw_markings
from robocal_ros.geometry.field import Field
from robocal_ros.omni.mapping import Mapping

_HEADING = np.array([[0.0, 0.0], [0.6, 0.0]])  # Metres in the robot's frame: a line from its centre forwards.
_HEADING_COLOUR = 0, 200, 255  # Blue, green and red.
_GROUND_VIEW_WIDTH = 800  # Pixels.
_GROUND_VIEW_EXTENT = 1.12  # Multiples of the field's size, so that the outline has some floor around it.


def overlay(bgr: Bytes, mapping: Mapping, pose: Floats, field: Field) -> Bytes:
    """The image with the field's markings and the robot's heading drawn over it."""
    picture = draw_markings(bgr, field, partial(mapping.field_to_pixels, pose))
    draw_curve(picture, mapping.to_pixels(_HEADING), _HEADING_COLOUR)
    return picture


def ground_view(bgr: Bytes, mapping: Mapping, pose: Floats, field: Field) -> Bytes:
    """The image as seen from above, with field +x to the right and +y up, and the markings drawn over it."""
    scale = _GROUND_VIEW_WIDTH / (_GROUND_VIEW_EXTENT * field.length)
    size = np.array([_GROUND_VIEW_WIDTH, round(_GROUND_VIEW_EXTENT * field.width * scale)])
    coarse = size // 4  # the mapping is smooth, so it is interpolated
    cells = np.stack(np.meshgrid(*map(np.arange, coarse)), axis=-1).reshape(-1, 2)
    ground = ((cells + 0.5) / coarse - 0.5) * size / [scale, -scale]
    pixels = np.nan_to_num(mapping.field_to_pixels(pose, ground), nan=-1e4).astype(np.float32)
    picture = cv2.remap(bgr, cv2.resize(pixels.reshape(*coarse[::-1], 2), size.tolist()), None, cv2.INTER_LINEAR)
    return draw_markings(picture, field, lambda points: points * [scale, -scale] + (size - 1) / 2)
