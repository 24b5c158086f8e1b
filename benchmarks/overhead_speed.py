"""From a frame to field poses on one core, against one demosaic of the same size in the same run.

ssl-vision takes 3.0 to 3.4 demosaics for this job, so that ratio stands in for it on any machine.
"""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

from benchmarks import BIN, DATA, Row, median_seconds, without_data
from robocal_ros.files.camera_file import write_camera
from robocal_ros.files.pictures import write_picture
from robocal_ros.imaging.frame import Frame
from robocal_ros.overhead.localizer import Localizer
from robocal_ros.overhead.segmenter import Segmenter
from robocal_ros.overhead.settings import LocalizerSettings
from robocal_ros.overhead.warm_up import warm_up
from robocal_ros.sim.overhead import FIELD, OverheadScene, hanging_camera
from robocal_ros.sim.scenarios.venues import alter, real_shots, rendered_shots

SSL_VISION = {780: 3.4, 1280: 3.1, 2448: 3.0}
CASES = [
    (2448, 2048, 0.0041, 22, "bayer_rggb8"),
    (1280, 1024, 0.0041, 12, "bayer_rggb8"),
    (780, 580, 0.0041, 6, "bayer_rggb8"),
    (2448, 2048, 0.0055, 22, "bayer_rggb8"),
    (2448, 2048, 0.0041, 22, "bayer_rggb16"),
    (2448, 2048, 0.0041, 22, "bgr8"),
    (2448, 2048, 0.0041, 22, "yuyv"),
    (1920, 1080, 0.002, 6, "yuyv"),
]


def _demosaic_seconds(frames: list[Frame]) -> float:
    mosaics = cycle([frame.data[: frame.width * frame.height].reshape(frame.height, -1) for frame in frames])
    return median_seconds(lambda: cv2.cvtColor(next(mosaics), cv2.COLOR_BayerBG2BGR), 60)


def _library(what: str, frames: list[Frame], camera_file: str = "") -> Row:
    segmenter, localizer = Segmenter(), Localizer(LocalizerSettings(camera_file=camera_file, field=FIELD))
    coming = cycle(frames)

    def work() -> int:
        frame = next(coming)
        return len(localizer.locate(segmenter.segment(frame), frame.width, frame.height))

    first = median_seconds(work, 1)
    ours, theirs = np.median([(median_seconds(work, 60), _demosaic_seconds(frames)) for _ in range(7)], axis=0)
    peer = SSL_VISION.get(frames[0].width) if frames[0].encoding == "bayer_rggb8" else None
    result = f"{1e3 * ours:.2f} ms = {ours / theirs:.2f} demosaics, {work()} found; learning {first:.2f} s"
    return Row(what, result, f"ssl-vision: {peer} demosaics, {peer * theirs / ours:.1f} times as long" if peer else "")


def _command(frames: list[Frame], camera_file: Path) -> Row:
    folder = camera_file.parent / "frames"
    for index, frame in enumerate(frames):
        write_picture(folder / f"{index}.pgm", frame.pixels)

    def seconds(repeat: int) -> float:
        options = ["--bayer", "rggb", "--camera", camera_file, "--field", FIELD, "--json", "--repeat", str(repeat)]
        start = time.perf_counter()
        subprocess.run([BIN / "robocal", "overhead", "detect", folder, *options], check=True, capture_output=True)
        return time.perf_counter() - start

    once = min(seconds(1), seconds(1))
    each = (seconds(1001) - once) / (1000 * len(frames))
    ratio = each / _demosaic_seconds(frames)
    result = f"{1e3 * each:.2f} ms = {ratio:.2f} demosaics, surveys included; {once:.1f} s for one pass"
    return Row(f"`robocal overhead detect --repeat` on {len(frames)} of those frames", result)


def measure() -> Iterator[Row]:
    warm_up()
    with tempfile.TemporaryDirectory() as folder:
        camera_file = Path(folder) / "camera.yaml"
        for case in CASES:
            width, height, size, robots, encoding = case
            scene = OverheadScene(hanging_camera(width, height, size), robots=robots, encoding=encoding, seed=7)
            frames = [scene.shot(time).frame for time in range(8)]
            write_camera(camera_file, scene.camera)
            yield _library(
                f"{width}x{height} {encoding}, {1e3 * size:g} mm a pixel, {robots} robots", frames, str(camera_file)
            )
            if case == CASES[0]:
                yield _command(frames, camera_file)
    if DATA.is_dir():
        frames = [shot.frame for shot in rendered_shots(DATA)]
        yield _library(
            "rendered 2448x2048 Bayer, 22 robots and clutter", frames, str(DATA / "rendered/ssl_camera.yaml")
        )
        real = [shot for name, shot in real_shots(DATA).items() if "cam0" in name]
        for scale in (1, 1280 / 780, 2448 / 780):
            frames = [alter(shot, scale=scale, encoding="bayer_rggb8").frame for shot in real]
            yield _library(f"real frames as {frames[0].width}x{frames[0].height} Bayer, 12 robots, 6 balls", frames)
    else:
        yield without_data("rendered and real frames")
