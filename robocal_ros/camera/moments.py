"""Pairs up the frames that several cameras took at one moment."""

import math
from collections import deque
from typing import Generic, TypeVar

Item = TypeVar("Item")

_WAITING = 8
"""Frames by which one camera may be delivered ahead of another."""


class Moments(Generic[Item]):
    def __init__(self, cameras: int, max_skew: float) -> None:
        self._max_skew = max_skew
        self._waiting: list[deque[tuple[float, Item]]] = [deque(maxlen=_WAITING) for _ in range(cameras)]
        self._latest, self._periods = [math.nan] * cameras, [math.inf] * cameras

    def add(self, camera: int, moment: float, item: Item) -> list[Item] | None:
        """One item for each camera, if this one completes a moment."""
        if moment > self._latest[camera]:
            self._periods[camera] = moment - self._latest[camera]
        self._latest[camera] = moment
        self._waiting[camera].append((moment, item))
        # Beyond half a period a better partner is due; taking this one could leave every later pair a frame apart.
        reach = min(self._max_skew, 0.55 * min(self._periods))
        gaps = [[abs(at - moment) for at, _ in waiting] for waiting in self._waiting]
        if any(min(own, default=math.inf) > reach for own in gaps):
            return None
        items = []
        for waiting, own in zip(self._waiting, gaps, strict=True):
            items.append([waiting.popleft() for _ in range(own.index(min(own)) + 1)][-1][1])
        return items
