"""Where a pattern fits a set of points. The segmenter proposes robots with it, and the localizer groups markers."""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints
from robocal_ros.geometry.helmert import fit_helmert, squared_norm
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel
from robocal_ros.overhead.pattern import Pattern

SCALE_MARGINS = 0.6, 1.5  # Factors on an expected scale. Distortion or a slant makes a robot smaller or larger.
_NEIGHBOURS = 12  # The nearest points that are tried: a robot's own markers, and those of the robots that touch it.
_TOLERANCE = 0.3  # Pattern radii between a point and the place where two other points put its marker.
_MAX_RESIDUAL = 0.2  # Pattern radii, RMS, after the fit. A view slanted by 50° gives about this.
_MAX_MATCHES = 100_000  # It bounds the time and the memory that a frame of noise takes.


class PatternMatches(NamedTuple):
    """Best first: most markers, then smallest residual. One robot usually appears several times."""

    origins: Complexes  # (matches,), in pixels.
    axes: Complexes  # (matches,): the robot's x axis in the image, in pixels per metre.
    members: Ints  # (matches, markers): the index of each marker's point, or -1.


@kernel
def match_pattern(points: Complexes, masks: Ints, scales: Floats, pattern: Pattern, needed: int) -> PatternMatches:
    """Every pose that puts at least `needed` markers on the (n,) `points`, which are pixels.

    `masks` has bit c set for each Colour c that a point may be. `scales`, (n, 2), is the range of pixels per metre
    that the pattern may have if the point belongs to it. Two points fix a pose, which says where the others must be.
    """
    centres, allowed = pattern.centres, pattern.colour_masks
    count = len(centres)
    by_row = np.argsort(points.imag.copy())
    near, distances = np.empty(_NEIGHBOURS, np.int64), np.empty(_NEIGHBOURS)
    members, seen, weights = np.empty(count, np.int64), np.zeros(count, np.complex128), np.zeros(count)
    poses: list[tuple[complex, complex]] = []
    ranks, all_members = [], []
    for place in range(len(points)):
        i = by_row[place]
        if len(poses) >= _MAX_MATCHES or not masks[i] & joint_mask(allowed, count - needed + 1):
            continue
        neighbours = _nearest(points, by_row, place, 2 * pattern.radius * scales[i, 1], near, distances)
        # Point i is taken for marker a, the first that has a point, and point j for a later marker b.
        for a in range(count - needed + 1 if neighbours >= needed - 1 else 0):
            for b in range(a + 1, count if masks[i] & allowed[a] else 0):
                inverse = (centres[b] - centres[a]).conjugate() * (1 / squared_norm(centres[b] - centres[a]))
                for n in range(neighbours):
                    j = near[n]
                    axis = (points[j] - points[i]) * inverse
                    if not (masks[j] & allowed[b] and scales[i, 0] ** 2 <= squared_norm(axis) <= scales[i, 1] ** 2):
                        continue
                    missing = a
                    tolerance = squared_norm(axis) * (_TOLERANCE * pattern.radius) ** 2
                    for marker in range(count):
                        member = i if marker == a else j if marker == b else -1
                        if marker > a and marker != b:
                            expected = points[i] + axis * (centres[marker] - centres[a])
                            best = tolerance
                            for m in range(neighbours):
                                distance = squared_norm(points[near[m]] - expected)
                                if distance < best and masks[near[m]] & allowed[marker]:
                                    member, best = near[m], distance
                            missing += member < 0
                            if missing > count - needed:
                                break
                        members[marker], seen[marker], weights[marker] = member, points[member], member >= 0
                    if missing > count - needed:
                        continue
                    origin, axis, residual = fit_helmert(centres, seen, weights)
                    residual /= math.sqrt(squared_norm(axis)) * pattern.radius
                    if residual < _MAX_RESIDUAL:
                        poses.append((origin, axis))
                        ranks.append(missing + residual)
                        for marker in range(count):
                            all_members.append(members[marker])
    size = len(poses)
    origins, axes = np.empty(size, np.complex128), np.empty(size, np.complex128)
    matches = PatternMatches(origins, axes, np.empty((size, count), np.int64))
    for row, source in enumerate(np.argsort(np.array(ranks))):
        matches.origins[row], matches.axes[row] = poses[source]
        for marker in range(count):
            matches.members[row, marker] = all_members[source * count + marker]
    return matches


@inline_kernel
def joint_mask(masks: Ints, first: int) -> int:
    """The colours that any of the `first` markers may have, as bits."""
    joint = 0
    for marker in range(first):
        joint |= masks[marker]
    return joint


@leaf_kernel
def _nearest(points: Complexes, by_row: Ints, place: int, reach: float, near: Ints, distances: Floats) -> int:
    """Fill `near` with the points nearest to `points[by_row[place]]` within `reach`; return how many there are."""
    centre = points[by_row[place]]
    limit = reach**2
    found = 0
    for direction in (-1, 1):
        other = place + direction
        while 0 <= other < len(points) and (points[by_row[other]].imag - centre.imag) ** 2 < limit:
            distance = squared_norm(points[by_row[other]] - centre)
            if distance < limit:
                found = min(found + 1, len(near))
                slot = found - 1
                while slot and distances[slot - 1] > distance:
                    near[slot], distances[slot] = near[slot - 1], distances[slot - 1]
                    slot -= 1
                near[slot], distances[slot] = by_row[other], distance
                if found == len(near):
                    limit = distances[-1]
            other += direction
    return found
