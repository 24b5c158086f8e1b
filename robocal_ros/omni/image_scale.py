"""The size at which the mirror's images are processed."""

import math

import cv2

from robocal_ros.arrays import Bytes

# Pixels. The floor has about this radius in a 640x480 image, whose pixels are the reference pixels of this camera.
REFERENCE_RADIUS = 200
_MAX_SIDE = 900  # Pixels. An image whose shorter side is longer is reduced: its lines are several pixels wide anyway.


def reduction(width: int, height: int) -> int:
    return math.ceil(min(width, height) / _MAX_SIDE)


def reduced(bgr: Bytes) -> Bytes:
    factor = reduction(bgr.shape[1], bgr.shape[0])
    if factor == 1:
        return bgr
    height, width = bgr.shape[0] // factor, bgr.shape[1] // factor
    return cv2.resize(bgr[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA)
