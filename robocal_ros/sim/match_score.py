"""Tracks against the truth."""

from dataclasses import dataclass, field

import numpy as np

from robocal_ros.arrays import Table
from robocal_ros.overhead.detections import BALL

SETTLING = 0.1
"""Seconds from a camera's first frame until its robots and the ball count."""
_LOST = 0.15
"""Metres. A track further than this from its own robot or ball is on something else."""


@dataclass
class TrackTally:
    missing: int = 0
    wrong: int = 0
    """Tracks with an id that is not there, a second of one id, or in the wrong place, as after a swap."""
    errors: list[tuple[float, float, float, float]] = field(default_factory=list)

    @property
    def rms(self) -> tuple[float, float, float, float]:
        """Of position, velocity, yaw and yaw rate."""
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
            if np.hypot(x, y) < _LOST:
                del unclaimed[kind, number]
                self._of(kind).errors.append((np.hypot(x, y), np.hypot(vx, vy), np.angle(np.exp(1j * yaw)), rate))
            else:
                self._of(kind).wrong += 1
        for kind, _ in unclaimed:
            self._of(kind).missing += 1

    def _of(self, kind: int) -> TrackTally:
        return self.balls if kind == BALL else self.robots
