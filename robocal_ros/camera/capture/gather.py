"""The views of a target in pictures, videos and bags."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from robocal_ros.arrays import Bytes
from robocal_ros.camera.calibration.calibrate import View
from robocal_ros.camera.capture.selection import ExaminedView, ViewSelector, examine
from robocal_ros.camera.targets.find import find_target, guess_target
from robocal_ros.camera.targets.target import Target
from robocal_ros.errors import FileError, RefusedError
from robocal_ros.files.sources import LazyFrame
from robocal_ros.imaging.decode import to_grey

MOST_PICTURES = 2000
_WORKERS = min(os.cpu_count() or 1, 8)
_SAMPLES = 4
"""Images without the target, kept to look for another in."""
_WORST_SMEAR = 2.0
"""Times the median of a recording's views."""


@dataclass
class GatheredViews:
    views: list[View] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    """Of each view's moment, from 0."""
    sizes: list[tuple[int, int]] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """A line for each picture that could not be used."""

    def add(self, number: int, view: View) -> None:
        self.numbers.append(number)
        self.views.append(view)

    def skipped_in_brief(self) -> str:
        """For the end of a refusal, which is one line."""
        more = f", and {len(self.skipped) - 3} more" * (len(self.skipped) > 3)
        return f" ({'; '.join(self.skipped[:3])}{more})" if self.skipped else ""


def gather(
    moments: Iterable[Sequence[LazyFrame]], target: Target, progress: Callable[[int, int, int], object] | None = None
) -> GatheredViews:
    """Every picture that shows the target, and the best of the frames of recordings.

    `progress` is called for each moment with the views so far, the moments so far, and those known to exist.
    """
    gathered, selector = GatheredViews(), ViewSelector(target, strict=False)
    first: list[str] = []
    samples: list[Bytes] = []
    missed = 0
    for number, (takes, job) in enumerate(_examined(moments, target)):
        try:
            greys, examined = job.result()
        except FileError as error:
            gathered.skipped.append(f"skipped {error}")
            continue
        for take, grey, sighting in zip(takes, greys, examined.view, strict=True):
            if not sighting:
                missed += 1
                if missed & (missed - 1) == 0:  # the 1st, 2nd, 4th...: spread over a recording of any length
                    samples = [*samples[1 - _SAMPLES :], grey]
                gathered.skipped += [f"no target in {take.name}"] * (take.kind == "picture")
        if any(examined.view):
            sizes = [(grey.shape[1], grey.shape[0]) for grey in greys]
            gathered.sizes, first = gathered.sizes or sizes, first or [take.name for take in takes]
            _check_sizes(first, gathered.sizes, takes, sizes)
            if takes[0].kind != "picture":
                selector.offer(examined._replace(number=number))
            elif len(gathered.views) < MOST_PICTURES:
                gathered.add(number, examined.view)
            else:
                raise RefusedError(f"more than {MOST_PICTURES} pictures show the target; give fewer, or a video")
        if progress:
            progress(len(gathered.views) + len(selector.kept), number + 1, max(number + 1, takes[0].total))
    limit = _WORST_SMEAR * np.median([kept.smear for kept in selector.kept] or [0])
    for kept in sorted(selector.kept, key=lambda kept: kept.examined.number):
        if kept.smear <= limit:
            gathered.add(kept.examined.number, kept.examined.view)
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
    names: Sequence[str], sizes: Sequence[tuple[int, int]], takes: Sequence[LazyFrame], found: Sequence[tuple[int, int]]
) -> None:
    for name, size, take, other in zip(names, sizes, takes, found, strict=True):
        if size != other:
            raise RefusedError(
                f"the image sizes are mixed: {name} is {size[0]}x{size[1]} and {take.name} is {other[0]}x{other[1]}; "
                "calibrate each size by itself"
            )


def _examined(
    moments: Iterable[Sequence[LazyFrame]], target: Target
) -> Iterator[tuple[Sequence[LazyFrame], Future[tuple[list[Bytes], ExaminedView]]]]:
    """On all cores, in order, and without reading further ahead than keeps them busy."""

    def work(takes: Sequence[LazyFrame]) -> tuple[list[Bytes], ExaminedView]:
        greys = [to_grey(take.decode()) for take in takes]
        return greys, examine(greys, target, with_blur=takes[0].kind != "picture")

    with ThreadPoolExecutor(_WORKERS) as pool:
        jobs: deque[tuple[Sequence[LazyFrame], Future[tuple[list[Bytes], ExaminedView]]]] = deque()
        for takes in moments:
            jobs.append((takes, pool.submit(work, takes)))
            if len(jobs) > _WORKERS:
                yield jobs.popleft()
        yield from jobs
