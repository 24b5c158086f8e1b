"""The robot's pose on the field, from the lines in each image."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from robocal_ros.arrays import Bytes, Floats
from robocal_ros.errors import RefusedError
from robocal_ros.field_lines.alignment import ALIGNMENT_TOLERANCES, align_poses
from robocal_ros.field_lines.fit import back_project
from robocal_ros.field_lines.matching import line_map
from robocal_ros.field_lines.points import CARPET_SIDES, find_line_points
from robocal_ros.geometry.field import Field
from robocal_ros.geometry.pose2d import compose, wrap_angle
from robocal_ros.imaging.carpet import Carpet, learn_carpet
from robocal_ros.imaging.frame import check_size
from robocal_ros.omni.calibration.result import MirrorCalibration
from robocal_ros.omni.calibration.view import RADIUS_IN_UNITS, reduced
from robocal_ros.omni.localisation.obstacles import in_clear_view
from robocal_ros.omni.settings import OFF_FIELD

_SCAN_SPACING = 6
"""Units between the rows and the columns that are scanned."""
_MOST_POINTS, _FEWEST_POINTS = 300, 40
_RELEARN = 60
"""Frames for which the carpet's colour is kept."""
_BEYOND_SUPPORT = 1.3
"""Points farther than this multiple of the calibration's farthest line are not trusted."""
_LEAST_FIT = 0.45
"""The mean agreement of the line points below which a pose is not believed."""
_SLUMP, _LEVEL_MEMORY = 0.8, 0.05
"""When the fit falls to this share of its recent level, the whole field is searched for a better pose; and the
newest frame's share in that level."""
_RIVAL = 0.93
"""Another pose that fits this nearly as well leaves the answer open."""
_SAME_POSE, _GRID_STEPS, _HEADINGS = 0.5, 20, 24
"""Metres within which two poses are one; the starts along the field; and the starts in a full turn."""
_SEARCH = ((1.0, 40, (25.0, 15.0, 10.0)), (0.06, 100, (10.0, 6.0, 4.0)), (0.15, _MOST_POINTS, (4.0, 3.0, 2.0, 2.0)))
"""Stages: the share of the poses that is kept, the points used, and each step's tolerance in units."""
_INDEPENDENT = 20
"""The line points of one frame err together, like this many independent ones."""
_LEAST_NOISE = 0.3
"""Units by which line points may be biased without its showing in their misses."""
_GOOD_FIT, _PER_MISFIT = 0.7, 0.8
"""A fit below the first shows a leaning mirror, which moves the pose by about these metres for each unit."""
_HALF_TURN = np.array([0.0, 0.0, math.pi])


@dataclass(frozen=True)
class Observation:
    """One frame, in the reduced image's pixels."""

    bgr: Bytes
    carpet: Carpet
    points: Floats
    """(n, 7) line points."""
    ground_points: Floats
    """(n, 8) the same points on the floor; the first two columns are x and y in the robot's frame."""


@dataclass(frozen=True)
class PoseEstimate:
    pose: Floats
    covariance: Floats
    """(3, 3) of x, y and yaw."""
    fit: float
    """From 0 to 1: how well the line points agree with the field."""
    alternatives: tuple[Floats, ...]
    """Other poses that nothing rules out. Without a hint there is always one: the same spot in the other half."""


