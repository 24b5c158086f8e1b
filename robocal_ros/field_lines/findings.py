"""What a fit to the field lines says about a calibration: how good it is, and whether a knock has moved the camera."""

from dataclasses import dataclass

import numpy as np

from robocal_ros.arrays import Bools, Floats
from robocal_ros.field_lines.fit import GroundFunction
from robocal_ros.field_lines.matching import pixels_per_metre


@dataclass(frozen=True)
class Findings:
    pixel_error: float  # Pixels. The median residual of the inliers, each when it is left out of the fit.
    ground_error: float  # The same in metres on the field.
    uncertainty: float  # Metres. The standard deviation of a measured position, averaged over the area in use.
    explained: float  # The share of the lines in the image that lie on a marking.


def median_errors(residuals: Floats, matches: Floats, inliers: Bools) -> tuple[float, float]:
    """The median size of (n,) residuals in pixels, and in metres. `inliers` chooses among the first of the matches."""
    chosen = np.flatnonzero(inliers)
    pixels = np.abs(residuals[chosen])
    return float(np.nanmedian(pixels)), float(np.nanmedian(pixels / pixels_per_metre(matches[chosen])))


def position_variances(derivatives: Floats, covariance: Floats) -> Floats:
    """(n,) square metres, from the (p, n, 2) `ground_derivatives` of n pixels and the parameters' (p, p) covariance."""
    return np.einsum("pnk,pnk->n", derivatives, np.tensordot(covariance, derivatives, 1))


def floor_displacements(to_ground: GroundFunction, calibrated: Floats, refitted: Floats, pixels: Floats) -> Floats:
    """The measure of a knock: (n, 2) metres on the field by which the floor under (n, 2) pixels moves, when the
    `calibrated` parameters give way to those that `fit_to_lines` finds in a new image."""
    return to_ground(refitted, pixels) - to_ground(calibrated, pixels)
