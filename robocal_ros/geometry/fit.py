"""A solved bundle, together with what it was solved from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from robocal_ros.geometry.adjustment import FreeParameters, adjust, adjust_robustly, refitter
from robocal_ros.geometry.bundle import Bundle, Observations
from robocal_ros.geometry.held_out import HeldOut, held_out, rms
from robocal_ros.geometry.lens_models import extrapolation_prior, reaches_corners, widest_angle

MIN_POINTS = 6  # In one view. That is twice as many as its pose needs.
_PRIOR_WEIGHTS = 1e-3 * 2.0 ** np.arange(16)  # Against one observation. The least that keeps a lens invertible is used.


@dataclass(frozen=True)
class BundleFit:
    bundle: Bundle
    seen: Observations
    free: FreeParameters
    errors_by_model: dict[str, float] = field(default_factory=dict)  # Pixels, held out, of each lens model tried.

    @property
    def error(self) -> float:
        """Pixels: the RMS reprojection error."""
        return rms(self.bundle.residuals(self.seen))

    def refit(self, seen: Observations) -> Bundle:
        return adjust(self.bundle, seen, self.free)

    def solved(self, scale: float = math.inf) -> "BundleFit":
        """Adjusted. Residuals beyond `scale` pixels lose weight."""
        return replace(self, bundle=adjust(self.bundle, self.seen, self.free, scale))

    def held_out(self) -> HeldOut:
        return held_out(self.seen, refitter(self.bundle, self.seen, self.free), views=self.free.views)

    def without_outliers(self) -> "BundleFit":
        """If half of a camera's points in a view are outliers, all go: the view was misread, or the board moved."""
        bundle, kept = adjust_robustly(self.bundle, self.seen, self.free)
        image = self.seen.view * len(bundle.lenses) + self.seen.camera
        inliers = np.bincount(image, kept)[image]
        kept &= (2 * inliers > np.bincount(image)[image]) & (inliers >= MIN_POINTS)
        return replace(self, bundle=bundle, seen=self.seen.only(kept))

    def with_invertible_lenses(self, sizes: Sequence[tuple[int, int]]) -> "BundleFit":
        """With lenses that give every pixel of (width, height) images one direction.

        There are seldom data in the corners, so a polynomial may fold back there. Such a lens is refitted with a prior.
        """
        fit = self
        for camera, (model, size) in enumerate(zip(self.free.lenses, sizes, strict=False)):
            lens = fit.bundle.lenses[camera]
            if model is None or reaches_corners(lens, size):
                continue
            prior = extrapolation_prior(lens, widest_angle(lens, fit.seen.pixel[fit.seen.camera == camera]), size)
            models = list(fit.free.lenses)
            for weight in _PRIOR_WEIGHTS:
                models[camera] = model.with_prior(weight * prior)
                fit = replace(fit, free=replace(fit.free, lenses=tuple(models))).solved()
                if reaches_corners(fit.bundle.lenses[camera], size):
                    break
        return fit
