"""RGB values from a frame of any encoding, at just the places that are asked for.

A mosaic is read by Ußfeller's Bayer interpolation (section 2.1), which gives the colour at the vertex shared by four
elements. Green is the mean of the two green ones. Red and blue are three parts the element at the vertex and one part
the next of that colour on the far side of the vertex. So each channel is read from two places in memory,
its taps. The other encodings are described by the same six taps.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Floats, Ints
from robocal_ros.imaging.colours import Rgb
from robocal_ros.imaging.frame import ENCODINGS, Frame
from robocal_ros.kernels import (
    float32,
    inline_kernel,
    int32,
    kernel,
    leaf_kernel,
    non_literal,
    template_kernel,
    unsigned,
)

_MOSAIC, _PIXELS, _YUV, _PLANAR, _LITTLE_WORDS, _BIG_WORDS = range(6)
"""How a frame is stored. The first four have one byte a channel."""

_REACH = 1  # Columns before or after a sample in which its taps, or those of its neighbour, may lie.
_MOSAIC_REACH = 2  # Columns or rows after a sample in which a mosaic's taps may lie.
PATCH = 32  # Samples along each side of the largest patch. A row of it fills a whole number of vector registers.


class Raster(NamedTuple):
    """A frame in the form that kernels read. Sample (x, y) lies at pixel (x + origin, y + origin)."""

    data: Bytes
    taps: Ints
    """(4, 6): for even and odd y and x, the byte offsets of the two taps of each channel."""
    storage: int
    width: int
    height: int
    step: int
    pixel_bytes: int
    origin: float

    @property
    def has_16_bits(self) -> bool:
        return self.storage >= _LITTLE_WORDS


def raster_of(frame: Frame) -> Raster:
    family, _, channels, depth = ENCODINGS[frame.encoding]
    storage = {"bayer": _MOSAIC, "yuv": _YUV, "planar": _PLANAR}.get(family, _PIXELS)
    if depth == 2:
        storage = _BIG_WORDS if frame.big_endian else _LITTLE_WORDS
    taps = _taps(frame.encoding, frame.step)
    origin = 0.5 if family == "bayer" else 0.0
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
        elif family == "planar":
            taps.append([0, 0, *(order.index(channel) - x for channel in "uuvv")])
        else:
            taps.append([max(order.find(channel), 0) * depth for channel in "rrggbb"])
    return np.array(taps, np.int64)


@inline_kernel
def _element(data: Bytes, storage: int, at: int) -> int:
    first = int32(data[unsigned(at)])
    if storage < _LITTLE_WORDS:
        return first
    second = int32(data[unsigned(at + 1)])
    return int32(first + 256 * second if storage == _LITTLE_WORDS else 256 * first + second)


@inline_kernel
def _channel(data: Bytes, storage: int, near: int, far: int, is_second: bool) -> float:
    """One channel from the elements at its two taps, on a scale of 0 to 255 whatever the depth."""
    if storage == _PIXELS:
        return float32(_element(data, storage, near))
    share = int32(2 if is_second else 3)
    quarters = int32(share * _element(data, storage, near) + (4 - share) * _element(data, storage, far))
    return float32(quarters) * float32(0.25 if storage < _LITTLE_WORDS else 0.25 / 257)


@inline_kernel
def _chroma_offset(raster: Raster, storage: int, y: int) -> int:
    """Bytes from row `y` to the row that holds its second and third channels."""
    return (raster.height + (y >> 1) - y) * raster.step if storage == _PLANAR else 0


@inline_kernel
def _is_yuv(storage: int) -> bool:
    return _YUV <= storage <= _PLANAR


@inline_kernel
def _from_yuv(y: float, u: float, v: float) -> Rgb:
    """BT.601 with limited range, as in OpenCV."""
    f = float32
    y, u, v = f(1.164) * (y - f(16) if y > f(16) else f(0)), u - f(128), v - f(128)
    return (
        _clip(y + f(1.596) * v),
        _clip(y - f(0.391) * u - f(0.813) * v),
        _clip(y + f(2.018) * u),
    )


@inline_kernel
def _clip(value: float) -> float:
    return float32(0) if value < float32(0) else float32(255) if value > float32(255) else value


@inline_kernel
def _inside(index: int, size: int, origin: float) -> int:
    """The nearest sample whose own taps are all in the frame. Only a mosaic's can lie outside it."""
    return min(max(index, _REACH), size - 1 - _MOSAIC_REACH) if origin else min(max(index, 0), size - 1)


