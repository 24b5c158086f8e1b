"""Turns the segments of several cameras into the poses of rigid bodies.

A body, such as a drone, is a rigid set of markers. A blob is a possible marker in one camera's image.
An instant is one time, with the blobs of all cameras at that time. The rig is the set of calibrated cameras.

The steps are in `positioning/`. A body's pose is withheld when:

- the cameras' stamps do not advance, or come from different clocks (synchroniser.py, which raises an error);
- it is hidden, has the wrong shape or size, fits in two ways, or has only just been found (follower.py);
- it is outside `volume`, seems upside down below the floor, or its attitude is uncertain by over 5° (follower.py);
- only its position is reported, and the cameras' rays have lately not met (agreement.py);
- a small offset between the cameras' clocks is estimated to put it more than 25 mm off (clock_check.py);
- the rig has a neural network, and the body is outside the region on which that was trained, or none of its markers
  is seen by all cameras (`_state_of` below).
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Floats, Table
from robocal_ros.errors import RefusedError, SettingError
from robocal_ros.geometry.rig_names import camera_names
from robocal_ros.geometry.rigid import apply
from robocal_ros.geometry.triangulation import POSITION
from robocal_ros.stereo.bodies import Body, BodyFile
from robocal_ros.stereo.positioning.agreement import CameraAgreement
from robocal_ros.stereo.positioning.blobs import BLOB
from robocal_ros.stereo.positioning.clock_check import ClockCheck
from robocal_ros.stereo.positioning.follower import BodyFollower
from robocal_ros.stereo.positioning.learning import CAPTURE_LENGTH, learn_from_capture, learn_from_instant
from robocal_ros.stereo.positioning.matching import MatchedPoints, RigGeometry
from robocal_ros.stereo.positioning.pose_fit import PoseFit, blobs_used
from robocal_ros.stereo.positioning.settings import PositionerSettings
from robocal_ros.stereo.positioning.synchroniser import Instant, Synchroniser
from robocal_ros.stereo.rig import Rig

UNNAMED = "target"  # The name of what is followed while no body is defined.
UNOBSERVED_VARIANCE = 1e6  # Of an angle or its rate. It is so large that a filter which reads it ignores the value.

_MIN_NOISE = 0.05  # Pixels. However clean the calibration's data were, a moving marker is not measured better.
_MIN_TOLERANCE = 1.0  # Pixels, for the same reason.
_LEARNING_INTERVAL = 4  # Instants between attempts to learn the unnamed target, because each takes a millisecond.
_TRANSLATION_FIRST = np.array([3, 4, 5, 0, 1, 2])  # The fits have the rotation first, but ROS has it last.
_IDENTITY = np.eye(3)


class BodyState(NamedTuple):
    """A body at one instant, in metres, radians and seconds. Vectors have the world's axes, and translation first."""

    name: str
    stamp: int  # Nanoseconds.
    pose: Floats  # (3, 4): world from body, as measured. Without attitude, the rotation is the identity.
    has_attitude: bool
    covariance: Floats  # (6, 6).
    velocity: Floats  # (6,), filtered.
    velocity_variances: Floats  # (6,).
    markers: Floats  # (n, 3): where the pose puts them.


