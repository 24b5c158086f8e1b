"""A picture as a camera of each encoding would deliver it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from robocal_ros.arrays import Floats
from robocal_ros.imaging.frame import ENCODINGS, Frame

# ITU-R BT.601 with the limited range of video, as cameras use it.
_YUV_FROM_RGB = np.array([[0.257, 0.504, 0.098], [-0.148, -0.291, 0.439], [0.439, -0.368, -0.071]], np.float32)


def encode(rgb: Floats, encoding: str) -> NDArray[Any]:
    """The pixels for `Frame.from_array`, from (height, width, 3) RGB on a scale of 0 to 255."""
    family, order, _, depth = ENCODINGS[encoding]
    rgb = rgb.clip(0, 255)
    pixels: Floats
    if family == "bayer":
        pixels = np.empty(rgb.shape[:2], np.float32)
        for cell, channel in enumerate(order):
            pixels[cell // 2 :: 2, cell % 2 :: 2] = rgb[cell // 2 :: 2, cell % 2 :: 2, "rgb".index(channel)]
    elif family == "yuv":
        pairs = _yuv(rgb).reshape(len(rgb), -1, 2, 3)
        luma = iter(np.moveaxis(pairs[..., 0], 2, 0))
        parts = [next(luma) if channel == "y" else pairs[..., "yuv".index(channel)].mean(axis=2) for channel in order]
        pixels = np.stack(parts, axis=2).reshape(len(rgb), -1, 2)
    elif family == "planar":
        yuv = _yuv(rgb)
        cells = yuv.reshape(len(rgb) // 2, 2, -1, 2, 3).mean(axis=(1, 3))
        chroma = cells[..., ["yuv".index(channel) for channel in order]]
        pixels = np.vstack([yuv[..., 0], chroma.reshape(len(cells), -1)])
    elif family == "colour":
        pixels = np.dstack([np.full_like(rgb[..., 0], 255) if c == "a" else rgb[..., "rgb".index(c)] for c in order])
    else:
        pixels = rgb.mean(axis=2)
    return np.rint(pixels * (1 if depth == 1 else 257)).astype(f"u{depth}")


def encode_part(rgb: Floats, encoding: str) -> NDArray[Any]:
    """As `encode`, for a part of a picture that starts at even coordinates. `assemble` takes the joined parts.

    The parts of a planar frame are not rectangles of its pixels, so they stay RGB until then.
    """
    return encode(rgb, "rgb8" if ENCODINGS[encoding].family == "planar" else encoding)


def assemble(parts: NDArray[Any], encoding: str) -> Frame:
    return Frame.from_array(encode(parts, encoding) if ENCODINGS[encoding].family == "planar" else parts, encoding)


def _yuv(rgb: Floats) -> Floats:
    return rgb @ _YUV_FROM_RGB.T + np.array([16, 128, 128], np.float32)
