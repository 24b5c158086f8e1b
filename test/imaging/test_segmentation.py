import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

from robocal_ros.imaging.colour_table import CELL, LEVELS, build_table
from robocal_ros.imaging.colours import NOMINAL, Colour, ColourSamples
from robocal_ros.imaging.frame import Frame
from robocal_ros.imaging.gain import GAIN_CELL, gain_shape, learn_gain
from robocal_ros.imaging.runs import Classifier, encode_runs, paint_runs, whole_grid
from robocal_ros.imaging.sampling import raster_of
from robocal_ros.imaging.segments import unite_runs
from robocal_ros.overhead.paper.sectors import classes_in_circle

CELLS = np.indices((LEVELS,) * 3).reshape(3, -1).T * CELL + (CELL - 1) / 2


def raster(rgb):
    return raster_of(Frame.from_array(rgb.astype(np.uint8), "rgb8"))


def runs_of(classes):
    table = build_table(
        ColourSamples(NOMINAL.astype(float), np.arange(len(Colour), dtype=np.uint8)), "minimum_distance"
    )
    image = raster(NOMINAL[classes])
    grid = whole_grid(image, 1)
    return encode_runs(
        image, Classifier(np.ones(gain_shape(image.width, image.height), "f4"), np.ones(3), table), grid
    ), grid


@pytest.fixture
def samples():
    rng, labels = np.random.default_rng(0), np.repeat([Colour.PINK, Colour.GREEN, Colour.BLUE], 40).astype(np.uint8)
    return ColourSamples(0.7 * NOMINAL[labels] + rng.normal(0, 1, (120, 3)) @ rng.normal(0, 15, (3, 3)), labels)


def test_minimum_distance_takes_the_nearest_sample_up_to_the_threshold(samples):
    distances = cdist(CELLS, samples.colours)
    expected = np.where(distances.min(axis=1) > 30, Colour.RESIDUE, samples.labels[distances.argmin(axis=1)])
    assert np.array_equal(build_table(samples, "minimum_distance", 30).ravel(), expected)


def test_mahalanobis_follows_equation_4(samples):
    classes, distances = np.unique(samples.labels), []
    for members in (samples.colours[samples.labels == label] for label in classes):
        inverse = np.linalg.inv(np.cov(members.T) + CELL**2 * np.eye(3))
        distances.append(cdist(CELLS, [members.mean(axis=0)], "mahalanobis", VI=inverse)[:, 0])
    expected = np.where(np.min(distances, axis=0) > 3, Colour.RESIDUE, classes[np.argmin(distances, axis=0)])
    assert np.array_equal(build_table(samples, "mahalanobis", 3).ravel(), expected)


def test_k_nearest_outvotes_a_mislabelled_sample(samples):
    cell = tuple((0.7 * NOMINAL[Colour.PINK]).astype(int) // CELL)
    noisy = ColourSamples(
        np.vstack([samples.colours, np.array(cell) * CELL + 3.5]), np.append(samples.labels, np.uint8(Colour.GREEN))
    )
    assert build_table(noisy, "minimum_distance")[cell] == Colour.GREEN
    assert build_table(noisy, "k_nearest", k=5)[cell] == Colour.PINK


@pytest.mark.parametrize("stride", [1, 3, 4])
def test_runs_hold_the_classes_of_the_amplified_samples(stride):
    rng = np.random.default_rng(stride)
    rgb, table = rng.integers(0, 256, (70, 96, 3)), rng.integers(0, 3, (LEVELS,) * 3, np.uint8)
    gain, level = rng.choice([0.5, 1, 2], gain_shape(96, 70)).astype(np.float32), np.array([1, 0.5, 2])
    amplified = rgb * np.kron(gain, np.ones((GAIN_CELL, GAIN_CELL)))[:70, :96, None] * level
    expected = table[tuple(np.minimum(amplified // CELL, LEVELS - 1).astype(int).transpose(2, 0, 1))]
    grid = whole_grid(raster(rgb), stride)
    painted = paint_runs(encode_runs(raster(rgb), Classifier(gain, level, table), grid), grid)
    assert np.array_equal(painted, expected[stride // 2 :: stride, stride // 2 :: stride])


@pytest.mark.parametrize("seed", range(10))
def test_segments_are_the_4_connected_regions(seed):
    classes = np.random.default_rng(seed).choice(3, (40, 56), p=[0.2, 0.55, 0.25])
    expected = []
    for colour in (1, 2):
        labels, count = ndimage.label(classes == colour)
        for label in range(1, count + 1):
            v, u = np.nonzero(labels == label)
            expected.append((colour, len(u), u.mean(), v.mean()))
    segments = unite_runs(*runs_of(classes), 0.0)[["color", "area", "u", "v"]].tolist()
    assert np.allclose(sorted(np.round(segments, 3).tolist()), sorted(np.round(expected, 3).tolist()), atol=2e-3)


def test_a_circle_takes_only_its_own_part_of_each_class():
    classes = np.random.default_rng(0).choice(4, (40, 56))
    v, u = np.indices(classes.shape)
    inside = np.hypot(u - 20.3, v - 17.6) < 11.2
    found = classes_in_circle(*runs_of(classes), 0.0, 20.3 + 17.6j, 11.2)
    for colour in (1, 2, 3):
        own = inside & (classes == colour)
        assert np.allclose(found[colour][["area", "u", "v"]].tolist(), (own.sum(), u[own].mean(), v[own].mean()))


def test_gain_levels_vignetting_and_ignores_robots():
    v, u = np.indices((480, 640))
    brightness = 120 * (1 - ((u - 320) ** 2 + (v - 240) ** 2) / 400**2 / 2)
    with_robot = np.where(np.hypot(u - 208, v - 208) < 22, 5, brightness)
    gain = learn_gain(raster(np.dstack([with_robot] * 3)), 44, np.array([320 + 240j]))
    levelled = gain * brightness[GAIN_CELL // 2 :: GAIN_CELL, GAIN_CELL // 2 :: GAIN_CELL]
    assert np.abs(levelled[1:-1, 1:-1] / 120 - 1).max() < 0.1  # from 0.4, and 0.95 on the robot
