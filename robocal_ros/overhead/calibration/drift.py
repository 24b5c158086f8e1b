"""Notices that a camera has been moved: the lines then fit another pose, or none."""

import math

import numpy as np

from robocal_ros.arrays import Bytes
from robocal_ros.field_lines.findings import floor_displacements, median_errors
from robocal_ros.field_lines.matching import RESIDUAL, line_map
from robocal_ros.geometry.camera import Camera
from robocal_ros.geometry.field import Field
from robocal_ros.imaging.frame import check_size
from robocal_ros.overhead.calibration.model import CameraModel
from robocal_ros.overhead.calibration.refine import rough_fit
from robocal_ros.overhead.calibration.view import overhead_view

MAX_MISPLACEMENT = 0.005  # Metres by which the floor may be misplaced on average. A truss sways by less.
_POINTS = 1000  # Line points. A sample is enough for the six parameters of a pose.
_MIN_FOUND = 0.35  # Share of the lines in the image. Under a calibration that was accepted, more lie on a marking.


def misplacement(bgr: Bytes, camera: Camera, field: Field) -> float:
    """Metres by which `camera` misplaces the lines of this image, on average; infinite if they fit no pose near it.

    Raises RefusedError if the image shows too few lines to tell.
    """
    check_size(bgr.shape[1::-1], (camera.width, camera.height))
    view = overhead_view(bgr).thinned(_POINTS)
    model = CameraModel(view, camera.lens)
    calibrated = model.parameters(camera.field_from_camera, camera.position, camera.lens.matrix[0, 0])
    fitted = rough_fit(model, field, line_map(field, view.pixel_scale), calibrated, camera.position[2], _POINTS)
    if fitted.coverage.found.sum() < _MIN_FOUND * view.lengths.sum():
        return math.inf
    inliers, matches = fitted.coverage.inliers, fitted.fit.matches
    moves = np.hypot(*floor_displacements(model.ground, calibrated, fitted.parameters, view.points[inliers, :2]).T)
    # On a carelessly laid field, poses that differ by as much as the lines are out of place fit equally well.
    _, line_error = median_errors(matches[:, RESIDUAL], matches, inliers)
    return max(float(np.nan_to_num(moves, nan=np.inf, posinf=np.inf).mean() - line_error), 0.0)
