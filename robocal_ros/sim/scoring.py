"""Compares detections, tracks and poses with the truth."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Floats, Table
from robocal_ros.geometry.rigid import angle_between
from robocal_ros.overhead.detections import BALL

SETTLING = 0.1  # Seconds. After a camera's first frame, a tracker has this long to find the robots and the ball.
_MAX_HEADING_ERROR = np.radians(8)  # A robot that is detected with a larger error counts as a false detection.
_MAX_TRACK_ERROR = 0.15  # Metres. A track further than this from its own robot or ball follows something else.


@dataclass
class Tally:
    """Robots or balls. Errors are in metres and radians on the field, and NaN where it is unknown."""

    total: int = 0
    false: int = 0
    position_errors: list[float] = field(default_factory=list)
    yaw_errors: list[float] = field(default_factory=list)

    @property
    def found(self) -> int:
        return len(self.position_errors)

    @property
    def position_rms(self) -> float:
        return float(np.sqrt(np.sum(np.square(self.position_errors)) / max(self.found, 1)))

    @property
    def yaw_rms(self) -> float:
        return float(np.sqrt(np.sum(np.square(self.yaw_errors)) / max(self.found, 1)))

    def __str__(self) -> str:
        return f"{self.found} of {self.total}, {self.false} false"


@dataclass
class Score:
    robots: Tally = field(default_factory=Tally)
    balls: Tally = field(default_factory=Tally)

    def add(self, detections: Table, truth: Table, max_pixels: float = 4.0) -> "Score":
        """A detection is right with the right team and id, within `max_pixels` and 8°. Any other is false."""
        unclaimed = np.ones(len(detections), bool)
        for thing in truth:
            tally = self.balls if thing["kind"] == BALL else self.robots
            tally.total += 1
            right = unclaimed & (detections["kind"] == thing["kind"]) & (detections["id"] == thing["id"])
            right &= np.hypot(detections["u"] - thing["u"], detections["v"] - thing["v"]) <= max_pixels
            if thing["kind"] != BALL:
                right &= np.cos(detections["image_heading"] - thing["image_heading"]) >= np.cos(_MAX_HEADING_ERROR)
            if right.any():
                seen = detections[right.argmax()]
                unclaimed[right.argmax()] = False
                tally.position_errors.append(float(np.hypot(seen["x"] - thing["x"], seen["y"] - thing["y"])))
                tally.yaw_errors.append(float(np.angle(np.exp(1j * (seen["yaw"] - thing["yaw"])))))
        self.balls.false += int(np.sum(unclaimed & (detections["kind"] == BALL)))
        self.robots.false += int(np.sum(unclaimed & (detections["kind"] != BALL)))
        return self


@dataclass
class TrackTally:
    missing: int = 0
    wrong: int = 0
    """Tracks whose id is not in the match, that repeat an id, or that are in the wrong place (as after a swap)."""
    errors: list[tuple[float, float, float, float]] = field(default_factory=list)

    @property
    def rms(self) -> tuple[float, float, float, float]:
        """The RMS errors of position, velocity, yaw and yaw rate, in metres, radians and seconds."""
        position, velocity, yaw, rate = np.sqrt(np.mean(np.square(self.errors or [(np.nan,) * 4]), axis=0)).tolist()
        return position, velocity, yaw, rate

    def __str__(self) -> str:
        position, velocity, _, _ = self.rms
        counts = f"{len(self.errors)} of {len(self.errors) + self.missing}, {self.wrong} wrong"
        return f"{counts}; {1e3 * position:.2f} mm and {velocity:.3f} m/s RMS"


@dataclass
class TrackScore:
    robots: TrackTally = field(default_factory=TrackTally)
    balls: TrackTally = field(default_factory=TrackTally)

    def add(self, tracks: Table, truth: Table) -> None:
        columns = ["kind", "id", "x", "y", "vx", "vy", "yaw", "yaw_rate"]
        unclaimed = {row[:2]: row[2:] for row in truth[columns].tolist()}
        for kind, number, *values in tracks[columns].tolist():
            x, y, vx, vy, yaw, rate = np.subtract(values, unclaimed.get((kind, number), np.nan)).tolist()
            if np.hypot(x, y) < _MAX_TRACK_ERROR:
                del unclaimed[kind, number]
                self._of(kind).errors.append((np.hypot(x, y), np.hypot(vx, vy), np.angle(np.exp(1j * yaw)), rate))
            else:
                self._of(kind).wrong += 1
        for kind, _ in unclaimed:
            self._of(kind).missing += 1

    def _of(self, kind: int) -> TrackTally:
        return self.balls if kind == BALL else self.robots


class PoseErrors(NamedTuple):
    """(n,) errors of position and of rotation."""

    metres: Floats
    radians: Floats

    @classmethod
    def between(cls, poses: Iterable[Floats], truths: Iterable[Floats]) -> "PoseErrors":
        found, true = np.reshape(list(poses), (-1, 3, 4)), np.reshape(list(truths), (-1, 3, 4))
        return cls(np.linalg.norm(found[..., 3] - true[..., 3], axis=1), angle_between(found, true))

    @property
    def rms(self) -> tuple[float, float]:
        """Millimetres and degrees."""
        return 1e3 * np.sqrt(np.mean(self.metres**2)), np.degrees(np.sqrt(np.mean(self.radians**2)))

    def __str__(self) -> str:
        return "{:.2f} mm and {:.2f}° RMS, at worst {:.1f} mm".format(*self.rms, 1e3 * self.metres.max())
