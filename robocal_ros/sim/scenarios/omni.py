"""Images with their truth, for the omnidirectional benchmarks and tests."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Floats
from robocal_ros.files.documents import read_field
from robocal_ros.geometry.field import Field
from robocal_ros.omni.calibration.calibrate import PosedImage, calibrate
from robocal_ros.omni.calibration.priors import measured_otherwise
from robocal_ros.omni.calibration.result import MirrorCalibration
from robocal_ros.omni.mapping import Mapping
from robocal_ros.omni.settings import MirrorCalibrationSettings
from robocal_ros.sim.omni import OmniScene, OmniVenue
from robocal_ros.sim.omni_mirror import MirrorRig

LEAGUE_FIELDS = "msl_12x8", "msl_18x12", "msl_22x14"


@dataclass(frozen=True)
class MirrorCase:
    name: str
    bgr: Bytes
    field: Field
    pose: Floats
    """As stated to the calibration."""
    pixels: Floats
    ground: Floats
    """What `pixels` show: exactly and in the robot's frame, or else as labelled on the field."""
    exact: bool = True

    def calibrate(self, previous: MirrorCalibration | None = None, **settings: object) -> MirrorCalibration:
        return calibrate(
            [PosedImage(self.bgr, tuple(self.pose))], self.field, MirrorCalibrationSettings(**settings), previous
        )

    def error(self, mapping: Mapping) -> float:
        """Metres: the mean against exact truth, or the median against labels after the best rigid alignment."""
        found, true = (points @ [1, 1j] for points in (mapping.to_ground(self.pixels), self.ground))
        if np.isnan(found).any():
            return math.inf
        if self.exact:
            return float(np.abs(found - true).mean())
        found, true = found - found.mean(), true - true.mean()
        return float(np.median(np.abs(found * np.exp(1j * np.angle(np.vdot(found, true))) - true)))

    def misplaced(self, rng: np.random.Generator, distance: float = 0.2) -> "MirrorCase":
        angle = rng.uniform(0, math.tau)
        return replace(self, pose=self.pose + distance * np.array([math.cos(angle), math.sin(angle), 0]))


def real_cases(data: Path) -> Iterator[MirrorCase]:
    for name, label in json.loads((data / "omni/labels.json").read_text()).items():
        points = np.array([[point[key] for key in "uvxy"] for point in label["points"]], float)
        bgr, field = cv2.imread(str(data / "omni" / name)), read_field(str(data / "omni" / label["field"]))
        yield MirrorCase(name, bgr, field, np.array(label["pose"], float), points[:, :2], points[:, 2:], exact=False)


def rendered_cases(data: Path) -> Iterator[MirrorCase]:
    folder = data / "rendered"
    field = read_field(str(folder / "omni_field.yaml"))
    for name, truth in json.loads((folder / "omni_truth.json").read_text()).items():
        points = np.loadtxt((folder / name).with_suffix(".csv"), delimiter=",", skiprows=1)
        yield MirrorCase(
            name, cv2.imread(str(folder / name)), field, np.array(truth["pose"]), points[:, :2], points[:, 2:]
        )


def random_case(seed: int, as_advised: bool = False) -> MirrorCase:
    """A random mirror, venue, field and pose, with up to four other robots and a stated position up to 20 cm off.

    `as_advised` stands the robot 0.7 to 1.5 m from a front corner of a penalty area, and otherwise it is anywhere.
    """
    rng = np.random.default_rng(seed)
    rig, field = _random_rig(rng), read_field(rng.choice(LEAGUE_FIELDS))
    pose = rng.uniform(-1, 1, 3) * [*(0.85 * np.array(field.corner)), math.pi]
    if as_advised and field.penalty_area:
        corner = np.sign(pose[:2]) * (field.length / 2 - field.penalty_area.depth, field.penalty_area.width / 2)
        step = rng.uniform(0.7, 1.5) * np.exp(1j * rng.uniform(0, math.tau))
        pose[:2] = corner + np.array([step.real, step.imag])
    others = pose[0] + 1j * pose[1] + rng.uniform(1.2, 7, 5) * np.exp(1j * rng.uniform(0, math.tau, 5))
    others = np.column_stack([others.real, others.imag])
    bgr = OmniScene(rig, field, _random_venue(rng)).render(pose, others[0], others[1 : rng.integers(1, 6)])
    return MirrorCase(f"random {seed}", bgr, field, pose, *rig.ground_truth()).misplaced(rng, rng.uniform(0, 0.2))


