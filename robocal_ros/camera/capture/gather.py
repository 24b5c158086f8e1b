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
from robocal_ros.camera.targets.find import find_target
from robocal_ros.camera.targets.guess import guess_target
from robocal_ros.camera.targets.target import Target
from robocal_ros.errors import FileError, RefusedError
from robocal_ros.files.sources import LazyFrame
from robocal_ros.imaging.decode import to_grey

_MAX_PICTURES = 2000  # Every picture is used, so this bounds the time and memory of the calibration.
_WORKERS = min(os.cpu_count() or 1, 8)  # Threads. Each holds its images in memory.
_KEPT_MISSES = 4  # Images without the target. They are searched for another target, to explain a refusal.
_MAX_BLUR_RATIO = 2.0  # Times the median blur of a recording's views. Worse views are dropped.

_Job = Future[tuple[list[Bytes], ExaminedView]]


@dataclass
class GatheredViews:
    views: list[View] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)  # Of each view's moment, from 0.
    sizes: list[tuple[int, int]] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # A line for each picture that could not be used.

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
    gathered = GatheredViews()
    selector = ViewSelector(target, strict=False)
    first_names: list[str] = []  # Of the images from which the sizes were taken.
    kept_misses: deque[Bytes] = deque(maxlen=_KEPT_MISSES)
    missed = 0
    for number, (frames, job) in enumerate(_examine_in_parallel(moments, target)):
        try:
            greys, examined = job.result()
        except FileError as error:
            gathered.skipped.append(f"skipped {error}")
            continue
        for frame, grey, sighting in zip(frames, greys, examined.view, strict=True):
            if not sighting:
                missed += 1
                if missed.bit_count() == 1:  # The 1st, 2nd, 4th... are spread over a recording of any length.
                    kept_misses.append(grey)
                gathered.skipped += [f"no target in {frame.name}"] * (frame.kind == "picture")
        if any(examined.view):
            sizes = [(grey.shape[1], grey.shape[0]) for grey in greys]
            gathered.sizes = gathered.sizes or sizes
            first_names = first_names or [frame.name for frame in frames]
            for name, size, frame, other in zip(first_names, gathered.sizes, frames, sizes, strict=True):
                if size != other:
                    raise RefusedError(
                        f"the image sizes are mixed: {name} is {size[0]}x{size[1]} and {frame.name} is "
                        f"{other[0]}x{other[1]}; calibrate each size by itself"
                    )
            if frames[0].kind != "picture":
                selector.offer(examined._replace(number=number))
            elif len(gathered.views) < _MAX_PICTURES:
                gathered.add(number, examined.view)
            else:
                raise RefusedError(f"more than {_MAX_PICTURES} pictures show the target; give fewer, or a video")
        if progress:
            progress(len(gathered.views) + len(selector.kept), number + 1, max(number + 1, frames[0].total))
    limit = _MAX_BLUR_RATIO * np.median([kept.total_blur for kept in selector.kept] or [0])
    for kept in sorted(selector.kept, key=lambda kept: kept.examined.number):
        if kept.total_blur <= limit:
            gathered.add(kept.examined.number, kept.examined.view)
    if not (missed or gathered.views):
        raise FileError(f"none of the images can be read{gathered.skipped_in_brief()}")
    if missed > len(gathered.views):
        counts = [len(sighting.ids) for view in gathered.views for sighting in view if sighting]
        check_target(kept_misses, target, max(counts, default=0))
    return gathered


def check_target(greys: Sequence[Bytes], target: Target, most_seen: int) -> None:
    """Refuse if `greys`, which lack the target, show another one; or if the target was never seen.

    `most_seen` is the number of its points in the best view.
    """
    guesses = [guess for grey in greys if (guess := guess_target(grey, target)) and guess != target]
    best = max(guesses, key=lambda guess: (guesses.count(guess), len(guess.points)), default=None)
    if best and (not most_seen or _explains_more(best, target, greys, most_seen)):
        raise RefusedError(f"the images do not show the target {target}, but {best} fits them; give that as the target")
    if not most_seen:
        raise RefusedError(f"the target {target} is in none of the images; check its kind and size, and show all of it")


def _explains_more(guess: Target, target: Target, greys: Sequence[Bytes], most_seen: int) -> bool:
    """Whether the guess accounts for more points than the stated target.

    The right board can look like a smaller grid when it is cut off, or like a chessboard when its markers blur. And
    a wrong ChArUco board can match a corner of the right one.
    """
    if guess.kind != "charuco":
        return len(guess.points) > len(target.points)
    return any(len(sighting.ids) > most_seen for grey in greys if (sighting := find_target(grey, guess)))


def _examine_in_parallel(
    moments: Iterable[Sequence[LazyFrame]], target: Target
) -> Iterator[tuple[Sequence[LazyFrame], _Job]]:
    """Examines the moments on all cores and yields them in order. It reads ahead one moment for each core."""

    def work(frames: Sequence[LazyFrame]) -> tuple[list[Bytes], ExaminedView]:
        greys = [to_grey(frame.decode()) for frame in frames]
        return greys, examine(greys, target, with_blur=frames[0].kind != "picture")

    with ThreadPoolExecutor(_WORKERS) as pool:
        jobs: deque[tuple[Sequence[LazyFrame], _Job]] = deque()
        for frames in moments:
            jobs.append((frames, pool.submit(work, frames)))
            if len(jobs) > _WORKERS:
                yield jobs.popleft()
        yield from jobs
