"""Overhead detection, calibration and tracking, through every interface."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from benchmarks import Row
from benchmarks.interfaces import SEED, Feature, Nodes, images, rows_of
from robocal_ros.files.camera_file import write_camera
from robocal_ros.files.pictures import write_picture
from robocal_ros.nodes.runtime.messages import table_message
from robocal_ros.sim.match import Match
from robocal_ros.sim.match_cameras import RATE
from robocal_ros.sim.overhead import FIELD, OverheadScene, hanging_camera
from robocal_ros.sim.scenarios.matches import detect


def frames(folder: Path, size: tuple[int, int, float, int, int]) -> int:
    *camera, robots, count = size
    scene = OverheadScene(hanging_camera(*camera), robots=robots, seed=SEED)
    write_camera(folder / "camera.yaml", scene.camera)
    for index in range(count):
        write_picture(folder / f"frames/{index:02}.pgm", scene.shot(index / RATE).frame.pixels)
    return count


def detecting(timed):
    from pathlib import Path

    from robocal_ros.files.sources import read_frames
    from robocal_ros.overhead.localizer import Localizer
    from robocal_ros.overhead.segmenter import Segmenter
    from robocal_ros.overhead.settings import LocalizerSettings

    segmenter, localizer = Segmenter(), Localizer(LocalizerSettings(camera_file="camera.yaml", field="ssl_div_b"))
    frames = [frame for _, frame in read_frames(Path("frames"), "rggb")]
    found = timed(lambda: [localizer.locate(segmenter.segment(each), each.width, each.height) for each in frames])
    assert all(map(len, found))


def demosaicing(timed):
    from glob import glob

    import cv2

    cv2.setNumThreads(1)
    mosaics = [cv2.imread(name, cv2.IMREAD_GRAYSCALE) for name in glob("frames/*")]
    timed(lambda: [cv2.cvtColor(mosaic, cv2.COLOR_BayerBG2BGR).size for mosaic in mosaics])


def calibrating(timed):
    from pathlib import Path

    from robocal_ros.files.documents import read_field
    from robocal_ros.files.pictures import read_picture
    from robocal_ros.imaging.decode import to_bgr
    from robocal_ros.overhead.calibration.calibrate import calibrate
    from robocal_ros.overhead.calibration.settings import OverheadCalibrationSettings

    bgr, field = to_bgr(read_picture(Path("frames/00.pgm"), "rggb")), read_field("ssl_div_b")
    timed(lambda: calibrate(bgr, field, OverheadCalibrationSettings(height=6.0)))


def detections(folder: Path, seconds: int) -> int:
    match, view, rng = Match(seconds, seed=SEED), hanging_camera(metres_per_pixel=0.007), np.random.default_rng(SEED)
    tables = [detect(match.truth(time), view, 0.0005, rng) for time in np.arange(0, seconds, 1 / RATE)]
    np.savez(folder / "detections.npz", *tables)
    return len(tables)


def tracking(timed):
    import numpy as np

    from robocal_ros.clocks import FrameTimes
    from robocal_ros.overhead.tracking.tracker import Tracker

    tables = list(np.load("detections.npz").values())

    def track():
        tracker, period = Tracker(), 10**9 // 73
        return [tracker.add("camera", FrameTimes(i * period, i * period), table) for i, table in enumerate(tables)]

    assert len(timed(track)[-1].tracks)


def _raw_images(folder: Path) -> dict[str, list]:
    return {"image_raw": images(folder / "frames", "rggb")}


def _clouds(folder: Path) -> dict[str, list]:
    return {"detections": [table_message(Header(), table) for table in np.load(folder / "detections.npz").values()]}


DETECT = Feature(
    "overhead detect",
    {"20 raw frames of 780x580": (780, 580, 0.0041, 6, 20), "20 of 2448x2048": (2448, 2048, 0.0041, 22, 20)},
    frames,
    "frame",
    detecting,
    f"overhead detect frames --bayer rggb --camera camera.yaml --field {FIELD} --json",
    Nodes(
        {"segmenter": {}, "pattern_localizer": {"camera_file": "camera.yaml", "field": FIELD}},
        _raw_images,
        (PointCloud2, "detections"),
        RATE,
    ),
    demosaicing,
    "ssl-vision takes 3.0 to 3.4 demosaics; OpenCV's demosaic alone",
)
CALIBRATE = Feature(
    "overhead calibrate",
    {"780x580": (780, 580, 0.013, 12, 1), "2448x2048": (2448, 2048, 0.0041, 22, 1)},
    frames,
    "calibration",
    calibrating,
    f"overhead calibrate frames --bayer rggb --field {FIELD} --height 6 --out out.yaml",
    Nodes(
        {"overhead_calibrator": {"camera_file": "node.yaml", "field": FIELD, "height": 6.0, "image_timeout": 30.0}},
        _raw_images,
        "overhead_calibrator/calibrate",
    ),
    baseline="ssl-vision: control points are clicked by hand",
)
TRACK = Feature(
    "tracking",
    {"2 s of 22 robots": 2, "20 s": 20},
    detections,
    "frame",
    tracking,
    nodes=Nodes({"tracker": {}}, _clouds, (PointCloud2, "tracks"), RATE),
    baseline="the league's camera: a frame every 13.7 ms",
)


def measure() -> Iterator[Row]:
    return rows_of(DETECT, CALIBRATE, TRACK)
