"""RGB values from a frame of any encoding, at just the places that are asked for.

A mosaic is read by Ußfeller's Bayer interpolation (section 2.1), which gives the colour at the vertex shared by four
elements. Green is the mean of the two green ones. Red and blue are three parts the element at the vertex and one part
the next of that colour on the far side of the vertex. The other encodings fit the same six taps, two per channel.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Floats, Ints
from robocal_ros.imaging.frame import ENCODINGS, Frame
from robocal_ros.kernels import float32, inlined, int32, kernel, leaf, unsigned

_BYTES, _LITTLE_WORDS, _BIG_WORDS, _YUV = range(4)

Rgb = tuple[float, float, float]


class Raster(NamedTuple):
    """A frame in the form that kernels read. Sample (x, y) lies at pixel (x + origin, y + origin)."""

    data: Bytes
    taps: Ints
    """(4, 6): for each parity of (y, x), byte offsets of the two taps of each channel."""
    storage: int
    width: int
    height: int
    step: int
    pixel_bytes: int
    origin: float


def raster_of(frame: Frame) -> Raster:
    family, _, channels, depth = ENCODINGS[frame.encoding]
    storage = _YUV if family == "yuv" else _BYTES if depth == 1 else _BIG_WORDS if frame.big_endian else _LITTLE_WORDS
    taps, origin = _taps(frame.encoding, frame.step), 0.5 if family == "bayer" else 0.0
    return Raster(frame.data, taps, storage, frame.width, frame.height, frame.step, channels * depth, origin)


@lru_cache
def _taps(encoding: str, step: int) -> Ints:
    family, order, _, depth = ENCODINGS[encoding]
    taps = []
    for y, x in np.ndindex(2, 2):
        if family == "bayer":
            cell = {(dy, dx): order[(y + dy) % 2 * 2 + (x + dx) % 2] for dy, dx in np.ndindex(2, 2)}
            (red,), greens, (blue,) = ([at for at in cell if cell[at] == channel] for channel in "rgb")
            far_red, far_blue = ((2 - 3 * dy, 2 - 3 * dx) for dy, dx in (red, blue))
            taps.append([dy * step + dx * depth for dy, dx in (red, far_red, *greens, blue, far_blue)])
        elif family == "yuv":
            luma = order.index("y")
            taps.append([luma, luma, *(order.index(channel) - 2 * x for channel in "uuvv")])
        else:
            taps.append([max(order.find(channel), 0) * depth for channel in "rrggbb"])
    return np.array(taps, np.int64)


@inlined
def _element(data: Bytes, storage: int, at: int) -> int:
    first = int32(data[unsigned(at)])
    if storage in (_BYTES, _YUV):
        return first
    second = int32(data[unsigned(at + 1)])
    return int32(first + 256 * second if storage == _LITTLE_WORDS else 256 * first + second)


@inlined
def _colour(data: Bytes, storage: int, at: int, taps: tuple[int, ...]) -> Rgb:
    """On a scale of 0 to 255, whatever the depth."""
    f = float32
    a = f(int32(3 * _element(data, storage, at + taps[0]) + _element(data, storage, at + taps[1])))
    b = f(int32(_element(data, storage, at + taps[2]) + _element(data, storage, at + taps[3])))
    c = f(int32(3 * _element(data, storage, at + taps[4]) + _element(data, storage, at + taps[5])))
    if storage == _YUV:  # BT.601 with limited range, as in OpenCV
        y, u, v = max(a * f(1.164 / 4) - f(1.164 * 16), f(0)), b * f(0.5) - f(128), c * f(0.25) - f(128)
        red, green, blue = y + f(1.596) * v, y - f(0.391) * u - f(0.813) * v, y + f(2.018) * u
        return min(max(red, f(0)), f(255)), min(max(green, f(0)), f(255)), min(max(blue, f(0)), f(255))
    unit = f(0.25) if storage == _BYTES else f(0.25 / 257)
    return a * unit, b * (unit + unit), c * unit


@inlined
def _inside(index: int, size: int, origin: float) -> int:
    """The nearest sample whose taps are all in the frame; a mosaic's reach one element back and two on."""
    return min(max(index, 1), size - 3) if origin else min(max(index, 0), size - 1)


