"""The marker segmenter's kernels: find samples of a strong hue or a high brightness, then measure each spot."""

import cmath
import math

import numpy as np

from robocal_ros.arrays import Bytes, Floats, Ints, Table
from robocal_ros.imaging.colour_table import CELL, LEVELS
from robocal_ros.imaging.colours import Colour, Rgb, chroma
from robocal_ros.imaging.runs import CLASS, END, ROW, START, SampleGrid
from robocal_ros.imaging.sampling import Raster, distance_to_edge, sample_at
from robocal_ros.imaging.segments import SEGMENT, centre_of, label_runs, set_segment
from robocal_ros.imaging.spots import NO_COLOUR, Spot, measure_spot, new_patch
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel, non_literal

_WHITE = int(Colour.WHITE)
VIVID = 16  # Added to the class of a sample whose colour is very strong.

# Coloured balls. Chroma is the highest channel minus the lowest, and saturation is that over the highest.
_MIN_SATURATION = 0.4  # Skin, wood and a poor white balance give less.
_MIN_CHROMA = 30.0  # Colour levels. The noise of dark surfaces gives less.
_VIVID_SATURATION = 0.7  # Varnished wood, cardboard and turf give less, so a ball of their hue can be told from them.
_VIVID_CHROMA = 90.0  # Colour levels, for the same reason.
_HUE_LIMITS = -160.0, -90.0, -20.0, 42.0, 80.0, 165.0  # Degrees, between the hues in which balls and tape are sold.
_HUE_CLASSES = tuple(int(Colour[name]) for name in ("CYAN", "BLUE", "PINK", "ORANGE", "YELLOW", "GREEN", "CYAN"))

# LEDs
MIN_CONTRAST = 35.0  # Colour levels above the background. In a frame without markers, noise stays below this.
_LED_SHARE = 0.4  # Of the way from the frame's mean level to its highest. A dim LED beside a bright one reaches it.

# Measuring
_MAX_RADIUS = 0.06  # Share of the image's width. A larger patch of colour is furniture or clothing.
_MAX_CANDIDATES = 400  # In a frame, the largest first. It bounds the time that a cluttered frame takes.
_MAX_RIM_SHARE = 0.1  # See Spot. A marker stands free, while a part of something larger reaches the window's rim.
_MAX_ELONGATION = 4.0  # Motion blur stretches a marker no more than this.
_EDGE = 0.15, 0.75  # Shares of the way from the background's colour to the marker's, where a weight goes from 0 to 1.
_GREY = (1 / math.sqrt(3),) * 3  # The unit vector of brightness in RGB.
_RING = np.exp(2j * np.pi * np.arange(8) / 8)  # The directions in which the background is sampled.


@inline_kernel
def _hue_class(red: float, green: float, blue: float) -> int:
    hue = math.degrees(cmath.phase(chroma(red, green, blue)))
    index = 0
    for limit in _HUE_LIMITS:
        index += hue > limit
    return _HUE_CLASSES[index]


@kernel
def hue_table() -> Bytes:
    """The colour table for balls, which needs no learning."""
    table = np.zeros((LEVELS, LEVELS, LEVELS), np.uint8)
    for r, g, b in np.ndindex(table.shape):
        high, low = (max(r, g, b) + 0.5) * CELL, (min(r, g, b) + 0.5) * CELL
        if high - low > max(_MIN_SATURATION * high, _MIN_CHROMA):
            vivid = high - low > max(_VIVID_SATURATION * high, _VIVID_CHROMA)
            table[r, g, b] = _hue_class(r + 0.5, g + 0.5, b + 0.5) + VIVID * vivid
    return table


@kernel
def bright_runs(raster: Raster, row_maxima: Bytes, threshold: int) -> Ints:
    """The runs of a mono8 raster that reach `threshold`; with 0, it is chosen here. Dark rows are not read."""
    if not threshold:
        mean = raster.data[::1021].mean()  # A prime step visits all columns alike.
        threshold = int(mean + max(_LED_SHARE * (row_maxima.max() - mean), MIN_CONTRAST))
    runs = np.empty((raster.width, 4), np.int32)
    count = 0
    for y in range(raster.height):
        if row_maxima[y] >= threshold:
            if count + raster.width > len(runs):
                runs = np.concatenate((runs, runs))
            start = -1
            for x in range(raster.width + 1):
                bright = x < raster.width and raster.data[y * raster.step + x] >= threshold
                if bright and start < 0:
                    start = x
                elif start >= 0 and not bright:
                    runs[count, ROW], runs[count, START], runs[count, END], runs[count, CLASS] = y, start, x, _WHITE
                    count += 1
                    start = -1
    return runs[:count]


@kernel
def measure_markers(raster: Raster, grid: SampleGrid, runs: Ints, min_contrast: float) -> Table:
    """The markers as SEGMENT rows. A patch of one hue is tried as a whole, and so is its vivid part."""
    boxes = np.concatenate((_boxes(_join_by_hue(runs)), _boxes(runs[runs[:, CLASS] > VIVID])))
    segments = np.zeros(min(len(boxes), _MAX_CANDIDATES), SEGMENT)
    patch = new_patch()
    ring = np.empty((3, len(_RING)))
    found = tried = non_literal(0)
    for label in np.argsort(-boxes[:, 5], kind="mergesort"):
        left, right, top, bottom, colour, samples = boxes[label]
        at = complex(left + right - 1, top + bottom - 1) * (grid.stride / 2) + complex(grid.x0, grid.y0)
        at += complex(raster.origin, raster.origin)
        extent = grid.stride * max(right - left, bottom - top)
        if extent > 2 * _MAX_RADIUS * raster.width or tried == len(segments) or _is_known(segments, found, at):
            continue
        tried += 1
        radius = grid.stride * math.sqrt(samples / math.pi)
        spot, centre = _measure(raster, at, radius, extent / 2, colour, min_contrast, patch, ring)
        if not cmath.isnan(centre) and not _is_known(segments, found, centre):
            colour = _WHITE if colour == _WHITE else _hue_class(*spot.colour)
            set_segment(segments, found, centre, spot.area, colour, 1 - spot.rim_share)
            found += 1
    return segments[:found]


