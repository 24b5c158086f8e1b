"""A camera under a mirror, by ray tracing. It shares no formula with the mapping that calibration fits."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from robocal_ros.arrays import Floats

_HORIZON_RADIUS = 0.03  # Metres from the mirror's axis at which it reflects the horizon.
_RADII = np.linspace(0, 2, 801)  # In horizon radii: where the mirror's profile is tabulated.


@dataclass(frozen=True)
class MirrorRig:
    size: tuple[int, int] = (640, 480)
    fill: float = 0.84
    """The horizon's diameter, as a share of the image's height."""
    principal_offset: tuple[float, float] = (6.0, -4.0)
    """Pixels from the middle of the image."""
    height: float = 0.76
    """Metres from the floor up to the mirror."""
    distance: float = 0.1
    """Metres from the camera up to the mirror."""
    flattening: float = 0.9
    """The mirror's shape: below 0 a sphere, 0 a paraboloid, near 1 a hyperboloid, and far above 1 a blunt cone."""
    flare: float = 0.0
    """The share of the slope that only sets in near the rim, as on mirrors that are ground for an even scale."""
    lean: tuple[float, float] = (0.012, -0.008)
    """Radians by which the whole rig is rolled and pitched."""
    squint: tuple[float, float] = (0.004, 0.006)
    """Radians between the camera's axis and the mirror's."""
    shift: tuple[float, float] = (0.0003, -0.0002)
    """Metres between those two axes."""
    mount_yaw: float = 0.05
    mirrored: bool = True

    def rays(self, pixels: Floats) -> tuple[Floats, Floats, Floats]:
        """For (n, 2) pixels: where each ray leaves the mirror and in which direction, both (n, 3) in the robot's
        frame; and (n,) how far out on the mirror that is, with 1 at the horizon."""
        shape = _RADII * np.sqrt((1 + self.flattening) / np.maximum(1 + self.flattening * _RADII**2, 0.05))
        shape = (1 - self.flare) * shape + self.flare * _RADII**6
        half_view = np.arctan(_HORIZON_RADIUS / (self.distance + 0.45 * _HORIZON_RADIUS))
        slopes = np.minimum(shape * np.tan(np.pi / 4 - half_view / 2), 2.0)
        rises = (np.cumsum(slopes) - slopes / 2) * _RADII[1] * _HORIZON_RADIUS

        focal_length = self.fill * self.size[1] / 2 / np.tan(half_view)
        u, v = ((pixels - (np.array(self.size) - 1) / 2 - self.principal_offset) / focal_length).T
        sights = np.column_stack([-v, u if self.mirrored else -u, np.ones(len(u))])
        sights = sights @ Rotation.from_rotvec([*self.squint, 0]).as_matrix().T
        sights /= sights[:, 2:]
        rise = np.zeros(len(u))
        for _ in range(8):  # Where each line of sight meets the mirror, by fixed-point iteration.
            across = self.shift + sights[:, :2] * (self.distance + rise)[:, None]
            out = np.hypot(*across.T) / _HORIZON_RADIUS + 1e-12
            rise = np.interp(out, _RADII, rises)
        normals = np.column_stack(
            [across * (np.interp(out, _RADII, slopes) / out / _HORIZON_RADIUS)[:, None], -np.ones(len(u))]
        )
        directions = sights - 2 * normals * (np.sum(sights * normals, axis=1) / np.sum(normals**2, axis=1))[:, None]
        turn = Rotation.from_euler("xyz", [*self.lean, self.mount_yaw]).as_matrix().T
        origins = np.column_stack([across, rise]) @ turn + [0, 0, self.height]
        return origins, directions @ turn / np.linalg.norm(directions, axis=1)[:, None], out

    def ground_truth(self, near: float = 0.5, far: float = 6.0) -> tuple[Floats, Floats]:
        """(n, 2) pixels and the points of the floor that they show, spread evenly over distance."""
        width, height = self.size
        pixels = np.random.default_rng(0).uniform(0, [width - 1, height - 1], (30000, 2))
        origins, directions, _ = self.rays(pixels)
        ground = origins[:, :2] - directions[:, :2] * (origins[:, 2] / directions[:, 2])[:, None]
        distances = np.where(directions[:, 2] < 0, np.hypot(*ground.T), np.inf)
        order = np.argsort(distances)
        chosen = order[np.searchsorted(distances[order], np.linspace(near, far, 300))]
        return pixels[chosen], ground[chosen]
