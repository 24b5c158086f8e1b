"""Points on the centres of bright lines on a carpet, for any camera.

Rows and columns are scanned for a rising edge followed by a falling edge that faces it. That needs no line width,
and the point midway between the edges is good to a fraction of a pixel.
"""

import math

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Floats, Ints
from robocal_ros.imaging.carpet import Carpet, is_carpet, read_only
from robocal_ros.kernels import kernel, non_literal

# The columns of an array of line points: the pixel; the line's unit normal; its width in pixels; on how many of its two
# sides there is carpet; and the difference of its edges' strengths over their sum. Unequal edges bias the point.
U, V, NORMAL_U, NORMAL_V, WIDTH, CARPET_SIDES, IMBALANCE = range(7)
NORMAL = slice(NORMAL_U, NORMAL_V + 1)

# Finding edges
_SMOOTHING = np.array([1, 2, 1], np.float32)  # Along rows and along columns, against sensor noise.
_GAIN = 16  # What that smoothing multiplies grey levels by.
_MIN_EDGE_IN_GRAINS = 1.8  # Multiples of the carpet's grain. After smoothing, this is about four standard deviations.
_MIN_EDGE_IN_BRIGHTNESS = 0.05  # Share of the carpet's brightness. It is the limit on a carpet without grain.
_EDGE_FOOT = 0.25  # Share of an edge's steepest slope. Flatter flanks do not count towards its position.

# Pairing edges into lines
_MIN_EDGE_RATIO = 0.33  # Of the weaker edge to the stronger one. Paint stands out about equally on both sides.
_PARALLEL = math.cos(math.radians(35))  # The two edges of a line are parallel to within this angle.
_MIN_NORMAL_U = math.cos(math.radians(50))  # A line that crosses the rows at a flatter angle is left to the columns.
_MAX_WIDTH = 0.07  # Share of the image's shorter side. A wider stripe is no line.
_CARPET_DISTANCES = 0.7, 1.1, 1.6  # Line widths from its centre. Blur and glare reach farther on some cameras.


def find_line_points(bgr: Bytes, carpet: Carpet, spacing: int) -> Floats:
    """(n, 7) line points on every `spacing`th row and column."""
    grey = cv2.sepFilter2D(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), cv2.CV_16S, _SMOOTHING, _SMOOTHING)
    weakest = _GAIN * max(_MIN_EDGE_IN_GRAINS * carpet.grain, _MIN_EDGE_IN_BRIGHTNESS * carpet.brightness)
    widest = _MAX_WIDTH * min(grey.shape)
    rows = _scan_rows(grey, spacing, weakest, widest)
    columns = _scan_rows(cv2.transpose(grey), spacing, weakest, widest)
    points = np.concatenate([rows, columns[:, [V, U, NORMAL_V, NORMAL_U, WIDTH, CARPET_SIDES, IMBALANCE]]])
    points = np.ascontiguousarray(points)  # another layout would compile the kernel again
    _count_carpet_sides(read_only(bgr), carpet.colour, points)
    return points[points[:, CARPET_SIDES] >= 0]


@kernel
def _scan_rows(grey: Ints, spacing: int, weakest: float, widest: float) -> Floats:
    """Rising edges wait on a stack. A falling edge takes the latest one that is about as strong as itself."""
    height, width = grey.shape
    points = np.empty(((height // spacing + 1) * (width // 4 + 1), 7))
    slope = np.zeros(width, np.int32)
    rises, starts = np.empty(width, np.int64), np.empty(width)  # The stack: steepest pixels, and exact positions.
    count = 0
    for v in range(1 + spacing // 2, height - 1, spacing):
        row = grey[v]
        for u in range(width - 2):
            slope[u + 1] = row[u + 2] - row[u]
        waiting, u = 0, non_literal(1)
        while u < width - 1:
            if abs(slope[u]) < weakest:
                u += 1
                continue
            peak, place, u = _edge(slope, u, weakest)
            if slope[peak] > 0:
                rises[waiting], starts[waiting] = peak, place
                waiting += 1
                continue
            while waiting and slope[rises[waiting - 1]] < -_MIN_EDGE_RATIO * slope[peak]:
                waiting -= 1
            if waiting and -slope[peak] >= _MIN_EDGE_RATIO * slope[rises[waiting - 1]]:
                waiting -= 1
                normal_u, normal_v = _common_normal(grey, v, rises[waiting], peak)
                if normal_u >= _MIN_NORMAL_U and place - starts[waiting] <= widest and count < len(points):
                    points[count, U], points[count, V] = (starts[waiting] + place) / 2, v
                    points[count, NORMAL_U], points[count, NORMAL_V] = normal_u, normal_v
                    points[count, WIDTH] = (place - starts[waiting]) * normal_u
                    up, down = slope[rises[waiting]], -slope[peak]
                    points[count, IMBALANCE] = abs(up - down) / (up + down)
                    count += 1
    return points[:count]


@kernel
def _edge(slope: Ints, first: int, weakest: float) -> tuple[int, float, int]:
    """For the run of steep slopes from `first`: its steepest pixel, its centroid, and the pixel after it."""
    sign = 1 if slope[first] > 0 else -1
    peak = end = first
    while sign * slope[end] >= weakest:
        if sign * slope[end] > sign * slope[peak]:
            peak = end
        end += 1
    total = moment = 0.0
    for u in range(first - 1, end + 1):
        weight = max(sign * (slope[u] - _EDGE_FOOT * slope[peak]), 0.0)
        total += weight
        moment += weight * u
    return peak, moment / total, end


@kernel
def _common_normal(grey: Ints, v: int, rise: int, fall: int) -> tuple[float, float]:
    """The unit normal of two edges on row `v`, or zero unless they face each other."""
    rise_u, rise_v = float(grey[v, rise + 1] - grey[v, rise - 1]), float(grey[v + 1, rise] - grey[v - 1, rise])
    fall_u, fall_v = float(grey[v, fall - 1] - grey[v, fall + 1]), float(grey[v - 1, fall] - grey[v + 1, fall])
    if rise_u * fall_u + rise_v * fall_v < _PARALLEL * math.sqrt((rise_u**2 + rise_v**2) * (fall_u**2 + fall_v**2)):
        return 0.0, 0.0
    length = math.sqrt((rise_u + fall_u) ** 2 + (rise_v + fall_v) ** 2)
    return (rise_u + fall_u) / length, (rise_v + fall_v) / length


@kernel
def _count_carpet_sides(bgr: Bytes, colour: Floats, points: Floats) -> None:
    """Fill in that column, with -1 where the stripe is not paint: paint is brighter than carpet in every channel."""
    height, width, _ = bgr.shape
    for i in range(len(points)):
        centre = bgr[int(points[i, V] + 0.5), int(points[i, U] + 0.5)]
        sides = 0
        for side in (-1.0, 1.0):
            for widths in _CARPET_DISTANCES:
                reach = side * widths * (points[i, WIDTH] + 2)
                u = min(max(int(points[i, U] + reach * points[i, NORMAL_U] + 0.5), 0), width - 1)
                v = min(max(int(points[i, V] + reach * points[i, NORMAL_V] + 0.5), 0), height - 1)
                blue, green, red = float(bgr[v, u, 0]), float(bgr[v, u, 1]), float(bgr[v, u, 2])
                if is_carpet(colour, blue, green, red):
                    sides += 1 if centre[0] >= blue and centre[1] >= green and centre[2] >= red else -3
                    break
        points[i, CARPET_SIDES] = max(sides, -1)
