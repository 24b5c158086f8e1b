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

MOST_FRAMES = 500_000
_SEGMENT = np.dtype([(name, "f8") for name in ("u", "v", "area", "color")])
_STILL, _MOSTLY, _WITNESSES = 2.0, 0.4, 200
"""A blob is a fixture if it stays within so many pixels for that share of so many moments, from start to end."""

Track = list[Complexes]
"""One camera's blobs at each moment."""


def read_recording(path: Path, cameras: int, topics: Sequence[str] = ()) -> list[Track]:
    """At the same moments for all cameras."""
    frames = _from_table(path, cameras) if path.suffix.lower() in SUFFIXES else _from_bag(path, cameras, topics)
    clock = Synchroniser([f"camera {number + 1}" for number in range(cameras)])
    tracks: list[Track] = [[] for _ in range(cameras)]
    for frame in frames:
        with errors_about(path):
            instants = clock.add(*frame)
        for instant in instants:
            for track, view in zip(tracks, instant.views, strict=True):
                track.append(np.empty(0, complex) if view is None else view["pixel"].copy())
    if not tracks[0]:
        raise RefusedError(f"{path}: it holds no segments of one moment from several cameras; record for longer")
    return tracks


def moving_pairs(tracks: Sequence[Track]) -> Complexes:
    """(moments, 2, cameras); NaN unless a camera shows two blobs besides its fixtures."""
    pairs = np.full((len(tracks[0]), 2, len(tracks)), np.nan, complex)
    for camera, track in enumerate(tracks):
        still = fixtures(track)
        for moment, blobs in enumerate(track):
            moving = blobs[(np.abs(blobs[:, None] - still) > 2 * _STILL).all(axis=1)]
            if len(moving) == 2:
                pairs[moment, :, camera] = moving
    return pairs


def fixtures(track: Track) -> Complexes:
    """The blobs that stay in one place, such as lamps, reflections and markers on the floor."""
    some = track[:: len(track) // _WITNESSES + 1]
    blobs, found = np.concatenate(some), []
    flat = blobs.view(float).reshape(-1, 2)
    crowds = cKDTree(flat).query_ball_point(flat, _STILL, return_length=True)
    while len(blobs) and crowds.max() > _MOSTLY * len(some):
        gaps = np.abs(blobs - blobs[crowds.argmax()])
        found.append(blobs[gaps <= _STILL].mean())
        crowds[gaps <= 2 * _STILL] = 0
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
        if total > MOST_FRAMES:
            raise FileError(f"{path}: it has {total} frames, over the limit of {MOST_FRAMES}; a minute is enough")
        yield camera, stamp, table_from(message)


def _from_table(path: Path, cameras: int) -> Iterator[tuple[int, int, Table]]:
    table = read_columns(path, ["t", "camera", "u", "v"])
    t, u, v = table.numbers("tuv").T
    table.check("t", t >= 0, "seconds from 0 up")
    numbers, camera = np.unique(table.whole_numbers("camera"), return_inverse=True)
    if len(numbers) != cameras:
        raise FileError(f"{path}: it has {len(numbers)} cameras, where {cameras} are expected")
    blobs, order = np.zeros(len(t), _SEGMENT), np.lexsort([camera, t])
    blobs["u"], blobs["v"], blobs["area"] = u, v, 1
    for rows in np.split(order, 1 + np.flatnonzero((np.diff(t[order]) != 0) | (np.diff(camera[order]) != 0))):
        yield int(camera[rows[0]]), round(t[rows[0]] * SECOND), blobs[rows]
