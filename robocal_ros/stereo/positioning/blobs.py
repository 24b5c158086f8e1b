"""The segments of one camera, linked from frame to frame so that they can be interpolated between frames."""

import math

import numpy as np

from robocal_ros.arrays import Bools, Floats, Ints, Table
from robocal_ros.errors import RobocalError
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel

BLOB = np.dtype(
    [
        ("pixel", "c16"),
        ("velocity", "c16"),  # Pixels per second since the frame before; NaN for a blob that was not in it.
        ("half_acceleration", "c16"),  # Over the last three frames.
        ("radius", "f8"),
        ("track", "i8"),  # It stays the same for as long as the blob cannot have been taken for another.
        ("color", "i4"),
        ("camera", "i4"),
    ]
)

MAX_BLOBS = 64  # In a frame. Among more, chance matches become likely.
_MAX_SPEED = 4000.0  # Pixels per second: 12 m/s at 3 m, with a focal length of 1000 pixels.
_MAX_ACCELERATION = 15000.0  # Pixels per square second: 4.5 g in the same place.
_JITTER = 3.0  # Pixels by which noise, or the body's turning, moves a blob from where it is predicted.
_MAX_RADIUS_CHANGE = 0.2  # As a share. A blob that changes more in one frame has merged with another, or split.


def blobs_from(segments: Table, camera: int, first_track: int) -> Table:
    """BLOB rows that are not linked yet, from a table with the columns u, v, area and color."""
    if missing := {"u", "v", "area", "color"}.difference(segments.dtype.names or ()):
        raise RobocalError(f"the segments have no field {', '.join(sorted(missing))}; take them from a segmenter")
    if len(segments) > MAX_BLOBS:
        raise RobocalError(
            f"a frame has {len(segments)} segments, over the limit of {MAX_BLOBS}; "
            "shorten the exposure, or cover what looks like markers"
        )
    columns = np.array([segments["u"], segments["v"], segments["area"], segments["color"]], float)
    return _blobs(columns, camera, first_track)


@kernel
def _blobs(columns: Floats, camera: int, first_track: int) -> Table:
    blobs = np.zeros(columns.shape[1], BLOB)
    count = 0
    for i in range(len(blobs)):
        u, v, area, colour = columns[0, i], columns[1, i], columns[2, i], columns[3, i]
        if math.isfinite(u + v + area):
            blob = blobs[count]
            blob["pixel"] = complex(u, v)
            blob["velocity"] = complex(np.nan, np.nan)
            blob["radius"] = math.sqrt(abs(area) / math.pi)
            blob["track"] = first_track + count
            blob["color"] = colour
            blob["camera"] = camera
            count += 1
    return blobs[:count]


@inline_kernel
def _is_linked(blob: np.void) -> bool:
    return not math.isnan(blob["velocity"].real)


@kernel
def link_blobs(old: Table, new: Table, dt: float, dt_before: float) -> None:
    """Give the blobs of `new` their velocities and tracks from `old`, the frame that was `dt` seconds earlier."""
    free = np.ones(len(old), np.bool_)
    contenders = np.zeros(len(new), np.int64)  # How many old blobs are predicted to lie in each new one.
    while _link_by_prediction(old, new, dt, dt_before, free, contenders):
        pass
    while _link_by_common_shift(old, new, dt, free):
        pass


@leaf_kernel
def _link_by_prediction(old: Table, new: Table, dt: float, dt_before: float, free: Bools, contenders: Ints) -> bool:
    """Link the pair that best continues a known motion. Returns whether there was one."""
    is_first_pass = free.all()
    best, a, b = (_JITTER + _MAX_ACCELERATION * dt * dt) ** 2, -1, -1
    for i in range(len(old)):
        for j in range(len(new) if free[i] and _is_linked(old[i]) else 0):
            if not _is_linked(new[j]) and old[i]["color"] == new[j]["color"]:
                miss = squared_norm(old[i]["pixel"] + old[i]["velocity"] * dt - new[j]["pixel"])
                contenders[j] += is_first_pass and miss < (_JITTER + 2 * new[j]["radius"]) ** 2
                if miss < best:
                    best, a, b = miss, i, j
    if a < 0:
        return False
    free[a] = False
    blob = new[b]
    blob["velocity"] = (blob["pixel"] - old[a]["pixel"]) * (1 / dt)
    blob["half_acceleration"] = (blob["velocity"] - old[a]["velocity"]) * (1 / (dt + dt_before))
    if contenders[b] <= 1 and abs(blob["radius"] - old[a]["radius"]) <= _MAX_RADIUS_CHANGE * blob["radius"] + 0.1:
        blob["track"] = old[a]["track"]
    return True


@leaf_kernel
def _link_by_common_shift(old: Table, new: Table, dt: float, free: Bools) -> bool:
    """Link the pair whose shift most others share, because a body's markers may move further than they lie apart."""
    limit = (_JITTER + _MAX_SPEED * dt) ** 2
    best, a, b = -np.inf, -1, -1
    for i in range(len(old)):
        for j in range(len(new) if free[i] else 0):
            shift = new[j]["pixel"] - old[i]["pixel"]
            if not _is_linked(new[j]) and old[i]["color"] == new[j]["color"] and squared_norm(shift) < limit:
                score = _count_shifted_by(old, new, shift) - squared_norm(shift) / limit
                if score > best:
                    best, a, b = score, i, j
    if a >= 0:
        free[a] = False
        new[b]["velocity"] = (new[b]["pixel"] - old[a]["pixel"]) * (1 / dt)
    return a >= 0


@leaf_kernel
def _count_shifted_by(old: Table, new: Table, shift: complex) -> int:
    count = 0
    for i in range(len(old)):
        for j in range(len(new)):
            count += squared_norm(old[i]["pixel"] + shift - new[j]["pixel"]) < _JITTER**2
    return count


@kernel
def interpolate_back(blobs: Table, back: float, dt: float) -> Table:
    """The linked blobs `back` seconds before their frame, on a parabola. The frame before was `dt` seconds earlier."""
    moved = blobs.copy()
    count = 0
    for i in range(len(blobs)):
        if _is_linked(blobs[i]):
            moved[count] = blobs[i]
            moved[count]["pixel"] -= (blobs[i]["velocity"] + blobs[i]["half_acceleration"] * (dt - back)) * back
            count += 1
    return moved[:count]
