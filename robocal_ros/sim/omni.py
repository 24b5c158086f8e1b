"""A robot with a mirror on a field, with struts, other robots, a ball, litter and a hall around it."""

import math
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Floats
from robocal_ros.files.documents import read_field
from robocal_ros.geometry.field import Field
from robocal_ros.imaging.frame import Frame
from robocal_ros.kernels import kernel
from robocal_ros.sim.omni_mirror import MirrorRig
from robocal_ros.sim.scene import Shot

# The first row is the robot, the second is the ball, and the rest are other robots.
TRUTH = np.dtype([(name, np.float32) for name in ("x", "y", "z", "yaw")])

# The scene
FIELD = "msl_12x8"
START = (2.5, -1.0, 0.5)  # The robot's x and y in metres, and its yaw in radians.
BALL_RADIUS = 0.11  # Metres: a football.
ROBOT_RADIUS = 0.24  # Metres. Other robots are black cylinders of about the league's size.
_ROBOT_HEIGHT = 0.7  # Metres.
_STANDING = 6.0  # Seconds for which the robot waits at `START` before each lap, to be calibrated.
_LAP = 20.0  # Seconds.

# Drawing
_TEXEL = 0.01  # Metres for each cell of the floor's texture, which is well below a line's width.
_SURROUND = 1.0  # Metres of carpet beyond the field's outline.
_RIM = 1.14  # The mirror's radius, over the radius at which it shows the horizon.
_BODY = 0.3  # Metres: the radius of the floor that the robot's own body hides.
# Pixels from a pixel's centre, at which rays are cast. No two share a row or a column, which smooths edges best.
_SAMPLES = np.column_stack([np.arange(5) - 2, (2 * np.arange(5) + 1) % 5 - 2]) / 5


@dataclass(frozen=True)
class OmniVenue:
    """Colours are BGR. `blur` is in pixels and `noise` in grey levels; `litter` counts sheets of paper."""

    carpet: tuple[float, float, float] = (60, 125, 45)
    ball: tuple[float, float, float] = (20, 120, 250)
    light: float = 1.0
    blur: float = 0.6
    noise: float = 2.5
    litter: int = 6
    seed: int = 0


class OmniScene:
    def __init__(
        self, rig: MirrorRig | None = None, field: Field | None = None, venue: OmniVenue | None = None
    ) -> None:
        self.rig, self.field, self.venue = rig or MirrorRig(), field or read_field(FIELD), venue or OmniVenue()
        self._rng = np.random.default_rng(self.venue.seed)
        width, height = self.rig.size
        v, u = np.mgrid[: height + 1, : width + 1]
        origins, directions, out = self.rig.rays(np.column_stack([u.ravel(), v.ravel()]).astype(float))
        self._rays = np.hstack([origins, directions]).reshape(height + 1, width + 1, 6).astype(np.float32)
        bearing = np.arctan2(directions[:, 1], directions[:, 0])
        struts = np.abs(bearing % (math.tau / 3) - math.tau / 6) < 0.025
        body = np.hypot(*directions[:, :2].T) * self.rig.height < -_BODY * directions[:, 2]
        self._unblocked = (~(struts | body) & (out < _RIM)).reshape(u.shape)
        slope = self._rng.uniform(-0.15, 0.15, 2)
        shading = self.venue.light * (1 - 0.25 * np.minimum(out, _RIM) ** 2 + directions[:, :2] @ slope)
        self._shading = shading.reshape(u.shape).astype(np.float32)
        self._floor = _paint(self.field, self.venue, self._rng)
        self._hall = self._rng.uniform(20, 230, (12, 90, 1)) * self._rng.uniform(0.7, 1.1, (12, 90, 3))
        self._noise = self._rng.normal(0, self.venue.noise, (height + 64, width, 3)).astype(np.float32)

    def shot(self, time: float) -> Shot:
        phase = math.tau * max(time % (_STANDING + _LAP) - _STANDING, 0) / _LAP
        pose = np.add(START, [2 * (math.cos(phase) - 1), 1.5 * math.sin(phase), phase])
        ball, robots = np.array([1.0, -1.2]), np.array([[4.6, 0.6], [-3.0, -2.6], [0.5, 2.4]])
        rows = [
            (*pose[:2], 0, math.remainder(pose[2], math.tau)),
            (*ball, BALL_RADIUS, 0),
            *((*r, 0, 0) for r in robots),
        ]
        return Shot(Frame.from_array(self.render(pose, ball, robots), "bgr8"), np.array(rows, TRUTH))

    def render(self, pose: Floats, ball: Floats | None = None, robots: Floats | None = None) -> Bytes:
        """The bgr8 image from `pose`, with the ball's and the (n, 2) robots' positions on the field."""
        things = np.vstack([(1e3, 1e3) if ball is None else ball, np.empty((0, 2)) if robots is None else robots])
        colour = np.array(self.venue.ball, float)
        image = _trace(self._rays, self._unblocked, np.array(pose, float), self._floor, self._hall, things, colour)
        image = cv2.GaussianBlur(image * self._shading[:-1, :-1, None], (0, 0), self.venue.blur)
        image += self._noise[self._rng.integers(64) :][: len(image)]
        return np.clip(image + 0.5, 0, 255).astype(np.uint8)


