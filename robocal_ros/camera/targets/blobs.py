"""Elliptical blobs of either polarity, and the lattices that grow from them step by step.

An ellipse is a row of three complex numbers: its outline is `centre + axis * z + skew * conj(z)` for |z| = 1.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Ints
from robocal_ros.camera.targets.lattice import split_lattices
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel

_SURROUNDINGS = 31
"""Pixels across the square whose mean a blob must differ from. Larger circles come out as rings, which is as good."""
_MIN_CONTRAST = 6
"""Grey levels from that mean; less is noise."""
_SIDES = 3, 64
"""Pixels across. A larger blob is found at a coarser level."""
_MIN_FILL = 0.92
"""A blob's area over that of the ellipse with the same moments, which no other shape reaches."""
_MAX_SKEW = 0.7
"""Of the axis: a circle at a slant of 80 degrees."""
_MAX_BLOBS = 5000
"""More than the largest target has. Only the largest are kept, which bounds the time spent on a texture."""
_SPACINGS = 1.8, 16.0
"""Radii from a circle to the next."""
_SIZE_RATIO = 2.3
"""Between the radii of neighbours: enough for the larger circles that mark some boards, seen at a slant."""
_TOLERANCE = 0.3
"""Cells from where a neighbour is expected."""
_SEED_TOLERANCE = 0.45
"""The same about a seed, where nothing is known yet of how the steps change."""
_GROWTH = 1.25
"""The most that perspective enlarges a step from one circle to the next. Any more is due to a marking circle."""


def blob_lattices(image: Bytes) -> Iterator[tuple[Complexes, Complexes, int]]:
    """Cells, (n, 3) ellipses and polarity (1 for dark blobs, -1 for bright) of each lattice. The axes are arbitrary."""
    mean = cv2.blur(image, (_SURROUNDINGS, _SURROUNDINGS))
    for polarity in (1, -1):
        excess = cv2.subtract(*(mean, image)[::polarity])
        mask = cv2.threshold(excess, _MIN_CONTRAST, 1, cv2.THRESH_BINARY)[1]
        count, labels = cv2.connectedComponents(mask, connectivity=4)
        ellipses = _ellipses(labels, count)
        ellipses = ellipses[np.argsort(-ellipses[:, 1].real)[:_MAX_BLOBS]]
        ellipses = ellipses[np.argsort(ellipses[:, 0].imag)]
        groups, cells = _grow(ellipses)
        for members in split_lattices(groups):
            yield cells[members], ellipses[members], polarity


@kernel
def _ellipses(labels: Ints, count: int) -> Complexes:
    """The components that are ellipses once their holes are filled, and that the image's border does not cut."""
    height, width = labels.shape
    boxes = np.zeros((count, 4), np.int32)  # left, right, top, bottom, the second of each one past the end
    for y in range(height):
        for x in range(width):
            n = labels[y, x]
            if n:
                if not boxes[n, 1]:
                    boxes[n, 0], boxes[n, 2] = x, y
                boxes[n, 0], boxes[n, 1], boxes[n, 3] = min(boxes[n, 0], x), max(boxes[n, 1], x + 1), y + 1
    ellipses, found = np.empty((count, 3), np.complex128), 0
    for n in range(1, count):
        left, right, top, bottom = boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3]
        sized = _SIDES[0] <= min(right - left, bottom - top) and max(right - left, bottom - top) <= _SIDES[1]
        if not (sized and left > 0 and top > 0 and right < width and bottom < height):
            continue
        area, centre, spread, stretch = 0.0, 0j, 0.0, 0j
        for y in range(top, bottom):
            first, last = left, right - 1
            while labels[y, first] != n:
                first += 1
            while labels[y, last] != n:
                last -= 1
            run, middle = last - first + 1.0, complex((first + last) / 2, y)
            area, centre = area + run, centre + run * middle
            spread += run * (squared_norm(middle) + (run * run + 1) / 12)
            stretch += run * (middle * middle + (run * run - 1) / 12)
        centre *= 1 / area
        spread, stretch = spread / area - squared_norm(centre), stretch * (1 / area) - centre * centre
        product = 2 * math.sqrt(max(spread**2 - squared_norm(stretch), 0.0))  # of the two radii
        axis = math.sqrt(spread + product / 2)
        if area > _MIN_FILL * math.pi * product and squared_norm(stretch) < (_MAX_SKEW * axis**2) ** 2:
            ellipses[found, 0], ellipses[found, 1], ellipses[found, 2] = centre, axis, stretch * (1 / axis)
            found += 1
    return ellipses[:found]