class Locator:
    """Follows the pose from frame to frame, and searches the whole field when it has none or loses it."""

    def __init__(self, calibration: MirrorCalibration, field: Field) -> None:
        self.calibration, self.field, self.mapping = calibration, field, calibration.reduced_mapping
        self.unit = self.mapping.radius / RADIUS_IN_UNITS
        self.lines = line_map(field, self.unit)
        self.clear_from = np.array(calibration.clear_from)
        self.range = _BEYOND_SUPPORT * calibration.report.supported_range[1]
        self._carpet: Carpet | None = None
        self._frames = 0
        self.hint(None)

    def hint(self, pose: Floats | None) -> None:
        """Say roughly where the robot is, which settles the field's symmetry; or forget where it was."""
        self._pose, self._anchored = pose, pose is not None
        self._level, self._rivals = math.inf, tuple[Floats, ...]()

    def move(self, step: Floats) -> None:
        """Odometry: the robot's new pose in the frame of its last."""
        if self._pose is not None:
            self._pose = compose(self._pose, step)

    def see(self, bgr: Bytes) -> Observation:
        check_size(bgr.shape[1::-1], self.calibration.image_size)
        bgr = reduced(bgr)
        if self._carpet is None or self._frames % _RELEARN == 0:
            self._carpet = learn_carpet(bgr, self.calibration.carpet_leeway)
        self._frames += 1
        points = find_line_points(bgr, self._carpet, max(1, round(_SCAN_SPACING * self.unit)))
        points = points[points[:, CARPET_SIDES] > 0]
        sightings = back_project(self.mapping.to_ground, points)
        usable = np.flatnonzero(in_clear_view(sightings[:, :2], self.clear_from, self.range))
        usable = usable[np.linspace(0, len(usable) - 1, min(len(usable), _MOST_POINTS)).astype(int)]
        return Observation(bgr, self._carpet, points[usable], sightings[usable])

    def locate(self, seen: Observation) -> PoseEstimate:
        """Raises RefusedError when the lines do not give a pose; the last one is then kept as a hint."""
        try:
            return self._locate(seen.ground_points)
        except RefusedError:
            self._carpet, self._level = None, math.inf  # the light may have changed
            raise

    def _locate(self, sightings: Floats) -> PoseEstimate:
        if len(sightings) < _FEWEST_POINTS:
            raise RefusedError("too few field lines are seen to locate the robot; check the exposure and the view")
        fit = 0.0
        if self._pose is not None:
            pose, fit, products = self._settle(sightings, self._pose)
        if fit < max(_SLUMP * self._level, _LEAST_FIT) or self._rivals:
            pose, fit, products = self._settle(sightings, self._choose(self._search(sightings)))
            self._level = fit
        self._pose, self._level = pose, self._level + _LEVEL_MEMORY * (fit - self._level)
        pixel_variance = products[3, 3] / (fit * len(sightings)) + (_LEAST_NOISE * self.unit) ** 2
        information = products[:3, :3] / pixel_variance * _INDEPENDENT / len(sightings)
        covariance = np.linalg.inv(information + np.eye(3) / self.field.length**2)
        leaning = _PER_MISFIT * max(_GOOD_FIT - fit, 0)
        covariance[[0, 1], [0, 1]] += self.calibration.report.uncertainty**2 + leaning**2
        twin = () if self._anchored else (compose(_HALF_TURN, pose),)
        return PoseEstimate(pose, covariance, fit, twin + self._rivals)

    def _settle(self, sightings: Floats, start: Floats) -> tuple[Floats, float, Floats]:
        poses, fits, products = align_poses(self.lines, sightings, start[None], self.unit * ALIGNMENT_TOLERANCES)
        return np.array([*poses[0, :2], wrap_angle(poses[0, 2])]), float(fits[0]), products[0]

    def _search(self, sightings: Floats) -> list[Floats]:
        """The different poses that fit about as well as the best, best first."""
        (x, y), step = self.field.corner, self.field.length / _GRID_STEPS
        turns = np.linspace(-math.pi, math.pi, _HEADINGS, endpoint=False)
        xs, ys = np.arange(step / 2, x + step, step), np.arange(-y, y + step, step)
        poses: Floats = np.array(list(product(xs, ys, turns)))
        sightings = np.random.default_rng(0).permutation(sightings)
        for stage, (share, count, tolerances) in enumerate(_SEARCH):
            poses = poses[: math.ceil(share * len(poses))]
            if stage == len(_SEARCH) - 1:  # the grid covers one half of the field, and a lab's halves may differ
                last = [] if self._pose is None else [self._pose]
                poses = np.vstack([poses, poses * [-1, -1, 1] + _HALF_TURN, *last])
            poses, fits, _ = align_poses(self.lines, sightings[:count], poses, self.unit * np.array(tolerances))
            fits[(np.abs(poses[:, :2]) > np.add((x, y), OFF_FIELD)).any(axis=1)] = 0
            poses, fits = poses[np.argsort(-fits)], -np.sort(-fits)
        if fits[0] < _LEAST_FIT:
            raise RefusedError(
                f"the lines fit the field nowhere (at best {fits[0]:.0%}); check the field, and if the robot is on it, "
                "calibrate again"
            )
        found: list[Floats] = []
        for pose in poses[fits >= _RIVAL * fits[0]]:
            if all(_apart(pose, other) > _SAME_POSE for other in found):
                found.append(pose)
        return found

    def _choose(self, found: list[Floats]) -> Floats:
        """The pose nearest to the hint, which rules out the others only if it is much nearer than they are."""
        if self._pose is not None:
            hint = self._pose
            found.sort(key=lambda pose: _apart(pose, hint))
            limit = 2 * _apart(found[0], hint)
            if self._anchored:
                found = [pose for pose in found if _apart(pose, hint) <= limit]
                self._anchored = _apart(compose(_HALF_TURN, found[0]), hint) > limit
        elif (found[0][0] > 0) and any(_apart(compose(_HALF_TURN, found[0]), pose) < _SAME_POSE for pose in found):
            found.insert(0, compose(_HALF_TURN, found[0]))  # teams start in the half with negative x
        pair = found[0], compose(_HALF_TURN, found[0])
        self._rivals = tuple(pose for pose in found if all(_apart(pose, known) > _SAME_POSE for known in pair))
        return found[0]


def _apart(first: Floats, second: Floats) -> float:
    """Metres, with a radian counted as one."""
    return math.hypot(first[0] - second[0], first[1] - second[1], wrap_angle(first[2] - second[2]))
