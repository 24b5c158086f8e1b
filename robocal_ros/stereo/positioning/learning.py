"""Learns a body from markers whose layout is not known yet."""

from collections.abc import Iterator, Sequence

import numpy as np

from robocal_ros.arrays import Floats, Ints, Table
from robocal_ros.errors import RefusedError
from robocal_ros.geometry.triangulation import ERROR, POSITION
from robocal_ros.stereo.bodies import MAX_MARKERS, Body, distance_matrix
from robocal_ros.stereo.positioning.matching import MatchedPoints, RigGeometry, pixel_of, ray_misses

# The capture
CAPTURE_LENGTH = 30  # Instants. Their mean has a fifth of the random noise of one.
_STILL_RADIUS = 2.0  # Tolerances. A marker that stays this near to one place is not moving.
_MIN_STILL_SHARE = 0.8  # Of the capture, so that a few lost frames do no harm.
_AVERAGED_NOISE = 0.5  # The share of the noise that is left in the mean, since a centroid's bias does not average out.

# Pairing the blobs
_MAX_CONTESTED = 12  # Points that share a blob with another. The ways to choose among them grow exponentially.
_SPREAD_FACTOR = 1.25  # Crosswise pairs lie far apart in depth, so a pairing that is this much wider is the false one.
_AMBIGUOUS = "the cameras can pair the markers up in more than one way; turn or tilt the body a little"
_PARTLY_PAIRED = (
    "only some of the markers pair up across the cameras; turn the body until none covers another in any view, "
    "or calibrate again if a camera has been moved"
)


