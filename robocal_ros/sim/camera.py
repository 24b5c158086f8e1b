"""A calibration target seen through any lens, and someone who shows it to one camera or to a stereo pair."""

from typing import Literal, NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from robocal_ros.arrays import Bytes, Complexes, Floats
from robocal_ros.camera.targets.artwork import DIAMETER, artwork_of, paint
from robocal_ros.camera.targets.target import Target, parse_target
from robocal_ros.geometry.lens import Lens, pack, project_points, unproject_pixels
from robocal_ros.imaging.frame import Frame
from robocal_ros.kernels import kernel
from robocal_ros.sim.scene import Shot

TARGET = "chessboard:9x6:0.025"
BASELINE = 0.06  # Metres, as in a small stereo camera.
TRUTH = np.dtype([(name, "f4") for name in ("x", "y", "z", "roll", "pitch", "yaw")])

# The board's motion
_PAUSE = 0.8  # Seconds in each pose: long enough for a calibrator to see that the board is still.
_MOVE = 0.5  # Seconds from one pose to the next.
_EXPOSURE = 0.02  # Seconds, as indoors. It blurs a moving board.
_INSTANTS = 3  # Pictures that are averaged to give that blur.

# The poses in which it rests
_AIMS = 0j, 1 + 0j, 1 + 1j, 1j, -1 + 1j, -1 + 0j, -1 - 1j, -1j, 1 - 1j  # u + iv: 0 is the image's centre, 1 its edge.
_BOARD_SIZES = 0.42, 0.6, 0.33  # The board's diagonal over the image's. It visits every aim at each size.
_TILTS = 0.25, 0.7  # Radians, least and most. A board that faces the camera does not show the focal length.
_CLEARANCE = 0.02  # Of the image's height. The board's points stay this far inside the image, so that all are found.


class RigidMotion(NamedTuple):
    """Takes a point p to `rotation @ p + translation` in a camera's optical frame, in metres."""

    rotation: Floats
    translation: Floats


class BoardLook(NamedTuple):
    blur: float = 0.7
    """Pixels: the standard deviation of a Gaussian."""
    noise: float = 1.5
    """Grey levels, as are the next three."""
    black: float = 30.0
    white: float = 220.0
    background: float = 110.0
    inverted: bool = False
    marked: bool = False
    diameter: float = DIAMETER
    """These three are as in `artwork_of`."""


class BoardRenderer:
    """Draws a board. It computes the rays of one camera once, for many pictures."""

    def __init__(self, target: Target, lens: Lens, width: int, height: int, look: BoardLook | None = None) -> None:
        self._look = look = look or BoardLook()
        self._artwork = artwork_of(target, look.inverted, look.marked, look.diameter)
        v, u = np.mgrid[: height + 1, : width + 1] - 0.5
        self._directions = unproject_pixels(pack(lens), (u + 1j * v).ravel()).reshape(*u.shape, 3)
        self._background = np.full((height, width), look.background, np.float32)

    def render(self, poses: list[RigidMotion], seed: int = 0) -> Bytes:
        """A (height, width) grey image. With several poses, their pictures are averaged into motion blur."""
        look = self._look
        image = np.zeros_like(self._background)
        for rotation, translation in poses:
            places = _onto_board(self._directions, np.array(rotation, float, order="C"), -translation @ rotation)
            image += paint(self._artwork, places, self._background, look.black, look.white) / len(poses)
        if look.blur:
            image = cv2.GaussianBlur(image, (0, 0), look.blur)
        image += look.noise * np.random.default_rng(seed).standard_normal(image.shape, np.float32)
        return np.rint(image.clip(0, 255)).astype(np.uint8)


def true_pixels(points: Floats, lens: Lens, pose: RigidMotion) -> Complexes:
    """Where (n, 3) points of the board are in the image."""
    return project_points(pack(lens), points @ pose.rotation.T + pose.translation)


@kernel
def _onto_board(directions: Floats, rotation: Floats, eye: Floats) -> Complexes:
    """Where rays from `eye`, in the board's frame, meet its plane; NaN if they do not."""
    height, width, _ = directions.shape
    places = np.empty((height, width), np.complex128)
    r = rotation
    for v in range(height):
        for u in range(width):
            x, y, z = directions[v, u, 0], directions[v, u, 1], directions[v, u, 2]
            distance = -eye[2] / (r[0, 2] * x + r[1, 2] * y + r[2, 2] * z)
            along = complex(r[0, 0] * x + r[1, 0] * y + r[2, 0] * z, r[0, 1] * x + r[1, 1] * y + r[2, 1] * z)
            places[v, u] = complex(eye[0], eye[1]) + along * (distance if distance > 0 else np.nan)
    return places


def stereo_lenses(width: int, height: int) -> tuple[Lens, Lens]:
    """Two barrel lenses of one make, 63 degrees wide."""

    def lens(focal: float, u: float, v: float, distortion: list[float]) -> Lens:
        matrix = [[focal * width, 0, u * width], [0, focal * width, v * height], [0, 0, 1]]
        return Lens(np.array(matrix), np.array([*distortion, 0, 0, 0, 0]), False)

    left = lens(0.82, 0.507, 0.492, [-0.24, 0.08, 0.0008, -0.0005])
    return left, lens(0.828, 0.495, 0.511, [-0.25, 0.09, -0.0004, 0.0007])


