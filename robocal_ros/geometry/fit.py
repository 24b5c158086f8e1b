"""A solved bundle, together with what it was solved from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.geometry.adjustment import FreeParameters, adjust, adjust_robustly, refitter
from robocal_ros.geometry.bundle import POSE, Bundle, Observations
from robocal_ros.geometry.held_out import HeldOut, held_out
from robocal_ros.geometry.unfolding import unfolded

FEWEST_POINTS = 6
"""In a view: twice what its pose needs."""


@dataclass(frozen=True)
class BundleFit:
    bundle: Bundle
    seen: Observations
    """Without the outliers."""
    free: FreeParameters
    rivals: dict[str, float] = field(default_factory=dict)
    """The held-out error of each lens model that was tried."""
    doubt: Floats = field(default_factory=lambda: np.zeros(POSE))
    """How the lens would differ with a warp that the data favour, but that was not taken."""

    def refit(self, seen: Observations) -> Bundle:
        return adjust(self.bundle, seen, self.free)

    def solved(self) -> "BundleFit":
        return replace(self, bundle=self.refit(self.seen))

    def whole(self, sizes: Sequence[tuple[int, int]]) -> "BundleFit":
        """With lenses that reach the corners of their images."""
        bundle, free = unfolded(self.bundle, self.seen, self.free, sizes)
        return replace(self, bundle=bundle, free=free)

    def held_out(self) -> HeldOut:
        return held_out(self.seen, refitter(self.bundle, self.seen, self.free), views=self.free.views)

    def without_outliers(self) -> "BundleFit":
        """A camera's view that loses half of its points goes whole: it was misread, or the board moved."""
        bundle, kept = adjust_robustly(self.bundle, self.seen, self.free)
        group = self.seen.view * len(bundle.lenses) + self.seen.camera
        left = np.bincount(group, kept)[group]
        kept &= (2 * left > np.bincount(group)[group]) & (left >= FEWEST_POINTS)
        return replace(self, bundle=bundle, seen=self.seen.only(kept))
