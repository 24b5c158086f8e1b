"""Omnidirectional calibration, localisation and projection, through every interface."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped

from benchmarks import Row
from benchmarks.interfaces import SEED, Feature, Nodes, images, rows_of
from robocal_ros.files.documents import write_document
from robocal_ros.files.pictures import write_picture
from robocal_ros.omni.calibration.calibrate import PosedImage, calibrate
from robocal_ros.omni.settings import MirrorCalibrationSettings
from robocal_ros.sim.omni import FIELD, OmniScene, OmniVenue
from robocal_ros.sim.omni_mirror import MirrorRig

POSE = 3.4, -1.4, 0.5
_TYPED = ",".join(map(str, POSE))


def _scene(size: tuple[int, int] = (640, 480)) -> OmniScene:
    lean = np.random.default_rng(SEED).uniform(-0.015, 0.015, 2)
    return OmniScene(MirrorRig(size, lean=tuple(lean)), venue=OmniVenue(seed=SEED))


def _save_calibration(folder: Path, scene: OmniScene) -> None:
    station = PosedImage(scene.render(np.array(POSE)), POSE)
    write_document(folder / "omni.yaml", calibrate([station], scene.field, MirrorCalibrationSettings()))


def one_image(folder: Path, size: tuple[int, int]) -> int:
    write_picture(folder / "frames/0.png", _scene(size).render(np.array(POSE)))
    return 1


def calibrating(timed):
    import cv2

    from robocal_ros.files.documents import read_field
    from robocal_ros.omni.calibration.calibrate import PosedImage, calibrate
    from robocal_ros.omni.settings import MirrorCalibrationSettings

    stations, field = [PosedImage(cv2.imread("frames/0.png"), (3.4, -1.4, 0.5))], read_field("msl_12x8")
    timed(lambda: calibrate(stations, field, MirrorCalibrationSettings()))


def drive(folder: Path, count: int) -> int:
    """Out and back, so that the frames can be played again."""
    _save_calibration(folder, scene := _scene())
    for step in range(count // 2):
        bgr = scene.render(POSE + step * np.array([-0.05, 0.03, 0.04]), np.array([2.0, 0.0]))
        for index in (step, count - 1 - step):
            write_picture(folder / f"frames/{index}.bmp", bgr)
    return count


def locating(timed):
    from pathlib import Path

    from robocal_ros.files.documents import read_field
    from robocal_ros.files.sources import read_frames
    from robocal_ros.omni.calibration.result import read_calibration
    from robocal_ros.omni.localisation.locate import Locator

    locator = Locator(read_calibration(Path("omni.yaml")), read_field("msl_12x8"))
    frames = [frame.pixels for _, frame in read_frames(Path("frames"))]
    timed(lambda: [locator.locate(locator.see(bgr)) for bgr in frames])


def pixels(folder: Path, count: int) -> int:
    _save_calibration(folder, _scene())
    table = np.random.default_rng(SEED).uniform((120, 40), (520, 440), (count, 2))
    np.savetxt(folder / "pixels.csv", table, "%.2f", ",", header="u,v", comments="")
    return count


def projecting(timed):
    from pathlib import Path

    import numpy as np

    from robocal_ros.omni.calibration.result import read_calibration

    mapping, table = read_calibration(Path("omni.yaml")).mapping, np.loadtxt("pixels.csv", delimiter=",", skiprows=1)
    np.savetxt("ground.csv", timed(lambda: mapping.to_ground(table)), "%.4f", ",")


def interpolating(timed):
    import numpy as np

    offsets, radii = np.loadtxt("pixels.csv", delimiter=",", skiprows=1) - (320, 240), np.arange(1.0, 200)

    def to_ground():
        return offsets * np.interp(np.hypot(*offsets.T), radii, np.tan(radii / 130) / radii)[:, None]

    np.savetxt("ground.csv", timed(to_ground), "%.4f", ",")


def _images(folder: Path) -> dict[str, list]:
    return {"image_raw": images(folder / "frames")}


_SHARED = {"field": FIELD, "calibration_file": "omni.yaml"}
CALIBRATE = Feature(
    "omni calibrate",
    {"640x480": (640, 480), "2024x1518": (2024, 1518)},
    one_image,
    "calibration",
    calibrating,
    f"omni calibrate frames --field {FIELD} --pose={_TYPED} --out out.yaml",
    Nodes(
        {"omni_calibrator": _SHARED | {"pose": list(POSE), "image_timeout": 30.0}}, _images, "omni_calibrator/calibrate"
    ),
    baseline="the paper: 10 to 20 s from the previous calibration, in 2003",
)
LOCATE = Feature(
    "omni locate",
    {"10 frames of 640x480": 10, "100 frames": 100},
    drive,
    "frame",
    locating,
    f"omni locate frames --calibration omni.yaml --field {FIELD} --near={_TYPED} --json",
    Nodes({"omni_localizer": _SHARED | {"near": list(POSE)}}, _images, (PoseWithCovarianceStamped, "pose")),
    baseline="the Tribots: 1 to 5 s from nothing, then 6 to 10 ms a frame, in 2005",
)
PROJECT = Feature(
    "omni project",
    {"10,000 rows": 10_000, "100,000 rows": 100_000},
    pixels,
    "row",
    projecting,
    "omni project omni.yaml pixels.csv",
    peer=interpolating,
    baseline="a NumPy script with a radial table",
)


def measure() -> Iterator[Row]:
    return rows_of(CALIBRATE, LOCATE, PROJECT)
