from array import array
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from robocal_ros.errors import ImageError
from robocal_ros.imaging.decode import decompress, from_message, to_bgr, to_grey
from robocal_ros.imaging.frame import Frame
from robocal_ros.stereo.segmenter import MarkerSegmenter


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
        (400, 11, 40, "nv12", "even width and height"),
        (599, 10, 40, "nv21", "599 bytes, shorter than the 600"),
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


def raw(data, width, height, step, encoding):
    return SimpleNamespace(data=data, width=width, height=height, step=step, encoding=encoding, is_bigendian=0)


def compressed(label, pixels):
    suffix = next(f".{codec}" for codec in ("jpeg", "png", "tiff") if codec in label)
    return SimpleNamespace(format=label, data=cv2.imencode(suffix, pixels)[1])


@pytest.mark.parametrize(
    ("encoding", "channels", "dtype", "plain", "with_bayer"),
    [
        ("8UC1", 1, np.uint8, "mono8", "bayer_gbrg8"),
        ("16UC1", 1, np.uint16, "mono16", "bayer_gbrg16"),
        ("8UC3", 3, np.uint8, "bgr8", "bgr8"),
        ("8UC4", 4, np.uint8, "bgra8", "bgra8"),
        ("16UC3", 3, np.uint16, "bgr16", "bgr16"),
    ],
)
def test_opencv_types_are_grey_or_bgr(encoding, channels, dtype, plain, with_bayer):
    pixels = np.random.default_rng(0).integers(0, 256, (10, 12, channels), dtype).squeeze()
    message = raw(pixels.tobytes(), 12, 10, pixels.strides[0], encoding)
    for source in (message, compressed(f"{encoding}; png compressed ", pixels)):
        assert np.array_equal(from_message(source).pixels, pixels)
        assert (from_message(source).encoding, from_message(source, "gbrg").encoding) == (plain, with_bayer)


@pytest.mark.parametrize(("encoding", "chroma"), [("nv12", (90, 240)), ("nv21", (240, 90))])
@pytest.mark.parametrize(("row_bytes", "step"), [(12, 12), (32, 32), (18, 18), (12, 18)])
def test_a_planar_frame_has_its_chroma_below_its_luma(encoding, chroma, row_bytes, step):
    """The picture is red above and grey below. The last step counts the chroma in, as if it lay in the same row."""
    rows = np.full((15, row_bytes), 128, np.uint8)
    rows[:4, :12] = 81
    rows[10:12, :12] = np.tile(chroma, 6)
    frame = from_message(raw(rows.tobytes(), 12, 10, step, encoding)).copy()
    assert to_grey(frame).shape == (10, 12)
    assert np.abs(to_bgr(frame)[:4] - np.array([0, 0, 255])).max() <= 2
    assert (to_bgr(frame)[4:] == 130).all()


@pytest.mark.parametrize(
    ("label", "dtype", "encoding"),
    [
        ("bayer_grbg8; png compressed ", np.uint8, "bayer_grbg8"),
        ("bayer_grbg8; png compressed bayer_grbg8", np.uint8, "bayer_grbg8"),
        ("bayer_grbg16; png compressed ", np.uint16, "bayer_grbg16"),
        ("bayer_grbg16; tiff compressed ", np.uint16, "bayer_grbg16"),
        ("bayer_grbg8; jpeg compressed ", np.uint8, "bayer_grbg8"),
        ("bayer_grbg8; jpeg compressed bayer_grbg8", np.uint8, "bayer_grbg8"),
        ("mono8; jpeg compressed mono8", np.uint8, "bayer_rggb8"),
        ("jpeg", np.uint8, "bayer_rggb8"),
    ],
)
def test_a_compressed_mosaic_stays_a_mosaic(label, dtype, encoding):
    mosaic = np.random.default_rng(0).integers(0, 256, (16, 16), dtype)
    frame = from_message(compressed(label, mosaic), "rggb")
    assert frame.encoding == encoding
    assert np.abs(frame.pixels.astype(int) - mosaic).max() <= (10 if "jpeg" in label else 0)


@pytest.mark.parametrize("bayer", [None, "rggb"])
@pytest.mark.parametrize("original", ["bayer_rggb8", "bayer_gbrg16"])
def test_a_mosaic_that_jpeg_transport_made_grey_serves_only_where_grey_does(original, bayer):
    grey = cv2.circle(np.full((120, 160), 20, np.uint8), (70, 50), 4, 250, cv2.FILLED)
    frame = from_message(compressed(f"{original}; jpeg compressed mono8", grey), bayer)
    assert np.abs(to_grey(frame).astype(int) - grey).max() <= 10
    (led,) = MarkerSegmenter("leds").segment(frame)
    assert (led["u"], led["v"]) == pytest.approx((70, 50), abs=0.1)
    with pytest.raises(ImageError, match=r"turned its Bayer mosaic into grey.*png.*jpeg_compress_bayer"):
        MarkerSegmenter("markers").segment(frame.copy())


@pytest.mark.parametrize(
    ("label", "stored"),
    [
        ("rgb8; jpeg compressed bgr8", (20, 90, 200)),
        ("rgb8; png compressed bgr8", (20, 90, 200)),
        ("bayer_rggb8; jpeg compressed bgr8", (20, 90, 200)),
        ("bgr8; tiff compressed ", (20, 90, 200)),
        ("rgb8; tiff compressed ", (200, 90, 20)),
    ],
)
def test_compressed_colours_keep_their_order(label, stored):
    frame = from_message(compressed(label, np.full((16, 16, 3), stored, np.uint8)))
    assert np.abs(to_bgr(frame) - np.array([20, 90, 200])).max() <= 2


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
