from array import array
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from robocal_ros.errors import ImageError
from robocal_ros.imaging.decode import decompress, from_message, to_bgr
from robocal_ros.imaging.frame import Frame


def test_a_message_buffer_is_viewed_and_not_copied():
    buffer = array("B", bytes(40 * 10))
    frame = Frame.view(buffer, 12, 10, 40, "rgb8")
    buffer[40 + 3] = 7
    assert frame.pixels[1, 1, 0] == 7
    assert not frame.pixels.flags.writeable


@pytest.mark.parametrize(
    ("size", "width", "step", "encoding", "cause"),
    [
        (400, 10, 40, "32FC1", "unknown image encoding '32FC1'"),
        (399, 10, 40, "rgb8", "399 bytes, shorter than the 400"),
        (400, 20, 40, "rgb8", "step of 40 bytes is too short"),
        (400, 11, 40, "yuv422", "even width"),
        (400, 0, 40, "rgb8", "each side must be"),
        (400, 10**6, 3 * 10**6, "rgb8", "each side must be"),
    ],
)
def test_a_bad_header_is_refused_by_its_cause(size, width, step, encoding, cause):
    with pytest.raises(ImageError, match=cause):
        Frame.view(bytes(size), width, 10, step, encoding)


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_a_picture_can_be_scaled_by_the_bits_in_use(bits):
    levels = np.random.default_rng(0).integers(0, 256, (16, 16, 3))
    frame = Frame.from_array((levels * (2**bits - 1) / 255).astype(np.uint16), "bgr16")
    assert np.array_equal(to_bgr(frame, used_bits_only=True), levels)


def test_a_compressed_mosaic_stays_a_mosaic():
    mosaic = np.random.default_rng(0).integers(0, 256, (16, 16), np.uint8)
    message = SimpleNamespace(format="bayer_grbg8; png compressed bayer_grbg8", data=cv2.imencode(".png", mosaic)[1])
    frame = from_message(message)
    assert frame.encoding == "bayer_grbg8"
    assert np.array_equal(frame.pixels, mosaic)


def test_bayer_applies_to_grey_pictures_however_saved_but_not_to_colour():
    colour = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    assert decompress(cv2.imencode(".png", colour)[1], "rggb").encoding == "bgr8"
    assert decompress(cv2.imencode(".png", colour[..., [0, 0, 0]])[1], "rggb").encoding == "bayer_rggb8"


def test_half_a_png_is_refused_with_nothing_else_printed(capfd):
    with pytest.raises(ImageError, match="cut short"):
        decompress(cv2.imencode(".png", np.eye(64, dtype=np.uint8))[1][:-30])
    assert not capfd.readouterr().err


@pytest.mark.parametrize("content", [b"", b"not a picture"])
def test_what_is_no_picture_is_refused(content):
    with pytest.raises(ImageError, match="cannot be decoded"):
        decompress(content)