@inline_kernel
def _sample(raster: Raster, x: int, y: int) -> Rgb:
    x, y = _inside(x, raster.width, raster.origin), _inside(y, raster.height, raster.origin)
    data, storage, taps = raster.data, raster.storage, raster.taps
    at = y * raster.step + x * raster.pixel_bytes
    parity = 2 * (y & 1) + (x & 1)
    a = _channel(data, storage, at + taps[parity, 0], at + taps[parity, 1], False)
    at += _chroma_offset(raster, storage, y)
    b = _channel(data, storage, at + taps[parity, 2], at + taps[parity, 3], True)
    c = _channel(data, storage, at + taps[parity, 4], at + taps[parity, 5], False)
    return _from_yuv(a, b, c) if _is_yuv(storage) else (a, b, c)


@inline_kernel
def sample_at(raster: Raster, pixel: complex) -> Rgb:
    """The sample nearest to a pixel, given as u + iv. Each channel is from 0 to 255."""
    return _sample(raster, int(pixel.real + 0.5 - raster.origin), int(pixel.imag + 0.5 - raster.origin))


@inline_kernel
def distance_to_edge(raster: Raster, pixel: complex) -> float:
    """Pixels to the nearest edge of the frame; negative outside it."""
    return min(pixel.real, pixel.imag, raster.width - pixel.real, raster.height - pixel.imag)


@kernel
def sample_points(raster: Raster, pixels: Complexes) -> Floats:
    """(n, 3): the samples nearest to (n,) pixels."""
    colours = np.empty((len(pixels), 3))
    for i in range(len(pixels)):
        colours[i, 0], colours[i, 1], colours[i, 2] = sample_at(raster, pixels[i])
    return colours


@leaf_kernel
def sample_patch(raster: Raster, x0: int, y0: int, stride: int, size: int, out: Floats) -> None:
    """Fill `size` rows and columns of `out`, (PATCH, 3, PATCH), with every `stride`-th sample from (x0, y0) on.

    Beyond the frame, its edge is repeated.
    """
    storage = raster.storage
    pitch = stride * raster.pixel_bytes if x0 > 0 and x0 + (PATCH + 1) * stride < raster.width - 2 else 0
    for row in range(size):
        y = _inside(y0 + row * stride, raster.height, raster.origin)
        if storage == _MOSAIC and pitch == 1:
            _fill(raster, _MOSAIC, 1, True, x0, y, 0, PATCH, out[row])
        elif storage == _MOSAIC and pitch == 2:
            _fill(raster, _MOSAIC, 2, False, x0, y, 0, PATCH, out[row])
        elif storage == _YUV and pitch == 2:
            _fill(raster, _YUV, 2, True, x0, y, 0, size, out[row])
        elif storage == _PLANAR and pitch == 1:
            _fill(raster, _PLANAR, 1, True, x0, y, 0, size, out[row])
        elif storage == _PIXELS and pitch:
            _fill(raster, _PIXELS, pitch, False, x0, y, 0, size, out[row])
        else:
            _fill_singly(raster, x0, y, stride, non_literal(0), size, out[row])


