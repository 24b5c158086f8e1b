"""The solver beside cv2.calibrateCamera, and the command on videos of two lengths."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks import BIN, Row, median_seconds, megabytes
from robocal_ros.camera.calibration.calibrate import calibrate, observations
from robocal_ros.camera.settings import CameraCalibrationSettings
from robocal_ros.geometry.lens_models import MODELS
from robocal_ros.sim.camera import TARGET, CameraScene
from robocal_ros.sim.scenarios.camera import CHESSBOARD, random_lens, random_views, solve


def solver(count: int) -> Iterator[Row]:
    rng = np.random.default_rng(count)
    lens, size = random_lens("normal", rng)
    views = random_views(lens, size, rng, count, 0.15)
    boards = [CHESSBOARD.points.astype(np.float32)] * count
    pixels = [view[0].pixels.astype(np.complex64).view(np.float32).reshape(-1, 2) for view in views]

    def one_model() -> None:
        solve(
            observations([view[0] for view in views], CHESSBOARD.points)[0], CHESSBOARD.points, size, MODELS["pinhole"]
        )

    ours = median_seconds(one_model, 9)
    theirs = median_seconds(partial(cv2.calibrateCamera, boards, pixels, size, None, None), 9 if count < 500 else 3)
    yield Row(
        f"one model, {count} views",
        f"{1e3 * ours:.1f} ms, {theirs / ours:.1f} times as fast",
        f"cv2.calibrateCamera {cv2.__version__}: {1e3 * theirs:.1f} ms",
    )
    whole = median_seconds(partial(calibrate, views, CHESSBOARD, [size], CameraCalibrationSettings()), 3)
    yield Row(f"the default, with all its choices and proofs, {count} views", f"{whole:.2f} s")


def command(what: str, source: Path) -> Row:
    arguments = ["camera", "calibrate", source, "--target", TARGET, "--out", source.parent / "camera.yaml"]
    began, peak = time.perf_counter(), 0.0
    process = subprocess.Popen([BIN / "robocal", *arguments], stdout=subprocess.DEVNULL)
    while process.poll() is None:  # the usage that `wait4` reports would include this process's own peak
        with suppress(IndexError):  # it has just ended
            peak = megabytes(process.pid, "VmHWM")
        time.sleep(0.02)
    assert process.returncode == 0
    return Row(f"the command, {what}", f"{time.perf_counter() - began:.1f} s, {peak:.0f} MB")


def measure() -> Iterator[Row]:
    for count in (13, 130, 1300):
        yield from solver(count)
    scene = CameraScene(width=1280, height=720)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        frames = [scene.shot(index / 8).frame.pixels for index in range(200)]
        for laps in (1, 10):
            video = cv2.VideoWriter(str(folder / "video.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 30, (1280, 720), False)
            for frame in frames * laps:
                video.write(frame)
            video.release()
            yield command(f"a video of {laps * len(frames)} frames of 1280x720", folder / "video.avi")
