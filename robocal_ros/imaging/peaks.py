"""Bright round spots of every size, whatever their colour: peaks in a pyramid of differences of Gaussians."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints
from robocal_ros.imaging.sampling import Raster, sample_row
from robocal_ros.kernels import kernel, non_literal

_FIRST_SIGMA = 1.2  # Pixels. The finest blur, which suits the smallest readable marker.
_RADIUS_PER_SIGMA = 1.7  # A disc responds most strongly where its radius is this many times the finer of the two blurs.
_MIN_RESPONSE = 150  # Units of `_brightness`. A disc a tenth brighter than a mid-grey floor gives about twice this.
_MAX_CURVATURE_RATIO = 6.0  # Across a peak, over along it. Peaks on lines and edges have more.
_MAX_PEAKS = 4000  # Of each size, the strongest first. It bounds the time that a noisy frame takes.


def find_peaks(raster: Raster, level: Floats, max_radius: float) -> Iterator[tuple[float, Complexes]]:
    """For radii from 2 pixels up in steps of √2: the radius and the spots, as u + iv.

    `level`, (3,), is a gain for each channel that brings white to about 255.
    """
    sigma = _FIRST_SIGMA
    stride = 1
    finer = cv2.GaussianBlur(_brightness(raster, level), (0, 0), sigma)
    while _RADIUS_PER_SIGMA * sigma * stride < max_radius and min(finer.shape) > 8:
        coarser = cv2.GaussianBlur(finer, (0, 0), sigma)
        peaks = _peaks(cv2.subtract(finer, coarser, dst=finer))
        peaks = peaks[np.argsort(-peaks[:, 2])[:_MAX_PEAKS]] * stride + raster.origin
        yield _RADIUS_PER_SIGMA * sigma * stride, peaks[:, 0] + 1j * peaks[:, 1]
        finer, sigma = coarser, sigma * math.sqrt(2)
        if sigma > 1.9 * _FIRST_SIGMA:  # The blur has doubled, so half the resolution is enough.
            finer, sigma = finer[::2, ::2].copy(), _FIRST_SIGMA
            stride *= 2


@kernel
def _brightness(raster: Raster, level: Floats) -> Ints:
    """The square root of the brightest channel. So blue counts as much as yellow, and dim corners count too."""
    image = np.empty((raster.height, raster.width), np.int16)
    colours = np.empty((3, raster.width), np.float32)
    for y in range(raster.height):
        sample_row(raster, non_literal(0), y, non_literal(1), colours)
        for x in range(raster.width):
            brightest = max(colours[0, x] * level[0], colours[1, x] * level[1], colours[2, x] * level[2])
            image[y, x] = 1000 * math.sqrt(min(brightest, 1000.0))
    return image


@kernel
def _peaks(response: Ints) -> Floats:
    """(n, 3): x, y and height of each round local maximum."""
    found = []
    for y in range(1, response.shape[0] - 1):
        for x in range(1, response.shape[1] - 1):
            top = float(response[y, x])
            if top < _MIN_RESPONSE:
                continue
            west, east, north, south = response[y, x - 1], response[y, x + 1], response[y - 1, x], response[y + 1, x]
            a, b, c, d = response[y - 1, x - 1], response[y - 1, x + 1], response[y + 1, x - 1], response[y + 1, x + 1]
            if top <= max(west, north, a, b) or top < max(east, south, c, d):
                continue
            xx, yy, xy = 2 * top - west - east, 2 * top - north - south, (a + d - b - c) / 4  # The Hessian.
            if (xx + yy) ** 2 * _MAX_CURVATURE_RATIO < (_MAX_CURVATURE_RATIO + 1) ** 2 * (xx * yy - xy**2):
                found.append((x + (east - west) / (2 * xx), y + (south - north) / (2 * yy), top))
    return np.array(found) if len(found) else np.empty((0, 3))
