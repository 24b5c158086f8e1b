"""ROS 1 bags, and bags as a killed recorder leaves them."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import cv2
import numpy as np
import pytest
import zstandard
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from robocal_ros.errors import FileError
from robocal_ros.files.sources import read_frames, read_lazy_frames
from robocal_ros.stereo.calibration.recording import read_recording

ROS1, ROS2 = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.ROS2_JAZZY)
IMAGE, COMPRESSED, CLOUD = (f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "PointCloud2"))
STORAGES = [rosbag2.StoragePlugin.SQLITE3, rosbag2.StoragePlugin.MCAP]

# It adds the first message 20 times and commits. Then it adds it 20 times more, and dies with the database open.
KILLED_RECORDER = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.execute(f"PRAGMA journal_mode = {sys.argv[2]}")
database.execute("PRAGMA cache_size = 5")
for number in range(40):
    database.execute(
        "INSERT INTO messages (topic_id, timestamp, data) SELECT topic_id, ?, data FROM messages WHERE id = 1",
        [100 + number],
    )
    if number == 19:
        database.commit()
os._exit(0)
"""


def header(store, nanoseconds):
    stamp = store.types["builtin_interfaces/msg/Time"](*divmod(nanoseconds, 10**9))
    return store.types["std_msgs/msg/Header"](*[0] * (store is ROS1), stamp, "camera")


def image(store, level):
    return store.types[IMAGE](header(store, level * 10**9), 64, 96, "mono8", 0, 96, np.full(64 * 96, level, np.uint8))


def levels(source, **options):
    """Of each frame, which must be whole."""
    return [np.unique(frame.pixels).item() for _, frame in read_frames(source, **options)]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_ros1(path, messages, compression=None):
    writer = rosbag1.Writer(path)
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    with writer as bag:
        kinds = {topic: message.__msgtype__ for topic, message in messages}
        connections = {topic: bag.add_connection(topic, kind, typestore=ROS1) for topic, kind in kinds.items()}
        for time, (topic, message) in enumerate(messages, 1):
            bag.write(connections[topic], time, ROS1.serialize_ros1(message, kinds[topic]))
    return path


def write_ros2(folder, storage, shades, compressed=False):
    """Returns its one file."""
    writer = rosbag2.Writer(folder, version=9, storage_plugin=storage)
    if compressed:
        writer.set_compression(rosbag2.CompressionMode.MESSAGE, rosbag2.CompressionFormat.ZSTD)
    with writer as bag:
        connection = bag.add_connection("/raw", IMAGE, typestore=ROS2)
        for shade in shades:
            bag.write(connection, shade, ROS2.serialize_cdr(image(ROS2, shade), IMAGE))
    return next(path for path in folder.iterdir() if path.name != "metadata.yaml")


@pytest.mark.parametrize("compression", [None, "BZ2", "LZ4"])
def test_a_ros_1_bag_plays_its_images_with_their_stamps(tmp_path, compression):
    png = cv2.imencode(".png", np.full((16, 16), 9, np.uint8))[1].ravel()
    packed = ROS1.types[COMPRESSED](header(ROS1, 5), "mono8; png compressed ", png)
    messages = [("raw", image(ROS1, 1)), ("/packed", packed), ("raw", image(ROS1, 2))]
    bag = write_ros1(tmp_path / "run.bag", messages, compression)
    assert levels(bag, topic="/raw") == [1, 2]
    assert levels(bag, topic="packed") == [9]
    assert [(take.moment, take.total) for take in read_lazy_frames(bag, topic="raw")] == [(1, 2), (2, 2)]


def test_a_ros_1_bag_gives_each_cameras_segments(tmp_path):
    names = "u", "v", "area", "color"
    fields = [ROS1.types["sensor_msgs/msg/PointField"](name, 4 * place, 7, 1) for place, name in enumerate(names)]

    def cloud(frame, u):
        data = np.array([u, 20, 30, 1], "<f4").view(np.uint8)
        return ROS1.types[CLOUD](header(ROS1, 10**9 + frame * 10**7), 1, 1, fields, False, 16, 16, data, True)

    sides = {"/left/segments": 10, "/right/segments": 50}
    messages = [(topic, cloud(frame, u)) for frame in range(20) for topic, u in sides.items()]
    left, right = read_recording(write_ros1(tmp_path / "wand.bag", messages), 2)
    assert (left[-1].tolist(), right[-1].tolist()) == ([10 + 20j], [50 + 20j])


