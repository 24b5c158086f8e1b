"""Where obstacles touch the floor, along rays from the robot; and which of the floor the robot hides from itself."""

import math

import cv2
import numpy as np
from scipy.ndimage import grey_closing, maximum_filter1d

from robocal_ros.arrays import Bools, Bytes, Floats, Ints
from robocal_ros.imaging.carpet import Carpet, is_carpet, read_only
from robocal_ros.kernels import kernel
from robocal_ros.omni.calibration.result import BEARINGS
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping

ANGLES = np.linspace(-math.pi, math.pi, BEARINGS, endpoint=False)
_NEVER = 99.0
"""Metres, for a bearing along which a strut hides all of the floor."""

_FLOOR, _OBSTACLE, _UNSEEN = range(3)
_SAMPLES = 110
"""Along a ray, evenly spaced in the image: about one for every two pixels at 640x480."""
_FARTHEST = 12.0
"""Metres. Beyond, one sample covers metres of floor."""
_PAINT = 1.3
"""What is this much brighter than the carpet is paint, glare or the ball, and no obstacle."""
_SHADOW = 1.5
"""An obstacle hides the floor out to this multiple of its distance at least: it is a third as high as the mirror."""
_FEWEST_SAMPLES = 3
_BODY_RANGE = 2.0
"""Metres. Within this, what hangs together with the middle of the image is the robot; beyond, the hall joins it."""
_WIDEST_STRUT, _STRUT_SHADOW = 15, 0.15
"""Bearings; and the share by which a strut at least darkens the carpet."""
_STRUT_MARGIN = 5
"""Bearings over which a strut is widened, for its blur and for vibration."""


class ObstacleScanner:
    def __init__(self, mapping: Mapping, shape: tuple[int, ...]) -> None:
        radii = np.linspace(0.02, 1.05, _SAMPLES)
        distances = radii / np.maximum(np.interp(radii, PROFILE_RADII, mapping.profile), 1e-9)
        self.distances = np.maximum.accumulate(distances[distances < _FARTHEST])
        ground = np.outer(np.exp(1j * ANGLES), self.distances).ravel()
        pixels = np.rint(mapping.to_pixels(np.column_stack([ground.real, ground.imag])))
        inside = ((pixels >= 0) & (pixels < shape[1::-1])).all(axis=1, keepdims=True)
        self._pixels = np.where(inside, pixels, -1).astype(np.int32).reshape(BEARINGS, -1, 2)

    def _kinds(self, bgr: Bytes, carpet: Carpet) -> Bytes:
        return _classify(read_only(bgr), carpet.colour, _PAINT * carpet.brightness, self._pixels)

    def clear_from(self, bgr: Bytes, carpet: Carpet) -> Floats:
        """(bearings,) metres up to which the robot hides the floor, from an image with nothing else touching it."""
        near = np.searchsorted(self.distances, _BODY_RANGE)
        dark = (self._kinds(bgr, carpet)[:, :near] == _OBSTACLE).view(np.uint8)
        dark[:, : max(1, int(np.median(dark.argmin(axis=1))))] = 1  # the body may have bright parts
        dark = cv2.morphologyEx(dark, cv2.MORPH_CLOSE, np.ones((1, 5), np.uint8))  # lines shine through thin struts
        labels = cv2.connectedComponents(dark)[1]
        ends = near - (labels == labels[0, 0])[:, ::-1].argmax(axis=1)
        clear = np.where(ends >= near, _NEVER, self.distances[np.minimum(ends + 2, len(self.distances) - 1)])
        # A thin strut is out of focus and keeps the carpet's colour, but it darkens the whole of its ray.
        u, v = self._pixels[:, min(int(np.median(ends)), near - 1) : near].T
        brightness = np.log(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)[v, u] + 1.0)
        beside = grey_closing(
            np.minimum(brightness, math.log(_PAINT * carpet.brightness)), (1, _WIDEST_STRUT), mode="wrap"
        )
        shadow = maximum_filter1d(beside - brightness, 3, mode="wrap")
        clear[np.percentile(shadow, 35, axis=0) > _STRUT_SHADOW] = _NEVER
        return maximum_filter1d(clear, _STRUT_MARGIN, mode="wrap")

    def scan(self, bgr: Bytes, carpet: Carpet, clear_from: Floats) -> Floats:
        """(bearings,) metres to the first obstacle: infinite where there is none, NaN where the robot cannot see."""
        ranges = _first_contacts(self._kinds(bgr, carpet), self.distances, clear_from)
        # One ray alone may run along the edge of a line, which has the colour of neither carpet nor paint.
        return np.maximum(ranges, np.fmin(np.roll(ranges, 1), np.roll(ranges, -1)))


def in_clear_view(ground: Floats, clear_from: Floats, farthest: float) -> Bools:
    """Which of (n, 2) points are neither on the robot itself, nor too far away, nor NaN."""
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
                kinds[ray, i] = _FLOOR if bright or is_carpet(colour, blue, green, red) else _OBSTACLE
    return kinds


@kernel
def _first_contacts(kinds: Bytes, distances: Floats, clear_from: Floats) -> Floats:
    ranges = np.full(len(kinds), np.inf)
    for ray in range(len(kinds)):
        if clear_from[ray] >= _NEVER:
            ranges[ray] = np.nan
        start, gap = -1, 0
        for i in range(1, len(distances)):
            if distances[i] < clear_from[ray]:
                continue
            if kinds[ray, i] != _OBSTACLE:
                gap += 1
                start = start if gap == 1 and i - start > _FEWEST_SAMPLES else -1  # one stray sample ends nothing
                continue
            start, gap = i if start < 0 else start, 0
            if i - start + 1 >= _FEWEST_SAMPLES and distances[i] >= min(_SHADOW * distances[start], distances[-1]):
                ranges[ray] = (distances[start - 1] + distances[start]) / 2
                break
    return ranges
