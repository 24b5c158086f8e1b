"""Dark or bright elliptical blobs, and the lattices that grow from them step by step.

An ellipse is a row of three complex numbers: its outline is `centre + axis * z + skew * conj(z)` for |z| = 1.
The axis is real, and the ellipse's two radii are axis ± |skew|.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Ints
from robocal_ros.camera.targets.lattice import split_lattices
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel

# Finding blobs
_THRESHOLD_WINDOW = 31  # Pixels across the local mean. Larger circles come out as rings, whose holes are then filled.
_MIN_CONTRAST = 6  # Grey levels from that mean. Less is noise.
_MIN_SIDE = 3  # Pixels across. A smaller blob has no shape.
_MAX_SIDE = 64  # Pixels across. A larger blob is found at a coarser level.
_MIN_FILL = 0.92  # Of the area of the ellipse with the same moments. Only a shape like an ellipse has so much.
_MAX_SKEW = 0.7  # Of the axis. This is a circle at a slant of 80 degrees.
_MAX_BLOBS = 5000  # More than the largest target has. Keeping only the largest bounds the time spent on a texture.

# Growing a lattice
_MAX_SPACING = 16.0  # Radii from a circle to the next. This bounds the search about a seed.
_MAX_SIZE_RATIO = 2.3  # Between neighbours' radii. It allows for the larger circles that mark some boards, at a slant.
_TOLERANCE = 0.3  # Cells from where a neighbour is expected.
_SEED_TOLERANCE = 0.45  # Cells. It is wider at a seed, where it is not yet known how the steps change.
_MAX_GROWTH = 1.25  # Of a step, from one circle to the next, by perspective. Any more is due to a larger circle.


def blob_lattices(image: Bytes) -> Iterator[tuple[Complexes, Complexes, int]]:
    """Cells, (n, 3) ellipses and polarity (1 for dark blobs, -1 for bright) of each lattice. The axes are arbitrary."""
    mean = cv2.blur(image, (_THRESHOLD_WINDOW, _THRESHOLD_WINDOW))
    for polarity in (1, -1):
        excess = cv2.subtract(*(mean, image)[::polarity])
        mask = cv2.threshold(excess, _MIN_CONTRAST, 1, cv2.THRESH_BINARY)[1]
        count, labels = cv2.connectedComponents(mask, connectivity=4)
        ellipses = _ellipses(labels, count)
        ellipses = ellipses[np.argsort(-ellipses[:, 1].real)[:_MAX_BLOBS]]
        ellipses = ellipses[np.argsort(ellipses[:, 0].imag)]
        groups, cells = _grow_lattices(ellipses)
        for members in split_lattices(groups):
            yield cells[members], ellipses[members], polarity


@kernel
def _ellipses(labels: Ints, count: int) -> Complexes:
    """The components that are ellipses once their holes are filled, and that the image's border does not cut."""
    height, width = labels.shape
    boxes = np.zeros((count, 4), np.int32)  # Left, right, top and bottom. Right and bottom are exclusive.
    for y in range(height):
        for x in range(width):
            n = labels[y, x]
            if n:
                if not boxes[n, 1]:
                    boxes[n, 0], boxes[n, 2] = x, y
                boxes[n, 0], boxes[n, 1], boxes[n, 3] = min(boxes[n, 0], x), max(boxes[n, 1], x + 1), y + 1
    ellipses = np.empty((count, 3), np.complex128)
    found = 0
    for n in range(1, count):
        left, right, top, bottom = boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3]
        sized = min(right - left, bottom - top) >= _MIN_SIDE and max(right - left, bottom - top) <= _MAX_SIDE
        if not (sized and left > 0 and top > 0 and right < width and bottom < height):
            continue
        area = spread = 0.0  # The moments of 1 and |p|², over the pixels p = u + iv.
        centre = stretch = 0j  # Those of p and p².
        for y in range(top, bottom):
            first, last = left, right - 1
            while labels[y, first] != n:
                first += 1
            while labels[y, last] != n:
                last -= 1
            run = last - first + 1.0
            middle = complex((first + last) / 2, y)
            area += run
            centre += run * middle
            spread += run * (squared_norm(middle) + (run * run + 1) / 12)
            stretch += run * (middle * middle + (run * run - 1) / 12)
        centre *= 1 / area
        spread = spread / area - squared_norm(centre)
        stretch = stretch * (1 / area) - centre * centre
        product = 2 * math.sqrt(max(spread**2 - squared_norm(stretch), 0.0))  # Of the two radii.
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

    Blobs within about 15 degrees of the line `not_along` are skipped, unless that is 0. Returns -1 if there is none.
    """
    band = reach * math.sqrt(along.imag**2 + down.imag**2)
    area = (along.conjugate() * down).imag
    low, high = 0, len(ellipses)  # The blobs are sorted by v, so bisection finds the first one in the band of rows.
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ellipses[middle, 0].imag < at.imag - band else (low, middle)
    best, least = -1, (reach * area) ** 2
    for n in range(low, len(ellipses)):
        gap = ellipses[n, 0] - at
        if gap.imag > band:
            break
        distance = (gap.conjugate() * down).imag ** 2 + (along.conjugate() * gap).imag ** 2
        if not distance < least or n == like:
            continue
        if 1 / _MAX_SIZE_RATIO < ellipses[n, 1].real / ellipses[like, 1].real < _MAX_SIZE_RATIO:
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
        other = _nearest(ellipses, seed, at, axis + skew, 1j * (axis - skew), _MAX_SPACING, down)
        if other < 0:
            return 0j, 0j
        along, down = down, ellipses[other, 0] - at
    for step in (-along, -down, along - down):
        if _nearest(ellipses, seed, at + step, along, down, _SEED_TOLERANCE, 0j) < 0:
            return 0j, 0j
    return (along, down) if (along.conjugate() * down).imag > 0 else (down, along)


@inline_kernel
def _carry_step(step: complex, source: Complexes, to: Complexes) -> complex:
    """A step beside one ellipse, as it would look beside another if both were circles of about one size."""
    before, after = squared_norm(source[1]) - squared_norm(source[2]), squared_norm(to[1]) - squared_norm(to[2])
    on_board = (source[1] * step - source[2] * step.conjugate()) * (1 / before)
    growth = math.sqrt(after / before)
    return (to[1] * on_board + to[2] * on_board.conjugate()) * (min(max(growth, 1 / _MAX_GROWTH), _MAX_GROWTH) / growth)


@kernel
def _grow_lattices(ellipses: Complexes) -> tuple[Ints, Complexes]:
    """Each blob's lattice, or -1, and its cell in it, by a breadth-first search that carries the steps along."""
    count = len(ellipses)
    groups = np.full(count, -1)
    cells = np.zeros(count, np.complex128)
    queue = np.full(count, -1)
    steps = np.empty((count, 4), np.complex128)  # Pixels to each blob's neighbours towards +x, +y, -x and -y.
    votes = np.full(count, 0)  # The neighbours that agree on a blob's cell, minus those that do not.
    for seed in range(count):
        along, down = _seed_steps(ellipses, seed) if groups[seed] < 0 else (0j, 0j)
        if along == 0:
            continue
        steps[seed, 0], steps[seed, 1], steps[seed, 2], steps[seed, 3] = along, down, -along, -down
        groups[seed] = queue[0] = seed
        cells[seed] = 0
        done, reached = 0, 1
        while done < reached:
            here = queue[done]
            at, own = ellipses[here, 0], steps[here]
            first_new = reached
            way = 1 + 0j
            for side in range(4):
                other = _nearest(ellipses, here, at + own[side], own[side], own[(side + 1) % 4], _TOLERANCE, 0j)
                if other >= 0:
                    own[side] = ellipses[other, 0] - at
                    if groups[other] != seed:
                        groups[other] = seed
                        cells[other] = cells[here] + way
                        votes[other] = 0
                        queue[reached] = other
                        reached += 1
                    vote = 1 if cells[other] == cells[here] + way else -1
                    votes[here], votes[other] = votes[here] + vote, votes[other] + vote
                way *= 1j
            for other in queue[first_new:reached]:
                for side in range(4):
                    steps[other, side] = _carry_step(own[side], ellipses[here], ellipses[other])
            done += 1
    for n in range(count):
        if votes[n] < 2:
            groups[n] = -1
    return groups, cells
