"""Markers in a frame: coloured balls, or bright LEDs. A coarse pass finds them, and each is then measured in full."""

import math
from pathlib import Path
from typing import Literal

import numpy as np

from robocal_ros.arrays import Bytes, Floats, Ints, Table
from robocal_ros.errors import ImageError, RefusedError
from robocal_ros.imaging.colour_table import CELL, LEVELS
from robocal_ros.imaging.colours import Colour, chroma
from robocal_ros.imaging.decode import to_grey
from robocal_ros.imaging.frame import ENCODINGS, Frame
from robocal_ros.imaging.gain import gain_shape
from robocal_ros.imaging.runs import CLASS, END, ROW, START, Classifier, Grid, encode_runs, paint_runs, whole_grid
from robocal_ros.imaging.sampling import Raster, Rgb, raster_of, sample_at
from robocal_ros.imaging.segments import SEGMENT, label_runs, set_segment
from robocal_ros.imaging.spots import Spot, measure_spot, new_patch
from robocal_ros.kernels import inlined, kernel, leaf

_STRIDE, _FINE_STRIDE, _SMALL_IMAGE = 3, 2, 600_000
"""Pixels between the coarse pass's samples, so that a ball 5 pixels across always holds one. In an image of fewer
pixels there is time to look for balls of 3."""
_LEAST_SATURATION, _LEAST_CHROMA = 0.4, 30.0
"""Above skin, wood and a poor white balance; and, in levels, above the noise of dark surfaces."""
_VIVID_SATURATION, _VIVID_CHROMA, _VIVID = 0.7, 90.0, 16
"""Above varnished wood, cardboard and turf, from which a ball of the same hue must be parted; and the class's flag."""
_HUE_LIMITS = -160.0, -90.0, -20.0, 42.0, 80.0, 165.0
"""Degrees. Each lies between the hues in which balls and tape are sold."""
_HUES = tuple(
    map(int, (Colour.CYAN, Colour.BLUE, Colour.PINK, Colour.ORANGE, Colour.YELLOW, Colour.GREEN, Colour.CYAN))
)
_WHITE = int(Colour.WHITE)
_LED_SHARE, _LEAST_CONTRAST = 0.4, 35.0
"""An LED reaches this share of the way from the room's usual level to the frame's highest, and this many levels."""
_LARGEST = 0.06
"""Of the image's width: a marker's radius."""
_MOST_CANDIDATES = 400
"""Per frame, the largest first. It bounds the time that a cluttered frame takes."""
_MOST_LEAK, _MOST_ELONGATION = 0.1, 4.0
"""A marker stands free, and motion smears it to no more than this."""
_EDGE = 0.15, 0.75
"""A pixel counts from not at all to fully between these shares of the way from the ground's colour to the marker's."""
_GREY = (1 / math.sqrt(3),) * 3


_NOTHING_LEARNT = "only the league profile learns a venue; the others need no set-up"


