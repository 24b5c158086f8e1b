"""A camera frame as it arrived: bytes, viewed without a copy, and the ROS name of their encoding."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from robocal_ros.arrays import Bytes
from robocal_ros.errors import ImageError

BayerPattern = Literal["rggb", "bggr", "gbrg", "grbg"]

MIN_SIDE = 8
MAX_SIDE = 8192


class Encoding(NamedTuple):
    family: Literal["bayer", "colour", "yuv", "mono"]
    order: str
    """The channels of one Bayer cell, pixel or pixel pair, as they lie in memory."""
    channels: int
    depth: int
    """Bytes per channel."""


ENCODINGS: dict[str, Encoding] = {
    **{f"bayer_{cell}{8 * d}": Encoding("bayer", cell, 1, d) for cell in get_args(BayerPattern) for d in (1, 2)},
    **{f"{o}{8 * d}": Encoding("colour", o, len(o), d) for o in ("rgb", "bgr", "rgba", "bgra") for d in (1, 2)},
    **dict.fromkeys(("yuv422", "uyvy"), Encoding("yuv", "uyvy", 2, 1)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), Encoding("yuv", "yuyv", 2, 1)),
    **{f"mono{8 * d}": Encoding("mono", "y", 1, d) for d in (1, 2)},
}


@dataclass(frozen=True)
class Frame:
    """Made by `view` or `from_array`, which check that the bytes hold what the rest says."""

    data: Bytes
    """Flat and read-only."""
    width: int
    height: int
    step: int
    """Bytes from one row to the next."""
    encoding: str
    big_endian: bool = False

    @classmethod
    def view(cls, buffer: Any, width: int, height: int, step: int, encoding: str, big_endian: bool = False) -> "Frame":
        """View a buffer as the fields of a sensor_msgs/Image describe it."""
        if encoding not in ENCODINGS:
            raise ImageError(
                f"unknown image encoding {encoding!r:.40}; set the camera to one of {', '.join(ENCODINGS)}"
            )
        if not (MIN_SIDE <= width <= MAX_SIDE and MIN_SIDE <= height <= MAX_SIDE):
            raise ImageError(f"the image is {width}x{height}; each side must be {MIN_SIDE} to {MAX_SIDE} pixels")
        family, _, channels, depth = ENCODINGS[encoding]
        if family == "yuv" and width % 2:
            raise ImageError(f"a {encoding} image needs an even width, not {width}; check the camera driver")
        if step < width * channels * depth:
            raise ImageError(
                f"the image's step of {step} bytes is too short for {width} {encoding} pixels; check the camera driver"
            )
        data = np.frombuffer(buffer, np.uint8)
        if data.size < step * height:
            raise ImageError(
                f"the image buffer holds {data.size} bytes, shorter than the {step * height} that its header says; "
                "check the camera driver"
            )
        data.flags.writeable = False
        return cls(data, width, height, step, encoding, big_endian)

    @classmethod
    def from_array(cls, pixels: NDArray[Any], encoding: str) -> "Frame":
        """Wrap a (height, width) or (height, width, channels) array of unsigned integers."""
        pixels = np.ascontiguousarray(pixels)
        known = ENCODINGS.get(encoding)
        channels = pixels.shape[2] if pixels.ndim == 3 else pixels.ndim - 1
        if known and (channels, pixels.itemsize, pixels.dtype.kind) != (known.channels, known.depth, "u"):
            raise ImageError(f"a {pixels.dtype} array of shape {pixels.shape} is not a {encoding} image")
        height, width = pixels.shape[:2]
        return cls.view(pixels, width, height, width * channels * pixels.itemsize, encoding, pixels.dtype.str == ">u2")

    def copy(self) -> "Frame":
        return Frame.view(self.data.copy(), self.width, self.height, self.step, self.encoding, self.big_endian)

    @property
    def pixels(self) -> NDArray[Any]:
        """The same memory as (height, width) or (height, width, channels)."""
        _, _, channels, depth = ENCODINGS[self.encoding]
        dtype = f"{'>' if self.big_endian else '<'}u{depth}"
        shape, strides = (self.height, self.width, channels), (self.step, channels * depth, depth)
        pixels: NDArray[Any] = np.ndarray(shape, dtype, self.data, strides=strides)
        return pixels[..., 0] if channels == 1 else pixels
