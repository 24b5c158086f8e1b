"""The segments of one camera, followed from frame to frame so that they can be placed between frames."""

import math

import numpy as np

from robocal_ros.arrays import Bools, Floats, Ints, Table
from robocal_ros.errors import RobocalError
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel

BLOB = np.dtype(
    [
        ("pixel", "c16"),
        ("velocity", "c16"),  # pixels per second since the frame before; NaN for a blob that was not in it
        ("bend", "c16"),  # half the acceleration over the last three frames
        ("radius", "f8"),
        ("track", "i8"),  # stays the same for as long as the blob cannot have been taken for another
        ("color", "i4"),
        ("camera", "i4"),
    ]
)

MOST_BLOBS = 64
"""Per frame. More are clutter, among which chance matches become likely."""

_FASTEST = 4000.0
"""Pixels per second: 12 m/s at 3 m from a lens of 1000 pixels."""
_SHARPEST = 15000.0
"""Pixels per square second: 4.5 g in the same place."""
_JITTER = 3.0
"""Pixels by which noise, or turning, parts a blob from where it is expected."""
_SWELL = 0.2
"""A blob whose radius changes by more in one frame has run into another, or split from it."""


def blobs_from(segments: Table, camera: int, first_track: int) -> Table:
    """BLOB rows, as yet without a past, from a table with the columns u, v, area and color."""
    if missing := {"u", "v", "area", "color"}.difference(segments.dtype.names or ()):
        raise RobocalError(f"the segments have no field {', '.join(sorted(missing))}; take them from a segmenter")
    if len(segments) > MOST_BLOBS:
        raise RobocalError(
            f"a frame has {len(segments)} segments, over the limit of {MOST_BLOBS}; "
            "shorten the exposure, or cover what looks like markers"
        )
    columns = np.array([segments["u"], segments["v"], segments["area"], segments["color"]], float)
    return _blobs(columns, camera, first_track)


@kernel
def _blobs(columns: Floats, camera: int, first_track: int) -> Table:
    blobs, count = np.zeros(columns.shape[1], BLOB), 0
    for i in range(len(blobs)):
        if math.isfinite(columns[0, i] + columns[1, i] + columns[2, i]):
            blob = blobs[count]
            blob["pixel"], blob["velocity"] = complex(columns[0, i], columns[1, i]), complex(np.nan, np.nan)
            blob["radius"], blob["color"] = math.sqrt(abs(columns[2, i]) / math.pi), columns[3, i]
            blob["camera"], blob["track"] = camera, first_track + count
            count += 1
    return blobs[:count]


@inline_kernel
def _has_past(blobs: Table, i: int) -> bool:
    return not math.isnan(blobs[i]["velocity"].real)


@kernel
def follow(old: Table, new: Table, gap: float, gap_before: float) -> None:
    """Give the blobs of `new` their past in `old`, which was `gap` seconds earlier."""
    free = np.ones(len(old), np.bool_)
    rivals = np.zeros(len(new), np.int64)
    while _link_expected(old, new, gap, gap_before, free, rivals):
        pass
    while _link_by_common_shift(old, new, gap, free):
        pass


@leaf_kernel
def _link_expected(old: Table, new: Table, gap: float, gap_before: float, free: Bools, rivals: Ints) -> bool:
    """Link the pair that best continues a known motion."""
    best, a, b, first = (_JITTER + _SHARPEST * gap * gap) ** 2, -1, -1, free.all()
    for i in range(len(old)):
        for j in range(len(new) if free[i] and _has_past(old, i) else 0):
            if not _has_past(new, j) and old[i]["color"] == new[j]["color"]:
                miss = squared_norm(old[i]["pixel"] + old[i]["velocity"] * gap - new[j]["pixel"])
                rivals[j] += first and miss < (_JITTER + 2 * new[j]["radius"]) ** 2
                if miss < best:
                    best, a, b = miss, i, j
    if a < 0:
        return False
    blob, free[a] = new[b], False
    blob["velocity"] = (blob["pixel"] - old[a]["pixel"]) * (1 / gap)
    blob["bend"] = (blob["velocity"] - old[a]["velocity"]) * (1 / (gap + gap_before))
    if rivals[b] <= 1 and abs(blob["radius"] - old[a]["radius"]) <= _SWELL * blob["radius"] + 0.1:
        blob["track"] = old[a]["track"]
    return True


@leaf_kernel
def _link_by_common_shift(old: Table, new: Table, gap: float, free: Bools) -> bool:
    """Link the pair whose shift most others share: a body's markers may move further than they lie apart."""
    best, a, b, reach = -np.inf, -1, -1, (_JITTER + _FASTEST * gap) ** 2
    for i in range(len(old)):
        for j in range(len(new) if free[i] else 0):
            shift = new[j]["pixel"] - old[i]["pixel"]
            if not _has_past(new, j) and old[i]["color"] == new[j]["color"] and squared_norm(shift) < reach:
                score = _support(old, new, shift) - squared_norm(shift) / reach
                if score > best:
                    best, a, b = score, i, j
    if a >= 0:
        new[b]["velocity"], free[a] = (new[b]["pixel"] - old[a]["pixel"]) * (1 / gap), False
    return a >= 0


@leaf_kernel
def _support(old: Table, new: Table, shift: complex) -> int:
    count = 0
    for i in range(len(old)):
        for j in range(len(new)):
            count += squared_norm(old[i]["pixel"] + shift - new[j]["pixel"]) < _JITTER**2
    return count


@kernel
def earlier(blobs: Table, back: float, gap: float) -> Table:
    """The blobs `back` seconds before their frame, on a parabola; without those that the frame before did not show."""
    moved, count = blobs.copy(), 0
    for i in range(len(blobs)):
        if _has_past(blobs, i):
            moved[count] = blobs[i]
            moved[count]["pixel"] -= (blobs[i]["velocity"] + blobs[i]["bend"] * (gap - back)) * back
            count += 1
    return moved[:count]