def varied_poses(
    target: Target, cameras: list[tuple[Lens, RigidMotion]], width: int, height: int, seed: int = 0
) -> list[RigidMotion]:
    """Tilted poses that cover the first camera's image and show all of the target to every camera.

    Each camera is a lens, and the pose of the first camera's frame in its own.
    """
    rng = np.random.default_rng(seed)
    poses = []
    centre = target.points.mean(axis=0)
    middle = complex(width - 1, height - 1) / 2
    lens = cameras[0][0]
    diagonal = np.linalg.norm(np.ptp(target.points, axis=0))
    rims = [(0.5, 0.5, 0), (0.5, -0.5, 0), (-0.5, 0.5, 0), (-0.5, -0.5, 0)] if target.has_circles else [(0, 0, 0)]
    points = (target.points[:, None] + np.multiply(rims, target.pitch)).reshape(-1, 3)
    for size, aim in ((size, aim) for size in _BOARD_SIZES for aim in _AIMS):
        lean = rng.uniform(*_TILTS) * np.exp(2j * np.pi * rng.random())
        tilt = Rotation.from_rotvec([lean.real, lean.imag, 0]) * Rotation.from_rotvec([0, 0, rng.uniform(-0.3, 0.3)])
        distance = diagonal * lens.matrix[0, 0] / (size * 2 * abs(middle))
        # The board moves from the image's edge to its centre, and then away, until all of it is in view.
        for step in np.linspace(1, -1, 101):
            pixel = middle + complex(aim.real * middle.real, aim.imag * middle.imag) * max(step, 0)
            x, y, z = direction = unproject_pixels(pack(lens), np.array([pixel]))[0]
            if not np.isfinite(z):
                continue
            facing = Rotation.from_rotvec(np.array([-y, x, 0]) / np.sinc(np.arccos(z) / np.pi))
            rotation = (facing * tilt).as_matrix()
            pose = RigidMotion(rotation, direction * distance * (1 - min(step, 0)) - rotation @ centre)
            offsets = np.concatenate([true_pixels(points, each, _seen_from(at, pose)) for each, at in cameras]) - middle
            spare = np.minimum(middle.real - np.abs(offsets.real), middle.imag - np.abs(offsets.imag))
            if (spare > _CLEARANCE * height).all():
                poses.append(pose)
                break
    return poses


def _seen_from(camera: RigidMotion, board: RigidMotion) -> RigidMotion:
    return RigidMotion(camera.rotation @ board.rotation, camera.rotation @ board.translation + camera.translation)


class CameraScene:
    """The board rests in one pose after another. `left` and `right` scenes with the same seed show the same motion."""

    def __init__(
        self,
        side: Literal["mono", "left", "right"] = "mono",
        target: Target | None = None,
        width: int = 640,
        height: int = 480,
        look: BoardLook | None = None,
        seed: int = 0,
    ) -> None:
        self.target, self.width, self.height = target or parse_target(TARGET), width, height
        self.lenses = stereo_lenses(width, height)
        self.baseline = BASELINE
        turn = Rotation.from_rotvec([0.004, 0.03, -0.006]).as_matrix()
        self.right_from_left = RigidMotion(turn, turn @ np.array([-BASELINE, 0, 0]))
        cameras = list(zip(self.lenses, (RigidMotion(np.eye(3), np.zeros(3)), self.right_from_left), strict=True))
        self.lens, self._camera = cameras[side == "right"]
        self.stops = varied_poses(self.target, cameras[:1] if side == "mono" else cameras, width, height, seed)
        """The resting poses in the left or only camera's frame. Stop n begins at n * `period` seconds."""
        self.period = _PAUSE + _MOVE
        self._renderer = BoardRenderer(self.target, self.lens, width, height, look)
        self._seed = 2 * seed + (side == "right")

    def pose(self, time: float) -> RigidMotion:
        """The board in this camera's frame."""
        stop, since = divmod(time, self.period)
        rotations, translations = zip(*(self.stops[int(stop + n) % len(self.stops)] for n in (0, 1)), strict=True)
        share = (1 - np.cos(np.pi * max(since - _PAUSE, 0) / _MOVE)) / 2
        rotation = Slerp([0, 1], Rotation.from_matrix(rotations))(share).as_matrix()
        return _seen_from(self._camera, RigidMotion(rotation, translations[0] * (1 - share) + translations[1] * share))

    def shot(self, time: float) -> Shot:
        """Its truth is one row: the board's pose in this camera's frame."""
        pose = self.pose(time)
        moving = time % self.period > _PAUSE
        poses = [self.pose(time + _EXPOSURE * t) for t in np.linspace(-0.5, 0.5, _INSTANTS)] if moving else [pose]
        image = self._renderer.render(poses, abs(hash((self._seed, time))))
        truth = (*pose.translation, *Rotation.from_matrix(pose.rotation).as_euler("xyz"))
        return Shot(Frame.from_array(image, "mono8"), np.array([truth], TRUTH))


def camera_pair() -> dict[str, CameraScene]:
    return {"left": CameraScene("left"), "right": CameraScene("right")}