@inlined
def _taps_at(taps: Ints, x: int, y: int) -> tuple[int, ...]:
    row = (y & 1) * 2 + (x & 1)
    return taps[row, 0], taps[row, 1], taps[row, 2], taps[row, 3], taps[row, 4], taps[row, 5]


@leaf
def sample_at(raster: Raster, u: float, v: float) -> Rgb:
    """The sample nearest to pixel (u, v)."""
    x = _inside(int(u + 0.5 - raster.origin), raster.width, raster.origin)
    y = _inside(int(v + 0.5 - raster.origin), raster.height, raster.origin)
    return _colour(raster.data, raster.storage, y * raster.step + x * raster.pixel_bytes, _taps_at(raster.taps, x, y))


@kernel
def sample_points(raster: Raster, pixels: Complexes) -> Floats:
    """(n, 3): the samples nearest to (n,) pixels."""
    colours = np.empty((len(pixels), 3))
    for i in range(len(pixels)):
        colours[i, 0], colours[i, 1], colours[i, 2] = sample_at(raster, pixels[i].real, pixels[i].imag)
    return colours


@leaf
def sample_grid(raster: Raster, x0: int, y0: int, stride: int, columns: int, rows: int, out: Floats) -> None:
    """Fill the corner of `out`, (3, rows or more, columns or more), with every `stride`-th sample from (x0, y0) on.

    Beyond the frame, its edge is repeated.
    """
    data, storage, size = raster.data, raster.storage, raster.pixel_bytes
    left, right = _inside(0, raster.width, raster.origin), _inside(raster.width, raster.width, raster.origin)
    first = min(max(-((x0 - left) // stride), 0), columns)
    end = max(min((right - x0) // stride + 1, columns), first)
    phases = 1 + (stride & 1)
    for row in range(rows):
        y = _inside(y0 + row * stride, raster.height, raster.origin)
        for start in range(first, first + phases):
            taps = _taps_at(raster.taps, x0 + start * stride, y)
            line = (
                y * raster.step + (x0 + start * stride) * size,
                (end - start + phases - 1) >> (phases - 1),
                row,
                start,
            )
            # With constants for the storage and the pitch, LLVM drops the branches and vectorises the loads.
            if storage == _BYTES and stride * size == 4 and phases == 1:
                _fill(data, _BYTES, taps, line, 4, 1, out)
            elif storage == _BYTES:
                _fill(data, _BYTES, taps, line, phases * stride * size, phases, out)
            elif storage == _YUV:
                _fill(data, _YUV, taps, line, phases * stride * size, phases, out)
            else:
                _fill(data, storage, taps, line, phases * stride * size, phases, out)
        for edge, begin, stop in ((left, 0, first), (right, end, columns)):
            for beyond in range(begin, stop):
                colour = _colour(data, storage, y * raster.step + edge * size, _taps_at(raster.taps, edge, y))
                out[0, row, beyond], out[1, row, beyond], out[2, row, beyond] = colour


@inlined
def _fill(
    data: Bytes,
    storage: int,
    taps: tuple[int, ...],
    line: tuple[int, int, int, int],
    pitch: int,
    skip: int,
    out: Floats,
) -> None:
    """`line` is the first byte, the number of samples `pitch` bytes apart, and the row and first column in `out`."""
    at, count, row, start = line
    for i in range(count):
        column = unsigned(start + i * skip)
        out[0, row, column], out[1, row, column], out[2, row, column] = _colour(data, storage, at + i * pitch, taps)


def interpolate(raster: Raster, stride: int = 1) -> Floats:
    """(3, rows, columns): red, green and blue of every `stride`-th sample."""
    rows, columns = -(-raster.height // stride), -(-raster.width // stride)
    planes = np.empty((3, rows, columns), np.float32)
    sample_grid(raster, 0, 0, stride, columns, rows, planes)
    return planes
