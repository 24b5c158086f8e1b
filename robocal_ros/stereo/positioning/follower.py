"""Follows one body through time, and decides whether its pose can be trusted.

A pose is passed on only in the state TRACKING, and only if the body has its right size. The transitions are:

    SEARCHING  -> CONFIRMING   the markers in view fit the body in exactly one way
    CONFIRMING -> TRACKING     it has been at its predicted pose for 3 instants in a row (or 12, see below)
    TRACKING   -> COASTING     it is not at its predicted pose
    COASTING   -> TRACKING     it is at its predicted pose again
    any        -> SEARCHING    it has been missed twice in a row or for 0.3 s, or the stamps have restarted
    any        -> CONFIRMING   it is found away from its predicted pose, or the cameras' rays have lately not met

Confirming takes 12 instants if some markers are hidden, or if the shape of an undefined body has only just been learnt.
A defined body is one from the body file. It has an attitude if it has three or more markers that are not in a line.
The last transition never interrupts the tracking of such a body, because its shape is evidence enough.
"""

import math
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Floats, Table
from robocal_ros.geometry.quaternions import pose_difference
from robocal_ros.stereo.bodies import Body
from robocal_ros.stereo.positioning.clutter import Clutter, are_among
from robocal_ros.stereo.positioning.filter import MotionFilter, Prediction
from robocal_ros.stereo.positioning.matching import MatchedPoints, RigGeometry
from robocal_ros.stereo.positioning.pose_fit import PoseFit, blobs_used, count_used, fit_poses
from robocal_ros.units import SECOND

# Why there is no pose, in the words that the user sees
_NOT_SEEN_YET = "it has not been seen yet"
_HIDDEN = "too few of its markers are seen by two cameras, known decoys aside"
_WRONG_SHAPE = (
    "the markers in view do not have its shape; if they are its own, a camera has been moved or swapped since "
    "calibration, or a marker has shifted"
)
_AMBIGUOUS = "the markers in view fit it in more than one way; hide the decoys, or set 'volume'"
_WRONG_SIZE = (
    "it does not seem its own size: a camera has been moved since calibration, or the cameras' clocks "
    "differ; calibrate again"
)
_NOT_CONFIRMED = "it has only just come into view"
_NO_FRAMES = "frames have stopped"

# The transitions
_CONFIRMATIONS = 3  # Instants in a row with all markers in view. A chance match does not last that long.
_PARTIAL_CONFIRMATIONS = 12  # The same with only some markers in view, which match by chance more easily.
_MAX_MISSES = 1  # Instants in a row. After more, the prediction is too vague to pick the body out.
_MAX_COASTING_TIME = 0.3  # Seconds. The same limit, for when frames stop.
_FORGET_AFTER = 1.0  # Seconds after the last pose, from which a single marker could be anywhere.

# How far a body can be from its predicted pose
_SIGMAS = 4.0  # Standard deviations. Noise alone almost never reaches this far.
_POSITION_MARGIN = 0.01  # Metres, for errors that are not noise.
_ANGLE_MARGIN = 0.15  # Radians, likewise.
_MAX_ACCELERATION = 20.0  # Metres per square second: the 2 g of an agile drone.
_MAX_SPEED_JUMP = 2.5  # Metres per second that a collision may add at once.
_MAX_TURN_RATE = 10.0  # Radians per second, as in a flip.

# Checks of one fit
_MAX_ATTITUDE_DEVIATION = math.radians(5)  # A less certain attitude would mislead the flight controller.
_CLOSE_FIT = 30.0  # Pixel variances. Three markers in two cameras exceed this cost once in 25,000 instants.
_MAX_SCALE_ERROR = 0.01  # A body that seems 1 % too large is about 3 cm from where it seems to be, at 3 m.
_CENTROID_BIAS = 0.2  # Pixels. This part of a blob's error does not average out, and so may pass for a scale error.
_SMOOTHING = 0.1  # The share of the newest instant in the running means of the noise and the scale error.

_NO_PREDICTION = Prediction(np.full((3, 4), np.nan), 0.0, 0.0)


class FollowerState(Enum):
    SEARCHING = auto()  # There is no prediction of where the body is.
    CONFIRMING = auto()  # It has been found, but that may be a chance match.
    TRACKING = auto()
    COASTING = auto()  # It was tracked, but is missing at this instant.


_CONFIRMED_STATES = FollowerState.TRACKING, FollowerState.COASTING


class _TrackedPosition(NamedTuple):
    stamp: int
    position: Floats
    velocity: Floats
    blobs: Table


