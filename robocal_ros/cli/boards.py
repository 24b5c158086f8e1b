"""What the commands that look at a printed target share."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from robocal_ros.camera.settings import PairingSettings
from robocal_ros.cli.progress import progress_bar
from robocal_ros.cli.source_options import SourceOptions, topic_list
from robocal_ros.errors import SettingError

if TYPE_CHECKING:
    from robocal_ros.camera.capture.gather import GatheredViews
    from robocal_ros.camera.targets.target import Target
    from robocal_ros.files.sources import LazyFrame

TARGET_HELP = (
    "chessboard:9x6:0.025 (inner corners, metres), circles:CxR:PITCH, acircles:CxR:PITCH[:ROW_PITCH] "
    "or charuco:CxR:SQUARE:MARKER:DICTIONARY[:legacy]."
)


def target_from(text: str) -> "Target":
    from robocal_ros.camera.targets.target import parse_target

    try:
        return parse_target(text)
    except SettingError as error:
        raise typer.BadParameter(str(error)) from None


def single_frames(source_options: SourceOptions, sources: list[Path]) -> Iterator[Sequence["LazyFrame"]]:
    return ([take] for source in sources for take in source_options.lazy_frames(source))


def synchronised_frames(
    source_options: SourceOptions, sources: list[Path], pairing: PairingSettings
) -> Iterator[Sequence["LazyFrame"]]:
    from robocal_ros.camera.capture.pairing import paired_frames

    topics = topic_list(source_options.topic) or [""]
    count = max(len(sources), len(topics))
    if not 2 <= count <= 16 or {len(sources), len(topics)} - {1, count}:
        raise typer.BadParameter("give one SOURCE for each of 2 to 16 cameras; put a pattern such as 'left*' in quotes")
    cameras = list(zip(sources * (count // len(sources)), topics * (count // len(topics)), strict=True))
    if len(set(cameras)) < count:
        raise typer.BadParameter("two cameras have the same SOURCE")
    return paired_frames(
        [source_options.model_copy(update={"topic": t}).lazy_frames(source) for source, t in cameras], pairing.max_skew
    )


def gathered_from(moments: Iterable[Sequence["LazyFrame"]], target: "Target") -> "GatheredViews":
    from robocal_ros.camera.capture.gather import gather

    with progress_bar("looking for the target") as show:
        return gather(moments, target, lambda views, done, total: show(done, total, f"{done} images, {views} views"))


def print_skipped(gathered: "GatheredViews") -> None:
    for line in gathered.skipped:
        print(line, file=sys.stderr)
