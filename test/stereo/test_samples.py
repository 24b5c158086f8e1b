import numpy as np
import pytest

from robocal_ros.errors import RefusedError
from robocal_ros.sim.scenarios.camera import KINDS
from robocal_ros.sim.scenarios.stereo import random_room
from robocal_ros.stereo.calibration.samples import fit_samples
from robocal_ros.stereo.tables import read_samples


@pytest.mark.parametrize("kind", KINDS)
def test_any_lens_is_recovered_as_well_as_the_noise_allows(kind):
    room = random_room(1, kind=kind)
    rig = fit_samples(*room.samples(200)).rig
    error = room.errors(rig).mean()
    assert error < 1.2 * room.errors(room.true_rig()).mean()
    assert rig.held_out_error == pytest.approx(error, rel=0.25)
    assert rig.pixel_noise == pytest.approx(0.15, rel=0.2)


def test_the_covariance_is_that_of_the_errors():
    room = random_room(2, cameras=3)
    rig, (pixels, points) = fit_samples(*room.samples(600)).rig, room.samples(2000)
    found = rig.locate(pixels)
    gaps = (found.positions - points)[:, :, None]
    assert (gaps * np.linalg.solve(found.covariances, gaps)).sum(axis=1).mean() == pytest.approx(3, rel=0.2)


def test_wrong_rows_hidden_points_and_map_coordinates_do_no_harm():
    room, offset = random_room(3, cameras=3), np.array([5e5, 4e6, 100])
    pixels, points = room.samples(300)
    pixels[::20, 0] += 60
    pixels[:100, 2] = np.nan
    fit = fit_samples(pixels, points + offset)
    assert fit.outliers == 15
    pixels, points = room.samples(300)
    assert np.linalg.norm(fit.rig.locate(pixels).positions - offset - points, axis=1).mean() < 0.002


def flat(room):
    points = room.samples(200)[1] * (1, 1, 0) + (0, 0, 1)
    return room.pixels(points), points


def half_swapped(room):
    pixels, points = room.samples(200)
    return np.vstack([pixels[:100], pixels[100:, ::-1]]), points


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda room: room.samples(0), "too few samples"),
        (lambda room: room.samples(8), "too few samples"),
        (lambda room: [each.repeat(9, axis=0) for each in room.samples(8)], "it sees 8 places"),
        (flat, "one plane"),
        (half_swapped, "swapped cameras"),
        (lambda room: (room.samples(99)[0], room.samples(99)[1]), "do not belong together"),
        (lambda room: [a * b for a, b in zip(room.samples(99), (1, 1000), strict=True)], "in metres"),
        (lambda room: [a * b for a, b in zip(room.samples(99), (1, (1, -1, 1)), strict=True)], "right-handed"),
        (lambda room: [a[:, b] for a, b in zip(room.samples(99), ([0, 0], [0, 1, 2]), strict=True)], "one place"),
    ],
)
def test_bad_samples_are_refused_with_their_cause(spoil, message):
    with pytest.raises(RefusedError, match=message):
        fit_samples(*spoil(random_room(4)))


def test_a_size_that_the_samples_do_not_fit_into_is_refused():
    with pytest.raises(RefusedError, match="beyond an image of 320x240"):
        fit_samples(*random_room(4).samples(99), [(320, 240)] * 2)


@pytest.mark.parametrize(
    ("training", "test", "limit"),
    [
        ("rendered/stereo_train", "rendered/stereo_test_volume", 0.0013),
        ("stereo/drone_cam3_cam4_train", "stereo/drone_cam3_cam4_test", 0.06),
    ],
)
def test_external_tables(data, training, test, limit):
    rig = fit_samples(*read_samples(data / f"{training}.csv")).rig
    pixels, points = read_samples(data / f"{test}.csv")
    found = rig.locate(pixels)
    assert not rig.check_agreement(pixels, found.errors).any()
    assert np.linalg.norm(found.positions - points, axis=1).mean() < limit