class MarkerSegmenter:
    """It has the shape of the league's segmenter, so that one node serves both, but it learns nothing."""

    venue = None

    def __init__(self, profile: Literal["markers", "leds"], led_threshold: int = 0) -> None:
        """`led_threshold` is a level from 1 to 255; 0 takes it from each frame."""
        self._leds, self._threshold, self._bits = profile == "leds", led_threshold, 10
        self._table, self._gain = _hue_table(), np.ones((0, 0), np.float32)
        self.status: dict[str, object] = {}

    def segment(self, frame: Frame) -> Table:
        """SEGMENT rows. LEDs are white."""
        raster, grid, runs, level = self._runs(frame)
        return _measure(raster, grid, runs, _LEAST_CONTRAST / level)

    def classes(self, frame: Frame, stride: int = 1) -> Bytes:
        """The Colour of the coarse pass's samples, at most every `stride`-th pixel's. Another thread may call this."""
        _, grid, runs, _ = self._runs(frame)
        step = -(-stride // grid.stride)
        return np.ascontiguousarray(paint_runs(runs, grid)[::step, ::step] & (_VIVID - 1))

    def forget(self) -> None:
        raise RefusedError(_NOTHING_LEARNT)

    def save(self, path: Path | None) -> None:
        raise RefusedError(_NOTHING_LEARNT)

    def _runs(self, frame: Frame) -> tuple[Raster, Grid, Ints, float]:
        family, _, _, depth = ENCODINGS[frame.encoding]
        if self._leds:
            grey = to_grey(frame)
            raster, peaks = raster_of(Frame.from_array(grey, "mono8")), grey.max(axis=1)
            return raster, whole_grid(raster, 1), _bright_runs(raster, peaks, self._threshold), 1.0
        if family == "mono":
            raise ImageError(
                f"the image is {frame.encoding} and has no colour; set 'profile' to leds, or have the driver say "
                "that it is a bayer_* mosaic"
            )
        level = 1.0
        if depth == 2:  # many cameras fill only 10 to 14 of the 16 bits
            self._bits = max(self._bits, int(frame.pixels[::7, ::7].max()).bit_length())
            level = 2.0 ** (16 - self._bits)
        raster, shape = raster_of(frame), gain_shape(frame.width, frame.height)
        gain = self._gain = self._gain if self._gain.shape == shape else np.ones(shape, np.float32)
        grid = whole_grid(raster, _FINE_STRIDE if frame.width * frame.height < _SMALL_IMAGE else _STRIDE)
        return raster, grid, encode_runs(raster, Classifier(gain, np.full(3, level), self._table), grid), level


@inlined
def _hue_class(red: float, green: float, blue: float) -> int:
    tint = chroma(red, green, blue)
    hue, index = math.degrees(math.atan2(tint.imag, tint.real)), 0
    for limit in _HUE_LIMITS:
        index += hue > limit
    return _HUES[index]


@kernel
def _hue_table() -> Bytes:
    table = np.zeros((LEVELS, LEVELS, LEVELS), np.uint8)
    for r, g, b in np.ndindex(table.shape):
        high, low = (max(r, g, b) + 0.5) * CELL, (min(r, g, b) + 0.5) * CELL
        if high - low > max(_LEAST_SATURATION * high, _LEAST_CHROMA):
            vivid = high - low > max(_VIVID_SATURATION * high, _VIVID_CHROMA)
            table[r, g, b] = _hue_class(r + 0.5, g + 0.5, b + 0.5) + _VIVID * vivid
    return table


@kernel
def _bright_runs(raster: Raster, peaks: Bytes, threshold: int) -> Ints:
    """Of a mono8 raster, given each row's highest level, which spares reading nearly all rows."""
    if not threshold:
        total, count, highest = 0.0, 0, 0.0
        for at in range(0, raster.height * raster.step, 1021):
            total, count = total + raster.data[at], count + 1
        for peak in peaks:
            highest = max(highest, peak)
        threshold = int(total / count + max(_LED_SHARE * (highest - total / count), _LEAST_CONTRAST))
    runs, count = np.empty((raster.width, 4), np.int32), 0
    for y in range(raster.height):
        if peaks[y] >= threshold:
            if count + raster.width > len(runs):
                runs = np.concatenate((runs, runs))
            start = -1
            for x in range(raster.width + 1):
                bright = x < raster.width and raster.data[y * raster.step + x] >= threshold
                if bright and start < 0:
                    start = x
                elif start >= 0 and not bright:
                    runs[count, ROW], runs[count, START], runs[count, END], runs[count, CLASS] = y, start, x, _WHITE
                    start, count = -1, count + 1
    return runs[:count]


@kernel
def _by_hue(runs: Ints) -> Ints:
    """With the vivid ones joined to their duller neighbours."""
    joined, count = runs.copy(), 0
    for run in runs:
        hue, last = run[CLASS] % _VIVID, joined[count - 1]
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
            box[0], box[1], box[2], box[4] = start, end, row, runs[i, CLASS] % _VIVID
        box[0], box[1], box[3], box[5] = min(box[0], start), max(box[1], end), row + 1, box[5] + end - start
    return boxes


@kernel
def _measure(raster: Raster, grid: Grid, runs: Ints, least_contrast: float) -> Table:
    boxes = np.concatenate((_boxes(_by_hue(runs)), _boxes(runs[runs[:, CLASS] > _VIVID])))
    segments, found, tried = np.zeros(min(len(boxes), _MOST_CANDIDATES), SEGMENT), 0, 0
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
            colour = _WHITE if colour == _WHITE else _hue_class(red, green, blue)
            set_segment(segments, found, spot.at, spot.area, colour, 1 - spot.leak)
            found += 1
    return segments[:found]


@inlined
def _is_known(segments: Table, count: int, at: complex) -> bool:
    """A ball whose hue lies on a limit, or that has a highlight, falls into several pieces in the coarse pass."""
    for i in range(count):
        if math.pi * abs(complex(segments[i]["u"], segments[i]["v"]) - at) ** 2 < segments[i]["area"]:
            return True
    return False


@leaf
def _free_spot(
    raster: Raster, at: complex, radius: float, reach: float, colour: int, contrast: float, patch: Floats, ring: Floats
) -> Spot:
    """The spot in the smallest window that holds it; its area is 0 if it is no marker."""
    nothing, window = (0.0, 0.0, 0.0), 1.1 * reach + 2.5
    for _ in range(3):
        ground = _ground(raster, at, window + 1, ring)
        # Only hue sets a ball off, so neither its shading nor an edge behind it pulls on the centroid.
        spot = measure_spot(raster, at, max(radius, 2.0), window, ground, nothing if colour == _WHITE else _GREY, patch)
        if not spot.area or spot.contrast < contrast:
            break
        if spot.leak < _MOST_LEAK:
            whole = radius <= min(spot.at.real, spot.at.imag, raster.width - spot.at.real, raster.height - spot.at.imag)
            if whole and spot.elongation < _MOST_ELONGATION and _stands_out(spot.colour, ground, colour):
                at = _centroid(raster, spot, window, ground, colour != _WHITE)
                return Spot(at, spot.area, spot.colour, spot.tint, spot.contrast, spot.roughness, spot.leak, 1.0)
            break
        at, radius, window = spot.at, 1.3 * radius, 1.4 * window
    return Spot(at, 0.0, nothing, nothing, 0.0, 0.0, 0.0, 0.0)


@leaf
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


@inlined
def _stands_out(spot: Rgb, ground: Rgb, colour: int) -> bool:
    if colour == _WHITE:
        return spot[1] > ground[1]
    return max(spot) - min(spot) > 0.75 * _LEAST_SATURATION * max(spot)


@leaf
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
