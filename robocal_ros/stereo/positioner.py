"""From each camera's segments to the poses of rigid bodies."""

from collections import deque
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Floats, Table
from robocal_ros.errors import RefusedError, SettingError
from robocal_ros.geometry.rig_names import camera_names
from robocal_ros.geometry.rigid import apply
from robocal_ros.geometry.triangulation import POSITION
from robocal_ros.stereo.bodies import Body, BodyFile
from robocal_ros.stereo.positioning.agreement import Agreement
from robocal_ros.stereo.positioning.blobs import BLOB
from robocal_ros.stereo.positioning.clocks import Clocks
from robocal_ros.stereo.positioning.following import Follower
from robocal_ros.stereo.positioning.learning import CAPTURE, learn_at_once, learn_still
from robocal_ros.stereo.positioning.matching import MIRROR_SLACK
from robocal_ros.stereo.positioning.optics import Optics
from robocal_ros.stereo.positioning.placing import PoseFit
from robocal_ros.stereo.positioning.settings import PositionerSettings
from robocal_ros.stereo.positioning.strays import claimed
from robocal_ros.stereo.positioning.synchroniser import Instant, Synchroniser
from robocal_ros.stereo.rig import Rig

UNNAMED = "target"
"""The name of what is followed while no body is defined."""
UNOBSERVED_VARIANCE = 1e6
"""The variance of an angle, or of its rate, that is not observed."""

_LEAST_NOISE, _LEAST_TOLERANCE = 0.05, 1.0
"""Pixels. However clean the calibration's data were, a moving marker is not measured better."""
_GLOSSY = 0.15
"""Metres. A mirror image this deep is no part of a body: z = 0 is a glossy floor, and nothing below it is real."""
_RETRY = 4
"""Instants between attempts to make out an undefined target, which take a millisecond."""
_SWAP, _EYE = np.array([3, 4, 5, 0, 1, 2]), np.eye(3)


class BodyState(NamedTuple):
    """A body at one instant. Vectors and covariances have the world's axes, and translation before rotation."""

    name: str
    stamp: int
    pose: Floats
    """(3, 4): world from body, as measured. The rotation is the identity where attitude is not observed."""
    has_attitude: bool
    covariance: Floats
    """(6, 6)."""
    velocity: Floats
    """(6,), filtered."""
    velocity_variances: Floats
    markers: Floats
    """(n, 3): where the pose puts them."""


def _names(settings: PositionerSettings, count: int) -> tuple[str, ...]:
    if settings.cameras and len(settings.cameras) != count:
        raise SettingError(f"'cameras' names {len(settings.cameras)} cameras, but the rig has {count}; name each once")
    return settings.cameras or camera_names(count)


