"""Pairs up the frames that several cameras took at one moment."""

import heapq
import math
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import Generic, TypeVar

from robocal_ros.clocks import CameraClock
from robocal_ros.errors import FileError, RefusedError
from robocal_ros.files.sources import LazyFrame

Item = TypeVar("Item")

_QUEUE_LENGTH = 8  # Frames by which one camera may be delivered ahead of another.
# Frame periods. Beyond half a period a nearer partner is due, and taking this one could shift all later pairs.
_MAX_GAP = 0.55


class FramePairer(Generic[Item]):
    """Groups one item of each camera, whose times differ by at most `max_skew` seconds."""

    def __init__(self, cameras: int, max_skew: float) -> None:
        self._max_skew = max_skew
        self._queues: list[deque[tuple[float, Item]]] = [deque(maxlen=_QUEUE_LENGTH) for _ in range(cameras)]
        self._clocks = [CameraClock(restart_jump=0) for _ in range(cameras)]

    def add(self, camera: int, time: float, item: Item) -> list[Item] | None:
        """One item for each camera, if this one completes a group. `time` is in seconds."""
        self._clocks[camera].add(time)
        self._queues[camera].append((time, item))
        max_gap = min(self._max_skew, _MAX_GAP * min(clock.period for clock in self._clocks))
        gaps = [[abs(other_time - time) for other_time, _ in queue] for queue in self._queues]
        if any(min(own_gaps, default=math.inf) > max_gap for own_gaps in gaps):
            return None
        items = []
        for queue, own_gaps in zip(self._queues, gaps, strict=True):
            for _ in range(own_gaps.index(min(own_gaps))):  # Older items will find no partner any more.
                queue.popleft()
            items.append(queue.popleft()[1])
        return items


def paired_frames(cameras: Sequence[Iterator[LazyFrame]], max_skew: float) -> Iterator[Sequence[LazyFrame]]:
    """A bag's frames pair by their stamps, a video's by their order, and pictures by the numbers in their names."""
    firsts = [next(frames) for frames in cameras]
    streams: list[Iterable[LazyFrame]] = [chain([first], rest) for first, rest in zip(firsts, cameras, strict=True)]
    if len({first.kind for first in firsts}) > 1:
        raise FileError("the cameras' sources must be of one kind: all pictures, all videos or all bags")
    if firsts[0].kind == "picture":
        streams = _match_numbers([list(frames) for frames in streams])
    pairer: FramePairer[LazyFrame] = FramePairer(len(streams), max_skew if firsts[0].kind == "bag" else 0.0)
    with_camera = (zip(repeat(camera), frames) for camera, frames in enumerate(streams))
    in_order = heapq.merge(*with_camera, key=lambda pair: pair[1].moment)
    groups = filter(None, (pairer.add(camera, frame.moment, frame) for camera, frame in in_order))
    first = next(groups, None)
    if first is None:
        raise RefusedError(
            f"no frames are stamped within {max_skew:g} s of each other; use one clock, or raise max_skew"
        )
    return chain([first], groups)


def _match_numbers(cameras: list[list[LazyFrame]]) -> list[Iterable[LazyFrame]]:
    """Keep the pictures whose number every camera has. If the numbers do not show the pairs, their order does."""
    numbered = [_by_number(frames) for frames in cameras]
    shared = sorted(set.intersection(*map(set, numbered)))
    counts = [len(frames) for frames in cameras]
    # Cameras that count alike, but start from different numbers, pair by their order.
    sequences = {tuple(number - min(own) for number in sorted(own)) for own in numbered}
    if 2 * len(shared) > min(counts) and len(sequences) > 1:
        return [[own[number]._replace(moment=index) for index, number in enumerate(shared)] for own in numbered]
    if len(set(counts)) > 1:
        raise FileError(
            f"the cameras have {' and '.join(map(str, counts))} pictures; give those of one moment the same number"
        )
    return list(cameras)


def _by_number(frames: list[LazyFrame]) -> dict[int, LazyFrame]:
    """By the last number in their names that is different for every picture; empty if there is none."""
    columns = zip(*(reversed(re.findall(r"\d+", Path(frame.name).stem)) for frame in frames), strict=False)
    numbers = next((column for column in columns if len(set(map(int, column))) == len(frames)), ())
    return dict(zip(map(int, numbers), frames, strict=False))
