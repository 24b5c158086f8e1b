"""Thin curves drawn over a picture, to a fraction of a pixel."""

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Floats

MARKING = 255, 0, 255
"""BGR. No carpet and no line has this colour."""


def draw_curve(picture: Bytes, curve: Floats, colour: tuple[int, int, int] = MARKING) -> None:
    """`curve` is (n, 2) pixels, with NaN where it is interrupted."""
    visible = np.isfinite(curve[:, 0])
    pieces = np.split(np.arange(len(curve)), np.flatnonzero(np.diff(visible)) + 1)
    lines = [np.rint(16 * curve[piece]).astype(np.int32) for piece in pieces if visible[piece[0]]]
    cv2.polylines(picture, lines, False, colour, 1, cv2.LINE_AA, shift=4)
