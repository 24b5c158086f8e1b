"""From the coarse pass's runs to the spots that are markers, measured at full resolution."""

import math

import numpy as np

from robocal_ros.arrays import Floats, Ints, Table
from robocal_ros.imaging.runs import CLASS, END, ROW, START, SampleGrid
from robocal_ros.imaging.sampling import Raster, Rgb, sample_at
from robocal_ros.imaging.segments import SEGMENT, centre_of, label_runs, set_segment
from robocal_ros.imaging.spots import Spot, measure_spot, new_patch
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel, non_literal
from robocal_ros.stereo.markers.coarse import LEAST_SATURATION, VIVID, WHITE, hue_class

_LARGEST = 0.06
"""Of the image's width: a marker's radius."""
_MOST_CANDIDATES = 400
"""Per frame, the largest first. It bounds the time that a cluttered frame takes."""
_MOST_LEAK, _MOST_ELONGATION = 0.1, 4.0
"""A marker stands free, and motion smears it to no more than this."""
_EDGE = 0.15, 0.75
"""A pixel counts from not at all to fully between these shares of the way from the ground's colour to the marker's."""
_GREY = (1 / math.sqrt(3),) * 3


@kernel
def _by_hue(runs: Ints) -> Ints:
    """With the vivid ones joined to their duller neighbours."""
    joined, count = runs.copy(), 0
    for run in runs:
        hue, last = run[CLASS] % VIVID, joined[count - 1]
        if count and last[ROW] == run[ROW] and last[END] == run[START] and last[CLASS] == hue:
            last[END] = run[END]
        else:
            new, count = joined[count], count + 1
            new[ROW], new[START], new[END], new[CLASS] = run[ROW], run[START], run[END], hue
    return joined[:count]


@kernel
def _boxes(runs: Ints) -> Ints:
    """(segments, 6): left, right, top, bottom, colour and the number of samples."""
    labels, count = label_runs(runs)
    boxes = np.zeros((count, 6), np.int64)
    for i in range(len(runs)):
        box, row, start, end = boxes[labels[i]], runs[i, ROW], runs[i, START], runs[i, END]
        if not box[5]:
            box[0], box[1], box[2], box[4] = start, end, row, runs[i, CLASS] % VIVID
        box[0], box[1], box[3], box[5] = min(box[0], start), max(box[1], end), row + 1, box[5] + end - start
    return boxes


@kernel
def measure_markers(raster: Raster, grid: SampleGrid, runs: Ints, least_contrast: float) -> Table:
    """SEGMENT rows. A patch of one hue is tried as a whole, and so is its vivid part."""
    boxes = np.concatenate((_boxes(_by_hue(runs)), _boxes(runs[runs[:, CLASS] > VIVID])))
    segments, found, tried = np.zeros(min(len(boxes), _MOST_CANDIDATES), SEGMENT), non_literal(0), 0
    patch, ring = new_patch(), np.empty((3, 8))
    for label in np.argsort(-boxes[:, 5], kind="mergesort"):
        left, right, top, bottom, colour, samples = boxes[label]
        at = complex(left + right - 1, top + bottom - 1) * (grid.stride / 2) + complex(grid.x0, grid.y0)
        at += complex(raster.origin, raster.origin)
        radius, extent = grid.stride * math.sqrt(samples / math.pi), grid.stride * max(right - left, bottom - top)
        if extent > 2 * _LARGEST * raster.width or tried == len(segments) or _is_known(segments, found, at):
            continue
        spot, tried = _free_spot(raster, at, radius, extent / 2, colour, least_contrast, patch, ring), tried + 1
        if spot.area and not _is_known(segments, found, spot.at):
            red, green, blue = spot.colour
            colour = WHITE if colour == WHITE else hue_class(red, green, blue)
            set_segment(segments, found, spot.at, spot.area, colour, 1 - spot.leak)
            found += 1
    return segments[:found]


