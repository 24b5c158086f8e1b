"""A finished calibration, and its figures for people and programs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints
from robocal_ros.camera.calibration.single_camera import SingleCamera
from robocal_ros.geometry.bundle import POSE, Observations
from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.held_out import HeldOut, PointSamples, rms
from robocal_ros.geometry.lens import CX, CY, FX, FY
from robocal_ros.geometry.lens_models import LensModel
from robocal_ros.geometry.rigid import invert

_CELLS = 48, 64  # Rows and columns of the grid on which visits are counted. Cells are 10 px wide at 640x480.
_THIN_COVERAGE = 0.5  # Of the image. If the views cover less, the summary warns of the rest.


@dataclass(frozen=True)
class CalibratedCamera:
    size: tuple[int, int]  # Width and height.
    lens: Floats  # Packed, as in `geometry/lens.py`.
    model: LensModel
    camera_from_rig: Floats  # (3, 4) metres.
    covariance: Floats  # Of the lens and then the pose.
    seen: Observations  # Without the outliers.
    residuals: Complexes  # (n,) pixels, for each of those when its view is left out, against the nominal board.
    warped_error: float  # Pixels, RMS: the same against the warped board.
    fit_error: float  # Pixels, RMS, with no view left out.
    offered_views: int
    outliers: int
    errors_by_model: dict[str, float]  # Pixels: the held-out error of each model that was tried.

    @classmethod
    def of(
        cls, single: SingleCamera, fit: BundleFit, held: HeldOut, camera: int, covariance: Floats
    ) -> "CalibratedCamera":
        """Camera number `camera` of the final `fit`. `single` is the same camera as it was fitted alone."""
        own = fit.seen.camera == camera
        model = fit.free.lenses[camera]
        assert model is not None
        return cls(
            size=single.size,
            lens=fit.bundle.lenses[camera],
            model=model,
            camera_from_rig=fit.bundle.camera_from_rig[camera],
            covariance=covariance + np.pad(np.outer(single.warp_bias, single.warp_bias), (0, 6)),
            seen=fit.seen.only(own),
            residuals=held.nominal[own],
            warped_error=rms(held.warped[own]),
            fit_error=rms(fit.bundle.residuals(fit.seen.only(own))),
            offered_views=len(single.moments),
            outliers=len(single.offered.view) - int(own.sum()),
            errors_by_model=single.fit.errors_by_model,
        )

    @property
    def error(self) -> float:
        """Pixels: the RMS error on left-out views."""
        return rms(self.residuals)

    @property
    def views(self) -> list[Complexes]:
        return self.by_view(self.seen.pixel)

    def by_view(self, values: Complexes) -> list[Complexes]:
        """Splits (n,) values, one for each of `seen`, into an array for each view."""
        order = self.seen.view.argsort(kind="stable")
        return np.split(values[order], np.flatnonzero(np.diff(self.seen.view[order])) + 1)

    @property
    def coverage(self) -> float:
        return float((visits(self.views, self.size) > 0).mean())

    @property
    def parameters(self) -> dict[str, tuple[float, float]]:
        """Each fitted value with its standard deviation."""
        indices = {"fx": FX, "fy": FY, "cx": CX, "cy": CY} | self.model.named_terms
        return {name: (float(self.lens[i]), math.sqrt(abs(self.covariance[i, i]))) for name, i in indices.items()}

    def figures(self) -> dict[str, Any]:
        return {
            "width": self.size[0],
            "height": self.size[1],
            "model": self.model.name,
            "views": len(self.views),
            "dropped_views": self.offered_views - len(self.views),
            "outliers": self.outliers,
            "held_out_error": self.error,
            "held_out_error_warped": self.warped_error,
            "fit_error": self.fit_error,
            "coverage": self.coverage,
            "parameters": {name: value for name, (value, _) in self.parameters.items()},
            "standard_deviations": {name: deviation for name, (_, deviation) in self.parameters.items()},
            "held_out_error_by_model": self.errors_by_model,
        }

    def summary(self) -> str:
        matrix = ", ".join(f"{name} {v:.2f} +- {d:.2f}" for name, (v, d) in list(self.parameters.items())[:4])
        warning = ", and the lens is less certain in the rest" if self.coverage < _THIN_COVERAGE else ""
        return (
            f"error {self.error:.3f} px on held-out views; {self.model.name} model, {matrix}; "
            f"{len(self.views)} of {self.offered_views} views used, outliers left out: {self.outliers}; "
            f"the views cover {self.coverage:.0%} of the image{warning}"
        )


@dataclass(frozen=True)
class CameraCalibration:
    cameras: tuple[CalibratedCamera, ...]
    method: str
    warp: float  # Metres: the farthest that a point of the board lies from its nominal place. 0 for a flat board.
    samples: PointSamples | None  # Only several cameras have them.

    @property
    def error_3d(self) -> float | None:
        """Metres: the RMS distance of the triangulated points of left-out views from the nominal board."""
        return rms(self.samples.errors) if self.samples and len(self.samples.errors) else None

    @property
    def baselines(self) -> list[tuple[float, float]]:
        """From the first camera to each further one: metres, and their standard deviation."""
        shifts = [(camera.camera_from_rig[:, 3], camera.covariance[POSE + 3 :, POSE + 3 :]) for camera in self.cameras]
        return [(math.hypot(*t), math.sqrt(t @ covariance @ t / (t @ t + 1e-30))) for t, covariance in shifts[1:]]

    def figures(self) -> dict[str, Any]:
        common = {"method": self.method, "board_warp": self.warp}
        if len(self.cameras) == 1:
            return common | self.cameras[0].figures()
        return common | {
            "held_out_error_3d": self.error_3d,
            "baselines": [length for length, _ in self.baselines],
            "cameras": [camera.figures() for camera in self.cameras],
        }

    def summary(self) -> str:
        several = len(self.cameras) > 1
        parts = [f"camera {number}: " * several + camera.summary() for number, camera in enumerate(self.cameras, 1)]
        if self.warp:
            errors = " and ".join(f"{camera.warped_error:.3f}" for camera in self.cameras)
            parts.append(
                f"the board is out of shape by {1e3 * self.warp:.2f} mm, and against that the error is {errors} px"
            )
        for number, (length, deviation) in enumerate(self.baselines, 2):
            parts.append(f"baseline to camera {number}: {1e3 * length:.3f} +- {1e3 * deviation:.3f} mm")
        if self.error_3d is not None:
            parts.append(f"held-out boards are triangulated to {1e3 * self.error_3d:.3f} mm")
        if len(self.cameras) == 2 and invert(self.cameras[1].camera_from_rig)[0, 3] < -self.baselines[0][0] / 2:
            parts.append("the second camera is to the left of the first, so swap them for stereo_image_proc")
        return "; ".join(parts)


def visits(views: Iterable[Complexes], size: tuple[int, int]) -> Ints:
    """For each cell of a grid over a (width, height) image, the number of views whose pixels surround it."""
    counts = np.zeros(_CELLS, int)
    for pixels in views:
        cells = (np.column_stack([pixels.real, pixels.imag]) + 0.5) / size * _CELLS[::-1] - 0.5
        counts += cv2.fillConvexPoly(np.zeros(_CELLS, np.uint8), cv2.convexHull(cells.round().astype(np.int32)), 1)
    return counts
