"""Where a pattern fits a set of points. It proposes robots from peaks and coarse segments, and assigns refined ones."""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints
from robocal_ros.geometry.helmert import fit_helmert, squared_norm
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel
from robocal_ros.overhead.pattern import Pattern

_NEIGHBOURS = 12
"""The nearest points that are tried: a robot's own markers, and those of the robots that touch it."""
_TOLERANCE = 0.3
"""Pattern radii between a point and the place where two others put its marker."""
_MAX_GAP = 0.2
"""Pattern radii, RMS, after the fit. A view slanted by 50° gives about this."""
_MAX_MATCHES = 100_000


class Matches(NamedTuple):
    """Best first: most markers, then smallest gap. One robot usually appears several times."""

    origins: Complexes
    axes: Complexes
    """The robot's x axis in the image, in pixels per metre."""
    members: Ints
    """(matches, markers): the point that each marker has, or -1."""


@kernel
def match_pattern(points: Complexes, colours: Ints, scales: Floats, pattern: Pattern, needed: int) -> Matches:
    """Every pose that puts at least `needed` markers on points.

    `colours` has bit c set for each Colour c that a point may be. `scales`, (points, 2), is the range of pixels per
    metre that the pattern may have if the point belongs to it.
    """
    centres, allowed, count = pattern.centres, pattern.allowed, len(pattern.centres)
    by_row = np.argsort(points.imag.copy())
    near, distances = np.empty(_NEIGHBOURS, np.int64), np.empty(_NEIGHBOURS)
    members, seen, weights = np.empty(count, np.int64), np.zeros(count, np.complex128), np.zeros(count)
    poses: list[tuple[complex, complex]] = []
    ranks, all_members = [], []
    for place in range(len(points)):
        i = by_row[place]
        if len(poses) >= _MAX_MATCHES or not colours[i] & any_of(allowed, count - needed + 1):
            continue
        neighbours = _nearest(points, by_row, place, 2 * pattern.radius * scales[i, 1], near, distances)
        # `a` is the first marker that has a point, and `b` any later one.
        for a in range(count - needed + 1 if neighbours >= needed - 1 else 0):
            for b in range(a + 1, count if colours[i] & allowed[a] else 0):
                inverse = (centres[b] - centres[a]).conjugate() * (1 / squared_norm(centres[b] - centres[a]))
                for n in range(neighbours):
                    j = near[n]
                    axis = (points[j] - points[i]) * inverse
                    if not (colours[j] & allowed[b] and scales[i, 0] ** 2 <= squared_norm(axis) <= scales[i, 1] ** 2):
                        continue
                    missing, tolerance = a, squared_norm(axis) * (_TOLERANCE * pattern.radius) ** 2
                    for marker in range(count):
                        member = i if marker == a else j if marker == b else -1
                        if marker > a and marker != b:
                            expected, best = points[i] + axis * (centres[marker] - centres[a]), tolerance
                            for m in range(neighbours):
                                if (
                                    squared_norm(points[near[m]] - expected) < best
                                    and colours[near[m]] & allowed[marker]
                                ):
                                    member, best = near[m], squared_norm(points[near[m]] - expected)
                            missing += member < 0
                            if missing > count - needed:
                                break
                        members[marker], seen[marker], weights[marker] = member, points[member], member >= 0
                    if missing > count - needed:
                        continue
                    origin, axis, gap = fit_helmert(centres, seen, weights)
                    gap /= math.sqrt(squared_norm(axis)) * pattern.radius
                    if gap < _MAX_GAP:
                        poses.append((origin, axis))
                        ranks.append(missing + gap)
                        for marker in range(count):
                            all_members.append(members[marker])
    size = len(poses)
    matches = Matches(np.empty(size, np.complex128), np.empty(size, np.complex128), np.empty((size, count), np.int64))
    for row, source in enumerate(np.argsort(np.array(ranks))):
        matches.origins[row], matches.axes[row] = poses[source]
        for marker in range(count):
            matches.members[row, marker] = all_members[source * count + marker]
    return matches


@inline_kernel
def any_of(allowed: Ints, first: int) -> int:
    """The colours that any of the `first` markers may have, as bits."""
    colours = 0
    for marker in range(first):
        colours |= allowed[marker]
    return colours


@leaf_kernel
def _nearest(points: Complexes, by_row: Ints, place: int, reach: float, near: Ints, distances: Floats) -> int:
    """Fill `near` with the points nearest to `points[by_row[place]]` within `reach`; return how many there are."""
    centre, found, limit = points[by_row[place]], 0, reach**2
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
