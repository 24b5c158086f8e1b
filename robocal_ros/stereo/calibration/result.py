"""A calibrated rig with its held-out errors, as text for people and as figures for programs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.errors import RefusedError
from robocal_ros.geometry.held_out import PointSamples
from robocal_ros.geometry.triangulation import ERROR, pack_cameras, triangulate
from robocal_ros.stereo.rig import Rig, RigCamera
from robocal_ros.stereo.settings import FitSettings

Size = tuple[int, int]

_LEAST_NOISE = 0.05  # Pixels. After a calibration on exact data, real markers must not look like mismatches.


@dataclass(frozen=True)
class RigFit:
    rig: Rig
    samples: PointSamples
    outliers: int = 0
    """The number of observations that were too far off to be used."""

    @classmethod
    def of(
        cls,
        lenses: Floats,
        camera_from_world: Floats,
        sizes: Sequence[Size | None],
        samples: PointSamples,
        outliers: int,
        has_origin: bool,
    ) -> "RigFit":
        """From packed lenses and (cameras, 3, 4) poses. The pixel noise is estimated from the samples."""
        pixels, _, errors = samples
        rays = np.isfinite(pixels).sum(axis=1)
        # Each ray gives two equations, and the point's three coordinates use up three of them.
        reprojection = triangulate(pack_cameras(lenses, camera_from_world), pixels)[:, ERROR]
        variances = reprojection**2 * rays / (2 * rays - 3)
        largest_u, largest_v = np.nanmax([pixels.real, pixels.imag], axis=1).tolist()
        largest_pixels = zip(largest_u, largest_v, strict=True)
        rig = Rig(
            has_origin=has_origin,
            held_out_error=float(np.nanmean(errors)),
            pixel_noise=max(math.sqrt(np.nanmean(variances)), _LEAST_NOISE),
            cameras=tuple(map(RigCamera.of, lenses, camera_from_world, sizes, largest_pixels)),
        )
        for number, camera in enumerate(rig.cameras, 1):
            if camera.image_size and np.greater(camera.sampled_to, camera.image_size).any():
                raise RefusedError(
                    "camera {}: its pixels reach u {:.0f} and v {:.0f}, beyond an image of {}x{}; give the size that "
                    "they were measured in".format(number, *camera.sampled_to, *camera.image_size)
                )
        return cls(rig, samples, outliers)

    def with_method(self, settings: FitSettings, progress: Callable[[int, int], object] | None = None) -> "RigFit":
        """With a network that is trained on the same points, if the settings name one."""
        if settings.method == "geometric":
            return self
        from robocal_ros.stereo.paper.gabp import fit_network

        network, errors = fit_network(
            self.samples.pixels, self.samples.points, settings.method, settings.seed, progress
        )
        changes = {"method": settings.method, "network": network, "held_out_error": float(np.nanmean(errors))}
        return replace(self, rig=self.rig.with_changes(**changes), samples=self.samples._replace(errors=errors))

    def figures(self) -> dict[str, Any]:
        rig = self.rig
        return {
            "method": rig.method,
            "topology": rig.network and rig.network.topology,
            "points": len(self.samples.points),
            "outliers": self.outliers,
            "held_out_error": rig.held_out_error,
            "held_out_error_rms": math.sqrt(np.nanmean(self.samples.errors**2)),
            "held_out_error_95": float(np.nanquantile(self.samples.errors, 0.95)),
            "pixel_noise": rig.pixel_noise,
            "has_origin": rig.has_origin,
            "cameras": [
                camera.model_dump(include={"focal_length", "principal_point", "pose"}) for camera in rig.cameras
            ],
        }

    def summary(self) -> list[str]:
        figures = self.figures()
        how = " ".join([self.rig.method, "-".join(map(str, figures["topology"] or ()))]).strip()
        mean, rms, most = (1e3 * figures[f"held_out_error{kind}"] for kind in ("", "_rms", "_95"))
        return [
            f"{how}: held-out 3D error {mean:.2f} mm on average, {rms:.2f} mm RMS, 95 % within {most:.2f} mm",
            f"{len(self.samples.points)} points used, {self.outliers} sightings left out as outliers; "
            f"pixel noise {self.rig.pixel_noise:.2f}",
            *self.rig.summary(),
        ]
