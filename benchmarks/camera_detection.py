"""How often targets are found, how exactly and how fast, beside OpenCV's detectors as ROS's calibrator calls them."""

import time
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from benchmarks import DATA, Row, without_data
from robocal_ros.arrays import Bytes, Complexes
from robocal_ros.camera.targets.find import find_target
from robocal_ros.camera.targets.target import Target, parse_target
from robocal_ros.geometry.lens import Lens
from robocal_ros.sim.camera import BoardLook, BoardRenderer, RigidMotion, stereo_lenses, true_pixels, varied_poses

REAL = {
    "opencv_stereo": "chessboard:9x6:0.025",
    "fisheye_boofcv": "chessboard:4x6:1",
    "circles_sym": "circles:10x8:0.025",
    "circles_asym": "acircles:14x24:0.6:1.039",
}
BOARDS = {
    "chessboard:9x6:0.025": {},
    "circles:11x9:0.02": {"inverted": True, "marked": True},
    "acircles:4x11:0.02": {},
    "charuco:9x6:0.03:0.022:5X5_100": {},
}
FISHEYE = Lens(np.array([[300.0, 0, 500], [0, 300, 500], [0, 0, 1]]), np.array([-0.02, *[0] * 7]), True)
CAMERAS = {
    "640x480": (stereo_lenses(640, 480)[0], 640, 480, {}),
    "640x480, blur 2 px, noise 8": (stereo_lenses(640, 480)[0], 640, 480, {"blur": 2.0, "noise": 8.0}),
    "1920x1200": (stereo_lenses(1920, 1200)[0], 1920, 1200, {}),
    "fisheye": (FISHEYE, 1000, 1000, {}),
}
Finder = Callable[[Bytes, Target], Complexes | None]


def _ours(grey: Bytes, target: Target) -> Complexes | None:
    sighting = find_target(grey, target)
    return sighting.pixels if sighting else None


def _opencv(grey: Bytes, target: Target) -> Complexes | None:
    """Chessboards and circles are sought at about 640x480; corners are then refined at full size."""
    size, scale = (target.columns, target.rows), max(np.sqrt(grey.size / (640 * 480)), 1)
    if target.kind == "charuco":
        points = _opencv_charuco(grey, target)
        return points.reshape(-1, 2) @ (1, 1j) if points is not None and len(points) >= 6 else None
    small = cv2.resize(grey, None, fx=1 / scale, fy=1 / scale)
    if target.has_circles:
        layout = cv2.CALIB_CB_ASYMMETRIC_GRID if target.kind == "acircles" else cv2.CALIB_CB_SYMMETRIC_GRID
        found, points = cv2.findCirclesGrid(small, size, flags=layout)
    else:
        flags = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_FAST_CHECK
        found, points = cv2.findChessboardCorners(small, size, flags=flags)
    if not found:
        return None
    points = ((points + 0.5) * scale - 0.5).astype(np.float32)
    if not target.has_circles:  # with a well-set window, which ROS's own is not
        until = cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 0.01
        points = cv2.cornerSubPix(grey, points, (5, 5), (-1, -1), until)
    return points.reshape(-1, 2) @ (1, 1j)


def _opencv_charuco(grey: Bytes, target: Target):
    codes = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{target.dictionary}"))
    if hasattr(cv2.aruco, "CharucoDetector"):
        board = cv2.aruco.CharucoBoard((target.columns, target.rows), target.pitch, target.marker, codes)
        board.setLegacyPattern(target.legacy)
        return cv2.aruco.CharucoDetector(board).detectBoard(grey)[0]
    board = cv2.aruco.CharucoBoard_create(target.columns, target.rows, target.pitch, target.marker, codes)
    corners, ids, _ = cv2.aruco.detectMarkers(grey, codes)
    return None if ids is None else cv2.aruco.interpolateCornersCharuco(corners, ids, grey, board)[1]


def _timed(finder: Finder, images: list[Bytes], target: Target) -> tuple[list[Complexes | None], list[float]]:
    """The results, and the milliseconds of processor time for each."""
    finder(images[0], target)
    results, times = [], []
    for image in images:
        start = time.process_time()
        results.append(finder(image, target))
        times.append(1000 * (time.process_time() - start))
    return results, times


def _summary(finder: Finder, images: list[Bytes], target: Target, truths: list[Complexes] | None = None) -> str:
    results, times = _timed(finder, images, target)
    found = [n for n, pixels in enumerate(results) if pixels is not None]
    text = f"{len(found)} of {len(images)}, {np.median(times):.1f} ms"
    if not (truths and found):
        return text
    gaps = [results[n][:, None] - truths[n] for n in found]  # to the nearest true point, whatever the order
    errors = np.concatenate([gap[np.arange(len(gap)), np.abs(gap).argmin(axis=1)] for gap in gaps])
    return f"{text}, RMS {np.sqrt(np.mean(np.abs(errors) ** 2)):.3f} px, bias {abs(errors.mean()):.3f} px"


def _without_targets() -> dict[str, list[Bytes]]:
    noise = np.random.default_rng(0).integers(0, 256, (1080, 1920), np.uint8)
    photos = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(DATA.glob("o*/*.*g"))]
    return {
        "noise": [noise, *(cv2.equalizeHist(cv2.GaussianBlur(noise, (0, 0), blur)) for blur in (0.7, 1.2, 2, 4))],
        "photographs": [cv2.resize(photo, (1920, 1080), interpolation=cv2.INTER_AREA) for photo in photos],
    }


def measure() -> Iterator[Row]:
    for name, text in REAL.items():
        images = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(DATA.glob(f"camera/{name}/*"))]
        results = [_summary(each, images, parse_target(text)) for each in (_ours, _opencv) if images]
        yield Row(f"targets in {name}", *results) if images else without_data(f"targets in {name}")
    empty = _without_targets()
    for text, options in BOARDS.items():
        target = parse_target(text)
        for name, (lens, width, height, look) in CAMERAS.items():
            poses = varied_poses(target, [(lens, RigidMotion(np.eye(3), np.zeros(3)))], width, height)[::2]
            renderer = BoardRenderer(target, lens, width, height, BoardLook(**options, **look))
            images = [renderer.render([pose], seed) for seed, pose in enumerate(poses)]
            truths = [true_pixels(target.points, lens, pose) for pose in poses]
            dark = [~image for image in images] if options.get("inverted") else images  # OpenCV seeks dark circles
            ours, theirs = _summary(_ours, images, target, truths), _summary(_opencv, dark, target, truths)
            yield Row(f"simulated {target.kind}, {name}", ours, theirs)
        for name, images in empty.items():
            what = f"slowest to give up on {target.kind}, 1920x1080 {name}"
            yield Row(what, f"{max(_timed(_ours, images, target)[1]):.0f} ms") if images else without_data(what)
