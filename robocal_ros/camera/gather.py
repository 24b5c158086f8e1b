"""The views of a target in pictures, videos and bags."""

import heapq
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from robocal_ros.arrays import Bytes
from robocal_ros.camera.calibrate import View
from robocal_ros.camera.moments import Moments
from robocal_ros.camera.selection import Glimpse, Selector, examine
from robocal_ros.camera.targets.find import find_target, guess_target
from robocal_ros.camera.targets.target import Target
from robocal_ros.errors import FileError, RefusedError
from robocal_ros.files.sources import Take
from robocal_ros.imaging.decode import to_grey

MOST_PICTURES = 2000
_WORKERS = min(os.cpu_count() or 1, 8)
_SAMPLES = 4
"""Images without the target, kept to look for another in."""
_WORST_SMEAR = 2.0
"""Times the median of a recording's views."""


@dataclass
class Gathered:
    views: list[View] = field(default_factory=list)
    sizes: list[tuple[int, int]] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """A line for each picture that could not be used."""

    def skipped_in_brief(self) -> str:
        """For the end of a refusal, which is one line."""
        more = f", and {len(self.skipped) - 3} more" * (len(self.skipped) > 3)
        return f" ({'; '.join(self.skipped[:3])}{more})" if self.skipped else ""


def paired(cameras: Sequence[Iterator[Take]], max_skew: float) -> Iterator[Sequence[Take]]:
    """A bag's frames pair by their stamps, a video's by their order, and pictures by the numbers in their names."""
    firsts = [next(takes) for takes in cameras]
    streams: list[Iterable[Take]] = [chain([first], takes) for first, takes in zip(firsts, cameras, strict=True)]
    if len({first.kind for first in firsts}) > 1:
        raise FileError("the cameras' sources must be of one kind: all pictures, all videos or all bags")
    if firsts[0].kind == "picture":
        streams = _numbered([list(takes) for takes in streams])
    moments: Moments[Take] = Moments(len(streams), max_skew if firsts[0].kind == "bag" else 0.0)
    tagged = (_tagged(camera, takes) for camera, takes in enumerate(streams))
    merged = heapq.merge(*tagged, key=lambda pair: pair[1].moment)
    complete = filter(None, (moments.add(camera, take.moment, take) for camera, take in merged))
    first = next(complete, None)
    if first is None:
        raise RefusedError(
            f"no frames are stamped within {max_skew:g} s of each other; use one clock, or raise max_skew"
        )
    return chain([first], complete)


def _tagged(camera: int, takes: Iterable[Take]) -> Iterator[tuple[int, Take]]:
    return ((camera, take) for take in takes)


def _numbered(cameras: list[list[Take]]) -> list[Iterable[Take]]:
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


def gather(
    moments: Iterable[Sequence[Take]], target: Target, progress: Callable[[int, int, int], None] | None = None
) -> Gathered:
    """Every picture that shows the target, and the best of the frames of recordings.

    `progress` is called for each moment with the views so far, the moments so far, and those known to exist.
    """
    gathered, selector = Gathered(), Selector(target, strict=False)
    first: list[str] = []
    samples: list[Bytes] = []
    missed = 0
    for done, (takes, job) in enumerate(_examined(moments, target), 1):
        try:
            greys, glimpse = job.result()
        except FileError as error:
            gathered.skipped.append(f"skipped {error}")
            continue
        for take, grey, sighting in zip(takes, greys, glimpse.view, strict=True):
            if not sighting:
                missed += 1
                if missed & (missed - 1) == 0:  # the 1st, 2nd, 4th...: spread over a recording of any length
                    samples = [*samples[1 - _SAMPLES :], grey]
                gathered.skipped += [f"no target in {take.name}"] * (take.kind == "picture")
        if any(glimpse.view):
            sizes = [(grey.shape[1], grey.shape[0]) for grey in greys]
            gathered.sizes, first = gathered.sizes or sizes, first or [take.name for take in takes]
            _check_sizes(first, gathered.sizes, takes, sizes)
            if takes[0].kind != "picture":
                selector.offer(glimpse)
            elif len(gathered.views) < MOST_PICTURES:
                gathered.views.append(glimpse.view)
            else:
                raise RefusedError(f"more than {MOST_PICTURES} pictures show the target; give fewer, or a video")
        if progress:
            progress(len(gathered.views) + len(selector.kept), done, max(done, takes[0].total))
    limit = _WORST_SMEAR * np.median([kept.smear for kept in selector.kept] or [0])
    gathered.views += [kept.glimpse.view for kept in selector.kept if kept.smear <= limit]
    if not (missed or gathered.views):
        raise FileError(f"none of the images can be read{gathered.skipped_in_brief()}")
    if missed > len(gathered.views):
        counts = [len(sighting.ids) for view in gathered.views for sighting in view if sighting]
        check_target(samples, target, max(counts, default=0))
    return gathered


def check_target(greys: Sequence[Bytes], target: Target, most_seen: int) -> None:
    """Refuse if images that lack `target` show another, or if all do. `most_seen`: its points in the best view."""
    guesses = [guess for grey in greys if (guess := guess_target(grey, target)) and guess != target]
    best = max(guesses, key=lambda guess: (guesses.count(guess), len(guess.points)), default=None)
    if best and (not most_seen or _explains_more(best, target, greys, most_seen)):
        raise RefusedError(f"the images do not show the target {target}, but {best} fits them; give that as the target")
    if not most_seen:
        raise RefusedError(f"the target {target} is in none of the images; check its kind and size, and show all of it")


def _explains_more(guess: Target, target: Target, greys: Sequence[Bytes], most_seen: int) -> bool:
    """The right board looks like a smaller grid when it is cut off, and like a chessboard when its markers blur.

    The other way round, a corner of a ChArUco board may pass for part of one with other counts.
    """
    if guess.kind != "charuco":
        return len(guess.points) > len(target.points)
    return any(len(sighting.ids) > most_seen for grey in greys if (sighting := find_target(grey, guess)))


def _check_sizes(
    names: Sequence[str], sizes: Sequence[tuple[int, int]], takes: Sequence[Take], found: Sequence[tuple[int, int]]
) -> None:
    for name, size, take, other in zip(names, sizes, takes, found, strict=True):
        if size != other:
            raise RefusedError(
                f"the image sizes are mixed: {name} is {size[0]}x{size[1]} and {take.name} is {other[0]}x{other[1]}; "
                "calibrate each size by itself"
            )


def _examined(
    moments: Iterable[Sequence[Take]], target: Target
) -> Iterator[tuple[Sequence[Take], Future[tuple[list[Bytes], Glimpse]]]]:
    """On all cores, in order, and without reading further ahead than keeps them busy."""

    def work(takes: Sequence[Take]) -> tuple[list[Bytes], Glimpse]:
        greys = [to_grey(take.decode()) for take in takes]
        return greys, examine(greys, target)

    with ThreadPoolExecutor(_WORKERS) as pool:
        jobs: deque[tuple[Sequence[Take], Future[tuple[list[Bytes], Glimpse]]]] = deque()
        for takes in moments:
            jobs.append((takes, pool.submit(work, takes)))
            if len(jobs) > _WORKERS:
                yield jobs.popleft()
        yield from jobs