def learn_from_capture(rig: RigGeometry, capture: Sequence[Table], spacing: float) -> Body:
    """From the BLOB rows of several instants, in which the body stands still."""
    blobs = sorted(capture, key=len)[len(capture) // 2].copy()  # Those of a typical instant.
    all_blobs = np.concatenate(capture)
    near = np.abs(blobs["pixel"][:, None] - all_blobs["pixel"]) < _STILL_RADIUS * rig.tolerance
    near &= blobs["camera"][:, None] == all_blobs["camera"]
    blobs["pixel"] = near @ all_blobs["pixel"] / near.sum(axis=1)
    body, own = learn_from_instant(rig._replace(noise=_AVERAGED_NOISE * rig.noise), blobs, spacing)
    if (near[own].sum(axis=1) < _MIN_STILL_SHARE * len(capture)).any():
        raise RefusedError("the markers moved or flickered during the capture; put the body down in clear view")
    return body


def learn_from_instant(rig: RigGeometry, blobs: Table, spacing: float) -> tuple[Body, Ints]:
    """The largest group of markers within `spacing` metres of a neighbour, and the indices of its blobs."""
    unmerged = _unmerged(rig, blobs)
    blobs = blobs[unmerged]
    points = rig.match(blobs)
    if not len(points.colours):
        raise RefusedError("no marker is seen by two cameras; put the body in view of both")
    pairing = _best_pairing(points, rig.noise, spacing)
    group = pairing[_largest_group(points.triangulated[pairing, POSITION], spacing)]
    positions = points.triangulated[group, POSITION]
    own, paired = points.blob_indices[group], points.blob_indices[pairing]
    own = own[own >= 0]
    unpaired = np.delete(blobs, paired[paired >= 0])
    _check_none_left_over(rig, _blobs_near(rig, unpaired, positions.mean(axis=0), spacing / 2), blobs[own])
    return Body.around(positions, points.colours[group]), unmerged[own]


def _unmerged(rig: RigGeometry, blobs: Table) -> Ints:
    """The indices of the blobs, without those in which two other cameras see two markers."""
    kept = np.arange(len(blobs))
    for index, camera in enumerate(rig.cameras):
        own = kept[blobs["camera"][kept] == index]
        points = rig.match(blobs[np.setdiff1d(kept, own)])
        if len(own) and len(points.colours):
            pixels = np.array([pixel_of(camera, *position) for position in points.triangulated[:, POSITION]])
            gaps = np.abs(pixels[:, None] - blobs["pixel"][own])
            inside = (gaps < blobs["radius"][own]) & (points.colours[:, None] == blobs["color"][own])
            markers_in_blob = (inside & (gaps == gaps.min(axis=1, keepdims=True))).sum(axis=0)
            kept = np.setdiff1d(kept, own[markers_in_blob > 1])
    return kept


def _best_pairing(points: MatchedPoints, noise: float, spacing: float) -> Ints:
    """Points with no blob in common: those that use most blobs, then fit best, and then lie closest together."""
    indices = points.blob_indices
    conflicts = ((indices[:, None] == indices) & (indices >= 0)).any(axis=2) & ~np.eye(len(indices), dtype=bool)
    contested = conflicts.any(axis=1)
    if contested.sum() > _MAX_CONTESTED:
        raise RefusedError(_AMBIGUOUS)
    certain = np.flatnonzero(~contested).tolist()
    pairings = [np.array(certain + rest) for rest in _choices(np.flatnonzero(contested).tolist(), conflicts.tolist())]
    blob_counts = (indices >= 0).sum(axis=1)
    most = max(blob_counts[pairing].sum() for pairing in pairings)
    pairings = [pairing for pairing in pairings if blob_counts[pairing].sum() == most]
    costs = np.array([blob_counts[pairing] @ points.triangulated[pairing, ERROR] ** 2 for pairing in pairings])
    pairings = [pairing for pairing, cost in zip(pairings, costs, strict=True) if cost < costs.min() + (3 * noise) ** 2]
    spreads = np.array([_spread(points.triangulated[pairing, POSITION], spacing) for pairing in pairings])
    if (spreads <= _SPREAD_FACTOR * spreads.min()).sum() > 1:
        raise RefusedError(_AMBIGUOUS)
    return pairings[spreads.argmin()]


def _choices(points: list[int], conflicts: list[list[bool]]) -> Iterator[list[int]]:
    """The ways to choose among `points`, so that no two chosen ones conflict."""
    if not points:
        yield []
        return
    first, *rest = points
    compatible = [point for point in rest if not conflicts[first][point]]
    yield from ([first, *choice] for choice in _choices(compatible, conflicts))
    if compatible != rest:
        yield from _choices(rest, conflicts)


def _spread(positions: Floats, spacing: float) -> float:
    """The sum of the distances from each point to its nearest neighbour."""
    return (distance_matrix(positions) + spacing * np.eye(len(positions))).min(axis=1).sum()


def _largest_group(positions: Floats, spacing: float) -> Ints:
    # Two points are in one group if a chain of neighbours connects them. No chain has more steps than there are points.
    connected = np.linalg.matrix_power(distance_matrix(positions) < spacing, len(positions))
    labels = connected.argmax(axis=1)
    groups, sizes = np.unique(labels, return_counts=True)
    if (sizes == sizes.max()).sum() > 1:
        raise RefusedError(f"{len(sizes)} separate markers or groups are in view; hide the others, or set 'volume'")
    if sizes.max() > MAX_MARKERS:
        raise RefusedError(f"{sizes.max()} markers lie together, over the limit of {MAX_MARKERS}; hide some")
    return np.flatnonzero(labels == groups[sizes.argmax()])


def _blobs_near(rig: RigGeometry, blobs: Table, centre: Floats, radius: float) -> Table:
    """Those that appear within `radius` metres of `centre`."""
    centres = np.array([pixel_of(camera, *centre) for camera in rig.cameras])
    edges = np.array([pixel_of(camera, *(centre + radius * camera[0, :3])) for camera in rig.cameras])
    return blobs[np.abs(blobs["pixel"] - centres[blobs["camera"]]) < np.abs(edges - centres)[blobs["camera"]]]


def _check_none_left_over(rig: RigGeometry, unpaired: Table, paired: Table) -> None:
    """A glint beside the body does no harm, but a marker that has found no partner does."""
    for blob in unpaired:
        for other in paired[paired["camera"] != blob["camera"]]:  # The partner may have merged with this one.
            pair, limit = rig.cameras[[blob["camera"], other["camera"]]], other["radius"] / 2
            if ray_misses(pair, np.array([blob]), np.array([other]), limit)[0] < limit:
                raise RefusedError(_PARTLY_PAIRED)
        if ((unpaired["color"] == blob["color"]) & (unpaired["camera"] != blob["camera"])).any():
            raise RefusedError(_PARTLY_PAIRED)
