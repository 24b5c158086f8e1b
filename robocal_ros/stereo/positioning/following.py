"""One body through time: which of its possible poses is the real one, and whether that can be believed."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Floats, Table
from robocal_ros.geometry.quaternions import pose_difference
from robocal_ros.stereo.bodies import Body
from robocal_ros.stereo.positioning.filter import MotionFilter
from robocal_ros.stereo.positioning.matching import Points
from robocal_ros.stereo.positioning.optics import Optics
from robocal_ros.stereo.positioning.placing import PoseFit, place
from robocal_ros.stereo.positioning.strays import Strays, among, claimed, count_claimed
from robocal_ros.units import SECOND

_CONFIRMED, _CONFIRMED_IN_PART = 3, 12
"""Instants in a row before a find is believed: with all its markers in view, and with only some."""
_MOST_MISSED, _LONGEST_COAST = 1, 0.3
"""Instants, and seconds, for which a prediction may still pick the body out."""
_SIGMAS = 4.0
_SLACK, _ACCELERATION, _JOLT = 0.01, 20.0, 2.5
"""Metres, m/s², and the m/s that a bump may add at once: how far an aircraft can get from where it is expected."""
_TURN_SLACK, _TURN_RATE = 0.15, 10.0
"""Likewise in radians, and in radians per second."""
_FORGOTTEN = 1.0
"""Seconds after a loss from which a lone marker could be anywhere."""
_VAGUEST = math.radians(5)
"""The largest standard deviation of an attitude that is passed on."""
_STRETCH, _BIAS = 0.01, 0.2
"""A body that seems 1 % too large is some 3 cm from where it seems, at 3 m. Centroids may be biased by 0.2 pixels."""
_CLOSE_FIT = 30.0
"""Variances: the cost that three markers in two cameras exceed once in 25,000 instants."""
_MEMORY = 0.1
"""The newest instant's share in the running noise and stretch."""

_HIDDEN = "too few of its markers are seen by two cameras, known decoys aside"
_MISSHAPEN = (
    "the markers in view do not have its shape; if they are its own, a camera has been moved or swapped since "
    "calibration, or a marker has shifted"
)
_NOWHERE: Floats = np.full((3, 4), np.nan)


class _Sighting(NamedTuple):
    stamp: int
    position: Floats
    velocity: Floats
    blobs: Table


