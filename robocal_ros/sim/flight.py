"""A drone that stands, flies circles and lands again before unsynchronised cameras, and what gets in their way."""

from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints
from robocal_ros.geometry.lens import Lens, pack, project_points
from robocal_ros.geometry.rigid import apply, invert
from robocal_ros.imaging.colours import Colour
from robocal_ros.stereo.rig import Rig, RigCamera

# The cameras
WIDTH, HEIGHT = 1280, 1024  # Pixels.
DELAY = 0.008  # Seconds from one camera's exposure to the next one's: about half a frame, which is the worst case.
_RANGE = 3.0  # Metres from each camera to the middle of the flight.
_BEARINGS = -0.35, 0.35, 1.4, -1.5  # Radians around that middle. The first two cameras are 1.9 m apart.

# The flight
SPEED = 2.0  # Metres per second on the circle, which is fast for a room.
LAP = 16.0  # Seconds from standing, through the flight, to standing again.
STANDING = 4.0  # Seconds at the start of each lap, in which a positioner can learn the drone.
_RAMP = 1.5  # Seconds from standing to full speed.
_CENTRE = np.array([0.0, 0.0, 1.0])  # Metres, in the world's frame.
_CIRCLE = 0.8  # Metres: about the radius. It is adjusted to give a whole number of turns.

# The drone's markers: metres from their centroid, and without symmetry so that they give one pose
LAYOUT: Floats = np.array([[0.13, 0.01, 0.0], [-0.05, 0.11, 0.025], [-0.09, -0.085, -0.045], [0.01, -0.035, 0.02]])
_MARKER_RADIUS = 0.012  # Metres, which is about 4 pixels.


class Spheres(NamedTuple):
    """The markers and false spots that one camera sees, the furthest first. Radii are in pixels."""

    pixels: Complexes
    radii: Floats
    colours: Ints
    brightness: Floats


def flight_rig(cameras: int = 2) -> Rig:
    """Each camera is 3 m from the middle of the flight, and looks down at it."""
    rig = []
    for index, bearing in enumerate(_BEARINGS[:cameras]):
        focal = 1050.0 + 25 * index
        slope = 0.36 + 0.04 * index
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
        self.layout = layout
        self.rig = flight_rig(cameras)
        self.troubles = troubles
        self._colour = colour
        rng = np.random.default_rng(seed)
        self._start = rng.uniform(0, 2 * np.pi)
        self._spin = rng.choice([-1, 1]) * rng.uniform(0.3, 0.8)
        flying = STANDING + _RAMP, LAP - _RAMP
        # A dropout and each hiding have three parts: what is affected, the start in the lap, and the seconds.
        self._dropout = rng.integers(cameras), rng.uniform(*flying), rng.uniform(0.3, 0.8)
        self._hidden = [
            (rng.random((cameras, len(layout))) < share, rng.uniform(*flying), rng.uniform(0.05, 0.5))
            for share in (0.2, 0.2, 0.3, 0.5, 1.0)
        ]
        self._pillar = rng.integers(cameras), rng.uniform(450, 800), 30.0  # Camera, middle column, half width.
        self._decoy = self.pose(rng.uniform(*flying))[:, 3] + rng.normal(0, 0.12, 3), rng.normal(0, 0.2, 3)
        self._glints = rng.uniform(300, 900, (cameras, 2)) + 1j * rng.uniform(250, 750, (cameras, 2))

    def pose(self, time: float) -> Floats:
        """(3, 4): world from body. It stands level with its axes along the world's, and banks into the turn."""
        flown, length = max(time % LAP - STANDING, 0.0), LAP - STANDING
        up, down = min(flown / _RAMP, 1.0), max((flown - length) / _RAMP + 1, 0.0)
        eased = [(share - np.sin(np.pi * share) / np.pi) * _RAMP / 2 for share in (up, down)]
        # The share of the path that is behind it. The speed rises and falls as half a cosine.
        share = (eased[0] + max(flown - _RAMP, 0.0) - eased[1]) / (length - _RAMP)
        turns = round(SPEED * (length - _RAMP) / (2 * np.pi * _CIRCLE))
        radius = SPEED * (length - _RAMP) / (2 * np.pi * turns)
        angle = self._start + 2 * np.pi * turns * share
        outwards = np.array([np.cos(angle), np.sin(angle), 0])
        speed_share = (np.cos(np.pi * down) - np.cos(np.pi * up)) / 2
        thrust = np.array([0, 0, 9.81]) - (speed_share * SPEED) ** 2 / radius * outwards
        top = thrust / np.linalg.norm(thrust)
        yaw = 2 * np.pi * share * round(3 * self._spin)
        nose = np.array([np.cos(yaw), np.sin(yaw), -(top[0] * np.cos(yaw) + top[1] * np.sin(yaw)) / top[2]])
        nose /= np.linalg.norm(nose)
        position = _CENTRE + radius * outwards + (0, 0, 0.3 * np.sin(6 * np.pi * share))
        return np.column_stack([nose, np.cross(top, nose), top, position])

    def is_running(self, camera: int, time: float) -> bool:
        which, start, length = self._dropout
        return not (self.troubles and camera == which and 0 <= time % LAP - start < length)

    def pillar(self, camera: int, time: float) -> tuple[float, float]:
        """The first and last pixel column that a pillar hides, once the drone has taken off."""
        which, middle, half = self._pillar
        stands = self.troubles and camera == which and time % LAP > STANDING + _RAMP
        return (middle - half, middle + half) if stands else (-1.0, -1.0)

    def spheres(self, camera: int, time: float) -> Spheres:
        points = apply(self.pose(time), self.layout)
        lap = time % LAP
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
        radii = _MARKER_RADIUS * self.rig.cameras[camera].focal_length[0] / seen[order, 2]
        if self.troubles and lap > STANDING + 0.5:
            pixels, radii = np.append(self._glints[camera], pixels), np.append([3.0, 4.0], radii)
            brightness = np.append([0.8, 0.8], brightness)
        return Spheres(pixels, radii, np.full(len(pixels), self._colour), brightness)
