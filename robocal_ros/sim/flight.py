"""A drone that stands, flies circles and lands again before unsynchronised cameras, and what gets in their way."""

from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints
from robocal_ros.geometry.lens import Lens, pack, project_points
from robocal_ros.geometry.rigid import apply, invert
from robocal_ros.imaging.colours import Colour
from robocal_ros.stereo.rig import Rig, RigCamera

WIDTH, HEIGHT = 1280, 1024
SPEED, DELAY = 2.0, 0.008
"""Metres per second on the circle; seconds from one camera's exposure to the next one's."""
STANDING, LAP = 4.0, 16.0
"""Seconds: each lap begins with the drone on its stand."""
MARKER_RADIUS = 0.012
LAYOUT: Floats = np.array([[0.13, 0.01, 0.0], [-0.05, 0.11, 0.025], [-0.09, -0.085, -0.045], [0.01, -0.035, 0.02]])
"""About their centroid."""

_CENTRE, _CIRCLE, _RANGE = np.array([0.0, 0.0, 1.0]), 0.8, 3.0
_BEARINGS = -0.35, 0.35, 1.4, -1.5
"""Radians round the circle's centre. The first two cameras are 1.9 m apart."""
_RAMP = 1.5
"""Seconds from standing to full speed."""


class Spheres(NamedTuple):
    """What one camera sees, the furthest first."""

    pixels: Complexes
    radii: Floats
    colours: Ints
    brightness: Floats


def flight_rig(cameras: int = 2) -> Rig:
    """Each camera is 3 m from the middle of the flight, and looks down at it."""
    rig = []
    for index, bearing in enumerate(_BEARINGS[:cameras]):
        focal, slope = 1050.0 + 25 * index, 0.36 + 0.04 * index
        matrix = np.array([[focal, 0, WIDTH / 2 + 7 - 11 * index], [0, focal, HEIGHT / 2 - 5 + 8 * index], [0, 0, 1]])
        ahead = np.array([np.cos(slope) * -np.sin(bearing), np.cos(slope) * np.cos(bearing), -np.sin(slope)])
        right = np.array([np.cos(bearing), np.sin(bearing), 0])
        pose = np.column_stack([right, np.cross(ahead, right), ahead, _CENTRE - _RANGE * ahead])
        lens = pack(Lens(matrix, np.array([-0.12, 0.03, 0, 0, 0, 0, 0, 0]), False))
        rig.append(RigCamera.of(lens, invert(pose), (WIDTH, HEIGHT)))
    return Rig(cameras=rig, pixel_noise=0.1)


class Flight:
    """With `troubles`: a glossy floor, glints, a pillar, a decoy, hidden markers, and a camera that drops out."""

    def __init__(
        self,
        layout: Floats = LAYOUT,
        cameras: int = 2,
        troubles: bool = True,
        seed: int = 0,
        colour: int = Colour.ORANGE,
    ) -> None:
        self.layout, self.rig, self.troubles, self._colour = layout, flight_rig(cameras), troubles, colour
        rng = np.random.default_rng(seed)
        self._start, self._spin = rng.uniform(0, 2 * np.pi), rng.choice([-1, 1]) * rng.uniform(0.3, 0.8)
        flying = STANDING + _RAMP, LAP - _RAMP
        self._dropout = rng.integers(cameras), rng.uniform(*flying), rng.uniform(0.3, 0.8)
        self._hidden = [
            (rng.random((cameras, len(layout))) < share, rng.uniform(*flying), rng.uniform(0.05, 0.5))
            for share in (0.2, 0.2, 0.3, 0.5, 1.0)
        ]
        self._pillar = rng.integers(cameras), rng.uniform(450, 800), 30.0
        self._decoy = self.pose(rng.uniform(*flying))[:, 3] + rng.normal(0, 0.12, 3), rng.normal(0, 0.2, 3)
        self._glints = rng.uniform(300, 900, (cameras, 2)) + 1j * rng.uniform(250, 750, (cameras, 2))

    def pose(self, time: float) -> Floats:
        """(3, 4): world from body. It stands level with its axes along the world's, and banks into the turn."""
        flown, length = max(time % LAP - STANDING, 0.0), LAP - STANDING
        up, down = min(flown / _RAMP, 1.0), max((flown - length) / _RAMP + 1, 0.0)
        eased = [(share - np.sin(np.pi * share) / np.pi) * _RAMP / 2 for share in (up, down)]
        share = (eased[0] + max(flown - _RAMP, 0.0) - eased[1]) / (length - _RAMP)
        turns = round(SPEED * (length - _RAMP) / (2 * np.pi * _CIRCLE))
        radius, angle = SPEED * (length - _RAMP) / (2 * np.pi * turns), self._start + 2 * np.pi * turns * share
        outwards, pace = np.array([np.cos(angle), np.sin(angle), 0]), (np.cos(np.pi * down) - np.cos(np.pi * up)) / 2
        thrust = np.array([0, 0, 9.81]) - (pace * SPEED) ** 2 / radius * outwards
        top, yaw = thrust / np.linalg.norm(thrust), 2 * np.pi * share * round(3 * self._spin)
        nose = np.array([np.cos(yaw), np.sin(yaw), -(top[0] * np.cos(yaw) + top[1] * np.sin(yaw)) / top[2]])
        nose /= np.linalg.norm(nose)
        position = _CENTRE + radius * outwards + (0, 0, 0.3 * np.sin(6 * np.pi * share))
        return np.column_stack([nose, np.cross(top, nose), top, position])

    def is_running(self, camera: int, time: float) -> bool:
        which, start, length = self._dropout
        return not (self.troubles and camera == which and 0 <= time % LAP - start < length)

    def pillar(self, camera: int, time: float) -> tuple[float, float]:
        """The columns that are hidden once the drone has taken off."""
        which, middle, half = self._pillar
        stands = self.troubles and camera == which and time % LAP > STANDING + _RAMP
        return (middle - half, middle + half) if stands else (-1.0, -1.0)

    def spheres(self, camera: int, time: float) -> Spheres:
        points, lap = apply(self.pose(time), self.layout), time % LAP
        brightness = np.ones(len(points))
        if self.troubles:
            shown = np.ones(len(points), bool)
            for which, start, length in self._hidden:
                shown &= ~(which[camera] & (0 <= lap - start < length))
            decoys = [self._decoy[0] + self._decoy[1] * np.sin(lap)] if lap > STANDING + 1 else []
            points = np.array([*points[shown], *decoys, *points * (1, 1, -1)])
            brightness = np.where(points[:, 2] < 0, 0.55, 1.0)
        packed = self.rig.packed[camera]
        seen = apply(packed[:3, :4], points)
        order = np.argsort(-seen[:, 2])
        pixels, brightness = project_points(packed[3], seen[order]), brightness[order]
        radii = MARKER_RADIUS * self.rig.cameras[camera].focal_length[0] / seen[order, 2]
        if self.troubles and lap > STANDING + 0.5:
            pixels, radii = np.append(self._glints[camera], pixels), np.append([3.0, 4.0], radii)
            brightness = np.append([0.8, 0.8], brightness)
        return Spheres(pixels, radii, np.full(len(pixels), self._colour), brightness)
