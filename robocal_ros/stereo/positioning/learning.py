"""A body from markers whose layout is not known yet."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from robocal_ros.arrays import Floats, Ints, Table
from robocal_ros.errors import RefusedError
from robocal_ros.geometry.triangulation import ERROR, POSITION
from robocal_ros.stereo.bodies import MOST_MARKERS, Body
from robocal_ros.stereo.positioning.matching import Points, pair_misfits, pixel_of
from robocal_ros.stereo.positioning.optics import Optics

CAPTURE = 30
"""Instants. Their mean has a fifth of one's noise."""

_STEADY = 0.8
"""The share of a capture for which a still marker is within `_WOBBLE` tolerances of one place."""
_WOBBLE = 2.0
_AVERAGED = 0.5
"""The share of the noise that is left in a capture's mean, since a centroid's bias does not average out."""
_MOST_CONTESTED = 12
"""Points that share a blob with another. The ways to choose among them grow exponentially."""
_LOOSER = 1.25
"""Crosswise pairs lie far apart in depth, so a reading that is this much less compact than another is the false one."""
_AMBIGUOUS = "the cameras can pair the markers up in more than one way; turn or tilt the body a little"
_PARTLY = (
    "only some of the markers pair up across the cameras; turn the body until none covers another in any view, "
    "or calibrate again if a camera has been moved"
)


def learn_still(optics: Optics, capture: Sequence[Table], spacing: float) -> Body:
    """From the BLOB rows of several instants."""
    blobs, every = sorted(capture, key=len)[len(capture) // 2].copy(), np.concatenate(capture)
    near = np.abs(blobs["pixel"][:, None] - every["pixel"]) < _WOBBLE * optics.tolerance
    near &= blobs["camera"][:, None] == every["camera"]
    blobs["pixel"] = near @ every["pixel"] / near.sum(axis=1)
    body, members = learn_at_once(optics._replace(noise=_AVERAGED * optics.noise), blobs, spacing)
    if (near[members].sum(axis=1) < _STEADY * len(capture)).any():
        raise RefusedError("the markers moved or flickered during the capture; put the body down in clear view")
    return body


def learn_at_once(optics: Optics, blobs: Table, spacing: float) -> tuple[Body, Ints]:
    """The largest group of markers within `spacing` metres of a neighbour, and its blobs."""
    single = _unmerged(optics, blobs)
    blobs = blobs[single]
    points = optics.match(blobs)
    if not len(points.colours):
        raise RefusedError("no marker is seen by two cameras; put the body in view of both")
    reading = _best_reading(points, optics.noise, spacing)
    positions = points.found[reading, POSITION]
    groups = connected_components(cdist(positions, positions) < spacing)[1]
    sizes = np.bincount(groups)
    if (sizes == sizes.max()).sum() > 1:
        raise RefusedError(f"{len(sizes)} separate markers or groups are in view; hide the others, or set 'volume'")
    if sizes.max() > MOST_MARKERS:
        raise RefusedError(f"{sizes.max()} markers lie together, over the limit of {MOST_MARKERS}; hide some")
    chosen = reading[groups == sizes.argmax()]
    positions, paired = points.found[chosen, POSITION], points.members[reading]
    members = points.members[chosen]
    members, unpaired = members[members >= 0], np.delete(blobs, paired[paired >= 0])
    _check_none_left_over(optics, _around(optics, unpaired, positions.mean(axis=0), spacing / 2), blobs[members])
    return Body.around(positions, points.colours[chosen]), single[members]


def _unmerged(optics: Optics, blobs: Table) -> Ints:
    """The blobs, without those into which two markers have run, if two other cameras can tell."""
    kept = np.arange(len(blobs))
    for index, camera in enumerate(optics.cameras):
        own = kept[blobs["camera"][kept] == index]
        points = optics.match(blobs[np.setdiff1d(kept, own)])
        if len(own) and len(points.colours):
            pixels = np.array([pixel_of(camera, *position) for position in points.found[:, POSITION]])
            gaps = np.abs(pixels[:, None] - blobs["pixel"][own])
            inside = (gaps < blobs["radius"][own]) & (points.colours[:, None] == blobs["color"][own])
            kept = np.setdiff1d(kept, own[(inside & (gaps == gaps.min(axis=1, keepdims=True))).sum(axis=0) > 1])
    return kept


def _best_reading(points: Points, noise: float, spacing: float) -> Ints:
    """The points, no two with a blob in common, that explain most blobs best."""
    members = points.members
    rivals = ((members[:, None] == members) & (members >= 0)).any(axis=2) & ~np.eye(len(members), dtype=bool)
    contested = rivals.any(axis=1)
    if contested.sum() > _MOST_CONTESTED:
        raise RefusedError(_AMBIGUOUS)
    sure, views = np.flatnonzero(~contested).tolist(), (members >= 0).sum(axis=1)
    readings = [np.array(sure + rest) for rest in _choices(np.flatnonzero(contested).tolist(), rivals.tolist())]
    most = max(views[reading].sum() for reading in readings)
    readings = [reading for reading in readings if views[reading].sum() == most]
    costs = np.array([views[reading] @ points.found[reading, ERROR] ** 2 for reading in readings])
    readings = [reading for reading, cost in zip(readings, costs, strict=True) if cost < costs.min() + (3 * noise) ** 2]
    spreads = np.array([_spread(points.found[reading, POSITION], spacing) for reading in readings])
    if (spreads <= _LOOSER * spreads.min()).sum() > 1:
        raise RefusedError(_AMBIGUOUS)
    return readings[spreads.argmin()]


def _choices(left: list[int], rivals: list[list[bool]]) -> Iterator[list[int]]:
    if not left:
        yield []
        return
    first, *rest = left
    compatible = [point for point in rest if not rivals[first][point]]
    yield from ([first, *choice] for choice in _choices(compatible, rivals))
    if compatible != rest:
        yield from _choices(rest, rivals)


def _spread(positions: Floats, spacing: float) -> float:
    """The sum of the distances to each one's nearest neighbour."""
    return (cdist(positions, positions) + spacing * np.eye(len(positions))).min(axis=1).sum()


def _around(optics: Optics, blobs: Table, centre: Floats, reach: float) -> Table:
    """Those that appear within `reach` metres of `centre`."""
    middles = np.array([pixel_of(camera, *centre) for camera in optics.cameras])
    asides = np.array([pixel_of(camera, *(centre + reach * camera[0, :3])) for camera in optics.cameras])
    return blobs[np.abs(blobs["pixel"] - middles[blobs["camera"]]) < np.abs(asides - middles)[blobs["camera"]]]


def _check_none_left_over(optics: Optics, unpaired: Table, paired: Table) -> None:
    """A glint beside the body does no harm, but a marker that has found no partner does."""
    for blob in unpaired:
        for other in paired[paired["camera"] != blob["camera"]]:
            pair, reach = optics.cameras[[blob["camera"], other["camera"]]], other["radius"] / 2
            if pair_misfits(pair, np.array([blob]), np.array([other]), reach)[0] < reach:
                raise RefusedError(_PARTLY)
        if ((unpaired["color"] == blob["color"]) & (unpaired["camera"] != blob["camera"])).any():
            raise RefusedError(_PARTLY)
