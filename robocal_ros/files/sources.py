"""Frames from a SOURCE: a picture, a folder of pictures, a video or a ROS 2 bag."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

import cv2
from natsort import natsorted, ns

from robocal_ros.errors import FileError
from robocal_ros.files.pictures import SUFFIXES, read_picture
from robocal_ros.files.storage import at_home, naming
from robocal_ros.imaging.decode import from_message, from_opencv
from robocal_ros.imaging.frame import BayerPattern, Frame

NamedFrames = Iterator[tuple[str, Frame]]

_BAG_SUFFIXES = {".mcap", ".db3"}
_LOOK_AHEAD = 30
_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")


def read_frames(source: Path, bayer: BayerPattern | None = None, topic: str | None = None) -> NamedFrames:
    """At least one frame, in order, each with its name: a picture's path, or `path#index` in a video or a bag.

    `bayer` says that grey frames are raw mosaics. `topic` chooses among the image topics of a bag.
    """
    source = at_home(source)
    with naming(source):
        if not source.exists():
            raise FileError("no such file or folder")
        inside = list(source.iterdir()) if source.is_dir() else [source]
    suffixes = {path.suffix.lower() for path in inside}
    if suffixes & _BAG_SUFFIXES or (source / "metadata.yaml" in inside and not suffixes & SUFFIXES):
        frames = _bag_frames(source, bayer, topic)
    elif source.is_dir() or suffixes & SUFFIXES:
        # File managers leave hidden companions such as ._frame1.png, which are not pictures.
        visible = [path for path in inside if path == source or not path.name.startswith(".")]
        pictures = natsorted((path for path in visible if path.suffix.lower() in SUFFIXES), alg=ns.PATH | ns.IGNORECASE)
        frames = ((str(path), read_picture(path, bayer)) for path in pictures)
    else:
        frames = _video_frames(source, bayer)
    first = next(frames, None)
    if first is None:
        raise FileError(f"{source}: no frames found; give a picture, a folder of pictures, a video or a ROS 2 bag")
    yield first
    yield from frames


def _video_frames(path: Path, bayer: BayerPattern | None) -> NamedFrames:
    video = cv2.VideoCapture(str(path.resolve()))
    try:
        for index in count():
            found, pixels = video.read()
            if not found:
                if any(video.grab() for _ in range(_LOOK_AHEAD)):  # OpenCV reports damage just as it does the end
                    raise FileError(
                        f"{path}: frame {index} is damaged; mend the video, as by converting it with ffmpeg"
                    )
                return
            with naming(path):
                frame = from_opencv(pixels, bayer)
            yield f"{path}#{index}", frame
    finally:
        video.release()


def _bag_frames(path: Path, bayer: BayerPattern | None, topic: str | None) -> NamedFrames:
    from rosbags.highlevel import AnyReader  # a third of a second that other sources need not wait for
    from rosbags.typesys import Stores, get_typestore

    with naming(path):
        try:
            with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_JAZZY)) as bag:
                images = [connection for connection in bag.connections if connection.msgtype in _IMAGE_TYPES]
                chosen = [c for c in images if not topic or c.topic.lstrip("/") == topic.lstrip("/")]
                if len({connection.topic for connection in chosen}) != 1:
                    names = ", ".join(sorted({connection.topic for connection in images})) or "it has none"
                    raise FileError(f"set 'topic' to one of the bag's image topics: {names}")
                for index, (connection, _, raw) in enumerate(bag.messages(chosen)):
                    yield f"{path}#{index}", from_message(bag.deserialize(raw, connection.msgtype), bayer)
        except (FileError, OSError):
            raise
        except Exception as error:  # each storage and compression library raises its own kind
            raise FileError(f"cannot read the bag: {' '.join(str(error).split())}") from None