def _random_rig(rng: np.random.Generator) -> MirrorRig:
    def pair(limit: float) -> tuple[float, float]:
        return rng.uniform(-limit, limit), rng.uniform(-limit, limit)

    shapes = ((-0.4, 0.0), (0.0, 0.0), (0.9, 0.0), (0.9, 0.0), (2.0, 0.0), (3.0, 0.2))
    flattening, flare = np.array(shapes[rng.integers(len(shapes))]) * rng.uniform(0.6, 1.2)
    return MirrorRig(
        ((640, 480), (640, 480), (768, 576), (580, 580))[rng.integers(4)],
        rng.uniform(0.72, 0.95),
        pair(20),
        rng.uniform(0.65, 0.8),
        rng.uniform(0.08, 0.16),
        flattening,
        flare,
        pair(0.025),
        pair(0.015),
        pair(0.0006),
        rng.uniform(-0.25, 0.25),
    )


def _random_venue(rng: np.random.Generator) -> OmniVenue:
    carpets = ((60, 125, 45), (30, 90, 60), (115, 125, 95), (50, 150, 70), (90, 95, 88), (140, 90, 50))
    blue, green, red = carpets[rng.integers(len(carpets))] * rng.uniform(0.85, 1.15, 3)
    light, blur, noise = rng.uniform((0.45, 0.4, 1), (1.15, 1.1, 4))
    return OmniVenue(
        (blue, green, red), OmniVenue.ball, light, blur, noise, int(rng.integers(15)), int(rng.integers(2**31))
    )


def misread(case: MirrorCase) -> MirrorCase:
    """With a field file that has the wrong `measured_to`, which moves every line by half its width."""
    return replace(case, field=measured_otherwise(case.field))


def _recoloured(change: Callable[[Floats], Floats]) -> Callable[[MirrorCase], MirrorCase]:
    return lambda case: replace(case, bgr=np.clip(change(case.bgr.astype(float)) + 0.5, 0, 255).astype(np.uint8))


def _resized(across: float, down: float) -> Callable[[MirrorCase], MirrorCase]:
    def change(case: MirrorCase) -> MirrorCase:
        size = np.rint(np.array(case.bgr.shape[1::-1]) * (across, down)).astype(int)
        bgr = cv2.resize(case.bgr, size.tolist(), interpolation=cv2.INTER_AREA if down < 1 else cv2.INTER_CUBIC)
        return replace(case, bgr=bgr, pixels=(case.pixels + 0.5) * size / case.bgr.shape[1::-1] - 0.5)

    return change


def _cropped(case: MirrorCase) -> MirrorCase:
    top, left = (side // 9 for side in case.bgr.shape[:2])
    return replace(case, bgr=case.bgr[top : -top // 3, left:].copy(), pixels=case.pixels - (left, top))


def _padded(case: MirrorCase) -> MirrorCase:
    bgr = cv2.copyMakeBorder(case.bgr, 40, 110, 260, 140, cv2.BORDER_CONSTANT, value=(10, 10, 10))
    return replace(case, bgr=bgr, pixels=case.pixels + np.array([260, 40]))


def _jpeg(case: MirrorCase) -> MirrorCase:
    return replace(case, bgr=cv2.imdecode(cv2.imencode(".jpg", case.bgr, [cv2.IMWRITE_JPEG_QUALITY, 40])[1], 1))


ALTERATIONS: dict[str, Callable[[MirrorCase], MirrorCase]] = {
    "darker": _recoloured(lambda bgr: 0.35 * bgr),
    "brighter": _recoloured(lambda bgr: 1.6 * bgr),
    "washed out": _recoloured(lambda bgr: 0.25 * bgr + 0.45 * bgr.mean(axis=2, keepdims=True) + 50),
    "grey": _recoloured(lambda bgr: bgr.mean(axis=2, keepdims=True).repeat(3, axis=2)),
    "blue carpet": _recoloured(lambda bgr: bgr[..., [1, 0, 2]]),
    "colour cast": _recoloured(lambda bgr: bgr * (0.6, 0.9, 1.3)),
    "uneven light": _recoloured(lambda bgr: bgr * np.linspace(0.35, 1.4, bgr.shape[1])[:, None]),
    "noisy": _recoloured(lambda bgr: bgr + np.random.default_rng(0).normal(0, 7, bgr.shape)),
    "blurred": _recoloured(lambda bgr: cv2.GaussianBlur(bgr, (0, 0), 1.3)),
    "JPEG": _jpeg,
    "smaller": _resized(0.6, 0.6),
    "larger": _resized(1.8, 1.8),
    "oblong pixels": _resized(1.06, 1),
    "cropped": _cropped,
    "padded": _padded,
    "misplaced": lambda case: case.misplaced(np.random.default_rng(1)),
}
