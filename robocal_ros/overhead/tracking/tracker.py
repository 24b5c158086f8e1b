"""Detections from any number of cameras to tracks."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from pydantic import Field

from robocal_ros.arrays import Table
from robocal_ros.clocks import FrameTimes, Timeline
from robocal_ros.errors import RefusedError
from robocal_ros.overhead.detections import as_detections, name_of
from robocal_ros.overhead.tracking.pool import MAX_CAMERAS, ROBOT_SLOTS, new_pool
from robocal_ros.overhead.tracking.step import step
from robocal_ros.schema import Schema
from robocal_ros.units import SECOND

MAX_DISAGREEMENT = 0.015
"""Metres. Well calibrated cameras differ by a third of this."""

_NEW_CAMERA = 0, -np.inf, 0.0, 0.002**2, 0.003**2, 0.02**2
"""A CAMERA row: a noisy one, until it shows better."""
_ENOUGH, _RECENT = 10, 10.0
"""The detections that a disagreement must rest on, and the seconds for which it is reported after the last."""


class TrackerSettings(Schema):
    timeout: float = Field(1.0, ge=0.05, le=60, description="Seconds for which what is not seen is carried on.")
    balls: int = Field(1, ge=0, le=64, description="The most balls that are reported, best first.")
    max_skew: float = Field(
        0.05, ge=0.001, le=10, description="Seconds by which the stamps of frames that arrive together may differ."
    )


class TrackerState(NamedTuple):
    stamp: int
    """Nanoseconds: the newest frame's."""
    tracks: Table
    """TRACK rows: robots by team and id, then balls, best first."""


class Tracker:
    """Give it the frames in the order in which they arrive. `settings` may be replaced between them."""

    def __init__(self, settings: TrackerSettings | None = None) -> None:
        self.settings = settings or TrackerSettings()
        self._pool, self._timeline = new_pool(), Timeline(self.settings.max_skew)
        self._numbers: dict[str, int] = {}
        self._now: int | None = None

    def add(self, camera: str, timing: FrameTimes, detections: Table) -> TrackerState | None:
        """The state after one frame of the camera of that name; None while the frame's time is in doubt."""
        detections, number, settings = as_detections(detections), self._number(camera), self.settings
        self._timeline.max_skew = settings.max_skew
        stamp, restarted = self._timeline.place(camera, timing)
        if stamp is None:
            return None
        if restarted:
            self._pool.candidates["alive"], self._pool.cameras["time"], self._now = False, -np.inf, None
            self._pool.overlaps["count"] = 0
        self._now = now = stamp if self._now is None else max(stamp, self._now)
        times = stamp / SECOND, now / SECOND
        return TrackerState(now, step(self._pool, number, *times, detections, settings.timeout, settings.balls))

    def disagreements(self) -> dict[tuple[str, str], float]:
        """The mean metres between where two cameras see the same robots, for pairs that have lately seen some."""
        overlaps, now = self._pool.overlaps, (self._now or 0) / SECOND
        recent = (overlaps["count"] >= _ENOUGH) & (now - overlaps["seen"] < _RECENT)
        return {
            (first, second): float(overlaps["distance"][i, j])
            for (i, first), (j, second) in combinations(sorted(self._names.items()), 2)
            if recent[i, j]
        }

    def troubles(self, now: int) -> Iterator[str]:
        """What the user should know of, at `now` on this host's clock."""
        yield from self._timeline.troubles(now)
        for (first, second), distance in self.disagreements().items():
            if distance > MAX_DISAGREEMENT:
                yield (
                    f"cameras disagree: {first} and {second} see the same robots {1e3 * distance:.0f} mm apart; "
                    "check the teams' heights and the hosts' clocks, or calibrate them again"
                )
        robots, names = self._pool.candidates[:ROBOT_SLOTS], self._names
        for robot in robots[robots["alive"] & (robots["twin"] >= 0)]:
            cameras = " and ".join(sorted({names[robot["leader"]], names[robots[robot["twin"]]["leader"]]}))
            yield (
                f"{name_of(*divmod(int(robot['label']), 256))} is seen in two places, by {cameras}, and only the first "
                "is tracked; two robots have one pattern, or a camera is calibrated to the wrong part of the field"
            )

    @property
    def _names(self) -> dict[int, str]:
        return {number: name for name, number in self._numbers.items()}

    def _number(self, camera: str) -> int:
        if camera not in self._numbers:
            number = len(self._numbers) if len(self._numbers) < MAX_CAMERAS else self._retire_a_camera(camera)
            self._numbers[camera], self._pool.cameras[number] = number, _NEW_CAMERA
            self._pool.overlaps["count"][number] = self._pool.overlaps["count"][:, number] = 0
        return self._numbers[camera]

    def _retire_a_camera(self, newcomer: str) -> int:
        times = self._pool.cameras["time"]
        name = self._names[int(times.argmin())]
        if times.min() > (self._now or 0) / SECOND - _RECENT - self.settings.timeout:
            raise RefusedError(f"{newcomer} is one more than the limit of {MAX_CAMERAS} cameras; set 'cameras'")
        self._timeline.forget(name)
        return self._numbers.pop(name)
