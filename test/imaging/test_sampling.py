import numpy as np
import pytest

from robocal_ros.imaging.decode import to_bgr
from robocal_ros.imaging.frame import ENCODINGS, Frame
from robocal_ros.imaging.sampling import PATCH, interpolate, raster_of, sample_patch, sample_points
from robocal_ros.sim.sensor import encode

MOSAICS = [name for name, encoding in ENCODINGS.items() if encoding.family == "bayer"]


def random_frame(encoding, width=214, height=70):
    return Frame.from_array(encode(np.random.default_rng(1).uniform(0, 255, (height, width, 3)), encoding), encoding)


def plain_interpolation(frame):
    """Section 2.1 of the paper, vertex by vertex. The edge repeats the nearest whole cell."""
    order, mosaic = ENCODINGS[frame.encoding].order, frame.pixels / (1 if frame.encoding.endswith("8") else 257)
    rgb = np.zeros((3, frame.height - 3, frame.width - 3))
    for y in range(1, frame.height - 2):
        for x in range(1, frame.width - 2):
            for row, column in ((y, x), (y, x + 1), (y + 1, x), (y + 1, x + 1)):
                channel = order[row % 2 * 2 + column % 2]
                recessive = mosaic[row + (2 if row == y else -2), column + (2 if column == x else -2)]
                value = mosaic[row, column] / 2 if channel == "g" else (3 * mosaic[row, column] + recessive) / 4
                rgb["rgb".index(channel), y - 1, x - 1] += value
    return np.pad(rgb, ((0, 0), (1, 2), (1, 2)), "edge")


def expected_planes(frame):
    return plain_interpolation(frame) if frame.encoding in MOSAICS else to_bgr(frame)[..., ::-1].transpose(2, 0, 1)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_way_of_sampling_agrees_with_the_plain_one(encoding):
    frame = random_frame(encoding)
    raster, expected = raster_of(frame), expected_planes(frame)
    tolerance = 1e-3 if encoding in MOSAICS else 1.1  # OpenCV rounds
    for stride in range(1, 10):
        assert np.abs(interpolate(raster, stride) - expected[:, ::stride, ::stride]).max() < tolerance
    patch = np.zeros((PATCH, 3, PATCH), np.float32)
    for x0, y0, stride in ((5, 4, 1), (6, 7, 1), (9, 2, 2), (8, 3, 3), (-7, -5, 1), (200, 60, 2)):
        sample_patch(raster, x0, y0, stride, 20, patch)
        rows, columns = (y0 + stride * np.arange(20)).clip(0, 69), (x0 + stride * np.arange(20)).clip(0, 213)
        assert np.abs(patch[:20, :, :20].transpose(1, 0, 2) - expected[:, rows][:, :, columns]).max() < tolerance
    pixels = np.array([10 + 20j, 11 + 21j, -50 - 50j]) + (1 + 1j) * raster.origin
    assert np.abs(sample_points(raster, pixels).T - expected[:, [20, 21, 0], [10, 11, 0]]).max() < tolerance


@pytest.mark.parametrize("encoding", MOSAICS)
def test_all_channels_of_a_mosaic_belong_to_the_same_vertex(encoding):
    y, x = np.mgrid[:20, :20]
    ramp = np.dstack([4.0 * x + 6 * y] * 3)
    planes = interpolate(raster_of(Frame.from_array(encode(ramp, encoding), encoding)), 1)
    assert np.allclose(planes[:, 1:-2, 1:-2], (4 * (x + 0.5) + 6 * (y + 0.5))[1:-2, 1:-2], atol=1e-3)


def test_row_padding_and_byte_order_change_nothing():
    plain = random_frame("bayer_gbrg16")
    padded = np.pad(plain.pixels // 3, ((0, 0), (0, 5)), constant_values=9999).astype(">u2")
    frame = Frame.view(padded.tobytes(), plain.width, plain.height, padded.strides[0], plain.encoding, big_endian=True)
    expected = interpolate(raster_of(Frame.from_array(plain.pixels // 3, plain.encoding)), 1)
    assert np.allclose(interpolate(raster_of(frame), 1), expected, atol=1e-3)