class BodyFollower:
    """For each instant, call `search` and then `choose`."""

    def __init__(self, body: Body, rig: RigGeometry, defined: bool = True) -> None:
        """A body that is not `defined` was learnt from one instant, so its attitude and exact size mean nothing."""
        self.body = body
        self.defined = defined
        self.reports_attitude = defined and body.shows_attitude
        self.state = FollowerState.SEARCHING
        self.trouble = _NOT_SEEN_YET  # Why the latest pose was withheld.
        self.motion: MotionFilter | None = None  # None while SEARCHING.
        self.pixel_variance = rig.noise**2  # Of a blob's position, as the fits show it.
        self.fits: list[PoseFit] = []  # The possible poses at this instant.
        self._rig = rig
        self._markers_needed = min(len(body.markers), 3)
        self._clutter = Clutter()
        self._prediction = _NO_PREDICTION
        self._last_tracked: _TrackedPosition | None = None
        self._stamp = 0
        self._period = 0.0  # Seconds since the instant before.
        self._confirmations = self._misses = 0  # Instants in a row.
        self._mean_scale_error = 0.0

    @property
    def is_confirmed(self) -> bool:
        return self.state in _CONFIRMED_STATES

    @property
    def has_evidence(self) -> bool:
        """Whether the body has ever been tracked, or is on its way there."""
        return self._last_tracked is not None or self._confirmations > 0

    def search(self, stamp: int, blobs: Table, points: MatchedPoints) -> None:
        """Set `fits` to the poses that the most markers support, among the blobs that are not known as clutter."""
        self._predict(stamp)
        body, rig = self.body, self._rig
        fits = fit_poses(rig.cameras, blobs, points, body.model, body.colours, self._prediction.pose, rig.tolerance)
        if self._last_tracked and not body.shows_attitude:
            self._find_decoys(blobs, fits, self._last_tracked)
        clutter = self._clutter.contains(blobs)
        fits = [fit for fit in _mostly_without(fits, clutter) if self._is_plausible(fit)]
        most = max((fit.paired_markers for fit in fits), default=0)
        self.fits = [fit for fit in fits if fit.paired_markers >= min(most, 3) or self._is_as_predicted(fit)]
        if not any(map(self._proves_itself, self.fits)):
            in_two_cameras = np.sort(np.bincount(blobs["camera"][~clutter], minlength=2))[-2]
            self.trouble = _WRONG_SHAPE if in_two_cameras >= len(body.markers) > 1 else _HIDDEN

    def choose(self, blobs: Table, taken: Bools, rig_in_doubt: bool) -> PoseFit | None:
        """The fit to pass on, or None with the reason in `trouble`. A new find may not use the `taken` blobs."""
        if fit := self._predicted_fit():
            self._continue_with(fit)
        elif fit := self._only_fit(taken):
            self._start_confirming(fit)
        else:
            self._miss()
            return None

        self._learn_noise(fit)
        if self.defined and not self._has_its_size(fit):
            self.trouble = _WRONG_SIZE
            return None
        self._count_confirmation(fit, rig_in_doubt)
        if self.state is not FollowerState.TRACKING:
            self.trouble = _NOT_CONFIRMED
            return None
        self._remember(fit, blobs)
        self.trouble = _NO_FRAMES  # The reason to give if no further instant arrives.
        return fit

    # The transitions

    def _predict(self, stamp: int) -> None:
        restarted = stamp <= self._stamp
        if restarted:
            self._last_tracked = None
        too_old = self.motion and stamp - self.motion.stamp > _MAX_COASTING_TIME * SECOND
        if restarted or too_old or self._misses > _MAX_MISSES:
            self.state = FollowerState.SEARCHING
            self.motion = None
            self._confirmations = 0
        self._period = min((stamp - self._stamp) / SECOND, _MAX_COASTING_TIME)
        self._stamp = stamp
        self._prediction = self.motion.predict(stamp) if self.motion else _NO_PREDICTION

    def _start_confirming(self, fit: PoseFit) -> None:
        self.state = FollowerState.CONFIRMING
        self.motion = MotionFilter(self._stamp, fit.pose, self._variances(fit))
        self._confirmations = self._misses = 0

    def _continue_with(self, fit: PoseFit) -> None:
        assert self.motion
        self.motion.update(self._stamp, fit.pose, self._variances(fit))
        self._misses = 0
        if self.state is FollowerState.COASTING:
            self.state = FollowerState.TRACKING

    def _miss(self) -> None:
        self._misses += 1
        if self.is_confirmed:
            self.state = FollowerState.COASTING
        else:
            self._confirmations = 0

    def _count_confirmation(self, fit: PoseFit, rig_in_doubt: bool) -> None:
        self._confirmations += 1
        # A shape that was learnt a moment ago may be a marker that flies past a lamp, so it must last longer.
        shape_is_known = self.defined or self._last_tracked is not None or len(self.body.markers) == 1
        is_complete = shape_is_known and fit.paired_markers == len(self.body.markers)
        if rig_in_doubt and not self.reports_attitude:
            self.state = FollowerState.CONFIRMING
            self._confirmations = 0
        elif self._confirmations >= (_CONFIRMATIONS if is_complete else _PARTIAL_CONFIRMATIONS):
            self.state = FollowerState.TRACKING

    # Choosing among the fits

    def _predicted_fit(self) -> PoseFit | None:
        """Of the fits near the prediction, the one with the most blobs."""

        def rank(fit: PoseFit) -> tuple[int, float]:
            error = fit.cost if self.body.shows_attitude else math.dist(fit.pose[:, 3], self._prediction.pose[:, 3])
            return fit.blob_count, -error

        near = (f for f in self.fits if self._is_as_predicted(f) and (self.is_confirmed or self._proves_itself(f)))
        best = max(near, key=rank, default=None)
        # If another pose has more markers, what was followed so far was a part of the body, taken for another part.
        return None if best and any(fit.paired_markers > max(best.paired_markers, 3) for fit in self.fits) else best

    def _only_fit(self, taken: Bools) -> PoseFit | None:
        """The one fit that stands out without a prediction."""
        # A body with a shape can be found again later, but a single marker must be taken while it is still near.
        if self.is_confirmed and self.body.shows_attitude:
            return None
        fits = sorted(filter(self._proves_itself, _mostly_without(self.fits, taken)), key=lambda fit: fit.cost)
        if not fits:
            return None
        most = max(fit.paired_markers for fit in fits)
        fits = [fit for fit in fits if fit.paired_markers == most]
        if self.body.shows_attitude:
            fits = [fit for fit in fits if fit.cost < fits[0].cost + (2 * _SIGMAS) ** 2 * self.pixel_variance]
        if self.reports_attitude:
            fits = _preferring(fits, _is_upright)
        if last := self._last_tracked:
            fits = _preferring(fits, lambda fit: self._is_reachable(fit, last))
        for other in fits[1:]:
            step = pose_difference(other.pose, fits[0].pose)
            is_turned = self.reports_attitude and math.hypot(*step[:3]) > _ANGLE_MARGIN
            if is_turned or math.hypot(*step[3:]) > 2 * _POSITION_MARGIN:
                self.trouble = _AMBIGUOUS
                return None
        return fits[0]

    # Checks of one fit

    def _variances(self, fit: PoseFit) -> Floats:
        """(6,): of the rotation in square radians, and then of the position in square metres."""
        return self.pixel_variance * fit.covariance.diagonal()

    def _is_plausible(self, fit: PoseFit) -> bool:
        """Whether it is inside the volume, rests on enough markers, and is not a reflection in the floor."""
        position = fit.pose[:, 3].tolist()
        lowest, highest = self._rig.volume.tolist()
        if not all(low <= value <= high for low, value, high in zip(lowest, position, highest, strict=True)):
            return False
        if not self.body.shows_attitude:
            return fit.paired_markers >= self._markers_needed
        is_reflection = self.defined and not _is_upright(fit) and position[2] < 0
        is_certain = self.pixel_variance * max(fit.covariance.diagonal()[:3]) < _MAX_ATTITUDE_DEVIATION**2
        return fit.seen_markers >= 3 and fit.blob_count >= 4 and is_certain and not is_reflection

    def _proves_itself(self, fit: PoseFit) -> bool:
        """Whether the fit is convincing without a prediction."""
        if fit.paired_markers > 3 or not self.body.shows_attitude:
            return fit.paired_markers >= self._markers_needed
        # Three markers form a triangle like many others, and like itself turned over, so more evidence is needed.
        upright = _is_upright(fit) or not self.defined
        close_cost = _CLOSE_FIT * self.pixel_variance
        if fit.paired_markers == len(self.body.markers):
            return upright or fit.cost < close_cost
        return fit.paired_markers == 3 and upright and fit.cost < close_cost * (fit.blob_count - 3) / 3

    def _is_as_predicted(self, fit: PoseFit) -> bool:
        if not self.motion:
            return False
        pose, angle_variance, position_variance = self._prediction
        dt = (self._stamp - self.motion.stamp) / SECOND
        step = pose_difference(fit.pose, pose).tolist()
        variances = self._variances(fit).tolist()
        max_shift = _max_shift(dt, position_variance + max(variances[3:]))
        max_turn = _ANGLE_MARGIN + _MAX_TURN_RATE * dt + _SIGMAS * math.sqrt(angle_variance + max(variances[:3]))
        return math.hypot(*step[3:]) < max_shift and (math.hypot(*step[:3]) < max_turn or not self.body.shows_attitude)

    def _is_reachable(self, fit: PoseFit, last: _TrackedPosition) -> bool:
        """Whether the body can have got there since it was last tracked, even with a collision."""
        dt = (self._stamp - last.stamp) / SECOND
        max_shift = _max_shift(dt, max(self._variances(fit)[3:])) + _MAX_SPEED_JUMP * self._period
        return math.dist(fit.pose[:, 3], last.position + last.velocity * dt) < max_shift

    def _has_its_size(self, fit: PoseFit) -> bool:
        """If a camera is turned along the baseline, the rays still meet, but at a false depth and so a false size."""
        self._mean_scale_error += _SMOOTHING * (fit.scale_error - self._mean_scale_error)
        limit_now = _MAX_SCALE_ERROR + _SIGMAS * math.sqrt(self.pixel_variance) * fit.scale_deviation
        limit_on_mean = _MAX_SCALE_ERROR + _CENTROID_BIAS * fit.scale_deviation
        return not (abs(fit.scale_error) > limit_now or abs(self._mean_scale_error) > limit_on_mean)

    # Learning the noise and the clutter

    def _learn_noise(self, fit: PoseFit) -> None:
        unknowns = 7 if self.body.shows_attitude else 3 * min(fit.seen_markers, 2)
        cost_at_best_scale = max(fit.cost - (fit.scale_error / fit.scale_deviation) ** 2, 0.0)
        # The limit is there because the large error of a partly covered marker is not noise.
        observed = min(cost_at_best_scale / (2 * fit.blob_count - unknowns), _SIGMAS * self.pixel_variance)
        self.pixel_variance += _SMOOTHING * (observed - self.pixel_variance)
        self.pixel_variance = max(self.pixel_variance, self._rig.noise**2)

    def _remember(self, fit: PoseFit, blobs: Table) -> None:
        assert self.motion
        own = blobs_used(blobs, fit.assignment)
        self._clutter.mark_all_but(blobs, own)
        self._clutter.clear_suspects()
        self._last_tracked = _TrackedPosition(self._stamp, fit.pose[:, 3], self.motion.velocity[3:], blobs[own])

    def _find_decoys(self, blobs: Table, fits: list[PoseFit], last: _TrackedPosition) -> None:
        """One or two markers have no shape to be known by, so only their past tells them from a decoy."""
        elsewhere = [fit for fit in fits if not self._is_as_predicted(fit)]
        self._clutter.follow_decoys(self._stamp, blobs, elsewhere)
        if len(elsewhere) < len(fits):
            return
        if len(self.body.markers) == 1:  # One camera may still see it, and then its other blobs are clutter.
            self._clutter.mark_all_but(blobs, np.isin(blobs["track"], last.blobs["track"]))
        if self._stamp - last.stamp > _FORGET_AFTER * SECOND:
            self._clutter.clear_suspects()
            return
        for fit in fits:
            if not self._is_reachable(fit, last):
                self._clutter.suspect(blobs[blobs_used(blobs, fit.assignment) & ~are_among(blobs, last.blobs)])


def _max_shift(dt: float, variance: float) -> float:
    """The metres by which a body can be off its course after `dt` seconds."""
    return _POSITION_MARGIN + _MAX_ACCELERATION * dt * dt / 2 + _SIGMAS * math.sqrt(variance)


def _is_upright(fit: PoseFit) -> bool:
    return fit.pose[2, 2] > 0


def _mostly_without(fits: list[PoseFit], excluded: Bools) -> list[PoseFit]:
    """The fits of which fewer than half of the blobs are `excluded`."""
    return [fit for fit in fits if 2 * count_used(fit.assignment, excluded) < fit.blob_count]


def _preferring(fits: list[PoseFit], condition: Callable[[PoseFit], bool]) -> list[PoseFit]:
    return [fit for fit in fits if condition(fit)] or fits
