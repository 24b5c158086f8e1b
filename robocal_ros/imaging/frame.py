"""A camera frame as it arrived: bytes, viewed without a copy, and the ROS name of their encoding."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from robocal_ros.arrays import Bytes
from robocal_ros.errors import ImageError

BayerPattern = Literal["rggb", "bggr", "gbrg", "grbg"]

MIN_SIDE = 8  # Pixels. The kernels read a few pixels around each sample, and need room for that.
MAX_SIDE = 8192  # Pixels. It bounds the memory that one frame can claim.
SIZE_RULE = f"each side must be {MIN_SIDE} to {MAX_SIDE} pixels"


class Encoding(NamedTuple):
    family: Literal["bayer", "colour", "yuv", "planar", "mono"]
    order: str
    """The channels of one Bayer cell, pixel, pixel pair or chroma pair, as they lie in memory."""
    channels: int
    depth: int
    """Bytes per channel."""

    def rows(self, height: int) -> int:
        """The rows in memory. A planar image has `height` rows of luma, and then half as many of chroma."""
        return height * 3 // 2 if self.family == "planar" else height


ENCODINGS: dict[str, Encoding] = {
    **{f"bayer_{cell}{8 * d}": Encoding("bayer", cell, 1, d) for cell in get_args(BayerPattern) for d in (1, 2)},
    **{f"{o}{8 * d}": Encoding("colour", o, len(o), d) for o in ("rgb", "bgr", "rgba", "bgra") for d in (1, 2)},
    **dict.fromkeys(("yuv422", "uyvy"), Encoding("yuv", "uyvy", 2, 1)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), Encoding("yuv", "yuyv", 2, 1)),
    "nv12": Encoding("planar", "uv", 1, 1),
    "nv21": Encoding("planar", "vu", 1, 1),
    **{f"mono{8 * d}": Encoding("mono", "y", 1, d) for d in (1, 2)},
}
OPENCV_TYPES = {
    f"{bits}UC{channels}": f"{order}{bits}"
    for bits in (8, 16)
    for channels, order in ((1, "mono"), (3, "bgr"), (4, "bgra"))
}
"""cv_bridge names an array by its type if it is told no encoding. The channels are then in OpenCV's order."""


def standard_name(encoding: str) -> str:
    return OPENCV_TYPES.get(encoding, encoding)


@dataclass(frozen=True)
class Frame:
    """Make one with `view` or `from_array`, which check that the bytes fit the size and the encoding."""

    data: Bytes
    """Flat and read-only. It ends with the last row."""
    width: int
    height: int
    step: int
    """Bytes from one row to the next."""
    encoding: str
    """A key of ENCODINGS."""
    big_endian: bool = False
    lost_mosaic: bool = False
    """The camera gave a Bayer mosaic, which was turned into true grey on its way here."""

    @classmethod
    def view(cls, buffer: Any, width: int, height: int, step: int, encoding: str, big_endian: bool = False) -> "Frame":
        """View a buffer as the fields of a sensor_msgs/Image describe it."""
        encoding = standard_name(encoding)
        if encoding not in ENCODINGS:
            names = ", ".join([*ENCODINGS, *OPENCV_TYPES])
            raise ImageError(f"unknown image encoding {encoding!r:.40}; set the camera to one of {names}")
        if not (MIN_SIDE <= width <= MAX_SIDE and MIN_SIDE <= height <= MAX_SIDE):
            raise ImageError(f"the image is {width}x{height}; {SIZE_RULE}")
        family, _, channels, depth = ENCODINGS[encoding]
        if family == "yuv" and width % 2:
            raise ImageError(f"a {encoding} image needs an even width, not {width}; check the camera driver")
        if family == "planar" and (width % 2 or height % 2):
            raise ImageError(
                f"an {encoding} image needs an even width and height, not {width}x{height}; check the camera driver"
            )
        if step < width * channels * depth:
            raise ImageError(
                f"the image's step of {step} bytes is too short for {width} {encoding} pixels; check the camera driver"
            )
        data = np.frombuffer(buffer, np.uint8)
        if family == "planar" and data.size == step * height and 2 * step == 3 * width:
            step = width  # the publisher counts the chroma into the step, to keep the rule that size is step * height
        size = step * ENCODINGS[encoding].rows(height)
        if data.size < size:
            raise ImageError(
                f"the image buffer holds {data.size} bytes, shorter than the {size} that its header says; "
                "check the camera driver"
            )
        data = data[:size]
        data.flags.writeable = False
        return cls(data, width, height, step, encoding, big_endian)

    @classmethod
    def from_array(cls, pixels: NDArray[Any], encoding: str) -> "Frame":
        """Wrap a uint8 or uint16 array of shape (rows, width) or (rows, width, channels)."""
        pixels = np.ascontiguousarray(pixels)
        known = ENCODINGS.get(standard_name(encoding))
        channels = pixels.shape[2] if pixels.ndim == 3 else pixels.ndim - 1
        if known and (channels, pixels.itemsize, pixels.dtype.kind) != (known.channels, known.depth, "u"):
            raise ImageError(f"a {pixels.dtype} array of shape {pixels.shape} is not a {encoding} image")
        height, width = pixels.shape[:2]
        if known and known.family == "planar":
            height -= height // 3
        return cls.view(pixels, width, height, width * channels * pixels.itemsize, encoding, pixels.dtype.str == ">u2")

    def copy(self) -> "Frame":
        return replace(self, data=np.frombuffer(self.data.tobytes(), np.uint8))

    @property
    def pixels(self) -> NDArray[Any]:
        """The same memory as (rows, width) or (rows, width, channels). A planar frame has more rows than `height`."""
        _, _, channels, depth = encoding = ENCODINGS[self.encoding]
        dtype = f"{'>' if self.big_endian else '<'}u{depth}"
        shape, strides = (encoding.rows(self.height), self.width, channels), (self.step, channels * depth, depth)
        pixels: NDArray[Any] = np.ndarray(shape, dtype, self.data, strides=strides)
        return pixels[..., 0] if channels == 1 else pixels


def require_colour(frame: Frame, other_remedy: str = "") -> None:
    """Refuse a grey frame. `other_remedy` is added to the message, if the caller can also work without colour."""
    if ENCODINGS[frame.encoding].family != "mono":
        return
    keep_mosaic = "set the publisher's compressed 'format' to png or its 'jpeg_compress_bayer' to true"
    if frame.lost_mosaic:
        message = f"the image has no colour, because JPEG transport turned its Bayer mosaic into grey; {keep_mosaic}"
    else:
        message = (
            f"the image is {frame.encoding} and has no colour; if it is a raw mosaic, say which (--bayer, the "
            f"player's 'bayer', or a bayer_* encoding from the driver); if JPEG transport made it grey, {keep_mosaic}"
        )
    raise ImageError(f"{message}; or {other_remedy}" if other_remedy else message)


def check_size(size: tuple[int, ...], made_for: tuple[int, int], source: str = "the calibration") -> None:
    """Refuse an image of another size than a calibration was made for. Both are (width, height) in pixels."""
    if size != made_for:
        raise ImageError(
            f"the image is {size[0]}x{size[1]}, but {source} is for {made_for[0]}x{made_for[1]}; "
            "set the camera to that size, or calibrate again"
        )
