"""The messages in a ROS 2 bag, read without ROS."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple, cast

from robocal_ros.errors import FileError
from robocal_ros.files.storage import naming


class Recorded(NamedTuple):
    topic: int
    """Its place among those chosen."""
    stamp: int
    """Nanoseconds: the header's, or the time of recording if that is zero."""
    total: int
    message: Any


def read_bag(path: Path, types: Collection[str], choose: Callable[[list[str]], list[str]]) -> Iterator[Recorded]:
    """In the order of recording. `choose` is given the topics of these `types`, sorted, and returns those to read."""
    from rosbags.highlevel import AnyReader  # a third of a second that other sources need not wait for
    from rosbags.typesys import Stores, get_typestore

    with naming(path):
        try:
            with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_JAZZY)) as bag:
                suited = [connection for connection in bag.connections if connection.msgtype in types]
                topics = choose(sorted({connection.topic for connection in suited}))
                chosen = [connection for connection in suited if connection.topic in topics]
                total = sum(connection.msgcount for connection in chosen)
                for connection, recorded, raw in bag.messages(chosen):
                    message = cast(Any, bag.deserialize(raw, connection.msgtype))
                    stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
                    yield Recorded(topics.index(connection.topic), stamp or recorded, total, message)
        except (FileError, OSError):
            raise
        except Exception as error:  # each storage and compression library raises its own kind
            raise FileError(f"cannot read the bag: {' '.join(str(error).split())}") from None


def topic_named(name: str, topics: list[str]) -> list[str]:
    """With or without its leading slash."""
    return [topic for topic in topics if topic.lstrip("/") == name.lstrip("/")]
