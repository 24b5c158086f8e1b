"""How blurred the target is in an image."""

import math

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Complexes

DIAGONAL = 800.0
"""Blur and motion are measured in pixels of an image with this diagonal, which is 640x480."""

_FINE, _COARSE = 1.0, 2.5
_DIRECTIONS = np.array([[1, 0, 1, 1], [0, 1, 1, -1]], np.float32)


def blur(grey: Bytes, pixels: Complexes) -> float:
    """The Gaussian deviation of the edges among `pixels`, in the direction in which it is worst.

    An edge's squared gradient sums to something proportional to 1 / deviation, so two further blurs reveal the first.
    """
    scale = min(DIAGONAL / math.hypot(*grey.shape), 1.0)
    left, top = max(int(pixels.real.min()) - 2, 0), max(int(pixels.imag.min()) - 2, 0)
    crop = grey[top : int(pixels.imag.max()) + 3, left : int(pixels.real.max()) + 3]
    size = max(round(crop.shape[1] * scale), 3), max(round(crop.shape[0] * scale), 3)
    small = cv2.resize(crop, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    energies = []
    for deviation in (_FINE, _COARSE):
        smooth = cv2.GaussianBlur(small, (0, 0), deviation)
        gradients = np.array([cv2.Sobel(smooth, -1, 1 - axis, axis, ksize=1).ravel() for axis in (0, 1)])
        energies.append(((gradients @ gradients.T @ _DIRECTIONS) * _DIRECTIONS).sum(axis=0) + 1e-6)
    ratio = max(float((energies[0] / energies[1]).min()) ** 2, 1.01)
    return math.sqrt(max((_COARSE**2 - ratio * _FINE**2) / (ratio - 1), 0.0))
