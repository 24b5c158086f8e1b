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
from robocal_ros.omni.image_scale import REFERENCE_RADIUS, reduced
from robocal_ros.omni.localisation.obstacles import in_clear_view
from robocal_ros.omni.settings import OFF_FIELD

# Finding line points
_CARPET_FRAMES = 60  # Frames for which the carpet's colour is kept. The light changes slowly.
_SCAN_SPACING = 6  # Reference pixels between the rows and the columns that are scanned.
_MAX_RANGE = 1.3  # Multiples of the distance of the calibration's farthest line. Farther points are not trusted.
_MAX_POINTS = 300  # This bounds the time for each frame.
_MIN_POINTS = 40  # Fewer fit the field in too many places.

# Following the pose. A *fit* is the mean match score of the line points.
_MIN_FIT = 0.45  # Below this, a pose is not believed.
_LOST_FIT = 0.8  # Share of the recent fit. Below it, the whole field is searched for a better pose.
_RECENT_WEIGHT = 0.05  # The newest frame's share in the recent fit.

# Searching the whole field
_GRID_STEPS = 20  # Starting positions along the field's length.
_HEADINGS = 24  # Starting headings at each position.
# For each stage: the share of the poses that is kept, the points used, and each step's tolerance in reference pixels.
_STAGES = ((1.0, 40, (25.0, 15.0, 10.0)), (0.06, 100, (10.0, 6.0, 4.0)), (0.15, _MAX_POINTS, (4.0, 3.0, 2.0, 2.0)))
_AMBIGUOUS_FIT = 0.93  # Share of the best fit. Another pose that fits this well leaves the answer open.
_SAME_POSE = 0.5  # Metres, as `_distance` counts them. Nearer poses are the same optimum.
_HALF_TURN = np.array([0.0, 0.0, math.pi])  # About the centre spot. A field looks the same after it.

# The covariance
_INDEPENDENT_POINTS = 20  # The line points of one frame err together, like this many independent ones.
_MIN_NOISE = 0.3  # Reference pixels by which line points may be biased without its showing in their residuals.
_GOOD_FIT = 0.7  # A lower fit shows that the mirror leans.
_ERROR_PER_FIT = 0.8  # Metres by which that lean moves the pose, for each unit of fit that is lacking.


@dataclass(frozen=True)
class Observation:
    """One frame, in the reduced image's pixels."""

    bgr: Bytes
    carpet: Carpet
    points: Floats  # (n, 7) line points.
    ground_points: Floats  # (n, 8) the same on the floor. The first two columns are metres in the robot's frame.


@dataclass(frozen=True)
class PoseEstimate:
    pose: Floats  # (3,) x, y and yaw on the field, in metres and radians.
    covariance: Floats  # (3, 3).
    fit: float  # From 0 to 1: how well the line points agree with the field.
    # Other poses that nothing rules out. Without a hint there is always one: the same spot in the other half.
    alternatives: tuple[Floats, ...]


