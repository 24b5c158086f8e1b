"""Which marking of a field a line point belongs to, and by how many pixels it misses it. For any camera.

A *sighting* is a line point cast onto the field, as a row of eight numbers: x, y; the derivatives of x by u and v and
of y by u and v; and the line's unit normal in the image. The derivatives turn metres back into pixels, in which the
error of a line point is the same everywhere. Measured in metres, a camera that shrinks the world would fit best.
"""

import math
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np

from robocal_ros.arrays import Bytes, Floats
from robocal_ros.errors import SettingError
from robocal_ros.geometry.field import Field
from robocal_ros.kernels import kernel

Cost = TypeVar("Cost", float, Floats)
Sighting = tuple[float, float, float, float, float, float, float, float]

MISS, COST, BY_X, BY_Y, MARKING = range(5)
"""A match: the signed distance from the marking in pixels; its square, plus penalties for lying beyond the marking's
end or across it; the derivatives of the distance by x and y; and the marking's index."""

_ALONG_X, _ALONG_Y, _OTHER = range(3)
_CELLS = 200
"""Along the field and its surroundings. Cells only choose markings; distances to those are exact."""
_NONE = 255
_ACROSS = 2.5**2
"""Lying at 24 degrees to a marking costs as much as missing it by the tolerance."""
_COARSEST = 0.015
"""The most that a pixel is taken to cover, as a share of the field's length. Towards the horizon it covers any
distance, and every point would lie within a pixel of a marking."""


class LineMap(NamedTuple):
    markings: Floats
    """(n, 6): the middle x, y; the radius, or 0 if straight; the unit vector along the line, or towards the middle of
    the arc; and half the length, or the cosine of half the arc's angle."""
    nearest: Bytes
    """(rows, columns, 3): each cell's nearest marking along x, along y and of any other kind."""
    cell: float
    coarsest: float
    """Metres per pixel."""

    def shifted(self, shifts: Floats) -> "LineMap":
        """With each marking moved sideways by some metres, towards the points whose miss is positive."""
        markings, straight = self.markings.copy(), self.markings[:, 2] == 0
        markings[:, :2] += (shifts * straight)[:, None] * markings[:, [4, 3]] * [-1, 1]
        markings[:, 2] += shifts * ~straight
        return self._replace(markings=markings)

    def shifts_to(self, other: "LineMap") -> Floats:
        """The shifts that lay these markings on those of a field that differs only in its sizes."""
        x, y, radius = (other.markings - self.markings)[:, :3].T
        return np.where(self.markings[:, 2] == 0, y * self.markings[:, 3] - x * self.markings[:, 4], radius)


def line_map(field: Field, pixel: float = 1.0) -> LineMap:
    """`pixel` is how many of the camera's pixels cover one of a 640x480 image."""
    return LineMap(*_tabulate(field), _COARSEST * field.length / pixel)


def farthest_corner(field: Field, poses: Floats) -> float:
    """Metres from a pose, or from the worst of (n, 3), to the corner of the field that is farthest from it."""
    return float(np.linalg.norm(np.abs(poses[..., :2]) + field.corner, axis=-1).max())


@lru_cache(maxsize=8)
def _tabulate(field: Field) -> tuple[Floats, Bytes, float]:
    rows = []
    for x0, y0, x1, y1, _ in field.straight_lines():
        angle = math.atan2(y1 - y0, x1 - x0)
        rows.append(
            ((x0 + x1) / 2, (y0 + y1) / 2, 0, math.cos(angle), math.sin(angle), math.hypot(x1 - x0, y1 - y0) / 2)
        )
    for x, y, radius, start, end, _ in field.circular_lines():
        rows.append(
            (x, y, radius, math.cos((start + end) / 2), math.sin((start + end) / 2), math.cos((end - start) / 2))
        )
    if len(rows) >= _NONE:
        raise SettingError(f"the field has {len(rows)} lines and arcs; keep it below {_NONE}")
    markings = np.array(rows)
    straight = markings[:, 2] == 0
    kinds = np.select([straight & (np.abs(markings[:, axis]) > 0.99) for axis in (3, 4)], [_ALONG_X, _ALONG_Y], _OTHER)
    cell = 1.2 * max(field.length, field.width) / _CELLS
    nearest = np.full((int(1.2 * field.width / cell), int(1.2 * field.length / cell), 3), _NONE, np.uint8)
    _fill_nearest(markings, kinds.astype(np.uint8), cell, nearest)
    return markings, nearest, cell


