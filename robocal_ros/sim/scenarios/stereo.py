"""Sample tables and random simulated rooms, for the benchmarks and tests of rig calibration."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from robocal_ros.arrays import Complexes, Floats
from robocal_ros.camera.targets.target import Sighting, Target, parse_target
from robocal_ros.geometry.lens import project_points
from robocal_ros.geometry.rigid import align, apply, invert
from robocal_ros.sim.scenarios.camera import random_lens
from robocal_ros.stereo.rig import Rig, RigCamera

BOARD = parse_target("chessboard:8x6:0.06")
HEIGHTS = np.repeat([0.7, 1.4], [9, 3])  # Metres. Of level boards: nine lie on a table, and three are raised.
_DISTANCES = {"normal": 3.0, "long": 9.0, "action": 2.0, "fisheye": 1.5}  # Metres, at which each lens sees the volume.
_MIDDLE = np.array([0, 0, 1.0])  # Metres: the centre of the volume.
_HALF_SIZE = np.array([1, 1, 0.6])  # Metres.


class Room(NamedTuple):
    lenses: Floats
    sizes: list[tuple[int, int]]
    camera_from_world: Floats
    rng: np.random.Generator

    def pixels(self, points: Floats, noise: float = 0.15) -> Complexes:
        """(n, cameras); NaN outside an image."""
        poses = zip(self.lenses, self.camera_from_world, strict=True)
        pixels = np.column_stack([project_points(lens, apply(pose, points)) for lens, pose in poses])
        pixels += self.rng.normal(0, noise, (len(points), 2 * len(self.lenses))).view(complex)
        width, height = np.array(self.sizes).T
        inside = (pixels.real > 0) & (pixels.real < width) & (pixels.imag > 0) & (pixels.imag < height)
        return np.where(inside, pixels, np.nan)

    def samples(self, count: int) -> tuple[Complexes, Floats]:
        """(count, cameras) pixels and (count, 3) random points of the volume that all cameras see."""
        points = _MIDDLE + _HALF_SIZE * self.rng.uniform(-1, 1, (10 * count + 100, 3))
        pixels = self.pixels(points)
        seen = np.isfinite(pixels).all(axis=1)
        return pixels[seen][:count], points[seen][:count]

    def true_rig(self) -> Rig:
        return Rig(cameras=tuple(map(RigCamera.of, self.lenses, self.camera_from_world, self.sizes)))

    def errors(self, rig: Rig) -> Floats:
        """Metres, at random points. A rig without an origin is first aligned with the truth."""
        pixels, points = self.samples(500)
        found = rig.locate(pixels).positions
        return np.linalg.norm((found if rig.has_origin else apply(align(found, points), found)) - points, axis=1)

    def board_view(self, board: Target, turn: Rotation, corner: Floats) -> list[Sighting | None]:
        """What each camera sees of the board. A symmetric board's corners come in a random one of their orders."""
        pixels = self.pixels(turn.apply(board.points) + corner, 0.08)
        ids = np.arange(len(board.points))
        orders = [board.symmetries[self.rng.integers(len(board.symmetries))] for _ in self.lenses]
        return [
            Sighting(ids, own[o]) if np.isfinite(own).all() else None for own, o in zip(pixels.T, orders, strict=True)
        ]

    def level_views(self, board: Target, heights: Floats) -> list[list[Sighting | None]]:
        views: list[list[Sighting | None]] = []
        while len(views) < len(heights):
            turn = Rotation.from_euler("xz", (np.pi, self.rng.uniform(-3, 3)))
            view = self.board_view(board, turn, np.array([*self.rng.uniform(-0.9, 0.9, 2), heights[len(views)]]))
            views += [view] * all(view)
        return views

    def held_views(self, board: Target, count: int) -> list[list[Sighting | None]]:
        places = _MIDDLE + _HALF_SIZE * self.rng.uniform(-0.8, 0.8, (count, 3))
        facing = Rotation.from_euler("x", -2.4) * Rotation.from_rotvec(self.rng.normal(0, 0.3, (count, 3)))
        return [self.board_view(board, turn, place) for turn, place in zip(facing, places, strict=True)]


def random_room(seed: int, cameras: int = 2, kind: str = "normal") -> Room:
    """Cameras of one kind on an arc, looking down at the middle of the volume."""
    rng = np.random.default_rng(seed)
    lenses, sizes = zip(*(random_lens(kind, rng) for _ in range(cameras)), strict=True)
    poses = []
    for bearing in np.linspace(-1, 1, cameras) * rng.uniform(0.25, 0.35) * cameras:
        back = Rotation.from_euler("xz", (-rng.uniform(0.4, 0.8), bearing)).apply((0, -1, 0))
        right = np.cross((0, 0, 1), back) / np.hypot(*back[:2])
        poses.append(invert(np.column_stack([right, np.cross(right, back), -back, _MIDDLE + _DISTANCES[kind] * back])))
    return Room(np.array(lenses), list(sizes), np.array(poses), rng)


def wand_at(times: Floats, length: float) -> Floats:
    """(times, 2, 3): the ends of a wand that is swept through the volume at about 1 m/s."""
    middle = _MIDDLE + 0.8 * _HALF_SIZE * np.sin(times[:, None] * (1.1, 0.73, 1.7) + (0, 1, 2))
    along = Rotation.from_euler("yz", times[:, None] * (1.3, 0.8)).apply((length / 2, 0, 0))
    return np.stack([middle - along, middle + along], axis=1)


def waved(room: Room, length: float = 0.5, moments: int = 600) -> Complexes:
    """(moments, 2, cameras) pixels of a waved wand, with the ends in any order."""
    ends = room.pixels(wand_at(np.linspace(0, 40, moments), length).reshape(-1, 3)).reshape(moments, 2, -1)
    ends = np.where(room.rng.random((moments, 1, len(room.lenses))) < 0.5, ends, ends[:, ::-1])
    return np.where(np.isfinite(ends).all(axis=1, keepdims=True), ends, np.nan)
