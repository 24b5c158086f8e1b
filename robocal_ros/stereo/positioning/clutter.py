"""Blobs that are known not to be a body, because they were seen while it was elsewhere.

A decoy is clutter that two cameras see and that could pass for the body, such as another drone's marker.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Floats, Table
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import kernel
from robocal_ros.stereo.positioning.blobs import BLOB
from robocal_ros.stereo.positioning.pose_fit import PoseFit, blobs_used, count_used
from robocal_ros.units import SECOND

_SAME_PLACE = 2.0  # Pixels. A lamp that was hidden for a while comes back with a new track, but where it was.
_MAX_CLUTTER = 1024  # Blobs. This bounds the time that an instant takes.
_NO_BLOBS: Table = np.zeros(0, BLOB)

# Decoys
_DECOY_GATE = 0.05  # Metres from its predicted position, within which a fit is the same decoy.
_DECOY_GATE_GROWTH = 0.15  # Metres for each second that it is hidden, because it may change its course.
_DECOY_TIMEOUT = 2.0  # Seconds. After longer, the gate would be so wide that it could take in the body.
_VELOCITY_SMOOTHING = 0.08  # Seconds over which a decoy's velocity is averaged.
_MAX_DECOYS = 16  # This bounds the time too.


class _Decoy(NamedTuple):
    stamp: int
    position: Floats
    velocity: Floats


class Clutter:
    def __init__(self) -> None:
        self._certain = self._suspected = _NO_BLOBS
        self._decoys: list[_Decoy] = []

    def contains(self, blobs: Table) -> Bools:
        certain = are_among(blobs, self._certain)
        return certain | are_among(blobs, self._suspected) if len(self._suspected) else certain

    def mark_all_but(self, blobs: Table, own: Bools) -> None:
        """The body is in the blobs `own`, so all other blobs of the same cameras are clutter."""
        self._certain = _renewed(self._certain, blobs, own)

    def suspect(self, blobs: Table) -> None:
        """Count these as clutter until `clear_suspects`."""
        self._suspected = _union(self._suspected, blobs)

    def clear_suspects(self) -> None:
        self._suspected = _NO_BLOBS

    def follow_decoys(self, stamp: int, blobs: Table, fits: Sequence[PoseFit]) -> None:
        """Recognise a decoy among the `fits` by its course through the room, even after its blobs have been hidden."""
        unmatched = list(fits)
        seen, hidden = [], []
        for decoy in self._decoys:
            age = (stamp - decoy.stamp) / SECOND
            predicted = decoy.position + decoy.velocity * age
            distances = [math.dist(predicted, fit.pose[:, 3]) for fit in unmatched]
            if age > 0 and min(distances, default=math.inf) < _DECOY_GATE + _DECOY_GATE_GROWTH * age:
                fit = unmatched.pop(distances.index(min(distances)))
                velocity = decoy.velocity + (fit.pose[:, 3] - predicted) / (age + _VELOCITY_SMOOTHING)
                seen.append(_Decoy(stamp, fit.pose[:, 3], velocity))
                self._certain = _union(self._certain, blobs[blobs_used(blobs, fit.assignment)])
            elif 0 < age < _DECOY_TIMEOUT:
                hidden.append(decoy)
        certain = are_among(blobs, self._certain)
        new = [fit for fit in unmatched if count_used(fit.assignment, certain) == fit.blob_count]
        self._decoys = (seen + [_Decoy(stamp, fit.pose[:, 3], np.zeros(3)) for fit in new] + hidden)[:_MAX_DECOYS]


def _union(clutter: Table, blobs: Table) -> Table:
    new = ~are_among(blobs, clutter)
    return np.concatenate([clutter, blobs[new]])[-_MAX_CLUTTER:] if new.any() else clutter


@kernel
def are_among(blobs: Table, known: Table) -> Bools:
    """Which `blobs` have the track or the place of a `known` blob of the same camera and colour."""
    found = np.zeros(len(blobs), np.bool_)
    for i in range(len(blobs)):
        for j in range(len(known)):
            a, b = blobs[i], known[j]
            alike = a["camera"] == b["camera"] and a["color"] == b["color"]
            found[i] |= alike and (a["track"] == b["track"] or squared_norm(a["pixel"] - b["pixel"]) < _SAME_PLACE**2)
    return found


@kernel
def _renewed(clutter: Table, blobs: Table, own: Bools) -> Table:
    """All but the body's `own` blobs in the cameras that see it, and the earlier `clutter` of the other cameras."""
    seeing = 0  # One bit for each camera that sees the body.
    for i in range(len(blobs)):
        seeing |= own[i] << blobs[i]["camera"]
    kept = np.empty(len(clutter) + len(blobs), blobs.dtype)
    count = 0
    for i in range(len(clutter)):
        if not seeing >> clutter[i]["camera"] & 1:
            kept[count] = clutter[i]
            count += 1
    for i in range(len(blobs)):
        if seeing >> blobs[i]["camera"] & 1 and not own[i]:
            kept[count] = blobs[i]
            count += 1
    return kept[:count]
