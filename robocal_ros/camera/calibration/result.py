"""A finished calibration, and its figures for people and programs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.camera.capture.coverage import visits
from robocal_ros.geometry.bundle import POSE, Observations
from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.held_out import HeldOut, PointSamples, rms
from robocal_ros.geometry.lens import CX, CY, FX, FY
from robocal_ros.geometry.lens_models import LensModel
from robocal_ros.geometry.rigid import invert

_TERMS = "k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"
_THIN_COVERAGE = 0.5


@dataclass(frozen=True)
class CalibratedCamera:
    size: tuple[int, int]
    lens: Floats
    """Packed."""
    model: LensModel
    camera_from_rig: Floats
    covariance: Floats
    """Of the lens and then the pose."""
    seen: Observations
    """What was used."""
    residuals: Complexes
    """For each of those, when its view is left out, against the nominal board."""
    warped_error: float
    fit_error: float
    offered_views: int
    outliers: int
    rivals: dict[str, float]

    @property
    def error(self) -> float:
        return rms(self.residuals)

    @property
    def views(self) -> list[Complexes]:
        return self.by_view(self.seen.pixel)

    def by_view(self, values: Complexes) -> list[Complexes]:
        """Splits one value for each point that was used."""
        order = self.seen.view.argsort(kind="stable")
        return np.split(values[order], np.flatnonzero(np.diff(self.seen.view[order])) + 1)

    @property
    def coverage(self) -> float:
        return float((visits(self.views, self.size) > 0).mean())

    @property
    def parameters(self) -> dict[str, tuple[float, float]]:
        """Each fitted value with its standard deviation."""
        terms = {f"k{term + 1}" if self.model.fisheye else _TERMS[term]: term for term in self.model.terms}
        places = {"fx": FX, "fy": FY, "cx": CX, "cy": CY} | terms
        return {name: (float(self.lens[p]), math.sqrt(abs(self.covariance[p, p]))) for name, p in places.items()}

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
            "held_out_error_by_model": self.rivals,
        }

    def summary(self) -> str:
        matrix = ", ".join(f"{name} {v:.2f} +- {d:.2f}" for name, (v, d) in list(self.parameters.items())[:4])
        return (
            f"error {self.error:.3f} px on held-out views; {self.model.name} model, {matrix}; "
            f"{len(self.views)} of {self.offered_views} views used, outliers left out: {self.outliers}; "
            f"the views cover {self.coverage:.0%} of the image"
            + ", and the lens is less certain in the rest"
            * (self.coverage < _THIN_COVERAGE)
        )


@dataclass(frozen=True)
class CameraCalibration:
    cameras: tuple[CalibratedCamera, ...]
    method: str
    warp: float
    """Metres: the farthest that a point of the board lies from its nominal place; 0 if the data do not show a warp."""
    samples: PointSamples | None
    """With several cameras."""

    @property
    def error_3d(self) -> float | None:
        """Metres, RMS: left-out views, triangulated, against the nominal board."""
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


def describe_camera(
    fit: BundleFit,
    held: HeldOut,
    camera: int,
    size: tuple[int, int],
    covariance: Floats,
    offered: Observations,
    rivals: dict[str, float],
) -> CalibratedCamera:
    own, model = fit.seen.camera == camera, fit.free.lenses[camera]
    assert model is not None
    return CalibratedCamera(
        size=size,
        lens=fit.bundle.lenses[camera],
        model=model,
        camera_from_rig=fit.bundle.camera_from_rig[camera],
        covariance=covariance,
        seen=fit.seen.only(own),
        residuals=held.nominal[own],
        warped_error=rms(held.warped[own]),
        fit_error=rms(fit.bundle.residuals(fit.seen.only(own))),
        offered_views=int(offered.view.max()) + 1,
        outliers=len(offered.view) - int(own.sum()),
        rivals=rivals,
    )