class Locator:
    """Follows the pose from frame to frame, and searches the whole field when it has none or loses it."""

    def __init__(self, calibration: MirrorCalibration, field: Field) -> None:
        self.calibration, self.field = calibration, field
        self.mapping = calibration.reduced_mapping
        self.pixel_scale = self.mapping.radius / REFERENCE_RADIUS
        self.lines = line_map(field, self.pixel_scale)
        self.clear_from = np.array(calibration.clear_from)
        self.range = _MAX_RANGE * calibration.report.supported_range[1]
        self._carpet: Carpet | None = None
        self._frames = 0
        self.hint(None)

    def hint(self, pose: Floats | None) -> None:
        """Say roughly where the robot is, which settles the field's symmetry; or forget where it was."""
        self._pose = pose
        self._half_is_known = pose is not None
        self._recent_fit = math.inf  # The next frame then searches the whole field.
        self._other_poses: tuple[Floats, ...] = ()  # Those that fit as well, apart from the one after a half turn.

    def move(self, step: Floats) -> None:
        """Odometry: the robot's new pose in the frame of its last."""
        if self._pose is not None:
            self._pose = compose(self._pose, step)

    def see(self, bgr: Bytes) -> Observation:
        """Find the line points of an image, which must have the calibration's size."""
        check_size(bgr.shape[1::-1], self.calibration.image_size)
        bgr = reduced(bgr)
        if self._carpet is None or self._frames % _CARPET_FRAMES == 0:
            self._carpet = learn_carpet(bgr, self.calibration.carpet_leeway)
        self._frames += 1
        points = find_line_points(bgr, self._carpet, max(1, round(_SCAN_SPACING * self.pixel_scale)))
        points = points[points[:, CARPET_SIDES] > 0]
        ground = back_project(self.mapping.to_ground, points)
        usable = np.flatnonzero(in_clear_view(ground[:, :2], self.clear_from, self.range))
        usable = usable[np.linspace(0, len(usable) - 1, min(len(usable), _MAX_POINTS)).astype(int)]
        return Observation(bgr, self._carpet, points[usable], ground[usable])

    def locate(self, seen: Observation) -> PoseEstimate:
        """Raises RefusedError when the lines do not give a pose; the last one is then kept as a hint."""
        try:
            return self._locate(seen.ground_points)
        except RefusedError:
            self._carpet = None  # the light may have changed
            self._recent_fit = math.inf
            raise

    def _locate(self, ground: Floats) -> PoseEstimate:
        if len(ground) < _MIN_POINTS:
            raise RefusedError("too few field lines are seen to locate the robot; check the exposure and the view")
        fit = 0.0
        if self._pose is not None:
            pose, fit, equations = self._align(ground, self._pose)
        if fit < max(_LOST_FIT * self._recent_fit, _MIN_FIT) or self._other_poses:
            pose, fit, equations = self._align(ground, self._choose(self._search(ground)))
            self._recent_fit = fit
        self._pose = pose
        self._recent_fit += _RECENT_WEIGHT * (fit - self._recent_fit)
        other_half = () if self._half_is_known else (compose(_HALF_TURN, pose),)
        return PoseEstimate(pose, self._covariance(equations, fit, len(ground)), fit, other_half + self._other_poses)

    def _align(self, ground: Floats, start: Floats) -> tuple[Floats, float, Floats]:
        poses, fits, equations = align_poses(self.lines, ground, start[None], self.pixel_scale * ALIGNMENT_TOLERANCES)
        return np.array([*poses[0, :2], wrap_angle(poses[0, 2])]), float(fits[0]), equations[0]

    def _covariance(self, equations: Floats, fit: float, points: int) -> Floats:
        pixel_variance = equations[3, 3] / (fit * points) + (_MIN_NOISE * self.pixel_scale) ** 2
        information = equations[:3, :3] / pixel_variance * _INDEPENDENT_POINTS / points
        covariance = np.linalg.inv(information + np.eye(3) / self.field.length**2)
        lean_error = _ERROR_PER_FIT * max(_GOOD_FIT - fit, 0)
        covariance[[0, 1], [0, 1]] += self.calibration.report.uncertainty**2 + lean_error**2
        return covariance

    def _search(self, ground: Floats) -> list[Floats]:
        """The different poses that fit about as well as the best, best first."""
        x, y = self.field.corner
        step = self.field.length / _GRID_STEPS
        headings = np.linspace(-math.pi, math.pi, _HEADINGS, endpoint=False)
        xs, ys = np.arange(step / 2, x + step, step), np.arange(-y, y + step, step)
        poses: Floats = np.array(list(product(xs, ys, headings)))
        ground = np.random.default_rng(0).permutation(ground)
        for stage, (share, count, tolerances) in enumerate(_STAGES):
            poses = poses[: math.ceil(share * len(poses))]
            if stage == len(_STAGES) - 1:  # the grid covers one half of the field, and a lab's halves may differ
                last = [] if self._pose is None else [self._pose]
                poses = np.vstack([poses, poses * [-1, -1, 1] + _HALF_TURN, *last])
            poses, fits, _ = align_poses(self.lines, ground[:count], poses, self.pixel_scale * np.array(tolerances))
            fits[(np.abs(poses[:, :2]) > np.add((x, y), OFF_FIELD)).any(axis=1)] = 0
            poses, fits = poses[np.argsort(-fits)], -np.sort(-fits)
        if fits[0] < _MIN_FIT:
            raise RefusedError(
                f"the lines fit the field nowhere (at best {fits[0]:.0%}); check the field, and if the robot is on it, "
                "calibrate again"
            )
        found: list[Floats] = []
        for pose in poses[fits >= _AMBIGUOUS_FIT * fits[0]]:
            if all(_distance(pose, other) > _SAME_POSE for other in found):
                found.append(pose)
        return found

    def _choose(self, found: list[Floats]) -> Floats:
        """The pose nearest to the hint, which rules out the others only if it is much nearer than they are."""
        if self._pose is not None:
            hint = self._pose
            found.sort(key=lambda pose: _distance(pose, hint))
            limit = 2 * _distance(found[0], hint)
            if self._half_is_known:
                found = [pose for pose in found if _distance(pose, hint) <= limit]
                self._half_is_known = _distance(compose(_HALF_TURN, found[0]), hint) > limit
        elif found[0][0] > 0 and any(_distance(compose(_HALF_TURN, found[0]), pose) < _SAME_POSE for pose in found):
            found.insert(0, compose(_HALF_TURN, found[0]))  # teams start in the half with negative x
        pair = found[0], compose(_HALF_TURN, found[0])
        self._other_poses = tuple(pose for pose in found if all(_distance(pose, known) > _SAME_POSE for known in pair))
        return found[0]


def _distance(first: Floats, second: Floats) -> float:
    """Metres between two poses, with a radian counted as one."""
    return math.hypot(first[0] - second[0], first[1] - second[1], wrap_angle(first[2] - second[2]))
