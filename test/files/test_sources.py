import os
import re
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from robocal_ros.errors import FileError
from robocal_ros.files.pictures import write_picture
from robocal_ros.files.sources import read_frames


def picture(level):
    return np.full((32, 48, 3), level, np.uint8)


def levels(source, **options):
    return [round(frame.pixels.mean() / 50) for _, frame in read_frames(source, **options)]


def write_bag(path, storage):
    store = get_typestore(Stores.ROS2_JAZZY)
    header = store.types["std_msgs/msg/Header"](store.types["builtin_interfaces/msg/Time"](0, 0), "camera")
    raw, packed = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
    with Writer(path, version=9, storage_plugin=storage) as bag:
        raws, packeds = (
            bag.add_connection("/raw", raw, typestore=store),
            bag.add_connection("/packed", packed, typestore=store),
        )
        for n in (1, 2):
            image = store.types[raw](header, 32, 48, "bgr8", 0, 144, picture(50 * n).ravel())
            bag.write(raws, n, store.serialize_cdr(image, raw))
            image = store.types[packed](header, "jpeg", cv2.imencode(".jpg", picture(100 + 50 * n))[1].ravel())
            bag.write(packeds, n, store.serialize_cdr(image, packed))


def test_a_folder_plays_in_natural_order_without_its_litter(tmp_path):
    folder = tmp_path / "día [1]"
    for name, level in (("left10.PNG", 150), ("left2.jpg", 100), ("Left1.png", 50)):
        write_picture(folder / name, picture(level))
    (folder / "._left2.jpg").write_text("finder")
    (folder / "metadata.yaml").write_text("notes")
    (folder / "._match.mcap").write_text("finder")
    assert levels(folder) == [1, 2, 3]
    assert levels(folder / "left*") == [2, 3]


def write_video(path, shades):
    video = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 10, (48, 32))
    for shade in shades:
        video.write(picture(shade))
    video.release()
    return path


def test_a_video_plays_to_its_end(tmp_path, caplog):
    assert levels(write_video(tmp_path / "día 1.AVI", (50, 100, 150))) == [1, 2, 3]
    assert not caplog.text


def test_a_video_that_is_cut_short_says_so(tmp_path, caplog):
    path = write_video(tmp_path / "v.avi", range(100))
    os.truncate(path, path.stat().st_size // 2)
    assert f"ends after {len(levels(path))} of the 100 frames" in caplog.text


def test_a_video_whose_name_is_not_utf_8_is_refused(tmp_path):
    with pytest.raises(FileError, match="rename"):
        levels(write_video(tmp_path / "v.avi", [50]).rename(tmp_path / os.fsdecode(b"d\xeda.avi")))


def test_a_damaged_frame_is_not_taken_for_the_end_of_a_video(tmp_path):
    path = write_video(tmp_path / "v.avi", range(0, 200, 20))
    content = bytearray(path.read_bytes())
    start = [match.start() for match in re.finditer(b"\xff\xd8", content)][4]
    end = content.index(b"\xff\xd9", start)
    content[start:end] = bytes(end - start)
    path.write_bytes(content)
    with pytest.raises(FileError, match="frame 4 is damaged"):
        levels(path)


def test_a_mistyped_home_is_a_missing_file():
    with pytest.raises(FileError, match="no such file"):
        levels(Path("~nobody_here/a.png"))


@pytest.mark.parametrize("storage", StoragePlugin)
def test_a_bag_plays_the_chosen_topic_and_never_guesses(tmp_path, storage):
    write_bag(tmp_path / "bag", storage)
    assert levels(tmp_path / "bag", topic="raw") == [1, 2]
    assert levels(next((tmp_path / "bag").glob("bag*")), topic="/packed") == [3, 4]
    with pytest.raises(FileError, match="/packed, /raw"):
        levels(tmp_path / "bag")


@pytest.mark.parametrize("storage", StoragePlugin)
def test_a_bag_that_is_cut_or_overwritten_is_played_or_refused(tmp_path, storage):
    write_bag(tmp_path / "bag", storage)
    path, random = next((tmp_path / "bag").glob("bag*")), np.random.default_rng(0)
    content = path.read_bytes()
    for place in random.integers(len(content), size=8):
        path.write_bytes(content[:place])
        with suppress(FileError):
            assert levels(path, topic="raw") in ([1], [1, 2])
        path.write_bytes(content[:place] + random.bytes(8) + content[place + 8 :])
        with suppress(FileError):
            assert len(levels(path, topic="raw")) <= 2


@pytest.mark.parametrize(
    ("name", "cause"), [("a.png", "cannot be decoded"), ("a.mp4", "no frames found"), ("a.mcap", "cannot read the bag")]
)
def test_a_damaged_source_is_named(tmp_path, name, cause):
    (tmp_path / name).write_text("damaged")
    with pytest.raises(FileError, match=f"{name}: .*{cause}"):
        levels(tmp_path / name)
