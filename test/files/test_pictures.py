import io
import zlib
from contextlib import suppress
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from robocal_ros.errors import ImageError
from robocal_ros.imaging.decode import decompress, from_message, to_bgr

BGR = np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8)
SUFFIXES = [".png", ".jpg", ".bmp", ".tif", ".ppm", ".webp"]


def encoded(suffix, pixels):
    return cv2.imencode(suffix, pixels)[1].tobytes()


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("bits", [8, 12, 16])
def test_depth_grey_and_alpha_give_the_same_picture(suffix, channels, bits):
    pixels = np.dstack([BGR, np.full((16, 24), 255)])[..., :channels] * ((2**bits - 1) / 255)
    frame = decompress(encoded(suffix, pixels.round().astype(np.uint8 if bits == 8 else np.uint16)))
    np.testing.assert_array_equal(to_bgr(frame, used_bits_only=True), BGR[..., [0, 0, 0]] if channels == 1 else BGR)


def test_a_photo_taken_upright_keeps_the_sensors_rows():
    exif, content = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6  # to be shown turned by a quarter
    Image.fromarray(BGR).save(content, "JPEG", exif=exif)
    assert decompress(content.getvalue()).pixels.shape == BGR.shape


@pytest.mark.parametrize("side", [8193, 12_000, 30_000])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_huge_picture_is_refused_by_its_header(side):
    content = bytearray(encoded(".png", BGR))
    content[16:24] = side.to_bytes(4, "big") * 2
    content[29:33] = zlib.crc32(content[12:29]).to_bytes(4, "big")
    with pytest.raises(ImageError, match="8 to 8192 pixels"):
        from_message(SimpleNamespace(format="png", data=content))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_picture_that_is_cut_is_never_filled_in(suffix):
    content = encoded(suffix, BGR)
    whole = decompress(content).pixels
    for length in range(len(content)):
        with suppress(ImageError):
            np.testing.assert_array_equal(decompress(content[:length]).pixels, whole)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.filterwarnings("ignore")
def test_a_mutated_picture_is_decoded_or_refused(suffix):
    random, refused = np.random.default_rng(0), 0
    for _ in range(200):
        content = np.frombuffer(encoded(suffix, BGR), np.uint8).copy()
        content[random.integers(-150, 150, 3)] = random.integers(256, size=3)  # where headers and indexes lie
        try:
            to_bgr(decompress(content))
        except ImageError:
            refused += 1
    assert refused