class Follower:
    """For each instant, call `search` and then `choose`."""

    def __init__(self, body: Body, optics: Optics, defined: bool = True) -> None:
        """A body that is not `defined` was taken from one instant: its attitude and its exact size mean nothing."""
        self.body, self._optics, self.defined = body, optics, defined
        self.shows_attitude = defined and body.shows_attitude
        self.motion: MotionFilter | None = None
        self.variance = optics.noise**2
        """Of a blob's place, as the fits show it; never below the calibration's."""
        self.trouble = "it has not been seen yet"
        self.fits: list[PoseFit] = []
        self._last: _Sighting | None = None
        self._strays = Strays()
        self._expected, self._stamp, self._period = (_NOWHERE, 0.0, 0.0), 0, 0.0
        self._run, self._missed, self._stretch = 0, 0, 0.0

    @property
    def locked(self) -> bool:
        return self.motion is not None and self._run >= _CONFIRMED_IN_PART

    @property
    def promising(self) -> bool:
        return self._run > 0

    @property
    def ever_found(self) -> bool:
        return self._last is not None

    def search(self, stamp: int, blobs: Table, points: Points) -> None:
        """Set `fits` to the poses that most markers support, among blobs that are not known to be something else."""
        if stamp <= self._stamp:
            self.motion = self._last = None
        self._stamp, self._period = stamp, min((stamp - self._stamp) / SECOND, _LONGEST_COAST)
        if self.motion and (self._missed > _MOST_MISSED or stamp - self.motion.stamp > _LONGEST_COAST * SECOND):
            self.motion = None
        self._expected = self.motion.expect(stamp) if self.motion else (_NOWHERE, 0.0, 0.0)
        cameras, _, tolerance, volume = self._optics
        fits = place(cameras, blobs, points, self.body.model, self.body.colours, self._expected[0], tolerance)
        if self._last and not self.body.shows_attitude:
            self._spot_decoys(blobs, fits, self._last)
        strays = self._strays.among(blobs)
        fits = [
            fit for fit in fits if 2 * count_claimed(fit.claims, strays) < fit.views and self._is_sound(fit, volume)
        ]
        most = max((fit.paired for fit in fits), default=0)
        self.fits = [fit for fit in fits if fit.paired >= min(most, 3) or self._is_expected(fit)]
        if not any(map(self._could_begin, self.fits)):
            unknown = np.sort(np.bincount(blobs["camera"][~strays], minlength=2))[-2]
            self.trouble = _MISSHAPEN if unknown >= len(self.body.markers) > 1 else _HIDDEN

    def choose(self, blobs: Table, taken: Bools, in_doubt: bool) -> PoseFit | None:
        """The fit to pass on, if any. A new find may not be made of blobs that are `taken` by other bodies."""
        fit = self._continued()
        if fit is None:
            free = [fit for fit in self.fits if 2 * count_claimed(fit.claims, taken) < fit.views]
            # After a miss a shape is better waited for, but a lone marker must be taken up while it is within reach.
            fit = None if self.locked and self.body.shows_attitude else self._found(free)
            if fit is None:
                self._missed, self._run = self._missed + 1, self._run if self.locked else 0
                return None
            self.motion, self._run = None, 0
        self._missed, variances = 0, self.variance * fit.covariance.diagonal()
        if self.motion:
            self.motion.update(self._stamp, fit.pose, variances)
        else:
            self.motion = MotionFilter(self._stamp, fit.pose, variances)
        if not self._has_its_size(fit):
            return None
        self._run += 1
        if in_doubt and not self.shows_attitude:
            self._run = 0
        # A marker that flies past a lamp keeps its distance from it for a few instants.
        rigid = self.defined or self.ever_found or len(self.body.markers) == 1
        if rigid and fit.paired == len(self.body.markers) and self._run >= _CONFIRMED:
            self._run = _CONFIRMED_IN_PART
        if not self.locked:
            self.trouble = "it has only just come into view"
            return None
        own, self.trouble = claimed(blobs, fit.claims), "frames have stopped"  # or the next instant says otherwise
        self._strays.all_but(blobs, own)
        self._strays.acquit()
        self._last = _Sighting(self._stamp, fit.pose[:, 3], self.motion.velocity[3:], blobs[own])
        return fit

    def _is_sound(self, fit: PoseFit, volume: Floats) -> bool:
        position = fit.pose[:, 3].tolist()
        if not all(low <= value <= high for low, value, high in zip(volume[0], position, volume[1], strict=True)):
            return False
        if not self.body.shows_attitude:
            return fit.paired >= min(len(self.body.markers), 3)
        mirrored = self.defined and fit.pose[2, 2] < 0 and position[2] < 0
        sharp = self.variance * max(fit.covariance.diagonal()[:3]) < _VAGUEST**2
        return fit.seen >= 3 and fit.views >= 4 and sharp and not mirrored

    def _is_expected(self, fit: PoseFit) -> bool:
        if not self.motion:
            return False
        (pose, turn_spread, spread), dt = self._expected, (self._stamp - self.motion.stamp) / SECOND
        step, variances = pose_difference(fit.pose, pose).tolist(), (self.variance * fit.covariance.diagonal()).tolist()
        reach = _SLACK + _ACCELERATION * dt * dt / 2 + _SIGMAS * math.sqrt(spread**2 + max(variances[3:]))
        turn = _TURN_SLACK + _TURN_RATE * dt + _SIGMAS * math.sqrt(turn_spread**2 + max(variances[:3]))
        return math.hypot(*step[3:]) < reach and (math.hypot(*step[:3]) < turn or not self.body.shows_attitude)

    def _is_reachable(self, fit: PoseFit, last: _Sighting) -> bool:
        dt, spread = (self._stamp - last.stamp) / SECOND, math.sqrt(self.variance * max(fit.covariance.diagonal()[3:]))
        reach = _SLACK + _JOLT * self._period + _ACCELERATION * dt * dt / 2 + _SIGMAS * spread
        return math.dist(fit.pose[:, 3], last.position + last.velocity * dt) < reach

    def _spot_decoys(self, blobs: Table, fits: list[PoseFit], last: _Sighting) -> None:
        """One or two markers have no shape to prove themselves by, so all rests on what can be told from their past."""
        unexpected = [fit for fit in fits if not self._is_expected(fit)]
        self._strays.follow_decoys(self._stamp, blobs, unexpected)
        if len(unexpected) < len(fits):
            return
        if len(self.body.markers) == 1:  # one camera may still follow it
            self._strays.all_but(blobs, np.isin(blobs["track"], last.blobs["track"]))
        if self._stamp - last.stamp > _FORGOTTEN * SECOND:
            self._strays.acquit()
            return
        for fit in fits:
            if not self._is_reachable(fit, last):
                self._strays.suspect(blobs[claimed(blobs, fit.claims) & ~among(blobs, last.blobs)])

    def _continued(self) -> PoseFit | None:
        expected = [fit for fit in self.fits if self._is_expected(fit) and (self.locked or self._could_begin(fit))]
        best = max(expected, key=lambda fit: (fit.views, -self._surprise(fit)), default=None)
        # More markers in another pose: what was followed so far was a part of the body, taken for another part.
        return None if best and any(fit.paired > max(best.paired, 3) for fit in self.fits) else best

    def _surprise(self, fit: PoseFit) -> float:
        return fit.cost if self.body.shows_attitude else math.dist(fit.pose[:, 3], self._expected[0][:, 3])

    def _could_begin(self, fit: PoseFit) -> bool:
        """Any three markers form a triangle like some other three, or like themselves turned over: that takes more."""
        if fit.paired > 3 or not self.body.shows_attitude:
            return fit.paired >= min(len(self.body.markers), 3)
        upright = fit.pose[2, 2] > 0 or not self.defined
        if fit.paired == len(self.body.markers):
            return upright or fit.cost < _CLOSE_FIT * self.variance
        return fit.paired == 3 and upright and fit.cost < _CLOSE_FIT * self.variance * (fit.views - 3) / 3

    def _found(self, fits: list[PoseFit]) -> PoseFit | None:
        """The one pose that stands out without a prediction."""
        fits = sorted(filter(self._could_begin, fits), key=lambda fit: fit.cost)
        if not fits:
            return None
        most, last = max(fit.paired for fit in fits), self._last
        fits = [fit for fit in fits if fit.paired == most]
        if self.body.shows_attitude:
            fits = [fit for fit in fits if fit.cost < fits[0].cost + (2 * _SIGMAS) ** 2 * self.variance]
        if self.shows_attitude:
            fits = _preferring(fits, lambda fit: fit.pose[2, 2] > 0)
        if last:
            fits = _preferring(fits, lambda fit: self._is_reachable(fit, last))
        for step in (pose_difference(fit.pose, fits[0].pose) for fit in fits[1:]):
            if math.hypot(*step[3:]) > 2 * _SLACK or (self.shows_attitude and math.hypot(*step[:3]) > _TURN_SLACK):
                self.trouble = "the markers in view fit it in more than one way; hide the decoys, or set 'volume'"
                return None
        return fits[0]

    def _has_its_size(self, fit: PoseFit) -> bool:
        """A camera that is turned along its baseline leaves the rays meeting, but at a false depth and size."""
        freedom = 2 * fit.views - (7 if self.body.shows_attitude else 3 * min(fit.seen, 2))
        unexplained = max(fit.cost - (fit.stretch / fit.stretch_spread) ** 2, 0.0)
        observed = min(unexplained / freedom, _SIGMAS * self.variance)  # a marker cut by an edge is not noise
        self.variance = max(self.variance + _MEMORY * (observed - self.variance), self._optics.noise**2)
        if not self.defined:
            return True
        self._stretch += _MEMORY * (fit.stretch - self._stretch)
        sudden = abs(fit.stretch) > _STRETCH + _SIGMAS * math.sqrt(self.variance) * fit.stretch_spread
        if sudden or abs(self._stretch) > _STRETCH + _BIAS * fit.stretch_spread:
            self.trouble = (
                "it does not seem its own size: a camera has been moved since calibration, or the cameras' clocks "
                "differ; calibrate again"
            )
            return False
        return True


def _preferring(fits: list[PoseFit], condition: Callable[[PoseFit], object]) -> list[PoseFit]:
    return [fit for fit in fits if condition(fit)] or fits
