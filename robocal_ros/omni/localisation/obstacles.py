"""Where obstacles touch the floor, along rays from the robot."""

import math

import numpy as np

from robocal_ros.arrays import Bools, Bytes, Floats, Ints
from robocal_ros.imaging.carpet import Carpet, is_carpet, read_only
from robocal_ros.kernels import kernel
from robocal_ros.omni.calibration.result import BEARINGS
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping

ANGLES = np.linspace(-math.pi, math.pi, BEARINGS, endpoint=False)  # Of the rays, in the robot's frame.
ALL_HIDDEN = 99.0  # Metres. It is `clear_from` for a ray along which a strut hides all of the floor.

# Sampling the rays
_FLOOR, OBSTACLE, _UNSEEN = range(3)  # What a sample shows.
_SAMPLES = 110  # Along a ray, evenly spaced in the image: about one for every two reference pixels.
_MAX_RANGE = 12.0  # Metres. Beyond it, one sample covers metres of floor.
PAINT_BRIGHTNESS = 1.3  # Multiples of the carpet's. What is brighter is paint, glare or the ball, and no obstacle.

# Finding obstacles
_MIN_SHADOW = 1.5  # An obstacle a third as high as the mirror hides the floor out to this multiple of its distance.
_MIN_SAMPLES = 3  # Along a ray. Fewer are noise, or the edge of a line.


class ObstacleScanner:
    """Samples images of one `shape` along a ray for each of the `ANGLES`, at `distances` in metres."""

    def __init__(self, mapping: Mapping, shape: tuple[int, ...]) -> None:
        radii = np.linspace(0.02, 1.05, _SAMPLES)
        distances = radii / np.maximum(np.interp(radii, PROFILE_RADII, mapping.profile), 1e-9)
        self.distances = np.maximum.accumulate(distances[distances < _MAX_RANGE])
        ground = np.outer(np.exp(1j * ANGLES), self.distances).ravel()
        pixels = np.rint(mapping.to_pixels(np.column_stack([ground.real, ground.imag])))
        inside = ((pixels >= 0) & (pixels < shape[1::-1])).all(axis=1, keepdims=True)
        self.pixels = np.where(inside, pixels, -1).astype(np.int32).reshape(BEARINGS, -1, 2)

    def classify(self, bgr: Bytes, carpet: Carpet) -> Bytes:
        """(bearings, distances) what each sample shows."""
        return _classify(read_only(bgr), carpet.colour, PAINT_BRIGHTNESS * carpet.brightness, self.pixels)

    def scan(self, bgr: Bytes, carpet: Carpet, clear_from: Floats) -> Floats:
        """(bearings,) metres to the first obstacle: infinite where there is none, NaN where the robot cannot see."""
        ranges = _first_contacts(self.classify(bgr, carpet), self.distances, clear_from)
        # One ray alone may run along the edge of a line, which has the colour of neither carpet nor paint.
        return np.maximum(ranges, np.fmin(np.roll(ranges, 1), np.roll(ranges, -1)))


def in_clear_view(ground: Floats, clear_from: Floats, farthest: float) -> Bools:
    """Which of (n, 2) points in the robot's frame are neither hidden by it, nor beyond `farthest` metres, nor NaN."""
    x, y = np.nan_to_num(ground).T
    bearings = np.rint((np.arctan2(y, x) / math.tau + 0.5) * BEARINGS).astype(int) % BEARINGS
    return (np.hypot(x, y) > clear_from[bearings]) & (np.hypot(x, y) < farthest) & ~np.isnan(ground[:, 0])


@kernel
def _classify(bgr: Bytes, colour: Floats, paint: float, pixels: Ints) -> Bytes:
    kinds = np.full(pixels.shape[:2], _UNSEEN, np.uint8)
    for ray in range(pixels.shape[0]):
        for i in range(pixels.shape[1]):
            u, v = pixels[ray, i, 0], pixels[ray, i, 1]
            if u >= 0:
                blue, green, red = float(bgr[v, u, 0]), float(bgr[v, u, 1]), float(bgr[v, u, 2])
                bright = 0.114 * blue + 0.587 * green + 0.299 * red > paint
                kinds[ray, i] = _FLOOR if bright or is_carpet(colour, blue, green, red) else OBSTACLE
    return kinds


@kernel
def _first_contacts(kinds: Bytes, distances: Floats, clear_from: Floats) -> Floats:
    ranges = np.full(len(kinds), np.inf)
    for ray in range(len(kinds)):
        if clear_from[ray] >= ALL_HIDDEN:
            ranges[ray] = np.nan
        start, gap = -1, 0
        for i in range(1, len(distances)):
            if distances[i] < clear_from[ray]:
                continue
            if kinds[ray, i] != OBSTACLE:
                gap += 1
                start = start if gap == 1 and i - start > _MIN_SAMPLES else -1  # one stray sample ends nothing
                continue
            start, gap = i if start < 0 else start, 0
            if i - start + 1 >= _MIN_SAMPLES and distances[i] >= min(_MIN_SHADOW * distances[start], distances[-1]):
                ranges[ray] = (distances[start - 1] + distances[start]) / 2
                break
    return ranges
