import cv2
import numpy as np
import pytest

from robocal_ros.field_lines.points import CARPET_SIDES, IMBALANCE, WIDTH, find_line_points
from robocal_ros.field_lines.view import link_strokes
from robocal_ros.imaging.carpet import CARPET_LIMIT, carpet_distance, learn_carpet

GREEN = np.array([50, 120, 40])


def stripe(angle, width, colour=(230, 230, 230)):
    """A carpet with one line, and the line's normal; it passes through (160.3, 120.2)."""
    v, u = np.mgrid[:240, :320]
    normal = np.array([np.cos(angle), np.sin(angle)])
    paint = np.clip(width / 2 - np.abs((u - 160.3) * normal[0] + (v - 120.2) * normal[1]) + 0.5, 0, 1)[..., None]
    image = cv2.GaussianBlur(GREEN + paint * (colour - GREEN), (0, 0), 0.7)
    return (image + np.random.default_rng(0).normal(0, 2, image.shape)).clip(0, 255).astype(np.uint8), normal


@pytest.mark.parametrize("width", [1, 4, 10])
@pytest.mark.parametrize("angle", [0.05, 0.8, 1.5, 2.5])
def test_points_lie_on_the_centre_of_a_line(angle, width):
    bgr, normal = stripe(angle, width)
    points = find_line_points(bgr, learn_carpet(bgr), 2)
    assert len(points) > 100
    assert np.percentile(np.abs((points[:, :2] - [160.3, 120.2]) @ normal), 95) < 0.15
    assert np.median(np.abs(points[:, 2:4] @ normal)) > 0.995
    assert np.median(points[:, WIDTH]) == pytest.approx(max(width, 2.8), abs=0.6)
    assert np.median(points[:, CARPET_SIDES]) == 2
    assert np.median(points[:, IMBALANCE]) < 0.1


@pytest.mark.parametrize("colour", [(10, 10, 10), (0, 150, 255), tuple(GREEN)])
def test_dark_and_coloured_stripes_and_noise_are_not_lines(colour):
    bgr, _ = stripe(0.3, 6, colour)
    assert len(find_line_points(bgr, learn_carpet(bgr), 1)) < 10


def test_crossing_lines_are_different_strokes():
    bgr = np.maximum(stripe(0.1, 3)[0], stripe(1.6, 3)[0])
    points = find_line_points(bgr, learn_carpet(bgr), 1)
    strokes = link_strokes(points, 1)
    assert 2 <= np.sum(np.bincount(strokes) > 80) <= 4
    assert not set(strokes[points[:, 2] > 0.9]) & set(strokes[np.abs(points[:, 3]) > 0.9])


def test_the_carpet_is_not_the_black_body_or_the_wall():
    bgr = cv2.circle(np.full((480, 640, 3), 200, np.uint8), (320, 240), 200, GREEN.tolist(), cv2.FILLED)
    carpet = learn_carpet(cv2.circle(bgr, (320, 240), 90, (15, 15, 15), cv2.FILLED))
    assert carpet.mask.sum() * carpet.scale**2 == pytest.approx(np.pi * (200**2 - 90**2), rel=0.05)
    assert (
        carpet_distance(carpet.colour, *(0.85 * GREEN))
        < CARPET_LIMIT
        < carpet_distance(carpet.colour, 90.0, 90.0, 90.0)
    )