@kernel
def _offset(markings: Floats, index: int, x: float, y: float) -> tuple[float, float, float, float]:
    """The signed distance of a point from a marking's line or circle, the normal there, and how far past its end."""
    dx, dy = x - markings[index, 0], y - markings[index, 1]
    radius, axis_x, axis_y, half = markings[index, 2], markings[index, 3], markings[index, 4], markings[index, 5]
    along = dx * axis_x + dy * axis_y
    if radius == 0:
        return dy * axis_x - dx * axis_y, -axis_y, axis_x, max(abs(along) - half, 0.0)
    distance = math.sqrt(dx * dx + dy * dy) + 1e-9
    return distance - radius, dx / distance, dy / distance, 1.5 * radius * max(half - along / distance, 0.0)


@kernel
def _fill_nearest(markings: Floats, kinds: Bytes, cell: float, nearest: Bytes) -> None:
    rows, columns, _ = nearest.shape
    least = np.full(nearest.shape, np.inf)
    for index in range(len(markings)):
        for row in range(rows):
            for column in range(columns):
                x, y = (column + 0.5 - columns / 2) * cell, (row + 0.5 - rows / 2) * cell
                across, _, _, beyond = _offset(markings, index, x, y)
                if across**2 + beyond**2 < least[row, column, kinds[index]]:
                    least[row, column, kinds[index]] = across**2 + beyond**2
                    nearest[row, column, kinds[index]] = index


@kernel
def match(lines: LineMap, sighting: Sighting, tolerance: float) -> tuple[float, float, float, float, int]:
    """The match of one sighting, which must be finite."""
    x, y, x_u, x_v, y_u, y_v, normal_u, normal_v = sighting
    rows, columns, _ = lines.nearest.shape
    row = min(max(int(y / lines.cell + rows / 2), 0), rows - 1)
    column = min(max(int(x / lines.cell + columns / 2), 0), columns - 1)
    per_area, finest = 1 / (x_u * y_v - x_v * y_u) ** 2, 1 / lines.coarsest**2
    least, best_across, best_x, best_y, best_scale, best = 1e12, 0.0, 0.0, 0.0, 0.0, -1
    for kind in range(3):
        index = int(lines.nearest[row, column, kind])
        if index == _NONE:
            continue
        across, normal_x, normal_y, beyond = _offset(lines.markings, index, x, y)
        by_u, by_v = normal_x * x_u + normal_y * y_u, normal_x * x_v + normal_y * y_v
        steepness = by_u * by_u + by_v * by_v
        scale = max(1 / steepness, finest)
        turn = (by_u * normal_v - by_v * normal_u) ** 2 / steepness
        cost = across**2 * scale + beyond**2 * max(steepness * per_area, finest) + _ACROSS * tolerance**2 * turn
        if cost < least:
            least, best_across, best_x, best_y, best_scale, best = cost, across, normal_x, normal_y, scale, index
    per_metre = math.sqrt(best_scale)
    return best_across * per_metre, least, best_x * per_metre, best_y * per_metre, best


@kernel
def agreement(cost: Cost, tolerance: float) -> Cost:
    """From 1 for a perfect match, through a half at the tolerance, to 0. Its square is Geman and McClure's weight."""
    return tolerance**2 / (tolerance**2 + cost)


@kernel
def match_all(lines: LineMap, sightings: Floats, tolerance: float) -> Floats:
    """(n, 5) matches of (n, 8) sightings. One that is not on the ground matches nothing."""
    matches = np.zeros((len(sightings), 5))
    for i in range(len(sightings)):
        s = sightings[i]
        matches[i, COST], matches[i, MARKING] = 1e12, -1
        if not math.isnan(s[0] + s[2] + s[3]):
            miss, cost, by_x, by_y, index = match(lines, (s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]), tolerance)
            matches[i, MISS], matches[i, COST], matches[i, MARKING] = miss, cost, index
            matches[i, BY_X], matches[i, BY_Y] = by_x, by_y
    return matches
