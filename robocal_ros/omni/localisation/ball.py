"""The ball: a vivid patch on the carpet, of the size that a ball would have at that spot."""

import math

import cv2
import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.field_lines.fit import back_project
from robocal_ros.imaging.carpet import are_carpet
from robocal_ros.omni.localisation.locate import Locator, Observation
from robocal_ros.omni.settings import LocatorSettings

# The colour
_WARM_HUES = 10.0, 60.0  # Degrees: the middle and the half width of the hues from magenta to yellow.
_HUE_TOLERANCE = 20.0  # Degrees about a stated hue, for the light's tint and a guess by eye.
_MIN_SATURATION = 100  # Of 255. Skin, wood and tinted white stay below it.

# The shape
_MAX_PATCHES = 30  # Only the largest are examined, which bounds the time.
_MIN_PIXELS = 6  # A smaller patch has no shape to judge.
_MAX_ELONGATION = 2.2  # Length over width. A mirror, or a pattern on the ball, stretches its patch by no more.
_AREA_RANGE = 0.25, 2.2  # Multiples of the expected area. Patterns and shade take from it, and blur adds to it.
_RING = np.exp(1j * np.linspace(0, math.tau, 16, endpoint=False))  # The directions in which carpet is looked for.
_MIN_CARPET_AROUND = 0.4  # Share of that ring. The robot's body or a line may take the rest.


def find_ball(locator: Locator, seen: Observation, settings: LocatorSettings) -> Floats | None:
    """(3,) metres in the robot's frame: the centre of a ball that lies on the floor. None if there is no ball."""
    hue, tolerance = _WARM_HUES if settings.ball_hue is None else (settings.ball_hue, _HUE_TOLERANCE)
    hsv = cv2.cvtColor(seen.bgr, cv2.COLOR_BGR2HSV)
    vivid = cv2.inRange(hsv, (0, _MIN_SATURATION, seen.carpet.brightness), (255, 255, 255))
    wanted = np.abs((2 * np.arange(256) - hue + 180) % 360 - 180) <= tolerance
    vivid &= cv2.LUT(cv2.extractChannel(hsv, 0), wanted.view(np.uint8))
    outlines = cv2.findContours(vivid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    patches = sorted(outlines, key=cv2.contourArea, reverse=True)[:_MAX_PATCHES]
    candidates = [found for patch in patches if (found := _as_ball(patch, locator, seen, settings.ball_radius))]
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _as_ball(patch: Floats, locator: Locator, seen: Observation, radius: float) -> tuple[float, Floats] | None:
    """A patch's score and position, unless it cannot be the ball."""
    hull = cv2.convexHull(patch)
    moments = cv2.moments(hull)
    area = moments["m00"] + cv2.arcLength(hull, True) / 2  # the outline runs through the middles of pixels
    narrow, long = sorted(side + 1 for side in cv2.minAreaRect(hull)[1])
    if not moments["m00"] or area < _MIN_PIXELS or long > _MAX_ELONGATION * narrow:
        return None
    pixel = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    x, y, x_u, x_v, y_u, y_v, _, _ = back_project(locator.mapping.to_ground, np.array([[*pixel, 0, 0]]))[0]
    # The ray through the ball's centre meets the floor behind the ball, where the ball hides an ellipse.
    height = locator.mapping.height
    nearer = 1 - min(radius / height, 0.9)
    hidden = math.pi * (radius / nearer) ** 2 * math.hypot(x, y, height) / height
    size = area * abs(x_u * y_v - x_v * y_u) / hidden
    if not (_AREA_RANGE[0] < size < _AREA_RANGE[1] and nearer * math.hypot(x, y) < locator.range):
        return None
    ring = complex(*pixel) + (1.4 * cv2.minEnclosingCircle(hull)[1] + 2) * _RING
    u, v = np.clip([ring.real, ring.imag], 0, np.array(seen.bgr.shape[1::-1])[:, None] - 1).astype(int)
    on_carpet = float(are_carpet(seen.carpet.colour, seen.bgr[v, u]).mean())
    if on_carpet < _MIN_CARPET_AROUND:
        return None
    return on_carpet * min(size, 1 / size), np.array([nearer * x, nearer * y, radius])