def test_a_ros_1_bag_that_was_not_closed_is_read_once_it_has_an_index(tmp_path):
    bag = write_ros1(tmp_path / "run.bag", [("raw", image(ROS1, 1))]).rename(tmp_path / "run.bag.active")
    assert levels(bag) == [1]
    content = bag.read_bytes()
    place = content.index(b"index_pos=") + len(b"index_pos=")
    for damaged in (content[:place] + bytes(8) + content[place + 8 :], content[: len(content) // 2]):
        bag.write_bytes(damaged)
        with pytest.raises(FileError, match=r"rosbag reindex run\.bag\.active"):
            levels(bag)


def test_a_split_ros_1_bag_plays_in_order_and_does_not_hide_pictures(tmp_path):
    for number in (10, 2, 1):
        write_ros1(tmp_path / f"run_{number}.bag", [("raw", image(ROS1, number))])
    assert levels(tmp_path) == [1, 2, 10]
    write_ros1(tmp_path / "other.bag", [("raw", image(ROS1, 7))])
    with pytest.raises(FileError, match="several recordings"):
        levels(tmp_path)
    assert levels(tmp_path / "run_*.bag") == [1, 2, 10]
    cv2.imwrite(str(tmp_path / "frame.png"), np.full((16, 16), 99, np.uint8))
    assert levels(tmp_path) == [99]


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("compression", ["none", "message", "file"])
def test_the_files_of_a_bag_without_metadata_play_in_order(tmp_path, storage, compression):
    folder = tmp_path / "día #1"
    folder.mkdir()
    for number in range(11):
        file = write_ros2(tmp_path / str(number), storage, [2 * number + 1, 2 * number + 2], compression == "message")
        part = file.rename(folder / f"run_{number}{file.suffix}")
        if compression == "file":  # the recorder was killed while it compressed the last one
            packed = zstandard.compress(part.read_bytes())
            part.with_name(f"{part.name}.zstd").write_bytes(packed if number < 10 else packed[:50])
            if number < 10:
                part.unlink()
    (folder / f"run_11{file.suffix}").touch()
    before = contents(folder)
    assert levels(folder) == list(range(1, 23))
    assert next(read_lazy_frames(folder)).total == 22
    assert contents(folder) == before
    (folder / "metadata.yaml").touch()
    assert levels(folder) == list(range(1, 23))


@pytest.mark.parametrize("journal", ["WAL", "DELETE", "MEMORY"])
def test_a_database_gives_what_its_killed_recorder_had_committed(tmp_path, journal):
    file = write_ros2(tmp_path / "bag", rosbag2.StoragePlugin.SQLITE3, [7])
    (file.parent / "metadata.yaml").unlink()
    subprocess.run([sys.executable, "-c", KILLED_RECORDER, file, journal], check=True)
    before = contents(tmp_path)
    assert (len(before) > 1) == (journal != "MEMORY")
    assert levels(file.parent) == levels(file) == [7] * 21
    assert contents(tmp_path) == before


def test_a_database_that_lacks_its_last_pages_gives_its_whole_messages(tmp_path, caplog):
    file = write_ros2(tmp_path / "bag", rosbag2.StoragePlugin.SQLITE3, range(1, 41))
    with closing(sqlite3.connect(file)) as database:
        page = database.execute("PRAGMA page_size").fetchone()[0]
    os.truncate(file, file.stat().st_size - 10 * page)
    found = levels(file)
    assert 30 <= len(found) < 40 and found == list(range(1, len(found) + 1))
    assert "cut short" in caplog.text
    os.truncate(file, file.stat().st_size - 100)
    with pytest.raises(FileError, match="cut short"):
        levels(file)


@pytest.mark.parametrize("chunks", [None, CompressionType.NONE, CompressionType.ZSTD, CompressionType.LZ4])
def test_an_mcap_file_gives_its_whole_messages_wherever_it_ends(tmp_path, chunks, caplog):
    file, ends = tmp_path / "run_0.mcap", []
    with file.open("wb") as stream:
        writer = McapWriter(stream, chunk_size=1, compression=chunks or CompressionType.NONE, use_chunking=bool(chunks))
        writer.start("ros2")
        channel = writer.register_channel("/raw", "cdr", writer.register_schema(IMAGE, "ros2msg", b""))
        for level in range(1, 6):
            writer.add_message(channel, level, bytes(ROS2.serialize_cdr(image(ROS2, level), IMAGE)), level)
            ends.append(stream.tell())
        writer.finish()
    assert levels(tmp_path) == [1, 2, 3, 4, 5] and not caplog.text
    index = 60  # bytes: a chunk is followed by an index that is shorter than this
    for length in sorted({*range(ends[0], file.stat().st_size, 211), *ends, *(end - index for end in ends[1:])})[::-1]:
        os.truncate(file, length)
        found = levels(tmp_path)
        assert found == list(range(1, len(found) + 1))
        assert sum(end <= length for end in ends) <= len(found) <= sum(end - index < length for end in ends)
    assert levels(file) == [1] and "not closed" in caplog.text


def test_a_closed_bag_that_is_cut_short_names_the_way_to_read_the_rest(tmp_path):
    file = write_ros2(tmp_path / "bag", rosbag2.StoragePlugin.MCAP, [1, 2])
    os.truncate(file, file.stat().st_size - 20)
    with pytest.raises(FileError, match=r"remove its metadata\.yaml"):
        levels(file.parent)
    (file.parent / "metadata.yaml").unlink()
    assert levels(file.parent) == [1, 2]
