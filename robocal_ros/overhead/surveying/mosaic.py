"""Where a raw mosaic has its green elements, as its own pixels show."""

from typing import get_args

import cv2
import numpy as np

from robocal_ros.imaging.frame import ENCODINGS, BayerPattern, Frame

_SMOOTH = np.array([1, 6, 15, 20, 15, 6, 1], np.float32) / 64
_ALTERNATING = _SMOOTH * np.array([-1, 1, -1, 1, -1, 1, -1], np.float32)
"""Answers to values that alternate from one pixel to the next, and hardly at all to the scene's edges."""
_GREEN_IMBALANCE = 0.08
"""The share of their brightness by which a sensor's two greens may differ. Real sensors stay within about 0.03."""
_MIN_CELLS = 16
"""About two small markers. Fewer cells may be noise or faulty pixels."""
_DOMINANCE = 4.0
"""The factor by which one diagonal must differ more than the other. In noise and in grey pictures they are alike."""


def patterns_that_fit(frame: Frame) -> list[BayerPattern]:
    """The two patterns with the greens in the right place, or all four if the picture does not tell.

    The two greens of a cell agree on any surface, while red and blue differ on most coloured ones.
    """
    pixels = frame.pixels.astype(f"=u{ENCODINGS[frame.encoding].depth}", copy=False)
    across = cv2.sepFilter2D(pixels, cv2.CV_32F, _ALTERNATING, _SMOOTH)[::2, ::2].copy()
    down = cv2.sepFilter2D(pixels, cv2.CV_32F, _SMOOTH, _ALTERNATING)[::2, ::2].copy()
    tolerance = np.float32(_GREEN_IMBALANCE) * cv2.pyrDown(pixels)
    # How much more the cell's top left and bottom right elements differ than its other two.
    excess = 2 * (np.abs(across + down) - np.abs(across - down))
    patterns: list[BayerPattern] = list(get_args(BayerPattern))
    for sign, green_first in ((1, False), (-1, True)):
        support = (sign * excess - tolerance).clip(0)
        objection = (-sign * excess - tolerance).clip(0)
        if np.count_nonzero(support) >= _MIN_CELLS and np.square(support).sum() > _DOMINANCE * np.square(objection).sum():
            return [pattern for pattern in patterns if pattern.startswith("g") == green_first]
    return patterns
