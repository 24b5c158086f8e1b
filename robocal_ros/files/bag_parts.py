"""One part of a bag in each kind of storage, also as a killed recorder leaves it. Nothing is written beside it."""

import io
import logging
import shutil
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import zstandard
from mcap.records import Channel, McapRecord, Message, Schema
from mcap.stream_reader import StreamReader
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from robocal_ros.errors import FileError

_MCAP_MAGIC = b"\x89MCAP0\r\n"  # It opens an MCAP file, and ends one that was closed.
_SQLITE_JOURNALS = ("-wal", "-journal")


class Topic(NamedTuple):
    id: int
    """Within its part."""
    name: str
    type: str
    message_count: int


Messages = Iterator[tuple[Topic, int, bytes]]  # Each with its topic, and its time of recording in nanoseconds.


class Part(NamedTuple):
    topics: list[Topic]
    messages: Callable[[list[Topic]], Messages]
    deserialize: Callable[[bytes, str], Any]


def open_part(path: Path, stack: ExitStack) -> Part:
    """A folder with its metadata.yaml, or one file. It stays open until `stack` closes."""
    suffix = path.suffix.lower()
    if path.is_dir():
        return _closed_folder(path, stack)
    if suffix == ".zstd":
        return open_part(_decompressed(path, stack), stack)
    if suffix == ".db3":
        return _sqlite_file(path, stack)
    if suffix == ".mcap":
        return _indexed(stack.enter_context(rosbag2.Reader(path))) if _is_closed(path) else _unclosed_mcap(path)
    return _ros1_file(path, stack)


def _indexed(reader: Any, deserialize: Callable[[bytes, str], Any] | None = None) -> Part:
    """From an open reader of rosbags."""
    topics = {each.id: Topic(each.id, each.topic, each.msgtype, each.msgcount) for each in reader.connections}

    def messages(chosen: list[Topic]) -> Messages:
        connections = [each for each in reader.connections if topics[each.id] in chosen]
        return ((topics[connection.id], time, raw) for connection, time, raw in reader.messages(connections))

    return Part(list(topics.values()), messages, deserialize or _ros2_deserializer())


def _ros2_deserializer() -> Callable[[bytes, str], Any]:
    """Images and point clouds are defined alike in every distribution."""
    store = get_typestore(Stores.ROS2_JAZZY)

    def deserialize(raw: bytes, kind: str) -> Any:
        # Without metadata.yaml, only a message's first bytes show that the recorder compressed it.
        if raw[: len(zstandard.FRAME_HEADER)] == zstandard.FRAME_HEADER:
            raw = zstandard.ZstdDecompressor().decompressobj().decompress(raw)
        return store.deserialize_cdr(raw, kind)

    return deserialize


def _closed_folder(path: Path, stack: ExitStack) -> Part:
    try:
        return _indexed(stack.enter_context(rosbag2.Reader(path)))
    except rosbag2.ReaderError as error:
        reason = " ".join(str(error).split()).rstrip(".")
        remedy = "copy it again, or remove its metadata.yaml to read what is left"
        raise FileError(f"cannot read the bag ({reason:.300}); {remedy}") from None


def _ros1_file(path: Path, stack: ExitStack) -> Part:
    try:
        reader = stack.enter_context(rosbag1.Reader(path))
    except rosbag1.ReaderError as error:
        remedy = f"if it was not closed or is cut short, run `rosbag reindex {path.name}`"
        raise FileError(f"cannot read the bag ({str(error).rstrip('.'):.300}); {remedy}") from None
    return _indexed(reader, get_typestore(Stores.ROS1_NOETIC).deserialize_ros1)


def _scratch_path(name: str, stack: ExitStack) -> Path:
    return Path(stack.enter_context(TemporaryDirectory(prefix="robocal_bag_")), name)


def _decompressed(path: Path, stack: ExitStack) -> Path:
    copy = _scratch_path(path.stem, stack)
    with path.open("rb") as source, copy.open("wb") as target:
        zstandard.ZstdDecompressor().copy_stream(source, target)
    return copy


def _note_early_end(path: Path) -> None:
    logging.getLogger(__name__).warning("%s: it was not closed, or is cut short; its whole messages are used", path)


