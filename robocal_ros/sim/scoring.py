"""Detections against the truth."""

from dataclasses import dataclass, field

import numpy as np

from robocal_ros.arrays import Table
from robocal_ros.overhead.detections import BALL

MAX_HEADING_ERROR = np.radians(8)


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
                right &= np.cos(detections["image_heading"] - thing["image_heading"]) >= np.cos(MAX_HEADING_ERROR)
            if right.any():
                seen = detections[right.argmax()]
                unclaimed[right.argmax()] = False
                tally.position_errors.append(float(np.hypot(seen["x"] - thing["x"], seen["y"] - thing["y"])))
                tally.yaw_errors.append(float(np.angle(np.exp(1j * (seen["yaw"] - thing["yaw"])))))
        self.balls.false += int(np.sum(unclaimed & (detections["kind"] == BALL)))
        self.robots.false += int(np.sum(unclaimed & (detections["kind"] != BALL)))
        return self
