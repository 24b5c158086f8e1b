"""Pairs up the frames that several cameras took at one moment."""

import heapq
import math
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Generic, TypeVar

from robocal_ros.errors import FileError, RefusedError
from robocal_ros.files.sources import LazyFrame

Item = TypeVar("Item")

_WAITING = 8
"""Frames by which one camera may be delivered ahead of another."""


class FramePairer(Generic[Item]):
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


def paired_frames(cameras: Sequence[Iterator[LazyFrame]], max_skew: float) -> Iterator[Sequence[LazyFrame]]:
    """A bag's frames pair by their stamps, a video's by their order, and pictures by the numbers in their names."""
    firsts = [next(takes) for takes in cameras]
    streams: list[Iterable[LazyFrame]] = [chain([first], takes) for first, takes in zip(firsts, cameras, strict=True)]
    if len({first.kind for first in firsts}) > 1:
        raise FileError("the cameras' sources must be of one kind: all pictures, all videos or all bags")
    if firsts[0].kind == "picture":
        streams = _numbered([list(takes) for takes in streams])
    moments: FramePairer[LazyFrame] = FramePairer(len(streams), max_skew if firsts[0].kind == "bag" else 0.0)
    tagged = (_tagged(camera, takes) for camera, takes in enumerate(streams))
    merged = heapq.merge(*tagged, key=lambda pair: pair[1].moment)
    complete = filter(None, (moments.add(camera, take.moment, take) for camera, take in merged))
    first = next(complete, None)
    if first is None:
        raise RefusedError(
            f"no frames are stamped within {max_skew:g} s of each other; use one clock, or raise max_skew"
        )
    return chain([first], complete)


def _tagged(camera: int, takes: Iterable[LazyFrame]) -> Iterator[tuple[int, LazyFrame]]:
    return ((camera, take) for take in takes)


def _numbered(cameras: list[list[LazyFrame]]) -> list[Iterable[LazyFrame]]:
    """By the last number in a name that tells a camera's pictures apart; failing that, by order."""
    numbered = []
    for takes in cameras:
        columns = zip(*(reversed(re.findall(r"\d+", Path(take.name).stem)) for take in takes), strict=False)
        numbers = next((column for column in columns if len(set(map(int, column))) == len(takes)), ())
        numbered.append({int(number): take for number, take in zip(numbers, takes, strict=False)})
    shared, counts = set.intersection(*map(set, numbered)), [len(takes) for takes in cameras]
    offsets = {tuple(number - min(own) for number in sorted(own)) for own in numbered}
    if 2 * len(shared) > min(counts) and len(offsets) > 1:
        return [[own[number]._replace(moment=place) for place, number in enumerate(sorted(shared))] for own in numbered]
    if len(set(counts)) > 1:
        raise FileError(
            f"the cameras have {' and '.join(map(str, counts))} pictures; give those of one moment the same number"
        )
    return list(cameras)
