"""Blobs that are known not to be a target, because they were seen while it was elsewhere."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Floats, Ints, Table
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import kernel, leaf_kernel
from robocal_ros.stereo.positioning.blobs import BLOB
from robocal_ros.stereo.positioning.placing import PoseFit
from robocal_ros.units import SECOND

_SAME_PLACE = 2.0
"""Pixels. A lamp that was hidden for a while comes back with a new track, but where it was."""
_NEAR, _DRIFT = 0.05, 0.15
"""Metres, and more for each second that it is hidden, by which a decoy may leave its course."""
_REMEMBERED, _SMOOTHING = 2.0, 0.08
"""Seconds for which a hidden decoy is expected back, and over which its velocity is averaged."""
_MOST_STRAYS, _MOST_DECOYS = 1024, 16
_NONE: Table = np.zeros(0, BLOB)


class _Decoy(NamedTuple):
    stamp: int
    position: Floats
    velocity: Floats


class Strays:
    def __init__(self) -> None:
        self._certain = self._suspected = _NONE
        self._decoys: list[_Decoy] = []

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

    def follow_decoys(self, stamp: int, blobs: Table, fits: Sequence[PoseFit]) -> None:
        """Know a decoy again by its course through the room, after its blobs have been hidden."""
        left, seen, unseen = list(fits), [], []
        for decoy in self._decoys:
            age = (stamp - decoy.stamp) / SECOND
            expected = decoy.position + decoy.velocity * age
            gap, index = min(((math.dist(expected, f.pose[:, 3]), i) for i, f in enumerate(left)), default=(np.inf, 0))
            if age > 0 and gap < _NEAR + _DRIFT * age:
                fit = left.pop(index)
                velocity = decoy.velocity + (fit.pose[:, 3] - expected) / (age + _SMOOTHING)
                seen.append(_Decoy(stamp, fit.pose[:, 3], velocity))
                self._certain = _joined(self._certain, blobs[claimed(blobs, fit.claims)])
            elif 0 < age < _REMEMBERED:
                unseen.append(decoy)
        certain = among(blobs, self._certain)
        seen += [_Decoy(stamp, f.pose[:, 3], np.zeros(3)) for f in left if count_claimed(f.claims, certain) == f.views]
        self._decoys = (seen + unseen)[:_MOST_DECOYS]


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
            found[i] |= alike and (a["track"] == b["track"] or squared_norm(a["pixel"] - b["pixel"]) < _SAME_PLACE**2)
    return found


@kernel
def claimed(blobs: Table, claims: Ints) -> Bools:
    taken = np.zeros(len(blobs), np.bool_)
    for blob in claims.flat:
        if blob >= 0:
            taken[blob] = True
    return taken


@leaf_kernel
def count_claimed(claims: Ints, marked: Bools) -> int:
    count = 0
    for blob in claims.flat:
        count += 1 if blob >= 0 and marked[blob] else 0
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