@leaf_kernel
def sample_row(raster: Raster, x0: int, y: int, stride: int, out: Floats) -> None:
    """Fill `out`, (3, n), with every `stride`-th sample of row `y` from `x0` on. All of them are in the frame."""
    storage = raster.storage
    pitch = stride * raster.pixel_bytes
    y = _inside(y, raster.height, raster.origin)
    last_column = raster.width - 1 - (_MOSAIC_REACH if raster.origin else _REACH)
    first = int(x0 < _REACH)
    end = max(min((last_column - x0) // stride + 1, out.shape[1]), first)
    # The branches differ only in the constants for which `_fill` is compiled.
    if storage == _MOSAIC and pitch == 1:
        _fill(raster, _MOSAIC, 1, True, x0, y, first, end, out)
    elif storage == _MOSAIC and pitch == 2:
        _fill(raster, _MOSAIC, 2, False, x0, y, first, end, out)
    elif storage == _MOSAIC and pitch == 3:
        _fill(raster, _MOSAIC, 3, True, x0, y, first, end, out)
    elif storage == _MOSAIC and pitch == 4:
        _fill(raster, _MOSAIC, 4, False, x0, y, first, end, out)
    elif storage == _MOSAIC and pitch == 6:
        _fill(raster, _MOSAIC, 6, False, x0, y, first, end, out)
    elif storage == _MOSAIC and stride % 2 == 0:
        _fill(raster, _MOSAIC, pitch, False, x0, y, first, end, out)
    elif storage == _PIXELS:
        _fill(raster, _PIXELS, pitch, False, x0, y, first, end, out)
    elif storage == _YUV and pitch == 4:
        _fill(raster, _YUV, 4, False, x0, y, first, end, out)
    elif storage == _YUV and pitch == 6:
        _fill(raster, _YUV, 6, True, x0, y, first, end, out)
    elif storage == _YUV and pitch == 8:
        _fill(raster, _YUV, 8, False, x0, y, first, end, out)
    elif storage == _PLANAR and pitch == 3:
        _fill(raster, _PLANAR, 3, True, x0, y, first, end, out)
    elif storage == _PLANAR and pitch == 2:
        _fill(raster, _PLANAR, 2, False, x0, y, first, end, out)
    elif storage == _PLANAR and pitch == 4:
        _fill(raster, _PLANAR, 4, False, x0, y, first, end, out)
    elif storage == _LITTLE_WORDS and stride == 3 and pitch == 6:
        _fill(raster, _LITTLE_WORDS, 6, True, x0, y, first, end, out)
    elif storage == _LITTLE_WORDS and stride == 4 and pitch == 8:
        _fill(raster, _LITTLE_WORDS, 8, False, x0, y, first, end, out)
    else:
        end = first
    _fill_singly(raster, x0, y, stride, non_literal(0), first, out)
    _fill_singly(raster, x0, y, stride, end, out.shape[1], out)


@template_kernel
def _fill(
    raster: Raster, storage: int, pitch: int, alternates: bool, x0: int, y: int, first: int, end: int, out: Floats
) -> None:
    """Columns `first` to `end` of `out` from samples `pitch` bytes apart, whose parity `alternates` or does not.

    Callers pass constants for the common cases. LLVM then loads whole vectors and shuffles them, which is four to
    eight times as fast as single samples, even when it works out both parities and picks one. The taps of the
    wrong parity are read too, so no sample may be nearer to an end of its row than its taps can reach.
    """
    data, taps = raster.data, raster.taps
    start = y * raster.step + x0 * raster.pixel_bytes
    even = 2 * (y & 1) + (x0 & 1)
    for channel in range(3):
        at = start + _chroma_offset(raster, storage, y) if channel else start
        a, b = at + taps[even, 2 * channel], at + taps[even, 2 * channel + 1]
        c, d = at + taps[even ^ 1, 2 * channel], at + taps[even ^ 1, 2 * channel + 1]
        for i in range(first, end):
            value = _channel(data, storage, a + i * pitch, b + i * pitch, channel == 1)
            other = _channel(data, storage, c + i * pitch, d + i * pitch, channel == 1) if alternates else value
            out[channel, unsigned(i)] = other if i & 1 else value
    for i in range(first, end if _is_yuv(storage) else 0):
        j = unsigned(i)
        out[0, j], out[1, j], out[2, j] = _from_yuv(out[0, j], out[1, j], out[2, j])


@leaf_kernel
def _fill_singly(raster: Raster, x0: int, y: int, stride: int, first: int, end: int, out: Floats) -> None:
    for i in range(first, end):
        out[0, i], out[1, i], out[2, i] = _sample(raster, x0 + i * stride, y)


@kernel
def interpolate(raster: Raster, stride: int) -> Floats:
    """(3, rows, columns): red, green and blue of every `stride`-th sample."""
    rows, columns = -(-raster.height // stride), -(-raster.width // stride)
    planes = np.empty((3, rows, columns), np.float32)
    line = np.empty((3, columns), np.float32)
    for row in range(rows):
        sample_row(raster, non_literal(0), row * stride, stride, line)
        for channel, column in np.ndindex(3, columns):
            planes[channel, row, column] = line[channel, column]
    return planes
