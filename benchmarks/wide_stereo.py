"""Fitting a rig, locating points and following a drone, through every interface."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PoseStamped

from benchmarks import Row
from benchmarks.interfaces import SEED, Feature, Nodes, images, rows_of
from robocal_ros.files.documents import write_document
from robocal_ros.files.pictures import write_picture
from robocal_ros.geometry.lens import unpack
from robocal_ros.sim.flight import STANDING, Flight
from robocal_ros.sim.flight_render import FlightScene
from robocal_ros.sim.scenarios.flights import ideal_segments, positioner_for
from robocal_ros.sim.scenarios.stereo import random_room

_ROWS = {"10,000 rows": 10_000, "100,000 rows": 100_000}
_SIDES = "left", "right"
_RATE = 60


def samples(folder: Path, count: int) -> int:
    room = random_room(SEED)
    pixels, points = room.samples(count)
    table = np.column_stack([pixels.view(float), points])
    np.savetxt(folder / "samples.csv", table, "%.5f", ",", header="u1,v1,u2,v2,x,y,z", comments="")
    write_document(folder / "rig.yaml", room.true_rig())
    matrices, terms, _ = zip(*map(unpack, room.lenses), strict=True)
    np.savez(folder / "rig.npz", matrices=matrices, terms=terms, poses=room.camera_from_world, sizes=room.sizes)
    return len(table)


def fitting(timed):
    from pathlib import Path

    from robocal_ros.stereo.calibration.samples import fit_samples
    from robocal_ros.stereo.tables import read_samples

    samples = read_samples(Path("samples.csv"))
    timed(lambda: fit_samples(*samples))


def fitting_with_opencv(timed):
    import cv2
    import numpy as np

    table, rig = np.loadtxt("samples.csv", np.float32, delimiter=",", skiprows=1), dict(np.load("rig.npz"))

    def fit(camera):
        points, pixels = table[:, 4:].copy(), table[:, 2 * camera : 2 * camera + 2].copy()
        guess, size = rig["matrices"][camera].round(-1) + np.diag([0, 0, 1]), rig["sizes"][camera].tolist()
        return cv2.calibrateCamera([points], [pixels], size, guess, None, flags=cv2.CALIB_USE_INTRINSIC_GUESS)

    timed(lambda: (fit(0), fit(1)))


def locating(timed):
    from pathlib import Path

    import numpy as np

    from robocal_ros.stereo.rig import read_rig
    from robocal_ros.stereo.tables import read_pixels

    rig, pixels = read_rig(Path("rig.yaml")), read_pixels(Path("samples.csv"), 2)
    np.savetxt("points.csv", timed(lambda: rig.locate(pixels)).positions, "%.6f", ",")


def locating_with_opencv(timed):
    import cv2
    import numpy as np

    table, rig = np.loadtxt("samples.csv", delimiter=",", skiprows=1), dict(np.load("rig.npz"))
    cameras = [(table[:, None, 2 * c : 2 * c + 2].copy(), rig["matrices"][c], rig["terms"][c]) for c in (0, 1)]
    found = timed(lambda: cv2.triangulatePoints(*rig["poses"], *(cv2.undistortPoints(*each) for each in cameras)))
    np.savetxt("points.csv", (found[:3] / found[3]).T, "%.6f", ",")


def take_off(folder: Path, count: int) -> int:
    flight = Flight(troubles=False, seed=SEED)
    see = partial(ideal_segments, flight, noise=0.0, rng=np.random.default_rng(SEED))
    write_document(folder / "rig.yaml", flight.rig)
    write_document(folder / "rig.bodies.yaml", positioner_for(flight, see).bodies)
    for camera, side in enumerate(_SIDES):
        scene = FlightScene(flight, camera)
        for index in range(count):
            write_picture(folder / f"{side}/{index}.pgm", scene.shot(STANDING + index / _RATE).frame.pixels)
    return count


def following(timed):
    from pathlib import Path

    from robocal_ros.files.documents import read_document
    from robocal_ros.files.sources import read_frames
    from robocal_ros.stereo.bodies import BodyFile
    from robocal_ros.stereo.positioner import Positioner
    from robocal_ros.stereo.rig import read_rig
    from robocal_ros.stereo.segmenter import MarkerSegmenter

    rig, bodies = read_rig(Path("rig.yaml")), read_document(Path("rig.bodies.yaml"), BodyFile)
    pairs = list(zip(*(read_frames(Path(side), "rggb") for side in ("left", "right")), strict=True))
    segmenters = [MarkerSegmenter("markers") for _ in rig.cameras]

    def follow():
        positioner = Positioner(rig, bodies=bodies)
        return [
            positioner.add(camera, index * 10**9 // 60, segmenters[camera].segment(frame))
            for index, pair in enumerate(pairs)
            for camera, (_, frame) in enumerate(pair)
        ]

    assert any(timed(follow))


FIT = Feature(
    "stereo fit",
    _ROWS,
    samples,
    "row",
    fitting,
    "stereo fit samples.csv --out out.yaml",
    peer=fitting_with_opencv,
    baseline="an OpenCV script, given the lenses roughly, with one model and no proof or report",
)
LOCATE = Feature(
    "stereo locate",
    _ROWS,
    samples,
    "row",
    locating,
    "stereo locate rig.yaml samples.csv",
    peer=locating_with_opencv,
    baseline="an OpenCV script",
)
FOLLOW = Feature(
    "stereo positioning",
    {"15 pairs of 1280x1024": 15, "150 pairs": 150},
    take_off,
    "pair",
    following,
    nodes=Nodes(
        {f"{side}/segmenter": {"profile": "markers"} for side in _SIDES}
        | {"stereo_positioner": {"rig_file": "rig.yaml"}},
        lambda folder: {f"{side}/image_raw": images(folder / side, "rggb") for side in _SIDES},
        (PoseStamped, "pose"),
        _RATE,
    ),
    baseline="Crazyswarm2 expects a pose every 10 ms",
)


def measure() -> Iterator[Row]:
    return rows_of(FIT, LOCATE, FOLLOW)
