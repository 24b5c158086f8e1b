"""Real data sets and random simulated cameras, for the benchmarks and tests of camera calibration."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from robocal_ros.arrays import Floats
from robocal_ros.camera.calibration.initial_guess import initial_bundle
from robocal_ros.camera.targets.find import find_target
from robocal_ros.camera.targets.target import BoardPoints, Sighting, Target, parse_target
from robocal_ros.files.sources import read_frames
from robocal_ros.geometry.adjustment import FreeParameters
from robocal_ros.geometry.bundle import Observations
from robocal_ros.geometry.fit import BundleFit
from robocal_ros.geometry.lens import CX, CY, FISHEYE, FX, FY, project_points, unproject_pixels
from robocal_ros.geometry.lens_models import LensModel, ideal_lens
from robocal_ros.geometry.rigid import IDENTITY, apply
from robocal_ros.imaging.decode import to_grey

CHESSBOARD = parse_target("chessboard:9x6:0.03")
# The target that each set of real images shows.
REAL = {
    "opencv_stereo/left*": "chessboard:9x6:0.025",
    "opencv_stereo/right*": "chessboard:9x6:0.025",
    "circles_sym": "circles:10x8:0.025",
    "circles_asym": "acircles:14x24:0.6:1.039",
    "fisheye_boofcv": "chessboard:4x6:1",
}
# The range of focal lengths, in image diagonals, of each kind of lens.
KINDS = {"normal": (0.6, 1.3), "long": (2.0, 5.0), "action": (0.38, 0.5), "fisheye": (0.22, 0.33)}


class CameraCase(NamedTuple):
    views: list[list[Sighting | None]]
    board: Target | BoardPoints
    size: tuple[int, int]


def real_case(data: Path, name: str) -> CameraCase:
    target = parse_target(REAL[name])
    greys = [to_grey(frame) for _, frame in read_frames(data / "camera" / name)]
    return CameraCase([[find_target(grey, target)] for grey in greys], target, greys[0].shape[::-1])


def zhang_case(data: Path) -> CameraCase:
    folder = data / "camera" / "zhang1998"
    points = np.pad(np.loadtxt(folder / "Model.txt").reshape(-1, 2), ((0, 0), (0, 1)))
    ids = np.arange(len(points))
    views: list[list[Sighting | None]] = [
        [Sighting(ids, np.loadtxt(path).ravel().view(complex))] for path in sorted(folder.glob("data*.txt"))
    ]
    return CameraCase(views, BoardPoints(points), (640, 480))


def random_lens(kind: str, rng: np.random.Generator) -> tuple[Floats, tuple[int, int]]:
    size = [(640, 480), (1280, 720), (1920, 1200)][rng.integers(3)]
    lens = ideal_lens(rng.uniform(*KINDS[kind]) * math.hypot(*size), size, kind in ("action", "fisheye"))
    lens[FY] *= rng.normal(1, 0.002)
    lens[[CX, CY]] += rng.normal(0, 0.01 * math.hypot(*size), 2)
    if lens[FISHEYE]:
        lens[:2] = rng.normal((0.05 * (kind == "action"), 0), (0.02, 0.002))
    else:
        lens[:5] = rng.uniform(-0.3, 0.1), rng.uniform(0.05, 0.12), *rng.normal(0, (1e-3, 1e-3, 0.01))
    return lens, size


def random_views(
    lens: Floats,
    size: tuple[int, int],
    rng: np.random.Generator,
    count: int = 12,
    noise: float = 0.1,
    points: Floats = CHESSBOARD.points,
    tilt: float = 0.35,
    cameras: tuple[Floats, ...] = (IDENTITY,),
) -> list[list[Sighting | None]]:
    """Views of a board's `points` all over the first camera's image. All `cameras` share the lens and see them all."""
    views: list[list[Sighting | None]] = []
    centred = points - points.mean(axis=0)
    while len(views) < count:
        sight = unproject_pixels(lens, np.array([complex(*rng.uniform(0.15, 0.85, 2) * size)]))[0]
        if not sight[2] > 0.1:
            continue
        facing = Rotation.align_vectors([sight if tilt else (0, 0, 1)], [(0, 0, 1)])[0]
        turn = facing * Rotation.from_rotvec(rng.normal(0, (tilt, tilt, 0.5)))
        placed = turn.apply(centred) + sight * lens[FX] * np.ptp(points) / size[0] / rng.uniform(0.3, 0.6)
        pixels = np.array([project_points(lens, apply(camera, placed)) for camera in cameras])
        flat = pixels.view(float).reshape(-1, 2)
        if turn.apply([0, 0, 1]) @ sight > 0.5 and ((flat > 0) & (flat < size)).all():
            flat += rng.normal(0, noise, flat.shape)
            views.append([Sighting(np.arange(len(points)), row) for row in pixels])
    return views


def solve(seen: Observations, points: Floats, size: tuple[int, int], model: LensModel) -> BundleFit:
    """Plain least squares in one model, with no given guess, as cv2.calibrateCamera does it."""
    return BundleFit(initial_bundle(seen, points, size, model.fisheye), seen, FreeParameters((model,))).solved()