@leaf_kernel
def _nearest(
    ellipses: Complexes, like: int, at: complex, along: complex, down: complex, reach: float, not_along: complex
) -> int:
    """The blob of about the size of blob `like` that is nearest to `at`, within `reach` steps of `along` and `down`.

    Blobs in line with `not_along` are passed over, unless that is 0. Returns -1 if there is none.
    """
    band, area = reach * math.sqrt(along.imag**2 + down.imag**2), (along.conjugate() * down).imag
    low, high = 0, len(ellipses)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ellipses[middle, 0].imag < at.imag - band else (low, middle)
    best, least = -1, (reach * area) ** 2
    for n in range(low, len(ellipses)):
        gap = ellipses[n, 0] - at
        if gap.imag > band:
            break
        distance = (gap.conjugate() * down).imag ** 2 + (along.conjugate() * gap).imag ** 2
        if (
            distance < least
            and n != like
            and 1 / _SIZE_RATIO < ellipses[n, 1].real / ellipses[like, 1].real < _SIZE_RATIO
        ):
            aside = (not_along.conjugate() * gap).imag
            if 16 * aside**2 >= squared_norm(not_along) * squared_norm(gap):
                best, least = n, distance
    return best


@leaf_kernel
def _seed_steps(ellipses: Complexes, seed: int) -> tuple[complex, complex]:
    """The two shortest steps on the board that lead to a blob both forwards and backwards, or zeros."""
    at, axis, skew = ellipses[seed, 0], ellipses[seed, 1], ellipses[seed, 2]
    along, down = 0j, 0j
    for _ in range(2):
        other = _nearest(ellipses, seed, at, axis + skew, 1j * (axis - skew), _SPACINGS[1], down)
        if other < 0:
            return 0j, 0j
        along, down = down, ellipses[other, 0] - at
    for step in (-along, -down, along - down):
        if _nearest(ellipses, seed, at + step, along, down, _SEED_TOLERANCE, 0j) < 0:
            return 0j, 0j
    return (along, down) if (along.conjugate() * down).imag > 0 else (down, along)


@inline_kernel
def _carried(step: complex, source: Complexes, to: Complexes) -> complex:
    """A step beside one ellipse, as it would look beside another if both were circles of about one size."""
    before, after = squared_norm(source[1]) - squared_norm(source[2]), squared_norm(to[1]) - squared_norm(to[2])
    on_board, growth = (source[1] * step - source[2] * step.conjugate()) * (1 / before), math.sqrt(after / before)
    return (to[1] * on_board + to[2] * on_board.conjugate()) * (min(max(growth, 1 / _GROWTH), _GROWTH) / growth)


@kernel
def _grow(ellipses: Complexes) -> tuple[Ints, Complexes]:
    """Each blob's lattice, or -1, and its cell in it. A blob expects the steps of the one from which it was reached."""
    count = len(ellipses)
    groups, cells, queue = np.full(count, -1), np.zeros(count, np.complex128), np.full(count, -1)
    steps = np.empty((count, 4), np.complex128)  # towards +x, +y, -x and -y
    trust = np.full(count, 0)  # neighbours that agree on a blob's cell, less those that do not
    for seed in range(count):
        along, down = _seed_steps(ellipses, seed) if groups[seed] < 0 else (0j, 0j)
        if along == 0:
            continue
        steps[seed, 0], steps[seed, 1], steps[seed, 2], steps[seed, 3] = along, down, -along, -down
        groups[seed], cells[seed], queue[0], done, reached = seed, 0, seed, 0, 1
        while done < reached:
            here, before, way = queue[done], reached, 1 + 0j
            at, own = ellipses[here, 0], steps[here]
            for side in range(4):
                other = _nearest(ellipses, here, at + own[side], own[side], own[(side + 1) % 4], _TOLERANCE, 0j)
                if other >= 0:
                    own[side] = ellipses[other, 0] - at
                    if groups[other] != seed:
                        groups[other], cells[other], queue[reached] = seed, cells[here] + way, other
                        trust[other], reached = 0, reached + 1
                    vote = 1 if cells[other] == cells[here] + way else -1
                    trust[here], trust[other] = trust[here] + vote, trust[other] + vote
                way *= 1j
            for other in queue[before:reached]:
                for side in range(4):
                    steps[other, side] = _carried(own[side], ellipses[here], ellipses[other])
            done += 1
    for n in range(count):
        if trust[n] < 2:
            groups[n] = -1
    return groups, cells
