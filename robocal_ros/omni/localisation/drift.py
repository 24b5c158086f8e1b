"""Notices when a knock has moved the mirror: the lines then fit much better with another tilt and centre."""

from collections import deque
from dataclasses import replace

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.field_lines.fit import GaussianPrior, fit_to_lines
from robocal_ros.field_lines.matching import COST, agreement
from robocal_ros.geometry.pose2d import rotation, to_field
from robocal_ros.omni.localisation.locate import Locator, Observation, PoseEstimate

_DISTANCE, _SPOILT = 4.0, 0.17
"""Metres: the floor at this distance is misplaced by this much on average when the mirror leans by 0.8 degrees."""
_RING = np.column_stack([wave(np.linspace(0, 2 * np.pi, 12, endpoint=False)) for wave in (np.cos, np.sin)])
_LEAST_GAIN = 0.08
"""In mean agreement. A correction that gains less than this is noise, however large it is."""
_MEMORY = 5
"""Checks that are judged together; a robot also leans for a moment when it brakes or is pushed."""
_DEVIATIONS = np.array([0.3, 0.3, 0.1, 0.04, 0.04, 0.03, 0.03])
"""Of the pose, the tilt and the centre."""
_TOLERANCES = np.array([8.0, 6, 4, 3, 2, 2])


def misplacement(locator: Locator, seen: Observation, fix: PoseEstimate) -> float:
    """Metres by which the calibration misplaces the floor some metres away in this frame, on average."""
    return float(_length(_corrections(locator, seen, fix)))


def _corrections(locator: Locator, seen: Observation, fix: PoseEstimate) -> Floats:
    """For a ring around the robot, (n, 2) metres in its frame from where the calibration puts the floor to where a
    corrected one would."""
    mapping = locator.mapping

    def camera(p: Floats, pixels: Floats) -> Floats:
        u, v = mapping.centre + mapping.radius * p[5:]
        return to_field(p[:3], replace(mapping, tilt=(p[3], p[4]), centre=(u, v)).to_ground(pixels))

    start = np.array([*fix.pose, *mapping.tilt, 0, 0])
    pieces, tolerances = np.arange(len(seen.points)) // 4, locator.unit * _TOLERANCES
    fit = fit_to_lines(camera, start, GaussianPrior(start, _DEVIATIONS), locator.lines, seen.points, pieces, tolerances)
    if agreement(fit.matches[:, COST].copy(), float(tolerances[-1])).mean() - fix.fit < _LEAST_GAIN:
        return np.zeros_like(_RING)
    ring = mapping.to_pixels(_RING * min(_DISTANCE, locator.calibration.report.supported_range[1]))
    moves = (camera(fit.parameters, ring) - camera(start, ring)) @ rotation(fix.pose[2])
    return np.where(np.isnan(moves), _DISTANCE * _RING, moves)


def _length(corrections: Floats) -> Floats:
    return np.linalg.norm(corrections, axis=-1).mean(axis=-1)


class DriftMonitor:
    """A knock shows in most frames, and always in the same direction. A robot that rocks as it drives does neither."""

    def __init__(self) -> None:
        self._recent: deque[Floats] = deque([np.zeros_like(_RING)] * _MEMORY, _MEMORY)

    def check(self, locator: Locator, seen: Observation, fix: PoseEstimate) -> None:
        self._recent.append(_corrections(locator, seen, fix))

    @property
    def drift(self) -> float:
        recent = np.array(self._recent)
        return min(float(np.median(_length(recent))), float(_length(recent.mean(axis=0))))

    @property
    def needs_calibration(self) -> bool:
        return self.drift > _SPOILT