@inline_kernel
def _is_known(segments: Table, count: int, at: complex) -> bool:
    """A ball whose hue lies on a limit, or that has a highlight, falls into several pieces in the coarse pass."""
    for i in range(count):  # noqa: SIM110
        if math.pi * abs(centre_of(segments[i]) - at) ** 2 < segments[i]["area"]:
            return True
    return False


@leaf_kernel
def _free_spot(
    raster: Raster, at: complex, radius: float, reach: float, colour: int, contrast: float, patch: Floats, ring: Floats
) -> Spot:
    """The spot in the smallest window that holds it; its area is 0 if it is no marker."""
    nothing, window = (0.0, 0.0, 0.0), 1.1 * reach + 2.5
    for _ in range(3):
        ground = _ground(raster, at, window + 1, ring)
        # Only hue sets a ball off, so neither its shading nor an edge behind it pulls on the centroid.
        spot = measure_spot(raster, at, max(radius, 2.0), window, ground, nothing if colour == WHITE else _GREY, patch)
        if not spot.area or spot.contrast < contrast:
            break
        if spot.leak < _MOST_LEAK:
            whole = radius <= min(spot.at.real, spot.at.imag, raster.width - spot.at.real, raster.height - spot.at.imag)
            if whole and spot.elongation < _MOST_ELONGATION and _stands_out(spot.colour, ground, colour):
                at = _centroid(raster, spot, window, ground, colour != WHITE)
                return Spot(at, spot.area, spot.colour, spot.tint, spot.contrast, spot.roughness, spot.leak, 1.0)
            break
        at, radius, window = spot.at, 1.3 * radius, 1.4 * window
    return Spot(at, 0.0, nothing, nothing, 0.0, 0.0, 0.0, 0.0)


@leaf_kernel
def _centroid(raster: Raster, spot: Spot, window: float, ground: Rgb, by_hue: bool) -> complex:
    """From every pixel. `measure_spot` skips some in a large spot, which costs 0.2 pixels, and depth magnifies that."""
    red, green, blue = spot.colour[0] - ground[0], spot.colour[1] - ground[1], spot.colour[2] - ground[2]
    grey = (red + green + blue) / 3 if by_hue else 0.0
    red, green, blue = red - grey, green - grey, blue - grey
    scale, total, moment = 1 / (red * red + green * green + blue * blue), 1e-9, 0j
    middle = spot.at - complex(raster.origin, raster.origin)
    for y in range(math.ceil(middle.imag - window), math.floor(middle.imag + window) + 1):
        reach = math.sqrt(abs(window**2 - (y - middle.imag) ** 2))
        for x in range(math.ceil(middle.real - reach), math.floor(middle.real + reach) + 1):
            r, g, b = sample_at(raster, x + raster.origin, y + raster.origin)
            share = ((r - ground[0]) * red + (g - ground[1]) * green + (b - ground[2]) * blue) * scale
            weight = min(max(share, _EDGE[0]), _EDGE[1]) - _EDGE[0]
            total, moment = total + weight, moment + weight * (complex(x, y) - middle)
    return spot.at + moment / total


@inline_kernel
def _stands_out(spot: Rgb, ground: Rgb, colour: int) -> bool:
    if colour == WHITE:
        return spot[1] > ground[1]
    return max(spot) - min(spot) > 0.75 * LEAST_SATURATION * max(spot)


@leaf_kernel
def _ground(raster: Raster, at: complex, radius: float, ring: Floats) -> Rgb:
    """Each channel's median on a circle."""
    for i in range(8):
        angle = i * math.pi / 4
        sample = sample_at(raster, at.real + radius * math.cos(angle), at.imag + radius * math.sin(angle))
        for channel in range(3):
            j = i
            while j and ring[channel, j - 1] > sample[channel]:
                ring[channel, j], j = ring[channel, j - 1], j - 1
            ring[channel, j] = sample[channel]
    return (ring[0, 3] + ring[0, 4]) / 2, (ring[1, 3] + ring[1, 4]) / 2, (ring[2, 3] + ring[2, 4]) / 2
