"""Frames from a SOURCE: a picture, a folder of pictures, a video or a ROS bag."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

import cv2

from robocal_ros.errors import FileError
from robocal_ros.files.bags import ROS1_ENDINGS, ROS2_ENDINGS, ending_in, read_bag, topic_named
from robocal_ros.files.drawings import is_drawing
from robocal_ros.files.listing import list_files
from robocal_ros.files.pictures import SUFFIXES, read_picture
from robocal_ros.files.storage import errors_about, expand_home
from robocal_ros.imaging.decode import from_message, from_opencv
from robocal_ros.imaging.frame import BayerPattern, Frame

NamedFrames = Iterator[tuple[str, Frame]]


class LazyFrame(NamedTuple):
    """A frame that is decoded only when it is wanted."""

    name: str
    kind: Literal["picture", "video", "bag"]
    moment: float
    """A bag's stamp in seconds; otherwise the frame's place in its source."""
    total: int
    """Frames in the source; 0 if a video does not say."""
    decode: Callable[[], Frame]


_LOOK_AHEAD = 30  # Frames that are tried after one that fails, to tell a damaged video from its end.
_ROUNDING = 2  # Frames by which a video may be shorter than it states. Some formats state only a duration.
_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")


def read_frames(source: Path, bayer: BayerPattern | None = None, topic: str | None = None) -> NamedFrames:
    """At least one frame, in order, each with its name: a picture's path, or `path#index` in a video or a bag.

    `bayer` says that grey frames are raw mosaics. `topic` chooses among the image topics of a bag.
    """
    return ((frame.name, frame.decode()) for frame in read_lazy_frames(source, bayer, topic))


def read_lazy_frames(source: Path, bayer: BayerPattern | None = None, topic: str | None = None) -> Iterator[LazyFrame]:
    """Like `read_frames`, but each frame is decoded only on request.

    A source that does not exist may be a pattern, such as left*.png.
    """
    source = expand_home(source)
    with errors_about(source):
        inside = list_files(source)
    pictures = [path for path in inside if path.suffix.lower() in SUFFIXES]
    if inside != [source]:  # a picture that is asked for by its name is always read
        pictures = [path for path in pictures if not is_drawing(path)]
    may_be_bag = ending_in(ROS1_ENDINGS, inside) or source / "metadata.yaml" in inside
    if ending_in(ROS2_ENDINGS, inside) or (may_be_bag and not pictures):
        frames = _bag_frames(source, bayer, topic)
    elif source.is_dir() or pictures:
        frames = (
            LazyFrame(str(path), "picture", i, len(pictures), partial(read_picture, path, bayer))
            for i, path in enumerate(pictures)
        )
    else:
        frames = _video_frames(source, bayer)
    first = next(frames, None)
    if first is None:
        raise FileError(f"{source}: no frames found; give a picture, a folder of them, a whole video or a ROS bag")
    yield first
    yield from frames


def _decoded(
    name: str, decode: Callable[[Any, BayerPattern | None], Frame], data: Any, bayer: BayerPattern | None
) -> Frame:
    with errors_about(name):
        return decode(data, bayer)


def _video_frames(path: Path, bayer: BayerPattern | None) -> Iterator[LazyFrame]:
    if (whole := str(path.resolve())) != whole.encode(errors="replace").decode():  # OpenCV would crash
        raise FileError(f"{path}: OpenCV cannot open a path that is not UTF-8; rename the video or its folder")
    video = cv2.VideoCapture(whole)
    video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)  # as for pictures
    total = max(int(video.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
    try:
        for index in count():
            found, pixels = video.read()
            if not found:
                if any(video.grab() for _ in range(_LOOK_AHEAD)):  # OpenCV reports damage just as it does the end
                    raise FileError(
                        f"{path}: frame {index} is damaged; mend the video, as by converting it with ffmpeg"
                    )
                if 0 < index < total - _ROUNDING:  # no refusal: a video that was trimmed also states too many
                    logging.getLogger(__name__).warning(
                        "%s: it ends after %d of the %d frames that it states; is it cut short?", path, index, total
                    )
                return
            name = f"{path}#{index}"
            yield LazyFrame(name, "video", index, total, partial(_decoded, name, from_opencv, pixels, bayer))
    finally:
        video.release()


def _bag_frames(path: Path, bayer: BayerPattern | None, topic: str | None) -> Iterator[LazyFrame]:
    def choose(topics: list[str]) -> list[str]:
        if not topics:
            raise FileError("the bag holds no images; record an Image or a CompressedImage topic")
        if len(chosen := topic_named(topic, topics) if topic else topics) != 1:
            raise FileError(f"set 'topic' to one of the bag's image topics: {', '.join(topics)}")
        return chosen

    for index, (_, stamp, total, message) in enumerate(read_bag(path, _IMAGE_TYPES, choose)):
        name = f"{path}#{index}"
        yield LazyFrame(name, "bag", stamp / 1e9, total, partial(_decoded, name, from_message, message, bayer))
