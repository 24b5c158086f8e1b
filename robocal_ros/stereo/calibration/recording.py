"""Markers as several cameras recorded them: a bag of `segments`, or a table."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from robocal_ros.arrays import Complexes, Table
from robocal_ros.errors import FileError, RefusedError
from robocal_ros.files.bags import read_bag, topic_named
from robocal_ros.files.clouds import table_from
from robocal_ros.files.storage import errors_about, expand_home
from robocal_ros.files.tables import SUFFIXES, read_columns
from robocal_ros.stereo.positioning.synchroniser import Synchroniser
from robocal_ros.units import SECOND

_MOST_FRAMES = 500_000  # In a bag. A minute is enough to calibrate, and hours would fill the memory.
_SEGMENT = np.dtype([(name, "f8") for name in ("u", "v", "area", "color")])

# Finding still blobs
_STILL_RADIUS = 2.0  # Pixels. Noise moves a still blob by less.
_STILL_SHARE = 0.4  # Of the moments. A lamp may flicker or be hidden, but a waved wand never rests for so long.
_STILL_MOMENTS = 200  # This many are examined, spread over the recording. More would only cost time.

BlobHistory = list[Complexes]  # The pixels of one camera's blobs at each moment.


def read_recording(path: Path, cameras: int, topics: Sequence[str] = ()) -> list[BlobHistory]:
    """Each camera's blobs, interpolated to moments that all cameras share."""
    frames = _from_table(path, cameras) if path.suffix.lower() in SUFFIXES else _from_bag(path, cameras, topics)
    clock = Synchroniser([f"camera {number + 1}" for number in range(cameras)])
    histories: list[BlobHistory] = [[] for _ in range(cameras)]
    for frame in frames:
        with errors_about(path):
            instants = clock.add(*frame)
        for instant in instants:
            for history, view in zip(histories, instant.views, strict=True):
                history.append(np.empty(0, complex) if view is None else view["pixel"].copy())
    if not histories[0]:
        raise RefusedError(f"{path}: it holds no segments of one moment from several cameras; record for longer")
    return histories


def moving_pairs(histories: Sequence[BlobHistory]) -> Complexes:
    """(moments, 2, cameras) pixels of a wand's ends; NaN unless a camera shows exactly two blobs that move."""
    pairs = np.full((len(histories[0]), 2, len(histories)), np.nan, complex)
    for camera, history in enumerate(histories):
        still = still_blobs(history)
        for moment, blobs in enumerate(history):
            moving = blobs[(np.abs(blobs[:, None] - still) > 2 * _STILL_RADIUS).all(axis=1)]
            if len(moving) == 2:
                pairs[moment, :, camera] = moving
    return pairs


def still_blobs(history: BlobHistory) -> Complexes:
    """The blobs that stay in one place, such as lamps, reflections and markers on the floor."""
    some = history[:: len(history) // _STILL_MOMENTS + 1]
    blobs = np.concatenate(some)
    found = []
    flat = blobs.view(float).reshape(-1, 2)
    neighbours = cKDTree(flat).query_ball_point(flat, _STILL_RADIUS, return_length=True)
    while len(blobs) and neighbours.max() > _STILL_SHARE * len(some):
        distances = np.abs(blobs - blobs[neighbours.argmax()])
        found.append(blobs[distances <= _STILL_RADIUS].mean())
        neighbours[distances <= 2 * _STILL_RADIUS] = 0
    return np.array(found, complex)


def _from_bag(path: Path, cameras: int, wanted: Sequence[str]) -> Iterator[tuple[int, int, Table]]:
    def choose(topics: list[str]) -> list[str]:
        named = [topic for name in wanted for topic in topic_named(name, topics)]
        chosen = named if wanted else [topic for topic in topics if topic.endswith("segments")]
        if len(set(chosen)) != cameras:
            raise FileError(
                f"give --topic with the segments of each of the {cameras} cameras, in order; "
                f"the bag has {', '.join(topics) or 'none'}"
            )
        return chosen

    for camera, stamp, total, message in read_bag(expand_home(path), ["sensor_msgs/msg/PointCloud2"], choose):
        if total > _MOST_FRAMES:
            raise FileError(f"{path}: it has {total} frames, over the limit of {_MOST_FRAMES}; a minute is enough")
        yield camera, stamp, table_from(message)


def _from_table(path: Path, cameras: int) -> Iterator[tuple[int, int, Table]]:
    table = read_columns(path, ["t", "camera", "u", "v"])
    t, u, v = table.numbers("tuv").T
    table.check("t", t >= 0, "seconds from 0 up")
    numbers, camera = np.unique(table.whole_numbers("camera"), return_inverse=True)
    if len(numbers) != cameras:
        raise FileError(f"{path}: it has {len(numbers)} cameras, where {cameras} are expected")
    order = np.lexsort([camera, t])
    blobs = np.zeros(len(t), _SEGMENT)
    blobs["u"], blobs["v"], blobs["area"] = u, v, 1
    for rows in np.split(order, 1 + np.flatnonzero((np.diff(t[order]) != 0) | (np.diff(camera[order]) != 0))):
        yield int(camera[rows[0]]), round(t[rows[0]] * SECOND), blobs[rows]