def _is_closed(mcap: Path) -> bool:
    with mcap.open("rb") as stream:
        if not _MCAP_MAGIC.startswith(stream.read(len(_MCAP_MAGIC))):
            raise FileError("cannot read the bag, as it is not an MCAP file; is it the right file?")
        size = stream.seek(0, io.SEEK_END)
        stream.seek(max(size - len(_MCAP_MAGIC), len(_MCAP_MAGIC)))
        return stream.read() == _MCAP_MAGIC


class _WholeReads(io.BufferedReader):
    """The MCAP library would take the first half of a message for all of it."""

    def read(self, size: int | None = -1, /) -> bytes:
        content = super().read(size)
        if len(content) < (size or 0):
            raise EOFError
        return content


def _mcap_records(path: Path) -> Iterator[McapRecord]:
    with _WholeReads(io.FileIO(path)) as stream, suppress(EOFError):
        yield from StreamReader(stream, validate_crcs=True).records


def _unclosed_mcap(path: Path) -> Part:
    """It has no summary, so its topics are found by reading it through."""
    types: dict[int, str] = {}
    channels: dict[int, Channel] = {}
    counts: Counter[int] = Counter()
    for record in _mcap_records(path):
        if isinstance(record, Schema):
            types[record.id] = record.name
        elif isinstance(record, Channel):
            channels[record.id] = record
        elif isinstance(record, Message):
            counts[record.channel_id] += 1
    _note_early_end(path)

    def messages(chosen: list[Topic]) -> Messages:
        by_id = {topic.id: topic for topic in chosen}
        for record in _mcap_records(path):
            if isinstance(record, Message) and record.channel_id in by_id:
                yield by_id[record.channel_id], record.log_time, record.data

    topics = [Topic(key, each.topic, types.get(each.schema_id, ""), counts[key]) for key, each in channels.items()]
    return Part(topics, messages, _ros2_deserializer())


def _connected(path: Path, stack: ExitStack) -> sqlite3.Connection:
    """SQLite writes to a database in order to apply a journal that was left beside it, so that is done on a copy."""
    journals = [path.with_name(path.name + ending) for ending in _SQLITE_JOURNALS]
    journals = [journal for journal in journals if journal.exists() and journal.stat().st_size]
    address = f"{path.absolute().as_uri()}?immutable=1"
    if journals:
        copy = _scratch_path(path.name, stack)
        for file in (path, *journals):
            shutil.copyfile(file, copy.with_name(file.name))
        address = copy.as_uri()
    database = stack.enter_context(closing(sqlite3.connect(address, uri=True, check_same_thread=False)))
    database.execute("PRAGMA writable_schema = ON")  # it also lets SQLite open a file whose last pages are missing
    return database


def _sqlite_file(path: Path, stack: ExitStack) -> Part:
    """By default the recorder keeps no journal, so a kill may leave the index and the last rows broken.

    Therefore the rows are read without the index, up to the first broken one.
    """
    database = _connected(path, stack)
    if not database.execute("SELECT name FROM sqlite_master").fetchall():  # the recorder had only just made the file
        return Part([], lambda _: iter(()), _ros2_deserializer())
    if path.stat().st_size % database.execute("PRAGMA page_size").fetchone()[0]:  # SQLite would fill it with zeros
        raise FileError(f"{path.name} is cut short; copy it again")
    named = database.execute("SELECT id, name, type FROM topics").fetchall()
    rows: list[tuple[int, int, int]] = []
    try:
        rows.extend(database.execute("SELECT timestamp, id, topic_id FROM messages NOT INDEXED"))
    except sqlite3.DatabaseError:
        _note_early_end(path)
    rows.sort()

    def messages(chosen: list[Topic]) -> Messages:
        by_id = {topic.id: topic for topic in chosen}
        try:
            for time, row, key in rows:
                if key in by_id:
                    yield (
                        by_id[key],
                        time,
                        database.execute("SELECT data FROM messages WHERE id = ?", [row]).fetchone()[0],
                    )
        except sqlite3.DatabaseError:
            _note_early_end(path)

    counts = Counter(key for _, _, key in rows)
    return Part([Topic(key, name, kind, counts[key]) for key, name, kind in named], messages, _ros2_deserializer())
