"""What the stamps of frames tell about the cameras' clocks.

`CameraClock` follows one camera: its period, and whether its stamps are stuck or have restarted. The offset between
cameras is measured by `Timeline` where the times of arrival are known, and by `ArrivalLags` where only their order is.
"""

import math
import statistics
from collections import deque
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from robocal_ros.errors import RefusedError
from robocal_ros.units import SECOND

# One camera
_MAX_LATE_FRAMES = 2  # Frames in a row that a camera may deliver out of order.

# The timeline
_JUMP = SECOND // 4  # A stamp that is further off is not merely late: a clock was set, or a bag began again.
_REFERENCE_TIMEOUT = SECOND // 2  # After this long without a frame, another camera becomes the reference.
_OFFSET_SAMPLES = 9  # Frames. The offset is their median, which ignores a few delayed ones.

# Reporting trouble
_REPORT_TIME = 2 * SECOND  # The clock of a camera that has been silent for longer no longer matters.
_STUCK_FRAMES = 30  # Frames in a row whose stamps do not advance. Fewer may be a passing delay.
_DELAY_SAMPLES = 200  # Messages, of which at least one should have crossed the network without waiting.
_MAX_NETWORK_DELAY = SECOND // 50  # A local network is much faster, so a longer delay means that the clocks differ.

# Lags
_LAG_SAMPLES = 30  # Frames, of which at least one should have arrived without waiting.
_LAGGING_FRAMES = 10  # Frames in a row that lag too far, before the clock is blamed and not a passing delay.


class StampOrder(Enum):
    """How a frame's stamp relates to the earlier stamps of its camera."""

    ADVANCES = auto()
    STUCK = auto()  # It is not newer: the frame is late or repeated, or the clock stands still.
    RESTARTS = auto()  # The clock was set back, or a bag or a simulation began again.


class CameraClock:
    """The stamps of one camera, in any one unit. A stamp that goes back by more than `restart_jump` is a restart."""

    def __init__(self, restart_jump: float) -> None:
        self._restart_jump = restart_jump
        self._previous = -math.inf
        self.newest = -math.inf
        self.period = math.inf  # The latest step by which the stamps advanced.
        self.stuck_frames = 0  # In a row.

    def add(self, stamp: float, max_lateness: float = math.inf) -> StampOrder:
        """Several frames that advance, but lie more than `max_lateness` behind the newest, are a restart too."""
        behind = self.newest - stamp
        keeps_running = self.stuck_frames >= _MAX_LATE_FRAMES and stamp > self._previous
        self._previous = stamp
        if behind < 0:
            self.period = -behind
        elif behind <= self._restart_jump and not (keeps_running and behind > max_lateness):
            self.stuck_frames += 1
            return StampOrder.STUCK
        self.newest = stamp
        self.stuck_frames = 0
        return StampOrder.ADVANCES if behind < 0 else StampOrder.RESTARTS


def stuck_message(camera: str) -> str:
    return f"the stamps of {camera} do not advance; check its driver's clock"


class ArrivalLags:
    """How far each camera's stamps lie behind the newest stamp of all cameras, when its frames arrive."""

    def __init__(self, names: Sequence[str], max_skew: int) -> None:
        self._names = names
        self._max_skew = max_skew
        self._samples: list[deque[float]] = [deque([0], maxlen=_LAG_SAMPLES) for _ in names]
        self._lagging_frames = [0] * len(names)
        self.seconds = np.zeros(len(names))  # The smallest recent lag, which is due to the driver or the clock.

    def add(self, camera: int, newest: list[float]) -> None:
        """`newest` has each camera's newest stamp in nanoseconds. Raises if this camera keeps lagging too far."""
        lag = max(newest) - newest[camera]
        self._samples[camera].append(lag)
        self.seconds[camera] = min(self._samples[camera]) / SECOND
        self._lagging_frames[camera] = self._lagging_frames[camera] + 1 if lag > self._max_skew else 0
        if self._lagging_frames[camera] >= _LAGGING_FRAMES:
            raise RefusedError(
                f"stamps from different clocks: those of {self._names[camera]} lie "
                f"{lag / SECOND:.3f} s behind those of {self._names[newest.index(max(newest))]}; synchronise "
                "the hosts' clocks, or raise 'max_skew' if its frames really take that much longer to arrive"
            )


class FrameTimes(NamedTuple):
    """Nanoseconds since 1970."""

    stamp: int
    arrived: int  # By this host's clock.
    sent: int = 0  # By the publisher's clock; 0 if unknown.


