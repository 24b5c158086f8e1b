"""Which of the floor the robot's own body and struts hide from its camera."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import grey_closing, maximum_filter1d

from robocal_ros.arrays import Floats
from robocal_ros.omni.calibration.view import MirrorView
from robocal_ros.omni.localisation.obstacles import ALL_HIDDEN, OBSTACLE, PAINT_BRIGHTNESS, ObstacleScanner
from robocal_ros.omni.mapping import Mapping

_BODY_RANGE = 2.0  # Metres. Within it, what is joined to the middle of the image is the robot. Beyond, the hall is too.
_MAX_STRUT_WIDTH = 15  # Degrees. A wider dark sector is uneven light.
_MIN_STRUT_SHADOW = 0.15  # The share by which a strut darkens the carpet, at least.
_STRUT_MARGIN = 5  # Degrees over which a strut is widened, for its blur and for vibration.


def hidden_ranges(mapping: Mapping, views: Sequence[MirrorView]) -> Floats:
    """(360,) for each degree, the metres up to which the floor is hidden in all of the views."""
    scanner = ObstacleScanner(mapping, views[0].bgr.shape)
    return np.min([_hidden_in_view(scanner, view) for view in views], axis=0)


def _hidden_in_view(scanner: ObstacleScanner, view: MirrorView) -> Floats:
    distances = scanner.distances
    near = np.searchsorted(distances, _BODY_RANGE)
    dark = (scanner.classify(view.bgr, view.carpet)[:, :near] == OBSTACLE).view(np.uint8)
    dark[:, : max(1, int(np.median(dark.argmin(axis=1))))] = 1  # the body may have bright parts
    dark = cv2.morphologyEx(dark, cv2.MORPH_CLOSE, np.ones((1, 5), np.uint8))  # lines shine through thin struts
    labels = cv2.connectedComponents(dark)[1]
    body_ends = near - (labels == labels[0, 0])[:, ::-1].argmax(axis=1)
    hidden = np.where(body_ends >= near, ALL_HIDDEN, distances[np.minimum(body_ends + 2, len(distances) - 1)])
    # A thin strut is out of focus and keeps the carpet's colour, but it darkens the whole of its ray.
    u, v = scanner.pixels[:, min(int(np.median(body_ends)), near - 1) : near].T
    brightness = np.log(cv2.cvtColor(view.bgr, cv2.COLOR_BGR2GRAY)[v, u] + 1.0)
    without_paint = np.minimum(brightness, math.log(PAINT_BRIGHTNESS * view.carpet.brightness))
    shadow = maximum_filter1d(
        grey_closing(without_paint, (1, _MAX_STRUT_WIDTH), mode="wrap") - brightness, 3, mode="wrap"
    )
    hidden[np.percentile(shadow, 35, axis=0) > _MIN_STRUT_SHADOW] = ALL_HIDDEN
    return maximum_filter1d(hidden, _STRUT_MARGIN, mode="wrap")
