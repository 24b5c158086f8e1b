"""The calibration of one camera and of a pair, through every interface."""

from collections.abc import Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path

from benchmarks import Row
from benchmarks.interfaces import SEED, Feature, Nodes, images, rows_of
from robocal_ros.files.pictures import write_picture
from robocal_ros.sim.camera import TARGET, CameraScene


def pictures(sides: tuple[str, ...], folder: Path, views: int) -> int:
    (folder / "target").write_text(TARGET)
    for side in sides:
        scenes = (CameraScene(side, seed=seed) for seed in count(SEED))
        shots = (scene.shot(stop * scene.period + 0.1) for scene in scenes for stop in range(len(scene.stops)))
        for index, shot in enumerate(islice(shots, views)):
            write_picture(folder / f"cameras/{side}/{index:03}.png", shot.frame.pixels)
    return 1


def calibrating(timed):
    from pathlib import Path

    from robocal_ros.camera.calibration.calibrate import calibrate
    from robocal_ros.camera.capture.gather import gather
    from robocal_ros.camera.settings import CameraCalibrationSettings
    from robocal_ros.camera.targets.target import parse_target
    from robocal_ros.files.sources import read_lazy_frames

    def work():
        target = parse_target(Path("target").read_text())
        found = gather(zip(*map(read_lazy_frames, sorted(Path("cameras").iterdir())), strict=True), target)
        return calibrate(found.views, target, found.sizes, CameraCalibrationSettings())

    timed(work)


def with_opencv(timed):
    from pathlib import Path

    import cv2
    import numpy as np

    _, counts, pitch = Path("target").read_text().split(":")
    grid = tuple(map(int, counts.split("x")))
    board = np.float32([(x, y, 0) for y in range(grid[1]) for x in range(grid[0])]) * float(pitch)

    def corners(path):
        grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        found, points = cv2.findChessboardCorners(grey, grid)
        return cv2.cornerSubPix(grey, points, (5, 5), (-1, -1), (3, 30, 0.01)) if found else None

    def work():
        views = zip(*(map(corners, sorted(own.iterdir())) for own in sorted(Path("cameras").iterdir())), strict=True)
        cameras = list(zip(*(view for view in views if all(points is not None for points in view)), strict=True))
        boards = [board] * len(cameras[0])
        lenses = [cv2.calibrateCamera(boards, seen, (640, 480), None, None)[1:3] for seen in cameras]
        if len(cameras) == 2:
            cv2.stereoCalibrate(boards, *cameras, *lenses[0], *lenses[1], (640, 480))

    timed(work)


def _images(folder: Path) -> dict[str, list]:
    return {f"{own.name}/image_raw".removeprefix("mono/"): images(own) for own in (folder / "cameras").iterdir()}


def _feature(name: str, sides: tuple[str, ...]) -> Feature:
    parameters = {"target": TARGET, "stereo": len(sides) > 1, "calibration_file": "node.yaml"}
    return Feature(
        f"camera {name}",
        {"13 views of 640x480": 13, "130 views": 130},
        partial(pictures, sides),
        "calibration",
        calibrating,
        f"camera {name} {' '.join(f'cameras/{side}' for side in sides)} --target {TARGET} --out out.yaml",
        Nodes({"camera_calibrator": parameters}, _images, "camera_calibrator/calibrate", first_view="1 views;"),
        with_opencv,
        "an OpenCV script, with one model and no proof or report",
    )


def measure() -> Iterator[Row]:
    return rows_of(_feature("calibrate", ("mono",)), _feature("stereo", ("left", "right")))
