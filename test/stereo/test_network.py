import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from robocal_ros.errors import RefusedError, SettingError
from robocal_ros.files.documents import read_document, write_document
from robocal_ros.schema import validate
from robocal_ros.stereo.network_file import Network
from robocal_ros.stereo.paper.gabp import fit_network
from robocal_ros.stereo.warm_up import warm_up_network


def seen(points, cameras=2):
    """By cameras with barrel lenses, a quarter turn apart, that look down at the origin."""
    rng, views = np.random.default_rng(len(points)), []
    for angle in np.arange(cameras) * np.pi / 2:
        eye = np.array([2.5 * np.cos(angle), 2.5 * np.sin(angle), 1.5])
        ahead, right = -eye / np.linalg.norm(eye), np.array([-np.sin(angle), np.cos(angle), 0])
        x, y, z = np.array([right, np.cross(ahead, right), ahead]) @ (points - eye).T
        flat = (x + 1j * y) / z
        noise = 0.15 * rng.normal(size=(len(points), 2)) @ (1, 1j)
        views.append(330 + 250j + 600 * flat / (1 + 0.2 * np.abs(flat) ** 2) + noise)
    return np.column_stack(views)


def cube(count, heights=None):
    rng = np.random.default_rng(count + 1)
    points = rng.uniform(-0.6, 0.6, (count, 3))
    if heights:
        points[:, 2] = rng.choice(heights, count)
    return points


def errors(network, points):
    return np.linalg.norm(network.predictor.predict(seen(points, network.inputs // 2)) - points, axis=1)


def fitted(points, method="bp", **options):
    return fit_network(seen(points), points, method, **options)


@pytest.fixture(scope="module")
def trained():
    return fitted(cube(500))


@pytest.fixture
def network(trained):
    return trained[0]


def test_the_held_out_error_is_that_of_new_points(trained):
    network, held_out = trained
    assert network.topology == (4, 9, 3)
    assert errors(network, cube(999)).mean() == pytest.approx(np.nanmean(held_out), rel=0.25)
    assert np.nanmean(held_out) < 0.003


def test_the_search_is_accurate_repeatable_and_reports_its_progress():
    steps = []
    network, _ = fitted(cube(120), "gabp", progress=lambda *step: steps.append(step))
    assert steps == [(done + 1, len(steps)) for done in range(len(steps))]
    assert np.median(errors(network, cube(999))) < 0.003
    assert network == fitted(cube(120), "gabp")[0]
    assert network != fitted(cube(120), "gabp", seed=1)[0]


def test_a_filled_volume_is_known_and_its_surroundings_are_not(network):
    points = 3 * cube(20_000)
    known, reach = network.predictor.knows(seen(points)), np.abs(points).max(axis=1)
    assert known[reach < 0.6].mean() > 0.97
    assert not known[reach > 1].any()
    assert errors(network, points)[known].max() < 0.03


def test_two_planes_are_known_and_the_space_between_them_is_not():
    network, _ = fitted(cube(500, (-0.35, 0.35)))
    assert network.predictor.knows(seen(cube(999, (-0.36, -0.34, 0.34, 0.36)))).mean() > 0.95
    points = cube(20_000)
    known = network.predictor.knows(seen(points))
    assert not known[np.abs(np.abs(points[:, 2]) - 0.35) > 0.06].any()
    assert errors(network, points)[known].max() < 0.04


def test_most_of_the_space_that_a_flight_winds_through_is_known():
    network, _ = fitted(0.6 * np.sin(np.linspace(0, 20, 500)[:, None] * (1, 1.37, 1.91) + (0, 1, 2)))
    assert network.predictor.knows(seen(0.8 * cube(999))).mean() > 0.85


def test_pixels_of_different_points_are_not_known(network):
    points = 0.5 * cube(200)
    assert not network.predictor.knows(
        np.column_stack([seen(points)[:, 0], seen(points + np.array([0, 0, 0.3]))[:, 1]])
    ).any()


def test_a_point_that_a_camera_misses_has_no_answer(network):
    pixels = seen(0.5 * cube(3))
    pixels[1, 0] = np.nan
    assert np.isnan(network.predictor.predict(pixels)).sum(axis=1).tolist() == [0, 3, 0]
    assert network.predictor.knows(pixels).tolist() == [True, False, True]
    assert network.predictor.knows(pixels[:0]).shape == (0,)


def test_pixels_of_another_number_of_cameras_are_refused(network):
    with pytest.raises(SettingError, match="trained for 2 cameras"):
        network.predictor.predict(seen(cube(5), 3))


def test_four_cameras_are_trained_on_the_samples_that_all_see():
    pixels = seen(cube(400), 4)
    pixels[::4, 2] = np.nan
    network, held_out = fit_network(pixels, cube(400), "bp")
    assert (network.inputs, np.isfinite(held_out).sum()) == (8, 45)
    assert errors(network, cube(999)).mean() < 0.003


@pytest.mark.parametrize(
    ("pixels", "points", "message"),
    [
        (seen(cube(74)), cube(74), "needs 75 samples"),
        (seen(cube(99)), np.ones((99, 3)), "do not move"),
        (seen(cube(99)), cube(99)[::-1], "misses its own samples"),
    ],
)
def test_useless_samples_are_refused(pixels, points, message):
    with pytest.raises(RefusedError, match=message):
        fit_network(pixels, points, "bp")


def test_a_file_gives_the_same_network_back(network, tmp_path):
    write_document(tmp_path / "network.yaml", network)
    again, pixels = read_document(tmp_path / "network.yaml", Network), seen(2 * cube(99))
    np.testing.assert_array_equal(again.predictor.predict(pixels), network.predictor.predict(pixels))
    np.testing.assert_array_equal(again.predictor.knows(pixels), network.predictor.knows(pixels))
    assert again == network


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda values: values["layers"][0][3].pop(), "'layers.0' must have 9 rows of 5"),
        (lambda values: values["layers"][1].pop(), "'layers.1' must have 3 rows of 10"),
        (lambda values: values["layers"][0].clear(), "a node in each layer"),
        (lambda values: values["layers"][0][0].insert(0, float("nan")), "finite"),
        (lambda values: values["region"]["metric"].pop(), "'metric' must have 4 rows"),
    ],
)
def test_a_damaged_network_is_refused(network, damage, message):
    values = network.model_dump(mode="json")
    damage(values)
    with pytest.raises(SettingError, match=message):
        validate(Network, values)


def test_warming_up_is_not_refused():
    warm_up_network()


def test_the_papers_experiment_is_within_8_mm_and_known(data):
    train, test = (
        np.loadtxt(data / f"rendered/stereo_{name}.csv", delimiter=",", skiprows=1) for name in ("train", "test_planes")
    )
    network, _ = fit_network(train[:, :4].copy().view(complex), train[:, 4:], "gabp")
    pixels = test[:, :4].copy().view(complex)
    assert np.linalg.norm(network.predictor.predict(pixels) - test[:, 4:], axis=1).mean() < 0.008
    assert network.predictor.knows(pixels).all()


def test_a_geometric_rig_is_read_and_used_without_the_papers_code():
    script = (
        "import pathlib, sys, numpy; from robocal_ros.stereo.rig import read_rig;"
        "read_rig(pathlib.Path(sys.argv[1])).locate(numpy.ones((1, 2), complex)); print(*sys.modules)"
    )
    rig = Path(__file__).parents[2] / "config/sim_flight_rig.yaml"
    loaded = subprocess.check_output([sys.executable, "-c", script, rig], text=True).split()
    assert "robocal_ros.stereo.rig" in loaded
    assert "robocal_ros.stereo.paper" not in loaded
