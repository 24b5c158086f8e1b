"""Which marking of a field a line point belongs to, and its residual in pixels. For any camera.

A *ground point* is a line point that is back-projected onto the field. It is a row of eight numbers: x and y in metres;
dx/du, dx/dv, dy/du and dy/dv, which turn metres back into pixels; and the line's unit normal in the image.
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
GroundPoint = tuple[float, float, float, float, float, float, float, float]

# The columns of an array of matches
RESIDUAL = 0  # The signed distance from the marking, in pixels.
COST = 1  # Its square, plus penalties for lying beyond the marking's end or at an angle to it.
GRADIENT = slice(2, 4)  # The derivatives of the residual by x and y on the field, in pixels per metre.
MARKING = 4  # The marking's index, or -1 for none.

# The table of nearest markings
_ALONG_X, _ALONG_Y, _OTHER = range(3)  # The kinds of marking. A cell holds the nearest one of each kind.
_CELLS = 200  # Along the field and its surroundings. Cells only choose markings; the distances to those are exact.
_NONE = 255  # In a cell, if the field has no marking of that kind.

# The cost of a match
_ANGLE_COST = 2.5**2  # Square tolerances. An angle of 24 degrees then costs as much as a residual of one tolerance.
# The most that a reference pixel is taken to cover, as a share of the field's length. Towards the horizon it covers any
# distance, and every point would lie within a pixel of a marking.
_MAX_PIXEL_SIZE = 0.015


class LineMap(NamedTuple):
    """A field's markings, prepared for matching. Metres, in the field's frame."""

    # (m, 6): the middle x, y; the radius, or 0 if straight; the unit vector along the line, or towards the middle of
    # the arc; and half the length, or the cosine of half the arc's angle.
    markings: Floats
    nearest: Bytes  # (rows, columns, 3) the index of each cell's nearest marking of each kind.
    cell: float  # The side of a cell.
    max_pixel_size: float

    def shifted(self, shifts: Floats) -> "LineMap":
        """With the markings moved sideways by (m,) metres, towards the points whose residual is positive."""
        markings = self.markings.copy()
        straight = markings[:, 2] == 0
        markings[:, :2] += (shifts * straight)[:, None] * markings[:, [4, 3]] * [-1, 1]
        markings[:, 2] += shifts * ~straight
        return self._replace(markings=markings)

    def shifts_to(self, other: "LineMap") -> Floats:
        """The (m,) shifts that lay these markings on those of a field that differs only in its sizes."""
        x, y, radius = (other.markings - self.markings)[:, :3].T
        return np.where(self.markings[:, 2] == 0, y * self.markings[:, 3] - x * self.markings[:, 4], radius)


def line_map(field: Field, pixel_scale: float = 1.0) -> LineMap:
    return LineMap(*_tabulate(field), _MAX_PIXEL_SIZE * field.length / pixel_scale)


def match_scores(matches: Floats, tolerance: float) -> Floats:
    """(n,) the `match_score` of (n, 5) matches."""
    return match_score(matches[:, COST].copy(), tolerance)  # a column that is not contiguous would compile it again


def pixels_per_metre(matches: Floats) -> Floats:
    """(n,) the scale of the image across each point's marking."""
    return np.hypot(*matches[:, GRADIENT].T)


def shift_derivatives(matches: Floats, markings: int) -> Floats:
    """(n, markings) the derivatives of the residuals by the shifts of `LineMap.shifted`; 0 for an unmatched point."""
    derivatives = np.zeros((len(matches), markings))
    derivatives[np.arange(len(matches)), matches[:, MARKING].astype(int)] = -pixels_per_metre(matches)
    return derivatives


@lru_cache(maxsize=8)
def _tabulate(field: Field) -> tuple[Floats, Bytes, float]:
    rows = []
    for x0, y0, x1, y1, _ in field.straight_lines():
        angle = math.atan2(y1 - y0, x1 - x0)
        half_length = math.hypot(x1 - x0, y1 - y0) / 2
        rows.append(((x0 + x1) / 2, (y0 + y1) / 2, 0, math.cos(angle), math.sin(angle), half_length))
    for x, y, radius, start, end, _ in field.circular_lines():
        middle = (start + end) / 2
        rows.append((x, y, radius, math.cos(middle), math.sin(middle), math.cos((end - start) / 2)))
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
def match(lines: LineMap, point: GroundPoint, tolerance: float) -> tuple[float, float, float, float, int]:
    """The five columns of the cheapest match of a finite ground point. The `tolerance` is in pixels."""
    x, y, x_u, x_v, y_u, y_v, normal_u, normal_v = point
    rows, columns, _ = lines.nearest.shape
    row = min(max(int(y / lines.cell + rows / 2), 0), rows - 1)
    column = min(max(int(x / lines.cell + columns / 2), 0), columns - 1)
    per_area = 1 / (x_u * y_v - x_v * y_u) ** 2
    min_scale = 1 / lines.max_pixel_size**2  # Scales are in square pixels per square metre.
    best, best_cost = -1, 1e12
    best_across = best_x = best_y = best_scale = 0.0
    for kind in range(3):
        index = int(lines.nearest[row, column, kind])
        if index == _NONE:
            continue
        across, normal_x, normal_y, beyond = _offset(lines.markings, index, x, y)
        by_u, by_v = normal_x * x_u + normal_y * y_u, normal_x * x_v + normal_y * y_v
        steepness = by_u * by_u + by_v * by_v
        scale, scale_along = max(1 / steepness, min_scale), max(steepness * per_area, min_scale)
        squared_sine = (by_u * normal_v - by_v * normal_u) ** 2 / steepness
        cost = across**2 * scale + beyond**2 * scale_along + _ANGLE_COST * tolerance**2 * squared_sine
        if cost < best_cost:
            best, best_cost, best_across, best_x, best_y, best_scale = index, cost, across, normal_x, normal_y, scale
    per_metre = math.sqrt(best_scale)
    return best_across * per_metre, best_cost, best_x * per_metre, best_y * per_metre, best


@kernel
def match_score(cost: Cost, tolerance: float) -> Cost:
    """1 for a perfect match, a half at the tolerance, and 0 far away. Its square is Geman and McClure's weight."""
    return tolerance**2 / (tolerance**2 + cost)


@kernel
def match_all(lines: LineMap, points: Floats, tolerance: float) -> Floats:
    """(n, 5) matches of (n, 8) ground points. A point that is NaN matches nothing."""
    matches = np.zeros((len(points), 5))
    for i in range(len(points)):
        s, row = points[i], matches[i]
        if math.isnan(s[0] + s[2] + s[3]):
            row[COST], row[MARKING] = 1e12, -1
        else:
            point = s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]
            row[0], row[1], row[2], row[3], row[4] = match(lines, point, tolerance)
    return matches
