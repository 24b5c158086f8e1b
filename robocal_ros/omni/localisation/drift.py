"""Notices when a knock has moved the mirror: the lines then fit much better with another tilt and centre."""

from collections import deque
from dataclasses import replace

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.field_lines.findings import floor_displacements
from robocal_ros.field_lines.fit import GaussianPrior, fit_to_lines
from robocal_ros.field_lines.matching import match_scores
from robocal_ros.geometry.pose2d import rotation
from robocal_ros.omni.localisation.locate import Locator, Observation, PoseEstimate

# Fitting one frame
_DEVIATIONS = np.array([0.3, 0.3, 0.1, 0.04, 0.04, 0.03, 0.03])  # The prior of the pose, the tilt and the centre.
_TOLERANCES = np.array([8.0, 6, 4, 3, 2, 2])  # Reference pixels, one for each step.
_MIN_SCORE_GAIN = 0.08  # Of the mean match score. A correction that gains less is noise, however large it is.

# Judging the correction
_RING = np.column_stack([wave(np.linspace(0, 2 * np.pi, 12, endpoint=False)) for wave in (np.cos, np.sin)])
_RING_RADIUS = 4.0  # Metres. The floor is compared on a ring around the robot, far enough away for a tilt to show.
_MAX_DRIFT = 0.17  # Metres. The ring moves by this much on average when the mirror leans by 0.8 degrees.
_CHECKS = 5  # They are judged together, as a robot also leans for a moment when it brakes or is pushed.


def misplacement(locator: Locator, seen: Observation, estimate: PoseEstimate) -> float:
    """Metres by which the calibration misplaces the floor some metres away in this frame, on average."""
    return float(_mean_length(_corrections(locator, seen, estimate)))


class DriftMonitor:
    """A knock shows in most frames, and always in the same direction. A robot that rocks as it drives does neither."""

    def __init__(self) -> None:
        self._recent: deque[Floats] = deque([np.zeros_like(_RING)] * _CHECKS, _CHECKS)

    def check(self, locator: Locator, seen: Observation, estimate: PoseEstimate) -> None:
        self._recent.append(_corrections(locator, seen, estimate))

    @property
    def drift(self) -> float:
        """Metres: the part of the misplacement that the recent checks agree about."""
        recent = np.array(self._recent)
        return min(float(np.median(_mean_length(recent))), float(_mean_length(recent.mean(axis=0))))

    @property
    def needs_calibration(self) -> bool:
        return self.drift > _MAX_DRIFT


def _corrections(locator: Locator, seen: Observation, estimate: PoseEstimate) -> Floats:
    """(12, 2) metres in the robot's frame by which the ring moves when the tilt and the centre are fitted again."""
    mapping = locator.mapping

    def to_field(p: Floats, pixels: Floats) -> Floats:
        u, v = mapping.centre + mapping.radius * p[5:]
        return replace(mapping, tilt=(p[3], p[4]), centre=(u, v)).to_field(p[:3], pixels)

    start = np.array([*estimate.pose, *mapping.tilt, 0, 0])
    prior = GaussianPrior(start, _DEVIATIONS)
    pieces = np.arange(len(seen.points)) // 4
    tolerances = locator.pixel_scale * _TOLERANCES
    fit = fit_to_lines(to_field, start, prior, locator.lines, seen.points, pieces, tolerances)
    if match_scores(fit.matches, float(tolerances[-1])).mean() - estimate.fit < _MIN_SCORE_GAIN:
        return np.zeros_like(_RING)
    ring = mapping.to_pixels(_RING * min(_RING_RADIUS, locator.calibration.report.supported_range[1]))
    moves = floor_displacements(to_field, start, fit.parameters, ring) @ rotation(estimate.pose[2])
    return np.where(np.isnan(moves), _RING_RADIUS * _RING, moves)


def _mean_length(corrections: Floats) -> Floats:
    return np.linalg.norm(corrections, axis=-1).mean(axis=-1)
