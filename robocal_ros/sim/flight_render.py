"""The flight as a camera films it: shaded balls or LEDs, smeared by the exposure, before a noisy room."""

import cv2
import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.geometry.quaternions import quaternion_of
from robocal_ros.imaging.colours import NOMINAL, Colour
from robocal_ros.imaging.frame import ENCODINGS
from robocal_ros.sim.flight import DELAY, HEIGHT, WIDTH, Flight
from robocal_ros.sim.scene import Shot
from robocal_ros.sim.sensor import assemble, encode_part

TRUTH = np.dtype([(name, "f8") for name in ("x", "y", "z", "yaw", "qx", "qy", "qz", "qw", "time")])

_EXPOSURE = 0.002  # Seconds. A marker at full speed is smeared by about 1.4 pixels.
_BLUR = 0.7  # Pixels: the standard deviation of a sharp lens.
_NOISE = 2.5  # Grey levels: the standard deviation of the sensor.
_BACKGROUNDS = 4  # Noisy copies of the room, shown in turn. Making new noise would take longer than a frame lasts.


class FlightScene:
    """One camera's images. A colour encoding shows coloured balls, and a mono encoding shows LEDs in a dim room."""

    def __init__(self, flight: Flight, camera: int, encoding: str = "bayer_rggb8") -> None:
        self.flight, self._camera, self._encoding = flight, camera, encoding
        self.delay = camera * DELAY
        self._leds = ENCODINGS[encoding].family == "mono"
        self._rng = np.random.default_rng(camera)
        tiles = self._rng.uniform(50, 150, (9, 11, 1)) * self._rng.uniform(0.93, 1.07, (9, 11, 3))
        tiles[7:, :3] = 50, 110, 60  # a green mat
        room = cv2.resize(tiles.astype(np.float32), (WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST)
        self._room = cv2.GaussianBlur(room, (0, 0), 1.0) * (0.3 if self._leds else 1.0)
        self._backgrounds = [self._with_noise(self._room) for _ in range(_BACKGROUNDS)]
        self._shots = 0

    def is_running(self, time: float) -> bool:
        return self.flight.is_running(self._camera, time)

    def shot(self, time: float) -> Shot:
        self._shots += 1
        image = self._backgrounds[self._shots % _BACKGROUNDS].copy()
        now, later = self.flight.spheres(self._camera, time), self.flight.spheres(self._camera, time + _EXPOSURE / 2)
        ahead = later.pixels[np.abs(now.pixels[:, None] - later.pixels).argmin(axis=1)] if len(later.pixels) else now[0]
        smears = np.where(np.abs(ahead - now.pixels) < 5, ahead - now.pixels, 0)
        left, right = self.flight.pillar(self._camera, time)
        margins = now.radii + np.abs(smears) + 4
        for pixel, margin in zip(now.pixels, margins, strict=True):
            # The patch starts at even coordinates, to keep the Bayer pattern.
            x0, x1, y0, y1 = (2 * int(max(c + s * margin, 0) / 2) for c in (pixel.real, pixel.imag) for s in (-1, 1))
            patch = self._room[y0 : y1 + 2, x0 : x1 + 2].copy()
            if not patch.size:
                continue
            grid = x0 + np.arange(patch.shape[1]) + 1j * (y0 + np.arange(patch.shape[0])[:, None])
            for i in np.flatnonzero(np.abs(now.pixels - pixel) < 1.5 * (margins + margin)):
                distances = np.abs(grid - now.pixels[i] - smears[i] * np.array([-2 / 3, 0, 2 / 3])[:, None, None])
                cover = (1 - np.tanh((distances - now.radii[i]) * (0.85 / _BLUR))).mean(axis=0) / 2
                cover *= (grid.real < left) | (grid.real > right)
                shade = 1 - 0.25 * np.minimum(distances[1] / now.radii[i], 1) ** 2
                colour = 1.3 * NOMINAL[Colour.WHITE] if self._leds else 0.9 * NOMINAL[now.colours[i]]
                patch += cover[..., None] * (now.brightness[i] * shade[..., None] * colour - patch)
            image[y0 : y1 + 2, x0 : x1 + 2] = self._with_noise(patch)
        pose = self.flight.pose(time)
        truth = (*pose[:, 3], np.arctan2(pose[1, 0], pose[0, 0]), *quaternion_of(pose), time)
        return Shot(assemble(image, self._encoding), np.array([truth], TRUTH))

    def _with_noise(self, rgb: Floats) -> Floats:
        return encode_part(rgb + _NOISE * self._rng.standard_normal(rgb.shape, np.float32), self._encoding)


def flight_pair() -> dict[str, FlightScene]:
    flight = Flight()
    return {"left": FlightScene(flight, 0), "right": FlightScene(flight, 1)}
