"""Notices that a camera has been moved: the lines then fit another pose, or none."""

import math

import numpy as np

from robocal_ros.arrays import Bytes
from robocal_ros.field_lines.matching import MISS, line_map
from robocal_ros.field_lines.misses import pixels_per_metre
from robocal_ros.geometry.camera import Camera, onto_plane
from robocal_ros.geometry.field import Field
from robocal_ros.imaging.frame import check_size
from robocal_ros.overhead.calibration.model import CameraModel
from robocal_ros.overhead.calibration.refine import rough
from robocal_ros.overhead.calibration.view import overhead_view

MAX_MISPLACEMENT = 0.005
"""Metres by which the floor may be misplaced on average. A truss sways by less."""
_POINTS = 1000
_LEAST_FOUND = 0.35
"""Of the lines in the image. Under a calibration that was accepted, more lie on a marking."""


def misplacement(bgr: Bytes, camera: Camera, field: Field) -> float:
    """Metres by which `camera` misplaces the lines of this image, on average; infinite if they fit no pose near it.

    Raises RefusedError if the image shows too few lines to tell.
    """
    check_size(bgr.shape[1::-1], (camera.width, camera.height))
    view = overhead_view(bgr).thinned(_POINTS)
    model = CameraModel(view, camera.lens)
    start = model.parameters(camera.field_from_camera, camera.position, camera.lens.matrix[0, 0])
    fitted = rough(model, field, line_map(field, view.unit), start, camera.position[2], _POINTS)
    now = fitted.cover
    if now.found.sum() < _LEAST_FOUND * view.lengths.sum():
        return math.inf
    moves, matches = np.abs(now.ground - onto_plane(camera, view.pixels, 0.0))[now.on], fitted.fit.matches[now.on]
    # On a carelessly laid field, poses that differ by as much as the lines are out of place fit equally well.
    slack = np.median(np.abs(matches[:, MISS]) / pixels_per_metre(matches))
    return max(float(np.nan_to_num(moves, nan=np.inf, posinf=np.inf).mean() - slack), 0.0)