class _TimelineCamera:
    def __init__(self, first: FrameTimes) -> None:
        self.clock = CameraClock(_JUMP)
        self.latest = first
        self.arrival_number = 0  # Of its latest frame, among the frames of all cameras.
        self.network_delays: deque[int] = deque(maxlen=_DELAY_SAMPLES)
        self.forget_offset()

    def forget_offset(self) -> None:
        self.offset_samples: deque[int] = deque(maxlen=_OFFSET_SAMPLES)
        self.offset = 0  # Nanoseconds by which its stamps are ahead of the reference camera's.
        self.correction = 0  # What is subtracted from its stamps: the offset, if that is large.
        self.in_doubt = False  # Its latest stamp does not fit the correction.

    @property
    def distance_from_host(self) -> int:
        return abs(self.latest.stamp - self.latest.arrived)


class Timeline:
    """Puts the stamps of all cameras on the clock of one camera, the reference.

    Frames that arrive together must have been taken together, to within `max_skew` seconds. So the times of arrival
    show how far another camera's clock is from the reference.
    """

    def __init__(self, max_skew: float) -> None:
        self.max_skew = max_skew
        self._cameras: dict[str, _TimelineCamera] = {}
        self._reference = ""
        self._arrivals = 0

    def place(self, name: str, times: FrameTimes) -> tuple[int | None, bool]:
        """The frame's stamp on the timeline, or None while that is in doubt; and whether the timeline has restarted."""
        camera = self._cameras.get(name) or self._cameras.setdefault(name, _TimelineCamera(times))
        restarted = camera.clock.add(times.stamp, self.max_skew * SECOND) is StampOrder.RESTARTS
        previous_arrival = camera.arrival_number
        camera.arrival_number = self._arrivals = self._arrivals + 1
        camera.latest = times
        if times.sent:
            camera.network_delays.append(times.arrived - times.sent)

        reference = self._cameras.get(self._reference)
        if reference is camera:
            return times.stamp, restarted
        if reference is None or times.arrived - reference.latest.arrived > _REFERENCE_TIMEOUT:
            return times.stamp, self._change_reference(name) or restarted
        if reference.arrival_number > previous_arrival:
            self._measure_offset(camera, reference)
            # Of two clocks that are far apart, the one nearer to this host's is more likely to be right.
            if camera.correction and camera.distance_from_host < reference.distance_from_host - _JUMP // 2:
                return times.stamp, self._change_reference(name)
        elif restarted:
            camera.in_doubt = True
        return None if camera.in_doubt else times.stamp - camera.correction, False

    def forget(self, name: str) -> None:
        self._cameras.pop(name, None)

    def troubles(self, now: int) -> Iterator[str]:
        """One message for each clock that is wrong. `now` is in nanoseconds, by this host's clock."""
        for name, camera in self._cameras.items():
            if now - camera.latest.arrived > _REPORT_TIME:
                continue
            delays = camera.network_delays
            if camera.clock.stuck_frames >= _STUCK_FRAMES:
                yield stuck_message(name)
            elif abs(camera.offset) > self.max_skew * SECOND:
                yield (
                    f"clocks disagree: the stamps of {name} are {_in_words(camera.offset)} those of {self._reference}; "
                    "synchronise the hosts (chrony or PTP), or raise 'max_skew' if frames really take that much longer"
                )
            elif len(delays) > _DELAY_SAMPLES // 4 and abs(min(delays)) > _MAX_NETWORK_DELAY:
                yield (
                    f"clocks disagree: the host of {name} is {_in_words(-min(delays))} this one; "
                    "synchronise them (chrony or PTP)"
                )

    def _change_reference(self, name: str) -> bool:
        """Returns whether the timeline jumps because of the change."""
        jumps = bool(self._cameras[name].correction or self._cameras[name].in_doubt)
        self._reference = name
        for camera in self._cameras.values():
            camera.forget_offset()
        return jumps

    def _measure_offset(self, camera: _TimelineCamera, reference: _TimelineCamera) -> None:
        tolerance = round(self.max_skew * SECOND)
        by_stamps = camera.latest.stamp - reference.latest.stamp
        sample = by_stamps - (camera.latest.arrived - reference.latest.arrived)
        # A recording may be played at any speed, so a sample counts only if the stamps alone show the offset too.
        sample = sample if sample * by_stamps > 0 and abs(by_stamps) > tolerance / 2 else 0
        camera.offset_samples.append(sample)
        large = max(_JUMP, tolerance)
        if len(camera.offset_samples) > _OFFSET_SAMPLES // 2:
            camera.offset = statistics.median_low(camera.offset_samples)
            # A small offset may be a difference in latency, and then the stamps are right as they are.
            # The two limits keep the correction from switching on and off.
            if abs(camera.offset) < (0.5 if camera.correction else 0.8) * large:
                camera.correction = 0
            elif abs(camera.offset - camera.correction) > tolerance:
                camera.correction = camera.offset
        camera.in_doubt = abs(sample - camera.correction) > large


def _in_words(offset: int) -> str:
    return f"{abs(offset) / SECOND:.3f} s {'ahead of' if offset > 0 else 'behind'}"
