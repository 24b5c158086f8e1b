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
_DOMINANCE = 10.0
"""The factor by which the evidence for one diagonal must outweigh that for the other. Noise favours neither."""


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
    # Averaging cancels the fringes of thin lines, and the fourth power lets a few markers outweigh a floor of noise.
    excess = cv2.blur(excess, (3, 3))
    support = (np.abs(excess) - tolerance).clip(0)
    weights = np.square(np.square(support))
    patterns: list[BayerPattern] = list(get_args(BayerPattern))
    for agrees, green_first in ((excess > 0, False), (excess < 0, True)):
        in_favour = weights * agrees
        against = weights - in_favour
        if np.count_nonzero(in_favour) >= _MIN_CELLS and in_favour.sum() > _DOMINANCE * against.sum():
            return [pattern for pattern in patterns if pattern.startswith("g") == green_first]
    return patterns
