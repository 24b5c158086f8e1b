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
from robocal_ros.kernels import float32, inlined, int32, kernel, leaf, unsigned, variable

_MOSAIC, _PIXELS, _YUV, _LITTLE_WORDS, _BIG_WORDS = range(5)
"""How a frame is stored. The first three have one byte a channel."""

PATCH = 32
"""Samples along each side of the largest patch."""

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
    storage = {"bayer": _MOSAIC, "yuv": _YUV}.get(family, _PIXELS)
    if depth == 2:
        storage = _BIG_WORDS if frame.big_endian else _LITTLE_WORDS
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
    if storage < _LITTLE_WORDS:
        return first
    second = int32(data[unsigned(at + 1)])
    return int32(first + 256 * second if storage == _LITTLE_WORDS else 256 * first + second)


@inlined
def _channel(data: Bytes, storage: int, near: int, far: int, is_second: bool) -> float:
    """One channel from the elements at its two taps, on a scale of 0 to 255 whatever the depth."""
    if storage == _PIXELS:
        return float32(_element(data, storage, near))
    share = int32(2 if is_second else 3)
    quarters = int32(share * _element(data, storage, near) + (4 - share) * _element(data, storage, far))
    return float32(quarters) * float32(0.25 if storage < _LITTLE_WORDS else 0.25 / 257)


@inlined
def _from_yuv(y: float, u: float, v: float) -> Rgb:
    """BT.601 with limited range, as in OpenCV."""
    f = float32
    y, u, v = f(1.164) * (y - f(16) if y > f(16) else f(0)), u - f(128), v - f(128)
    return _level(y + f(1.596) * v), _level(y - f(0.391) * u - f(0.813) * v), _level(y + f(2.018) * u)


@inlined
def _level(value: float) -> float:
    return float32(0) if value < float32(0) else float32(255) if value > float32(255) else value


@inlined
def _colour(data: Bytes, storage: int, at: int, taps: tuple[int, ...]) -> Rgb:
    a = _channel(data, storage, at + taps[0], at + taps[1], False)
    b = _channel(data, storage, at + taps[2], at + taps[3], True)
    c = _channel(data, storage, at + taps[4], at + taps[5], False)
    return _from_yuv(a, b, c) if storage == _YUV else (a, b, c)


@inlined
def _inside(index: int, size: int, origin: float) -> int:
    """The nearest sample whose taps are all in the frame; a mosaic's reach one element back and two on."""
    return min(max(index, 1), size - 3) if origin else min(max(index, 0), size - 1)


@inlined
def _taps_at(taps: Ints, x: int, y: int) -> tuple[int, ...]:
    row = (y & 1) * 2 + (x & 1)
    return taps[row, 0], taps[row, 1], taps[row, 2], taps[row, 3], taps[row, 4], taps[row, 5]


@inlined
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
def sample_patch(raster: Raster, x0: int, y0: int, stride: int, size: int, out: Floats) -> None:
    """Fill `size` rows and columns of `out`, (3, PATCH, PATCH), with every `stride`-th sample from (x0, y0) on.

    Beyond the frame, its edge is repeated.
    """
    storage = raster.storage
    pitch = stride * raster.pixel_bytes if x0 > 0 and x0 + PATCH * stride < raster.width - 2 else 0
    if storage == _MOSAIC and pitch == 1:
        _fill_patch(raster, _MOSAIC, 1, x0, y0, stride, size, out)
    elif storage == _MOSAIC and pitch == 2:
        _fill_patch(raster, _MOSAIC, 2, x0, y0, stride, size, out)
    elif storage == _PIXELS and pitch == 3:
        _fill_patch(raster, _PIXELS, 3, x0, y0, stride, size, out)
    elif storage == _YUV and pitch == 2:
        _fill_patch(raster, _YUV, 2, x0, y0, stride, size, out)
    else:
        for row, column in np.ndindex(size, size):
            colour = sample_at(raster, x0 + column * stride + raster.origin, y0 + row * stride + raster.origin)
            out[0, row, column], out[1, row, column], out[2, row, column] = colour