@kernel
def _join_by_hue(runs: Ints) -> Ints:
    """The runs, with each vivid one joined to its duller neighbours of the same hue."""
    joined = runs.copy()
    count = 0
    for run in runs:
        hue = run[CLASS] % VIVID
        last = joined[count - 1]
        if count and last[ROW] == run[ROW] and last[END] == run[START] and last[CLASS] == hue:
            last[END] = run[END]
        else:
            new = joined[count]
            new[ROW], new[START], new[END], new[CLASS] = run[ROW], run[START], run[END], hue
            count += 1
    return joined[:count]


@kernel
def _boxes(runs: Ints) -> Ints:
    """(segments, 6): the bounding box of each (left, right, top, bottom), its colour, and its number of samples."""
    labels, count = label_runs(runs)
    boxes = np.zeros((count, 6), np.int64)
    for i in range(len(runs)):
        box = boxes[labels[i]]
        row, start, end = runs[i, ROW], runs[i, START], runs[i, END]
        if not box[5]:
            box[0], box[1], box[2], box[4] = start, end, row, runs[i, CLASS] % VIVID
        box[0], box[1], box[3] = min(box[0], start), max(box[1], end), row + 1
        box[5] += end - start
    return boxes


@inline_kernel
def _is_known(segments: Table, count: int, at: complex) -> bool:
    """Whether `at` is on a marker that was found already. A highlight may split a ball in the coarse pass."""
    for i in range(count):  # noqa: SIM110
        if math.pi * abs(centre_of(segments[i]) - at) ** 2 < segments[i]["area"]:
            return True
    return False


@leaf_kernel
def _measure(
    raster: Raster, at: complex, radius: float, reach: float, colour: int, contrast: float, patch: Floats, ring: Floats
) -> tuple[Spot, complex]:
    """The spot in the smallest window that holds it, and its exact centroid, which is NaN if it is no marker."""
    # A ball is measured by hue alone, so that neither its shading nor an edge behind it moves the centroid.
    ignored = NO_COLOUR if colour == _WHITE else _GREY
    window = 1.1 * reach + 2.5
    for _ in range(3):
        ground = _background(raster, at, window + 1, ring)
        spot = measure_spot(raster, at, max(radius, 2.0), window, ground, ignored, patch)
        if not spot.area or spot.contrast < contrast:
            break
        if spot.rim_share < _MAX_RIM_SHARE:
            whole = radius <= distance_to_edge(raster, spot.centre)
            if whole and spot.elongation < _MAX_ELONGATION and _stands_out(spot.colour, ground, colour):
                return spot, _centroid(raster, spot, window, ground, colour != _WHITE)
            break
        at = spot.centre
        radius, window = 1.3 * radius, 1.4 * window
    return spot, complex(np.nan, np.nan)


@leaf_kernel
def _centroid(raster: Raster, spot: Spot, window: float, ground: Rgb, by_hue: bool) -> complex:
    """The centroid from every pixel. `measure_spot` skips pixels of a large spot, and can be 0.2 pixels off."""
    red, green, blue = spot.colour[0] - ground[0], spot.colour[1] - ground[1], spot.colour[2] - ground[2]
    grey = (red + green + blue) / 3 if by_hue else 0.0
    red, green, blue = red - grey, green - grey, blue - grey
    scale = 1 / (red * red + green * green + blue * blue)
    total, moment = 1e-9, 0j
    middle = spot.centre - complex(raster.origin, raster.origin)
    for y in range(math.ceil(middle.imag - window), math.floor(middle.imag + window) + 1):
        reach = math.sqrt(abs(window**2 - (y - middle.imag) ** 2))
        for x in range(math.ceil(middle.real - reach), math.floor(middle.real + reach) + 1):
            r, g, b = sample_at(raster, complex(x + raster.origin, y + raster.origin))
            share = ((r - ground[0]) * red + (g - ground[1]) * green + (b - ground[2]) * blue) * scale
            weight = min(max(share, _EDGE[0]), _EDGE[1]) - _EDGE[0]
            total, moment = total + weight, moment + weight * (complex(x, y) - middle)
    return spot.centre + moment / total


@inline_kernel
def _stands_out(spot: Rgb, ground: Rgb, colour: int) -> bool:
    if colour == _WHITE:
        return spot[1] > ground[1]
    return max(spot) - min(spot) > 0.75 * _MIN_SATURATION * max(spot)


@leaf_kernel
def _background(raster: Raster, at: complex, radius: float, ring: Floats) -> Rgb:
    """Each channel's median on a circle around `at`, by insertion sort into `ring`."""
    for i in range(len(_RING)):
        sample = sample_at(raster, at + radius * _RING[i])
        for channel in range(3):
            j = i
            while j and ring[channel, j - 1] > sample[channel]:
                ring[channel, j] = ring[channel, j - 1]
                j -= 1
            ring[channel, j] = sample[channel]
    return (ring[0, 3] + ring[0, 4]) / 2, (ring[1, 3] + ring[1, 4]) / 2, (ring[2, 3] + ring[2, 4]) / 2
