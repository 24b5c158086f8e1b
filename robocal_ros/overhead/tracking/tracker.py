"""Turns the detections of any number of cameras into tracks."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from pydantic import Field

from robocal_ros.arrays import Table
from robocal_ros.clocks import FrameTimes, Timeline
from robocal_ros.errors import RefusedError
from robocal_ros.overhead.detections import as_detections, name_of
from robocal_ros.overhead.tracking.pool import FREE, IDS_PER_TEAM, MAX_CAMERAS, ROBOT_SLOTS, new_pool
from robocal_ros.overhead.tracking.step import step
from robocal_ros.schema import Schema
from robocal_ros.units import SECOND

_NEW_CAMERA = 0, -np.inf, 0.0, 0.002**2, 0.003**2, 0.02**2  # A CAMERA row. It counts as noisy until it shows better.
_MAX_DISAGREEMENT = 0.015  # Metres. Well calibrated cameras differ by a third of this.
_MIN_DISAGREEMENT_COUNT = 10  # Detections that a disagreement must rest on, so that one misreading is no alarm.
_MEMORY_TIME = 10.0  # Seconds for which a disagreement is still reported, and a silent camera keeps its place.


class TrackerSettings(Schema):
    timeout: float = Field(1.0, ge=0.05, le=60, description="Seconds for which what is not seen is carried on.")
    balls: int = Field(1, ge=0, le=64, description="The most balls that are reported, best first.")
    max_skew: float = Field(
        0.05, ge=0.001, le=10, description="Seconds by which the stamps of frames that arrive together may differ."
    )


class TrackerState(NamedTuple):
    stamp: int  # Of the newest frame of all cameras, in nanoseconds.
    tracks: Table  # TRACK rows: robots by team and id, then balls, best first.


class Tracker:
    """Give it the frames in the order in which they arrive. `settings` may be replaced between them."""

    def __init__(self, settings: TrackerSettings | None = None) -> None:
        self.settings = settings or TrackerSettings()
        self._pool = new_pool()
        self._timeline = Timeline(self.settings.max_skew)
        self._cameras: list[str] = []  # Their names, in the order of the pool's rows.
        self._now: int | None = None

    def add(self, camera: str, times: FrameTimes, detections: Table) -> TrackerState | None:
        """The state after the DETECTION rows of one frame of the named camera; None while its time is in doubt."""
        settings = self.settings
        detections = as_detections(detections)
        index = self._index_of(camera)

        self._timeline.max_skew = settings.max_skew
        stamp, restarted = self._timeline.place(camera, times)
        if stamp is None:
            return None
        if restarted:
            self._forget_tracks()
        self._now = stamp if self._now is None else max(stamp, self._now)

        time, now = stamp / SECOND, self._now / SECOND
        return TrackerState(self._now, step(self._pool, index, time, now, detections, settings.timeout, settings.balls))

    def disagreements(self) -> dict[tuple[str, str], float]:
        """The mean metres between where two cameras see the same robots, for pairs that have lately seen some."""
        pairs = self._pool.disagreements
        age = (self._now or 0) / SECOND - pairs["last_seen"]
        known = (pairs["count"] >= _MIN_DISAGREEMENT_COUNT) & (age < _MEMORY_TIME)
        return {
            (first, second): float(pairs["distance"][i, j])
            for (i, first), (j, second) in combinations(enumerate(self._cameras), 2)
            if known[i, j]
        }

    def troubles(self, now: int) -> Iterator[str]:
        """What the user should know of. `now` is in nanoseconds, by this host's clock."""
        yield from self._timeline.troubles(now)
        for (first, second), distance in self.disagreements().items():
            if distance > _MAX_DISAGREEMENT:
                yield (
                    f"cameras disagree: {first} and {second} see the same robots {1e3 * distance:.0f} mm apart; "
                    "check the teams' heights and the hosts' clocks, or calibrate them again"
                )
        robots = self._pool.candidates[:ROBOT_SLOTS]
        for robot in robots[(robots["status"] != FREE) & (robots["duplicate_of"] >= 0)]:
            name = name_of(*divmod(int(robot["label"]), IDS_PER_TEAM))
            cameras = sorted({self._cameras[each["lead_camera"]] for each in (robot, robots[robot["duplicate_of"]])})
            yield (
                f"{name} is seen in two places, by {' and '.join(cameras)}, and only the first is tracked; "
                "two robots have one pattern, or a camera is calibrated to the wrong part of the field"
            )

    def _forget_tracks(self) -> None:
        self._pool.candidates["status"] = FREE
        self._pool.cameras["time"] = -np.inf
        self._pool.disagreements["count"] = 0
        self._now = None

    def _index_of(self, camera: str) -> int:
        """The camera's row in the pool. When all are taken, a new camera replaces one that has long been silent."""
        if camera in self._cameras:
            return self._cameras.index(camera)
        index = len(self._cameras)
        if index < MAX_CAMERAS:
            self._cameras.append(camera)
        else:
            times = self._pool.cameras["time"]
            index = int(times.argmin())
            if times[index] > (self._now or 0) / SECOND - _MEMORY_TIME - self.settings.timeout:
                raise RefusedError(f"{camera} is one more than the limit of {MAX_CAMERAS} cameras; set 'cameras'")
            self._timeline.forget(self._cameras[index])
            self._cameras[index] = camera
        self._pool.cameras[index] = _NEW_CAMERA
        self._pool.disagreements["count"][index] = self._pool.disagreements["count"][:, index] = 0
        return index
