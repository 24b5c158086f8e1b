"""The messages in a ROS 1 or ROS 2 bag, read without ROS."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from robocal_ros.errors import FileError
from robocal_ros.files.listing import list_files
from robocal_ros.files.storage import errors_about
from robocal_ros.units import SECOND

ROS1_ENDINGS = (".bag", ".bag.active")
ROS2_ENDINGS = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")


class Recorded(NamedTuple):
    topic: int
    """The index of its topic among the chosen topics."""
    stamp: int
    """Nanoseconds: the header's, or the time of recording if that is zero."""
    total: int
    """The number of messages on all chosen topics."""
    message: Any


def read_bag(path: Path, types: Collection[str], choose: Callable[[list[str]], list[str]]) -> Iterator[Recorded]:
    """The messages in recorded order. `choose` gets the sorted topics of these `types`, and returns those to read."""
    from robocal_ros.files.bag_parts import open_part  # a third of a second that other sources need not wait for

    with errors_about(path), ExitStack() as stack:
        try:
            parts = [open_part(each, stack) for each in _part_paths(path)]
            suited = [topic for part in parts for topic in part.topics if topic.type in types]
            names = choose(sorted({topic.name for topic in suited}))
            total = sum(topic.message_count for topic in suited if topic.name in names)
            for part in parts:
                chosen = [topic for topic in part.topics if topic.type in types and topic.name in names]
                for topic, recorded, raw in part.messages(chosen) if chosen else ():
                    message = part.deserialize(raw, topic.type)
                    stamp = message.header.stamp.sec * SECOND + message.header.stamp.nanosec
                    yield Recorded(names.index(topic.name), stamp or recorded, total, message)
        except (FileError, OSError):
            raise
        except Exception as error:  # each storage and compression library raises its own kind
            reason = " ".join(str(error).split()).rstrip(".")
            raise FileError(f"cannot read the bag ({reason:.300}); copy or record it again") from None


def ending_in(endings: tuple[str, ...], paths: list[Path]) -> list[Path]:
    return [path for path in paths if path.name.lower().endswith(endings)]


def _part_paths(path: Path) -> list[Path]:
    """A folder that its recorder closed, or else the files of the recording, in order."""
    metadata = path / "metadata.yaml"
    if metadata.is_file() and metadata.stat().st_size:
        return [path]
    inside = list_files(path)
    files = ending_in(ROS2_ENDINGS, inside) or ending_in(ROS1_ENDINGS, inside)
    # A recorder deletes a file once it has compressed it. While both are there, the compressed one is not whole.
    files = [file for file in files if not (file.suffix == ".zstd" and file.with_suffix("") in files)]
    if not files:
        raise FileError("it is not a bag; give a bag's folder, or a .mcap, .db3 or .bag file")
    # The files of one recording differ only in their numbers and dates.
    recordings = {re.sub(r"\d+|\.zstd$|\.active$", "", file.name): file.name for file in files}
    if len(recordings) > 1:
        raise FileError(f"it holds several recordings, such as {' and '.join([*recordings.values()][:2])}; give one")
    return files


def topic_named(name: str, topics: list[str]) -> list[str]:
    """The topics that have this name, with or without its leading slash."""
    return [topic for topic in topics if topic.lstrip("/") == name.lstrip("/")]