class Positioner:
    def __init__(self, rig: Rig, bodies: BodyFile | None = None, settings: PositionerSettings | None = None) -> None:
        rig.check_origin()
        self.rig = rig
        self._settings = settings = settings or PositionerSettings()
        self.names = settings.cameras or camera_names(len(rig.cameras))
        if len(self.names) != len(rig.cameras):
            raise SettingError(
                f"'cameras' names {len(self.names)} cameras, but the rig has {len(rig.cameras)}; name each once"
            )
        self._geometry = RigGeometry(
            cameras=rig.packed,
            noise=max(rig.pixel_noise, _MIN_NOISE),
            tolerance=settings.tolerance or max(5 * rig.pixel_noise, _MIN_TOLERANCE),
            volume=np.reshape(settings.volume or np.repeat([-np.inf, np.inf], 3), (2, 3)),
        )
        self._synchroniser = Synchroniser(self.names, settings.max_skew)
        self.agreement = CameraAgreement(self._geometry, self.names)
        self.clocks = ClockCheck(self._geometry, self.names)
        self.markers: Floats = np.zeros((0, 3))  # Every point on which two cameras agreed at the latest instant.
        self._capture: deque[Table] | None = None
        self._capture_name = ""
        self._followers: dict[str, BodyFollower] = {}
        self._unnamed_trouble = "no frames have arrived"
        self._instants = 0
        self.set_bodies(bodies or BodyFile())

    def set_bodies(self, bodies: BodyFile) -> None:
        """Follow these from now on. Those that have not changed are not disturbed."""
        self.bodies = bodies
        before, self._followers = self._followers, {}
        for name, body in bodies.bodies.items():
            unchanged = name in before and before[name].defined and before[name].body.markers == body.markers
            self._followers[name] = before[name] if unchanged else BodyFollower(body, self._geometry)

    def add(self, camera: int, stamp: int, segments: Table) -> list[BodyState]:
        """Take the SEGMENT rows of one frame, stamped in nanoseconds. Returns the states that it completes."""
        return [state for instant in self._synchroniser.add(camera, stamp, segments) for state in self._locate(instant)]

    def trouble(self, name: str) -> str:
        """Why the body's pose was last withheld."""
        return self._followers[name].trouble if name in self._followers else self._unnamed_trouble

    def start_capture(self, name: str) -> None:
        """Collect the next instants, to learn the body of this name."""
        self._capture = deque(maxlen=CAPTURE_LENGTH)
        self._capture_name = name

    @property
    def captured(self) -> bool:
        return self._capture is not None and len(self._capture) == CAPTURE_LENGTH

    def finish_capture(self) -> Body:
        """The body that stood still during the capture."""
        capture = list(self._capture or ())
        self._capture = None
        if len(capture) < CAPTURE_LENGTH:
            raise RefusedError("too few frames arrived from two cameras at once; check their topics and /diagnostics")
        if self.agreement.fault:
            raise RefusedError(self.agreement.fault)
        return learn_from_capture(self._geometry, capture, self._settings.marker_spacing)

    def _locate(self, instant: Instant) -> list[BodyState]:
        blobs, points = self._triangulate(instant)
        if not any(follower.is_confirmed for follower in self._followers.values()):
            self.agreement.check_rays(instant.views)
        if not self.bodies.bodies:
            self._learn_unnamed_target(blobs)
        for follower in self._followers.values():
            follower.search(instant.stamp, blobs, points)
        chosen = self._choose_fits(instant, blobs)
        self._add_to_capture(instant, blobs, chosen)
        return [state for name, fit in chosen.items() if (state := self._state_of(name, instant.stamp, fit, blobs))]

    def _triangulate(self, instant: Instant) -> tuple[Table, MatchedPoints]:
        """The BLOB rows of all cameras, and the points in which their rays meet."""
        # np.concatenate would spend 20 µs on comparing the fields.
        blobs = np.frombuffer(bytearray().join(view.tobytes() for view in instant.views if view is not None), BLOB)
        points = self._geometry.match(blobs)
        self._geometry.exclude_glossy_floor(points)
        self.markers = points.triangulated[:, POSITION]
        self._instants += 1
        return blobs, points

    def _learn_unnamed_target(self, blobs: Table) -> None:
        """With no body defined, the target is the first marker or group that stands out and then keeps its shape."""
        if UNNAMED in self._followers and self._followers[UNNAMED].has_evidence:
            return
        self._followers = {}
        if not len(self.markers):
            self._unnamed_trouble = "no marker is seen by two cameras"
        elif self._instants % _LEARNING_INTERVAL == 1:
            try:
                body, _ = learn_from_instant(self._geometry, blobs, self._settings.marker_spacing)
                self._followers[UNNAMED] = BodyFollower(body, self._geometry, defined=False)
            except RefusedError as error:
                self._unnamed_trouble = str(error)

    def _choose_fits(self, instant: Instant, blobs: Table) -> dict[str, PoseFit]:
        """The fit of each body that is tracked. Confirmed bodies choose first, and the others get what is left."""
        chosen = {}
        used = np.zeros(len(blobs), bool)
        for name, follower in sorted(self._followers.items(), key=lambda item: not item[1].is_confirmed):
            taken = used if follower.is_confirmed else used | self._contested(follower, blobs)
            if fit := follower.choose(blobs, taken, self.agreement.in_doubt):
                chosen[name] = fit
                used |= blobs_used(blobs, fit.assignment)
        if chosen:
            used_per_camera = np.bincount(blobs["camera"][used], minlength=len(self.names))
            self.agreement.confirm(instant.views, used_per_camera.tolist())
        return chosen

    def _contested(self, follower: BodyFollower, blobs: Table) -> Bools:
        """The blobs that another unconfirmed body explains at least as well."""
        contested = np.zeros(len(blobs), bool)
        most = max((fit.paired_markers for fit in follower.fits), default=0)
        for other in self._followers.values():
            for fit in other.fits if other is not follower and not other.is_confirmed else ():
                if fit.paired_markers >= most:
                    contested |= blobs_used(blobs, fit.assignment)
        return contested

    def _add_to_capture(self, instant: Instant, blobs: Table, chosen: dict[str, PoseFit]) -> None:
        """The blobs of other defined bodies are left out."""
        if self._capture is not None and sum(view is not None for view in instant.views) > 1:
            others = np.zeros(len(blobs), bool)
            for name, fit in chosen.items():
                if self._followers[name].defined and name != self._capture_name:
                    others |= blobs_used(blobs, fit.assignment)
            self._capture.append(blobs[~others])

    def _state_of(self, name: str, stamp: int, fit: PoseFit, blobs: Table) -> BodyState | None:
        """None where the cameras' clocks or the rig's network cannot be trusted."""
        follower = self._followers[name]
        assert follower.motion
        if not self.clocks.accepts(blobs, fit.assignment, self._synchroniser.lags.seconds):
            follower.trouble = self.clocks.fault
            return None
        pose = fit.pose.copy()
        covariance = follower.pixel_variance * fit.covariance[_TRANSLATION_FIRST][:, _TRANSLATION_FIRST]
        velocity = follower.motion.velocity[_TRANSLATION_FIRST]
        variances = follower.motion.velocity_variances[_TRANSLATION_FIRST]
        markers = apply(fit.pose, follower.body.model)
        if self.rig.network:
            in_all_cameras = (fit.assignment >= 0).all(axis=1)
            located = self.rig.locate(blobs["pixel"][fit.assignment[in_all_cameras]])
            if not (in_all_cameras.any() and located.inside.all()):
                follower.trouble = "it is outside the region that the rig's network was trained on"
                return None
            pose[:, 3] += (located.positions - markers[in_all_cameras]).mean(axis=0)
            covariance[:3, :3] = located.covariances.mean(axis=0)
        else:
            covariance[:3, :3] += self.rig.held_out_error**2 / 3 * _IDENTITY
        if not follower.reports_attitude:
            pose[:, :3] = _IDENTITY
            covariance[3:] = covariance[:, 3:] = velocity[3:] = 0
            covariance[3:, 3:] = UNOBSERVED_VARIANCE * _IDENTITY
            variances[3:] = UNOBSERVED_VARIANCE
        return BodyState(name, stamp, pose, follower.reports_attitude, covariance, velocity, variances, markers)
