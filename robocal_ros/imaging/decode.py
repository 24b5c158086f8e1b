"""Whole-image conversions by OpenCV, with the results that cv_bridge gives."""

import io
import math
import warnings
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from robocal_ros.arrays import Bytes
from robocal_ros.errors import ImageError
from robocal_ros.imaging.frame import ENCODINGS, MAX_SIDE, SIZE_RULE, BayerPattern, Frame, standard_name

# ROS names a Bayer pattern by its first cell, OpenCV by the cell one row and one column in.
_TO_BGR = {
    "rggb": cv2.COLOR_BayerBG2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
    "rgb": cv2.COLOR_RGB2BGR,
    "rgba": cv2.COLOR_RGBA2BGR,
    "bgra": cv2.COLOR_BGRA2BGR,
    "uyvy": cv2.COLOR_YUV2BGR_UYVY,
    "yuyv": cv2.COLOR_YUV2BGR_YUY2,
    "uv": cv2.COLOR_YUV2BGR_NV12,
    "vu": cv2.COLOR_YUV2BGR_NV21,
    "y": cv2.COLOR_GRAY2BGR,
}
_FORMATS = "JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP"
# How a whole JPEG or PNG file ends, by its first two bytes. OpenCV 4.6 decodes half a JPEG without complaint.
_END_MARKS = {b"\xff\xd8": b"\xff\xd9", b"\x89P": b"IEND"}
_UNREADABLE = f"the picture cannot be decoded: it is empty, damaged, or none of {', '.join(_FORMATS)}"

# Pillow warns of large images and odd metadata. `_check_header` decides by itself what to refuse.
warnings.filterwarnings("ignore", module=r"PIL\.")


def opencv_pixels(frame: Frame) -> NDArray[Any]:
    """The frame's `pixels`, copied if OpenCV cannot read them: 16-bit rows with an odd step or another byte order."""
    return np.require(frame.pixels, f"=u{ENCODINGS[frame.encoding].depth}", ["ALIGNED"])


def to_bgr(frame: Frame, used_bits_only: bool = False) -> Bytes:
    """The frame as (height, width, 3) bgr8. A bgr8 frame comes back as a read-only view.

    Many cameras fill only 10 to 14 of 16 bits, which comes out nearly black unless `used_bits_only` is set.
    """
    _, order, _, depth = ENCODINGS[frame.encoding]
    pixels = opencv_pixels(frame)
    bgr = pixels if order == "bgr" else cv2.cvtColor(pixels, _TO_BGR[order])
    if depth == 1:
        return bgr
    bits = max(2 * math.ceil(int(bgr.max()).bit_length() / 2), 10) if used_bits_only else 16
    return cv2.convertScaleAbs(bgr, alpha=255 / (2**bits - 1))


def to_grey(frame: Frame) -> Bytes:
    """The frame as (height, width) mono8."""
    if frame.encoding == "mono8":
        return np.ascontiguousarray(frame.pixels).reshape(frame.height, frame.width)
    return cv2.cvtColor(to_bgr(frame, used_bits_only=True), cv2.COLOR_BGR2GRAY)


def from_opencv(pixels: NDArray[Any], bayer: BayerPattern | None = None) -> Frame:
    """Wrap what OpenCV read from a file. With `bayer`, a grey picture is that mosaic, even if saved as colour."""
    if pixels.dtype not in (np.uint8, np.uint16):
        raise ImageError(f"its pixels are {pixels.dtype}; save it with 8 or 16 bits a channel")
    if bayer and pixels.ndim == 3 and not (pixels[::7, ::7, :3] - pixels[::7, ::7, :1]).any():
        pixels = pixels[..., 0]
    order = ("bgr", "bgra")[pixels.shape[2] > 3] if pixels.ndim == 3 else f"bayer_{bayer}" if bayer else "mono"
    return Frame.from_array(pixels, f"{order}{8 * pixels.itemsize}")


def decompress(buffer: Any, bayer: BayerPattern | None = None) -> Frame:
    """Decode the bytes of a picture file. Pixels stay as the sensor gave them: an EXIF rotation is not applied."""
    content = bytes(buffer)
    _check_header(content)
    try:
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise ImageError(_UNREADABLE)
    return from_opencv(pixels, bayer)


def _check_header(content: bytes) -> None:
    """OpenCV tells a picture's size only after decoding it, which for a small PNG may take gigabytes."""
    from PIL import Image  # Importing takes 20 ms, which users of raw frames are spared.

    stream = io.BytesIO(content)
    try:
        width, height = Image.open(stream, formats=_FORMATS).size
    except Image.DecompressionBombError:
        raise ImageError(f"the image is too large; {SIZE_RULE}") from None
    except Exception:  # each of Pillow's readers raises its own kinds
        raise ImageError(_UNREADABLE) from None
    if max(width, height) > MAX_SIDE:
        raise ImageError(f"the image is {width}x{height}; {SIZE_RULE}")
    if content.rfind(_END_MARKS.get(content[:2], b""), min(stream.tell(), len(content))) < 0:
        raise ImageError("the picture is cut short; copy or record it again")


def from_message(message: Any, bayer: BayerPattern | None = None) -> Frame:
    """The frame in a sensor_msgs Image or CompressedImage, whether from a topic or from a bag."""
    if hasattr(message, "format"):
        return _from_compressed(message.data, message.format, bayer)
    encoding = standard_name(message.encoding).replace("mono", f"bayer_{bayer}") if bayer else message.encoding
    return Frame.view(message.data, message.width, message.height, message.step, encoding, bool(message.is_bigendian))


def _from_compressed(buffer: Any, label: str, bayer: BayerPattern | None) -> Frame:
    """image_transport's label is "<original encoding>; <codec> compressed <stored encoding>".

    It leaves out the stored encoding if it has not converted the image.
    """
    original_name, _, storage = (part.strip() for part in label.partition(";"))
    codec, _, stored_name = (part.strip() for part in storage.partition("compressed"))
    original = ENCODINGS.get(original_name)
    stored = ENCODINGS.get(stored_name, original)
    if original and original.family == "bayer" and stored:
        pattern: Any = stored.order if stored.family == "bayer" else None
        return replace(decompress(buffer, pattern), lost_mosaic=stored.family == "mono")
    frame = decompress(buffer, bayer)
    if codec == "tiff" and stored and stored.order.startswith("rgb"):  # the only codec that is not given BGR
        return replace(frame, encoding=frame.encoding.replace("bgr", "rgb"))
    return frame
