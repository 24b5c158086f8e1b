"""What an existing calibration says of itself, and whether it still fits the camera."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.camera.calibration.calibrate import calibrate, observations
from robocal_ros.camera.calibration.initial_guess import bundle_with_lens, with_best_poses
from robocal_ros.camera.capture.gather import GatheredViews
from robocal_ros.camera.capture.selection import DIAGONAL
from robocal_ros.camera.settings import CameraCalibrationSettings
from robocal_ros.camera.targets.target import Target
from robocal_ros.errors import RefusedError
from robocal_ros.files.camera_file import CameraFile
from robocal_ros.files.foreign_cameras import UnsizedCamera
from robocal_ros.geometry.held_out import reposed_residuals, rms
from robocal_ros.geometry.lens import CX, CY, FX, FY, pack
from robocal_ros.geometry.lens_models import angles_from_axis, reaches_corners

_MAX_ERROR_RATIO = 1.5  # Times a new calibration's error. The new one has the advantage of this very board and light.
_TOLERATED_ERROR = 0.05  # Pixels at DIAGONAL. It is allowed on top of that, for very clean images.
_MAX_ERROR = 1.0  # Pixels at DIAGONAL. It applies when the views are too poor for a new calibration to compare with.


def describe(file: CameraFile | UnsizedCamera) -> dict[str, Any]:
    """The figures of `robocal camera check`, in pixels, metres and radians."""
    lens = pack(file.lens)
    figures = {
        "name": file.camera_name,
        "fisheye": file.lens.fisheye,
        "parameters": dict(zip(("fx", "fy", "cx", "cy"), lens[[FX, FY, CX, CY]].tolist(), strict=True)),
    }
    if isinstance(file, UnsizedCamera):
        return figures
    width, height = file.size
    p = file.projection_matrix.data if file.projection_matrix else ()
    edges = np.array([complex(0, lens[CY]), complex(width - 1, lens[CY]), lens[CX], complex(lens[CX], height - 1)])
    angles = angles_from_axis(lens, edges).reshape(2, 2).sum(axis=1)
    return figures | {
        "width": width,
        "height": height,
        "distortion_model": file.distortion_model,
        "field_of_view": None if np.isnan(angles).any() else angles.tolist(),
        "reaches_corners": reaches_corners(lens, file.size),
        "baseline": math.hypot(p[3], p[7]) / p[0] if p and p[0] else 0.0,
        "position": list(file.pose.position) if file.pose else None,
    }


def measure(file: CameraFile, gathered: GatheredViews, target: Target) -> dict[str, Any]:
    """The file's error on the views, with only their poses solved. Raises a RefusedError if it does not fit them."""
    width, height = gathered.sizes[0]
    if (width, height) != file.size:
        raise RefusedError(
            f"the images are {width}x{height}, but the calibration is for {file.image_width}x{file.image_height}; "
            "set the camera to that size, or calibrate again"
        )
    seen, _ = observations([view[0] for view in gathered.views], target.points)

    def error_of(lens: Floats) -> float:
        return rms(reposed_residuals(with_best_poses(bundle_with_lens(lens, seen, target.points), seen), seen))

    error = error_of(pack(file.lens))
    pixel = math.hypot(width, height) / DIAGONAL
    fresh = None
    limit = _MAX_ERROR * pixel
    with suppress(RefusedError):
        found = calibrate(gathered.views, target, gathered.sizes, CameraCalibrationSettings()).cameras[0]
        # The new lens is scored on the same points too, so that outliers count against both.
        fresh = max(found.error, error_of(found.lens))
        limit = _MAX_ERROR_RATIO * fresh + _TOLERATED_ERROR * pixel
    if not error <= limit:
        comparison = f", where a fresh calibration has {fresh:.2f} px" if fresh else ""
        raise RefusedError(
            f"the calibration does not fit these images: its error is {error:.2f} px{comparison}; calibrate again"
        )
    return {"views": len(gathered.views), "error": error, "fresh_error": fresh}


def in_words(figures: dict[str, Any]) -> str:
    matrix = ", ".join(f"{name} {value:.2f}" for name, value in figures["parameters"].items())
    if "width" not in figures:
        return f"{figures['name']}: {matrix}; the file does not state the image size"
    parts = ["{width}x{height}, {distortion_model}, ".format(**figures) + matrix]
    if figures["field_of_view"]:
        parts.append("it sees {:.1f} by {:.1f} degrees".format(*np.degrees(figures["field_of_view"])))
    if not figures["reaches_corners"]:
        parts.append("the model folds back before the image's corners, so pixels there have no direction")
    if figures["baseline"]:
        parts.append(f"baseline {1e3 * figures['baseline']:.2f} mm")
    if any(figures["position"] or ()):
        parts.append("it stands at x {:.4f}, y {:.4f}, z {:.4f} m".format(*figures["position"]))
    if "error" in figures:
        fresh = f" (a fresh calibration: {figures['fresh_error']:.3f} px)" if figures["fresh_error"] else ""
        parts.append(f"it fits: error {figures['error']:.3f} px on {figures['views']} views{fresh}")
    return f"{figures['name'] or 'camera'}: " + "\n  ".join(parts)
