"""Pictures by which a person can judge a calibration."""

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Floats
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.pose2d import from_field
from robocal_ros.imaging.curves import MARKING, draw_curve
from robocal_ros.omni.mapping import Mapping

_ROBOT = 0, 200, 255
_GROUND_WIDTH = 800
"""Pixels."""
_SURROUND = 1.12
"""The size of the bird's-eye view, in field sizes."""
_NOSE = np.array([[0.0, 0.0], [0.6, 0.0]])
"""A stroke from the robot's centre to its front."""


def overlay(bgr: Bytes, mapping: Mapping, pose: Floats, field: Field, colour: tuple[int, int, int] = MARKING) -> Bytes:
    """The field's markings drawn over the image."""
    picture = bgr.copy()
    for curve in field.polylines(field.length / 300):
        draw_curve(picture, mapping.to_pixels(from_field(pose, curve)), colour)
    draw_curve(picture, mapping.to_pixels(_NOSE), _ROBOT)
    return picture


def ground_view(bgr: Bytes, mapping: Mapping, pose: Floats, field: Field) -> Bytes:
    """The image as seen from above, with field +x to the right and +y up, and the markings drawn over it."""
    scale = _GROUND_WIDTH / (_SURROUND * field.length)
    size = np.array([_GROUND_WIDTH, round(_SURROUND * field.width * scale)])
    coarse = size // 4  # the mapping is smooth, so it is interpolated
    cells = np.stack(np.meshgrid(*map(np.arange, coarse)), axis=-1).reshape(-1, 2)
    ground = ((cells + 0.5) / coarse - 0.5) * size / [scale, -scale]
    pixels = np.nan_to_num(mapping.to_pixels(from_field(pose, ground)), nan=-1e4).astype(np.float32)
    picture = cv2.remap(bgr, cv2.resize(pixels.reshape(*coarse[::-1], 2), size.tolist()), None, cv2.INTER_LINEAR)
    for curve in field.polylines(field.length / 300):
        draw_curve(picture, curve * [scale, -scale] + (size - 1) / 2)
    return picture
