"""Brings the segments of unsynchronised cameras to common instants. It needs no calibration."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from robocal_ros.arrays import Table
from robocal_ros.clocks import ArrivalLags, CameraClock, StampOrder, stuck_message
from robocal_ros.errors import RefusedError
from robocal_ros.stereo.positioning.blobs import MAX_BLOBS, blobs_from, interpolate_back, link_blobs
from robocal_ros.units import SECOND

MAX_SKEW = 0.05  # Seconds by which one camera's frames may arrive later than another's, unless the user sets it.

_SIMULTANEOUS = SECOND // 20_000  # Closer stamps need no interpolation: at 2 m/s, they are 0.1 mm apart.
_MAX_GAP = SECOND * 11 // 100  # Between two frames. Over a longer one, interpolation is centimetres off in a turn.
_RESTART_JUMP = SECOND // 2  # A stamp that goes back further means that a bag or a simulation began again.
_STUCK_FRAMES = 10  # Frames in a row whose stamps do not advance. Fewer may be a passing delay.
_HISTORY = 256  # Frames that are kept of each camera. They cover the largest `max_skew` at 500 Hz.


class Instant(NamedTuple):
    stamp: int  # Nanoseconds.
    views: tuple[Table | None, ...]  # Each camera's BLOB rows at that time; None if it has no frames around it.


class _BlobFrame(NamedTuple):
    stamp: int
    gap: int  # Nanoseconds since the frame before; 0 if that is too long ago.
    blobs: Table


class Synchroniser:
    """The instants are the stamps of the first camera that is running. The others are interpolated, never extrapolated.

    Give it the frames in the order in which they arrive, or in the order of their stamps.
    """

    def __init__(self, names: Sequence[str], max_skew: float = MAX_SKEW) -> None:
        self._names = names
        self._max_skew = round(max_skew * SECOND)
        self.lags = ArrivalLags(names, self._max_skew)
        self._last_instant = -math.inf
        self._first_track = 0
        self._forget_frames()

    def add(self, camera: int, stamp: int, segments: Table) -> list[Instant]:
        """The instants that this frame completes, in order. Raises if its segments or its stamps cannot be used."""
        self._first_track += MAX_BLOBS
        blobs = blobs_from(segments, camera, self._first_track)
        order = self._clocks[camera].add(stamp)
        if order is StampOrder.STUCK:
            if self._clocks[camera].stuck_frames >= _STUCK_FRAMES:
                raise RefusedError(stuck_message(self._names[camera]))
            return []
        if order is StampOrder.RESTARTS:
            self._forget_frames()
            self._clocks[camera].add(stamp)
            self._last_instant = min(self._last_instant, stamp - 1)

        frames, period = self._frames[camera], self._clocks[camera].period
        gap = int(period) if period <= _MAX_GAP else 0
        if gap:
            link_blobs(frames[-1].blobs, blobs, gap / SECOND, frames[-1].gap / SECOND)
        frames.append(_BlobFrame(stamp, gap, blobs))
        newest = [clock.newest for clock in self._clocks]
        self.lags.add(camera, newest)
        return self._complete_instants(newest)

    def _forget_frames(self) -> None:
        self._clocks = [CameraClock(_RESTART_JUMP) for _ in self._names]
        self._frames: list[deque[_BlobFrame]] = [deque(maxlen=_HISTORY) for _ in self._names]

    def _complete_instants(self, newest: list[float]) -> list[Instant]:
        """The new instants that all running cameras have reached. A camera whose next frame is overdue has stopped."""
        overdue = max(newest) - self._max_skew - max(frames[-1].gap for frames in self._frames if frames)
        running = [camera for camera, stamp in enumerate(newest) if stamp >= overdue]
        # A camera that runs alone waits as long as it may, because the others may be about to start.
        reached = min(newest[camera] for camera in running) + _SIMULTANEOUS if len(running) > 1 else overdue
        stamps = []
        for frame in reversed(self._frames[running[0]]):
            if frame.stamp <= self._last_instant or frame.stamp < overdue - self._max_skew:
                break
            if frame.stamp <= reached:
                stamps.append(frame.stamp)
        self._last_instant = stamps[0] if stamps else self._last_instant
        return [Instant(stamp, tuple(_view_at(frames, stamp) for frames in self._frames)) for stamp in reversed(stamps)]


def _view_at(frames: deque[_BlobFrame], stamp: int) -> Table | None:
    after = None
    for frame in reversed(frames):
        if abs(frame.stamp - stamp) <= _SIMULTANEOUS:
            return frame.blobs
        if frame.stamp < stamp:
            break
        after = frame
    if after is None or after.stamp - stamp > after.gap:
        return None
    return interpolate_back(after.blobs, (after.stamp - stamp) / SECOND, after.gap / SECOND)