def _paint(field: Field, venue: OmniVenue, rng: np.random.Generator) -> Bytes:
    """The floor's BGR texture: carpet, lines and litter."""
    size = np.array([field.length, field.width]) + 2 * _SURROUND
    columns, rows = (int(side) for side in np.rint(size / _TEXEL))
    x, y = (np.arange(columns) + 0.5 - columns / 2) * _TEXEL, (np.arange(rows) + 0.5 - rows / 2) * _TEXEL
    paint = np.zeros((rows, columns), np.uint8)
    widths = [*field.straight_lines()[:, 4], *field.circular_lines()[:, 5]]
    for curve, width in zip(field.polylines(0.1), widths, strict=True):
        straight = np.ptp(np.diff(curve, axis=0), axis=0).max() < 1e-9
        for start, end in pairwise(curve[[0, -1]] if straight else curve):
            low, high = np.minimum(start, end) - width, np.maximum(start, end) + width
            box = slice(*np.searchsorted(y, [low[1], high[1]])), slice(*np.searchsorted(x, [low[0], high[0]]))
            offsets, step = x[box[1]] + 1j * y[box[0], None] - complex(*start), complex(*(end - start))
            distance = np.abs(offsets - np.clip((offsets / step).real, 0, 1) * step)
            paint[box] = np.maximum(paint[box], 255 * np.clip((width / 2 - distance) / _TEXEL + 0.5, 0, 1))
    for spot in rng.uniform(0, [columns, rows], (venue.litter, 2)):
        sheet = cv2.boxPoints((tuple(spot), tuple(rng.uniform(5, 35, 2)), rng.uniform(0, 180)))
        cv2.fillConvexPoly(paint, sheet.astype(np.int32), 255)
    return np.linspace(venue.carpet, (235, 235, 235), 256).astype(np.uint8)[paint]


@kernel
def _trace(
    rays: Floats, unblocked: Floats, pose: Floats, floor: Bytes, hall: Floats, things: Floats, ball: Floats
) -> Floats:
    """The BGR image. `rays` holds each pixel's origin and direction in the robot's frame; `things[0]` is the ball."""
    image = np.full((rays.shape[0] - 1, rays.shape[1] - 1, 3), 18, np.float32)
    cos = math.cos(pose[2])
    sin = math.sin(pose[2])
    ray = np.empty(6)
    for v in range(image.shape[0]):
        for u in range(image.shape[1]):
            if not unblocked[v, u]:
                continue
            blue = green = red = 0.0
            for sample in range(len(_SAMPLES)):
                for k in range(6):
                    here = rays[v, u, k]
                    ray[k] = (
                        here
                        + _SAMPLES[sample, 0] * (rays[v, u + 1, k] - here)
                        + _SAMPLES[sample, 1] * (rays[v + 1, u, k] - here)
                    )
                origin = pose[0] + cos * ray[0] - sin * ray[1], pose[1] + sin * ray[0] + cos * ray[1], ray[2]
                direction = cos * ray[3] - sin * ray[4], sin * ray[3] + cos * ray[4], ray[5]
                b, g, r = _colour(origin, direction, floor, hall, things, ball)
                blue, green, red = blue + b, green + g, red + r
            count = len(_SAMPLES)
            image[v, u, 0], image[v, u, 1], image[v, u, 2] = blue / count, green / count, red / count
    return image


Triple = tuple[float, float, float]


@kernel
def _colour(origin: Triple, direction: Triple, floor: Bytes, hall: Floats, things: Floats, ball: Floats) -> Triple:
    """The colour of what a ray in the field's frame meets first: the ball, a robot, the floor or the hall."""
    (x, y, z), (dx, dy, dz) = origin, direction
    to_floor = -z / dz if dz < 0 else 1e9
    level = dx * dx + dy * dy
    nearest, thing = to_floor, -1
    for i in range(len(things)):
        tx, ty, tz = things[i, 0] - x, things[i, 1] - y, BALL_RADIUS - z
        discriminant = ROBOT_RADIUS**2 * level - (tx * dy - ty * dx) ** 2
        if i == 0:
            along = tx * dx + ty * dy + tz * dz
            if along > 0 and tx * tx + ty * ty + tz * tz - along * along < BALL_RADIUS**2:
                nearest, thing = along - BALL_RADIUS, 0
        elif discriminant > 0:
            along = (tx * dx + ty * dy - math.sqrt(discriminant)) / level
            if 0 < along < nearest and z + along * dz < _ROBOT_HEIGHT:
                nearest, thing = along, i
    if thing >= 0:
        return (ball[0], ball[1], ball[2]) if thing == 0 else (22.0, 20.0, 20.0)
    row, column = (y + to_floor * dy) / _TEXEL + floor.shape[0] / 2, (x + to_floor * dx) / _TEXEL + floor.shape[1] / 2
    if 0 <= row < floor.shape[0] and 0 <= column < floor.shape[1]:
        j, k = int(row), int(column)
        return float(floor[j, k, 0]), float(floor[j, k, 1]), float(floor[j, k, 2])
    j, k = int((dz + 1) * 14) % hall.shape[0], int((math.atan2(dy, dx) / math.tau + 1) * hall.shape[1]) % hall.shape[1]
    return hall[j, k, 0], hall[j, k, 1], hall[j, k, 2]