class Positioner:
    def __init__(self, rig: Rig, bodies: BodyFile | None = None, settings: PositionerSettings | None = None) -> None:
        rig.check_origin()
        self.rig, self._settings = rig, settings or PositionerSettings()
        self.names = _names(self._settings, len(rig.cameras))
        tolerance = self._settings.tolerance or max(5 * rig.pixel_noise, _LEAST_TOLERANCE)
        volume = np.reshape(self._settings.volume or np.repeat([-np.inf, np.inf], 3), (2, 3))
        self._optics = Optics(rig.packed, max(rig.pixel_noise, _LEAST_NOISE), tolerance, volume)
        self._timing = Synchroniser(self.names, self._settings.max_skew)
        self.agreement = Agreement(self._optics, self.names)
        self.clocks = Clocks(self._optics, self.names)
        self.markers: Floats = np.zeros((0, 3))
        """Every point on which two cameras agreed at the latest instant."""
        self._capture: deque[Table] | None = None
        self._defining = ""
        self._followers: dict[str, Follower] = {}
        self._unnamed_trouble, self._instants = "no frames have arrived", 0
        self.set_bodies(bodies or BodyFile())

    def set_bodies(self, bodies: BodyFile) -> None:
        """Follow these from now on. Those that have not changed are not disturbed."""
        self.bodies, before = bodies, self._followers
        kept = {name: f for name, f in before.items() if f.defined and name in bodies.bodies}
        self._followers = {
            name: kept[name]
            if name in kept and kept[name].body.markers == body.markers
            else Follower(body, self._optics)
            for name, body in bodies.bodies.items()
        }

    def add(self, camera: int, stamp: int, segments: Table) -> list[BodyState]:
        """Take one camera's frame, stamped in nanoseconds; return the fixes that it completes, oldest first."""
        return [fix for instant in self._timing.add(camera, stamp, segments) for fix in self._locate(instant)]

    def trouble(self, name: str) -> str:
        """Why a body had no fix when it last had none."""
        return self._followers[name].trouble if name in self._followers else self._unnamed_trouble

    def start_capture(self, name: str) -> None:
        self._capture, self._defining = deque(maxlen=CAPTURE), name

    @property
    def captured(self) -> bool:
        return self._capture is not None and len(self._capture) == CAPTURE

    def finish_capture(self) -> Body:
        """The body that stood still during the capture."""
        capture, self._capture = self._capture or deque(), None
        if len(capture) < CAPTURE:
            raise RefusedError("too few frames arrived from two cameras at once; check their topics and /diagnostics")
        if self.agreement.fault:
            raise RefusedError(self.agreement.fault)
        return learn_still(self._optics, list(capture), self._settings.marker_spacing)

    def _locate(self, instant: Instant) -> list[BodyState]:
        views = [view for view in instant.views if view is not None]
        # np.concatenate would spend 20 µs on comparing the fields.
        blobs = np.frombuffer(bytearray().join(view.tobytes() for view in views), BLOB)
        points = self._optics.match(blobs)
        if points.deepest_reflection > _GLOSSY:  # a reflection may stay in view while its marker is hidden
            self._optics.volume[0, 2] = -MIRROR_SLACK
        self.markers, self._instants = points.found[:, POSITION], self._instants + 1
        if not any(follower.locked for follower in self._followers.values()):
            self.agreement.examine(instant.views)
        if not self.bodies.bodies:
            self._adopt(blobs)
        for follower in self._followers.values():
            follower.search(instant.stamp, blobs, points)

        fixes, used, others = [], np.zeros(len(blobs), bool), np.zeros(len(blobs), bool)
        for name, follower in sorted(self._followers.items(), key=lambda item: not item[1].locked):
            taken = used if follower.locked else used | self._contested(follower, blobs)
            if fit := follower.choose(blobs, taken, self.agreement.in_doubt):
                own = claimed(blobs, fit.claims)
                used |= own
                if follower.defined and name != self._defining:
                    others |= own
                fixes += self._fix(name, follower, instant.stamp, fit, blobs)
        if used.any():
            self.agreement.confirm(
                instant.views, np.bincount(blobs["camera"][used], minlength=len(self.names)).tolist()
            )
        if self._capture is not None and len(views) > 1:
            self._capture.append(blobs[~others])
        return fixes

    def _adopt(self, blobs: Table) -> None:
        """With no body defined, the target is the first marker or group that stands out and then keeps its shape."""
        follower = self._followers.get(UNNAMED)
        if follower and (follower.ever_found or follower.promising):
            return
        self._followers = {}
        if len(self.markers) and self._instants % _RETRY == 1:
            try:
                body = learn_at_once(self._optics, blobs, self._settings.marker_spacing)[0]
                self._followers = {UNNAMED: Follower(body, self._optics, defined=False)}
            except RefusedError as error:
                self._unnamed_trouble = str(error)
        elif not len(self.markers):
            self._unnamed_trouble = "no marker is seen by two cameras"

    def _contested(self, follower: Follower, blobs: Table) -> Bools:
        """The blobs that another body, itself still to be found, explains at least as well."""
        contested, best = np.zeros(len(blobs), bool), max((fit.paired for fit in follower.fits), default=0)
        for other in self._followers.values():
            for fit in other.fits if other is not follower and not other.locked else ():
                if fit.paired >= best:
                    contested |= claimed(blobs, fit.claims)
        return contested

    def _fix(self, name: str, follower: Follower, stamp: int, fit: PoseFit, blobs: Table) -> list[BodyState]:
        """One, or none where the cameras' clocks or the rig's network cannot be believed."""
        assert follower.motion
        if self.clocks.spoil(blobs, fit.claims, self._timing.lags):
            follower.trouble = self.clocks.fault
            return []
        pose, covariance = fit.pose.copy(), follower.variance * fit.covariance[_SWAP][:, _SWAP]
        velocity, variances = follower.motion.velocity[_SWAP], follower.motion.velocity_variances[_SWAP]
        markers = apply(fit.pose, follower.body.model)
        if self.rig.network:
            paired = (fit.claims >= 0).all(axis=1)
            located = self.rig.locate(blobs["pixel"][fit.claims[paired]])
            if not (paired.any() and located.inside.all()):
                follower.trouble = "it is outside the region that the rig's network was trained on"
                return []
            pose[:, 3] += (located.positions - markers[paired]).mean(axis=0)
            covariance[:3, :3] = located.covariances.mean(axis=0)
        else:
            covariance[:3, :3] += self.rig.held_out_error**2 / 3 * _EYE
        if not follower.shows_attitude:
            covariance[3:], covariance[:, 3:], velocity[3:], variances[3:] = 0, 0, 0, UNOBSERVED_VARIANCE
            pose[:, :3], covariance[3:, 3:] = _EYE, UNOBSERVED_VARIANCE * _EYE
        return [BodyState(name, stamp, pose, follower.shows_attitude, covariance, velocity, variances, markers)]