@inlined
def _fill_patch(
    raster: Raster, storage: int, pitch: int, x0: int, y0: int, stride: int, rows: int, out: Floats
) -> None:
    """With constants for `storage` and `pitch`, it is quicker to work out both phases for whole rows and pick one."""
    data, taps = raster.data, raster.taps
    for row in range(rows):
        y = _inside(y0 + row * stride, raster.height, raster.origin)
        at, even, odd = (
            y * raster.step + x0 * raster.pixel_bytes,
            2 * (y & 1) + (x0 & 1),
            2 * (y & 1) + (x0 + stride & 1),
        )
        for channel in range(3):
            a, b = at + taps[even, 2 * channel], at + taps[even, 2 * channel + 1]
            c, d = at + taps[odd, 2 * channel], at + taps[odd, 2 * channel + 1]
            for i in range(PATCH):
                first = _channel(data, storage, a + i * pitch, b + i * pitch, channel == 1)
                second = _channel(data, storage, c + i * pitch, d + i * pitch, channel == 1)
                out[channel, row, i] = second if i & 1 and storage != _PIXELS else first
        for i in range(PATCH if storage == _YUV else 0):
            out[0, row, i], out[1, row, i], out[2, row, i] = _from_yuv(out[0, row, i], out[1, row, i], out[2, row, i])


@leaf
def sample_row(raster: Raster, x0: int, y: int, stride: int, out: Floats) -> None:
    """Fill `out`, (3, n), with every `stride`-th sample of row `y` from `x0` on. All of them are in the frame."""
    data, storage, count, y = raster.data, raster.storage, out.shape[1], _inside(y, raster.height, raster.origin)
    first = int(x0 < _inside(x0, raster.width, raster.origin))
    end = min((_inside(raster.width, raster.width, raster.origin) - x0) // stride + 1, count)
    phases = 1 if storage == _PIXELS else 1 + stride % 2
    pitch = phases * stride * raster.pixel_bytes
    for start in range(first, first + phases):
        taps = _taps_at(raster.taps, x0 + start * stride, y)
        span = y * raster.step + (x0 + start * stride) * raster.pixel_bytes, start, (end - start + phases - 1) // phases
        # Given a constant pitch, LLVM loads whole vectors and shuffles them, which is four times as fast.
        if storage == _MOSAIC and stride == 2:
            _fill_row(data, _MOSAIC, taps, span, 2, 1, out)
        elif storage == _MOSAIC and stride == 4:
            _fill_row(data, _MOSAIC, taps, span, 4, 1, out)
        elif storage == _MOSAIC and stride == 6:
            _fill_row(data, _MOSAIC, taps, span, 6, 1, out)
        elif storage == _MOSAIC and stride == 3:
            _fill_row(data, _MOSAIC, taps, span, 6, 2, out)
        elif storage == _MOSAIC:
            _fill_row(data, _MOSAIC, taps, span, pitch, phases, out)
        elif storage == _PIXELS:
            _fill_row(data, _PIXELS, taps, span, pitch, 1, out)
        elif storage == _YUV and stride == 4:
            _fill_row(data, _YUV, taps, span, 8, 1, out)
        elif storage == _YUV:
            _fill_row(data, _YUV, taps, span, pitch, phases, out)
        elif storage == _LITTLE_WORDS and pitch == 8 and phases == 1:
            _fill_row(data, _LITTLE_WORDS, taps, span, 8, 1, out)
        else:
            _fill_row(data, storage, taps, span, pitch, phases, out)
    for begin, stop in ((0, first), (end, count)):
        for column in range(begin, stop):
            out[0, column], out[1, column], out[2, column] = sample_at(
                raster, x0 + column * stride + raster.origin, y + raster.origin
            )


@inlined
def _fill_row(
    data: Bytes, storage: int, taps: tuple[int, ...], span: tuple[int, int, int], pitch: int, skip: int, out: Floats
) -> None:
    """`span` is the first byte, its column, and the number of samples, `pitch` bytes and `skip` columns apart."""
    at, start, count = span
    for i in range(count):
        column = unsigned(start + i * skip)
        out[0, column], out[1, column], out[2, column] = _colour(data, storage, at + i * pitch, taps)


@kernel
def interpolate(raster: Raster, stride: int) -> Floats:
    """(3, rows, columns): red, green and blue of every `stride`-th sample."""
    rows, columns = -(-raster.height // stride), -(-raster.width // stride)
    planes, line = np.empty((3, rows, columns), np.float32), np.empty((3, columns), np.float32)
    for row in range(rows):
        sample_row(raster, variable(0), row * stride, stride, line)
        for channel, column in np.ndindex(3, columns):
            planes[channel, row, column] = line[channel, column]
    return planes
