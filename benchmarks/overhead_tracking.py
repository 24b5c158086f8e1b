"""The jitter of still robots before tracking, and the time that tracking and encoding take."""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks import DATA, Row, without_data
from robocal_ros.clocks import FrameTimes
from robocal_ros.overhead.detections import as_detections
from robocal_ros.overhead.league.packets import detection_packet, tracked_packet
from robocal_ros.overhead.tracking.tracker import Tracker
from robocal_ros.overhead.tracking.tracks import as_tracks
from robocal_ros.sim.match import Match
from robocal_ros.sim.match_cameras import RATE, exposures
from robocal_ros.sim.overhead import hanging_camera
from robocal_ros.sim.scenarios.matches import detect
from robocal_ros.sim.scenarios.venues import jitter, real_shots
from robocal_ros.units import SECOND

_SECONDS = 4.0


def _milliseconds(match: Match, cameras: int) -> tuple[float, float]:
    """Of tracking and of encoding, for one frame. Every camera sees everything, which is the worst case."""
    tracker, view, rng, times = Tracker(), hanging_camera(metres_per_pixel=0.007), np.random.default_rng(0), []
    for number, (taken, name) in enumerate(exposures([f"cam{i}" for i in range(cameras)], _SECONDS)):
        detections, stamp = detect(match.truth(taken), view, 0.0005, rng), round(taken * SECOND)
        start = time.perf_counter()
        state = tracker.add(name, FrameTimes(stamp, stamp, stamp), detections)
        middle = time.perf_counter()
        detection_packet(as_detections(detections), 0, number, taken, taken)
        tracked_packet(as_tracks(state.tracks), "uuid", number, taken)
        times.append((middle - start, time.perf_counter() - middle))
    assert len(detections) == len(state.tracks) == 23
    return tuple(1e3 * np.median(times, axis=0))


def measure() -> Iterator[Row]:
    if DATA.is_dir():
        pixels, radians, ball = jitter(real_shots(DATA))
        result = f"robots {pixels:.3f} px, {np.degrees(radians):.3f}°; balls {ball:.3f} px"
        yield Row("jitter on still real frames", result, "ssl-vision's robots: 0.13 px, 0.13°")
    else:
        yield without_data("jitter on still real frames")
    match = Match(_SECONDS)
    for cameras in (1, 2, 4, 8):
        tracking, encoding = _milliseconds(match, cameras)
        total = tracking + encoding
        yield Row(
            f"22 robots and a ball, in {cameras} cameras at {RATE:g} Hz",
            f"{total:.3f} ms a frame ({tracking:.3f} tracking); {cameras * total:.2f} ms for a frame of each",
            "0.5 ms a frame",
        )
