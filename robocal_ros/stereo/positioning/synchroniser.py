"""Brings the segments of unsynchronised cameras to common instants. It needs no calibration."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Table
from robocal_ros.errors import RefusedError
from robocal_ros.stereo.positioning.blobs import MOST_BLOBS, blobs_from, earlier, follow
from robocal_ros.units import SECOND

MAX_SKEW = 0.05
"""Seconds by which one camera's frames may arrive later than another's."""

_SIMULTANEOUS = SECOND // 20_000
"""0.1 mm at 2 m/s."""
_LONGEST_GAP = SECOND * 11 // 100
"""Between two frames. Halfway through a longer one, a turning aircraft is centimetres off the line."""
_RESTART = SECOND // 2
"""A stamp that goes back further means that a bag or a simulation began again."""
_PATIENCE = 10
"""Frames in a row with impossible stamps before the clock is blamed, and not a passing delay."""
_RECENT = 30
"""Frames, of which at least one should have got through without a wait."""
_HISTORY = 256
"""Frames kept of each camera."""
_NEVER = -(2**63)
"""The stamp of a camera that has no frame yet. Real stamps may be negative."""


class Instant(NamedTuple):
    stamp: int
    views: tuple[Table | None, ...]
    """Each camera's BLOB rows at that time; None if it has no frames round it."""


class _Shot(NamedTuple):
    stamp: int
    gap: int
    """Since the frame before; 0 if that is too long ago."""
    blobs: Table


class Synchroniser:
    """The instants are the stamps of the first camera that is running. The others are interpolated, never extrapolated.

    Give it the frames in the order in which they arrive, or by their stamps.
    """

    def __init__(self, names: Sequence[str], max_skew: float = MAX_SKEW) -> None:
        self._names, self._skew = names, round(max_skew * SECOND)
        self._shots: list[deque[_Shot]] = [deque(maxlen=_HISTORY) for _ in names]
        self._stuck, self._late = [0] * len(names), [0] * len(names)
        self._done, self._tracks = _NEVER, 0
        self._behind = [deque([0], maxlen=_RECENT) for _ in names]
        self.lags = np.zeros(len(names))
        """Seconds by which each camera's stamps are always behind the newest when they arrive: its driver or clock."""

    def add(self, camera: int, stamp: int, segments: Table) -> list[Instant]:
        """The instants that this frame completes, in order. Raises if its segments or its stamps cannot be used."""
        shots = self._shots[camera]
        if shots and stamp < shots[-1].stamp - _RESTART:
            for each in self._shots:
                each.clear()
            self._done = min(self._done, stamp - 1)
        if shots and stamp <= shots[-1].stamp:
            self._stuck[camera] += 1
            if self._stuck[camera] >= _PATIENCE:
                raise RefusedError(f"the stamps of {self._names[camera]} do not advance; check its driver's clock")
            return []
        self._stuck[camera], self._tracks = 0, self._tracks + MOST_BLOBS
        blobs, gap = blobs_from(segments, camera, self._tracks), stamp - shots[-1].stamp if shots else 0
        if 0 < gap <= _LONGEST_GAP:
            follow(shots[-1].blobs, blobs, gap / SECOND, shots[-1].gap / SECOND)
        shots.append(_Shot(stamp, gap if gap <= _LONGEST_GAP else 0, blobs))

        newest = [each[-1].stamp if each else _NEVER for each in self._shots]
        period = max(each[-1].gap for each in self._shots if each)
        self._check_clock(camera, newest)
        return self._complete(newest, max(newest) - self._skew - period)

    def _check_clock(self, camera: int, newest: list[int]) -> None:
        behind = max(newest) - newest[camera]
        self._behind[camera].append(behind)
        self.lags[camera] = min(self._behind[camera]) / SECOND
        self._late[camera] = self._late[camera] + 1 if behind > self._skew else 0
        if self._late[camera] >= _PATIENCE:
            ahead = newest.index(max(newest))
            raise RefusedError(
                f"stamps from different clocks: those of {self._names[camera]} lie "
                f"{behind / SECOND:.3f} s behind those of {self._names[ahead]}; synchronise "
                "the hosts' clocks, or raise 'max_skew' if its frames really take that much longer to arrive"
            )

    def _complete(self, newest: list[int], horizon: int) -> list[Instant]:
        running = [camera for camera, stamp in enumerate(newest) if stamp >= horizon]
        reached = min(newest[camera] for camera in running) + _SIMULTANEOUS
        if len(running) < 2:  # the other cameras may be just about to start
            reached = horizon
        stamps = []
        for shot in reversed(self._shots[running[0]]):
            if shot.stamp <= self._done or shot.stamp < horizon - self._skew:
                break
            if shot.stamp <= reached:
                stamps.append(shot.stamp)
        self._done = stamps[0] if stamps else self._done
        return [Instant(stamp, tuple(_view(shots, stamp) for shots in self._shots)) for stamp in reversed(stamps)]


def _view(shots: deque[_Shot], stamp: int) -> Table | None:
    after = None
    for shot in reversed(shots):
        if abs(shot.stamp - stamp) <= _SIMULTANEOUS:
            return shot.blobs
        if shot.stamp < stamp:
            break
        after = shot
    if after is None or after.stamp - stamp > after.gap:
        return None
    return earlier(after.blobs, (after.stamp - stamp) / SECOND, after.gap / SECOND)
