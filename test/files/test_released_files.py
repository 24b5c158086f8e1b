"""Files that an earlier release wrote give the answers that it gave.

Each folder of `released/` is named for a commit. It holds the files that this commit made from simulated scenes, inputs
for them, and its answers in `answers.json`. Never write them again: users have files like these.
"""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from robocal_ros.files.camera_file import read_camera
from robocal_ros.files.documents import read_document
from robocal_ros.geometry.camera import onto_plane
from robocal_ros.imaging.segments import SEGMENT
from robocal_ros.overhead.venue import read_venue
from robocal_ros.stereo.bodies import BodyFile
from robocal_ros.stereo.positioner import Positioner
from robocal_ros.stereo.rig import read_rig
from test.support.in_process import run_here

RELEASES = sorted((Path(__file__).parent / "released").iterdir())


def printed(*arguments):
    result = run_here(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def printed_table(*arguments):
    return np.loadtxt(io.StringIO(printed(*arguments)), delimiter=",", skiprows=1)


def described(file):
    figures = json.loads(printed("camera", "check", file, "--json"))
    sizes = [figures[key] for key in ("width", "height", "baseline")]
    matrix = [figures["parameters"][key] for key in ("fx", "fy", "cx", "cy")]
    return [*sizes, *matrix, *figures["field_of_view"], *(figures["position"] or [0, 0, 0])]


def camera(folder):
    """Where on the field the robots at some pixels are."""
    pixels = np.array([400 + 300j, 60 + 70j, 740 + 90j, 100 + 520j, 700 + 500j])
    points = onto_plane(read_camera(folder / "camera.yaml")[0], pixels, 0.15)
    return np.column_stack([points.real, points.imag])


def venue(folder):
    """The robots and the ball in a picture, by the saved colours alone."""
    options = "--venue", folder / "venue.yaml", "--adapt=false", "--json"
    found = json.loads(printed("overhead", "detect", folder / "robots.jpg", *options))
    robots = sorted([one["team"] == "blue", one["id"], one["u"], one["v"]] for one in found["robots"])
    return [*robots, *([-1, -1, one["u"], one["v"]] for one in found["balls"])]


def venue_colours(folder):
    saved = read_venue(folder / "venue.yaml")
    return [saved.level, saved.scales, saved.black, *saved.palette]


def mirror(folder):
    return printed_table("omni", "project", folder / "mirror.yaml", folder / "mirror_pixels.csv")


def lens(folder):
    return described(folder / "lens.yaml")


def pair(folder):
    return [described(folder / f"pair.{side}.yaml") for side in ("left", "right")]


def rig(folder):
    return printed_table("stereo", "locate", folder / "rig.yaml", folder / "rig_pixels.csv")


def network_rig(folder):
    return printed_table("stereo", "locate", folder / "network_rig.yaml", folder / "rig_pixels.csv")


def bodies(folder):
    """The pose of the drone, while it hovers at a slant."""
    positioner = Positioner(read_rig(folder / "rig.yaml"), read_document(folder / "rig.bodies.yaml", BodyFile))
    markers, fixes = np.genfromtxt(folder / "markers.csv", delimiter=",", names=True), []
    for frame in range(30):
        for number in (0, 1):
            own = markers[markers["camera"] == number]
            segments = np.zeros(len(own), SEGMENT)
            for name in ("u", "v", "area", "color"):
                segments[name] = own[name]
            fixes += positioner.add(number, 10**9 + frame * 20_000_000, segments)
    assert fixes[-1].name == "drone"
    return fixes[-1].pose


# Where the answer is computed from the file alone, the tolerance is its last printed digit. The search for robots and
# the fit of a pose may be improved, so those get a third of a pixel, and a millimetre or a milliradian.
TOLERANCES = {
    camera: 1e-6,
    venue: 0.3,
    venue_colours: 1e-6,
    mirror: 1.5e-4,
    lens: 1e-6,
    pair: 1e-6,
    rig: 1.5e-6,
    network_rig: 1.5e-6,
    bodies: 1e-3,
}


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
@pytest.mark.parametrize("answer", TOLERANCES)
def test_a_released_file_gives_the_same_answer(release, answer, tmp_path):
    expected = json.loads((release / "answers.json").read_text())[answer.__name__]
    found = answer(shutil.copytree(release, tmp_path / "files"))
    np.testing.assert_allclose(np.array(found, float), np.array(expected, float), rtol=0, atol=TOLERANCES[answer])
