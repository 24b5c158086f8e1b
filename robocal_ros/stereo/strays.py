"""Blobs that are known not to be a target, because they were seen while it was elsewhere."""

import math
from collections.abc import Sequence

import numpy as np

from robocal_ros.arrays import Bools, Floats, Ints, Table
from robocal_ros.geometry.helmert import norm
from robocal_ros.kernels import kernel, leaf
from robocal_ros.stereo.blobs import BLOB
from robocal_ros.stereo.placing import Fit
from robocal_ros.stereo.timing import SECOND

_SAME_PLACE = 2.0
"""Pixels. A lamp that was hidden for a while comes back with a new track, but where it was."""
_WANDER, _REMEMBERED = 0.3, 2 * SECOND
"""Metres that a decoy may move while it is hidden, and for how long it is expected back."""
_MOST_STRAYS, _MOST_DECOYS = 1024, 16
_NONE: Table = np.zeros(0, BLOB)


class Strays:
    def __init__(self) -> None:
        self._certain = self._suspected = _NONE
        self._decoys: list[tuple[int, list[float]]] = []

    def among(self, blobs: Table) -> Bools:
        found = among(blobs, self._certain)
        return found | among(blobs, self._suspected) if len(self._suspected) else found

    def all_but(self, blobs: Table, own: Bools) -> None:
        """The target is in the blobs `own`."""
        self._certain = _renewed(self._certain, blobs, own)

    def suspect(self, blobs: Table) -> None:
        """Count these as strays until `acquit`."""
        self._suspected = _joined(self._suspected, blobs)

    def acquit(self) -> None:
        self._suspected = _NONE

    def follow_decoys(self, stamp: int, blobs: Table, fits: Sequence[Fit], target: Floats) -> None:
        """Know a decoy again by its place in the room, after its blobs have been hidden. `target` is where that was."""
        left, decoys = [(fit.pose[:, 3].tolist(), fit) for fit in fits], []
        for seen, place in self._decoys:
            gap, index = min(((math.dist(place, at), i) for i, (at, _) in enumerate(left)), default=(math.inf, 0))
            if gap < _WANDER and 2 * gap < math.dist(left[index][0], target):
                at, fit = left.pop(index)
                decoys.append((stamp, at))
                self._certain = _joined(self._certain, blobs[claimed(blobs, fit.claims)])
            elif 0 <= stamp - seen < _REMEMBERED:
                decoys.append((seen, place))
        certain = among(blobs, self._certain)
        self._decoys = decoys + [(stamp, at) for at, fit in left if count_claimed(fit.claims, certain) == fit.views]
        del self._decoys[_MOST_DECOYS:]


def _joined(strays: Table, blobs: Table) -> Table:
    new = ~among(blobs, strays)
    return np.concatenate([strays, blobs[new]])[-_MOST_STRAYS:] if new.any() else strays


@kernel
def among(blobs: Table, strays: Table) -> Bools:
    found = np.zeros(len(blobs), np.bool_)
    for i in range(len(blobs)):
        for j in range(len(strays)):
            a, b = blobs[i], strays[j]
            alike = a["camera"] == b["camera"] and a["color"] == b["color"]
            found[i] |= alike and (a["track"] == b["track"] or norm(a["pixel"] - b["pixel"]) < _SAME_PLACE**2)
    return found


@kernel
def claimed(blobs: Table, claims: Ints) -> Bools:
    taken = np.zeros(len(blobs), np.bool_)
    for blob in claims.flat:
        if blob >= 0:
            taken[blob] = True
    return taken


@leaf
def count_claimed(claims: Ints, marked: Bools) -> int:
    count = 0
    for blob in claims.flat:
        count += blob >= 0 and marked[blob]
    return count


@kernel
def _renewed(strays: Table, blobs: Table, own: Bools) -> Table:
    """All but a target's `own` blobs in the cameras that show it, and the earlier `strays` of the other cameras."""
    showing, count = 0, 0
    for i in range(len(blobs)):
        showing |= own[i] << blobs[i]["camera"]
    kept = np.empty(len(strays) + len(blobs), blobs.dtype)
    for i in range(len(strays)):
        if not showing >> strays[i]["camera"] & 1:
            kept[count], count = strays[i], count + 1
    for i in range(len(blobs)):
        if showing >> blobs[i]["camera"] & 1 and not own[i]:
            kept[count], count = blobs[i], count + 1
    return kept[:count]
