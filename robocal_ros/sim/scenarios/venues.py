"""Frames with known contents for the overhead benchmarks and tests: real, altered and simulated."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from robocal_ros.arrays import Floats, Table
from robocal_ros.files.pictures import read_picture
from robocal_ros.imaging.colours import NOMINAL, Colour
from robocal_ros.imaging.decode import decompress, to_bgr
from robocal_ros.imaging.frame import Frame
from robocal_ros.overhead.detections import BALL, DETECTION, KINDS
from robocal_ros.overhead.localizer import Localizer
from robocal_ros.overhead.segmenter import Segmenter
from robocal_ros.sim.overhead import OverheadScene, hanging_camera
from robocal_ros.sim.overhead_render import Look, Rgb
from robocal_ros.sim.scene import Shot
from robocal_ros.sim.scoring import Score
from robocal_ros.sim.sensor import encode


def _truth(labels: dict[str, Any]) -> Table:
    things = [*labels["robots"], *labels["balls"]]
    truth = np.zeros(len(things), DETECTION)
    truth["kind"] = [KINDS.index(thing.get("team", "ball")) for thing in things]
    for name in ("id", "u", "v", "image_heading", "x", "y", "yaw"):
        truth[name] = [thing.get(name, 0) for thing in things]
    return truth


def real_shots(data: Path) -> dict[str, Shot]:
    labels = json.loads((data / "overhead/labels.json").read_text())
    return {name: Shot(read_picture(data / "overhead" / name), _truth(one)) for name, one in labels.items()}


def rendered_shots(data: Path) -> list[Shot]:
    shots = []
    for name, labels in json.loads((data / "rendered/ssl_truth.json").read_text())["frames"].items():
        truth = _truth(labels)
        truth["image_heading"] = -truth["yaw"]  # the camera looks straight down to within 2°
        shots.append(Shot(read_picture(data / "rendered" / name, "rggb"), truth))
    return shots


def jpeg(frame: Frame, quality: int) -> Frame:
    return decompress(cv2.imencode(".jpg", to_bgr(frame), [cv2.IMWRITE_JPEG_QUALITY, quality])[1])


def _turn_hue(rgb: Floats, degrees: float | Floats) -> Floats:
    hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + degrees) % 360
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)


def alter(
    shot: Shot,
    light: float | Rgb = 1.0,
    saturation: float = 1.0,
    hue: float = 0.0,
    veil: float = 0.0,
    gamma: float = 1.0,
    scale: float = 1.0,
    noise: float = 0.0,
    quality: int = 0,
    encoding: str = "rgb8",
) -> Shot:
    rgb = to_bgr(shot.frame)[..., ::-1].astype(np.float32)
    size = [2 * round(side * scale / 2) for side in rgb.shape[1::-1]]
    rgb = _turn_hue(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR), hue)
    rgb = 255 * ((saturation * rgb + (1 - saturation) * rgb.mean(axis=2, keepdims=True)).clip(0) / 255) ** gamma
    rgb = (rgb + veil) * light + np.random.default_rng(0).normal(0, noise, rgb.shape)
    frame, truth = Frame.from_array(encode(rgb, encoding), encoding), shot.truth.copy()
    truth["u"] = (truth["u"] + 0.5) * frame.width / shot.frame.width - 0.5
    truth["v"] = (truth["v"] + 0.5) * frame.height / shot.frame.height - 0.5
    return Shot(jpeg(frame, quality) if quality else frame, truth)


ALTERATIONS: dict[str, dict[str, Any]] = {
    "a quarter of the light": {"light": 0.25, "noise": 1},
    "a tenth of the light": {"light": 0.1, "noise": 0.5},
    "overexposed twice": {"light": 2.0},
    "overexposed three times, pale": {"light": 3.0, "saturation": 0.7},
    "a third of the saturation": {"saturation": 0.33},
    "veiled by glare": {"veil": 90, "light": 0.7},
    "warm cast": {"light": (1.5, 1.0, 0.5)},
    "cold cast": {"light": (0.5, 0.9, 1.5)},
    "green cast, pale": {"light": (0.55, 1.0, 0.5), "saturation": 0.5},
    "magenta cast, pale": {"light": (1.0, 0.6, 1.0), "saturation": 0.5},
    "hues turned by +20°": {"hue": 20},
    "hues turned by -20°": {"hue": -20},
    "0.7 of the size": {"scale": 0.7},
    "0.55 of the size": {"scale": 0.55},
    "JPEG quality 40": {"quality": 40},
    "noise of 8 levels": {"noise": 8},
    "as a Bayer mosaic": {"encoding": "bayer_grbg8"},
    "dim and washed out at 6 mm a pixel": {"light": 0.4, "saturation": 0.4, "scale": 0.72, "noise": 1.5},
    "bright, 2.5 times the size, JPEG": {"light": 1.3, "gamma": 0.6, "scale": 2.5, "quality": 70},
}


def _papers(rng: np.random.Generator, level: float) -> Floats:
    """Random colours for the markers, as each lab buys its own paper."""
    papers = _turn_hue(NOMINAL[None].astype(np.float32), rng.uniform(-14, 14, len(Colour)))[0]
    pale = rng.uniform(0, 0.3, (len(Colour), 1))
    papers = (papers + pale * (255 - papers)) * level * rng.uniform(0.75, 1.1, (len(Colour), 1))
    papers[Colour.BLUE] *= rng.uniform(0.45, 1)
    return papers


def _dim_hall(rng: np.random.Generator) -> OverheadScene:
    grey = rng.uniform(25, 60)
    look = Look(
        (grey,) * 3,
        tuple(rng.uniform(10, 120, 3)),
        (170,) * 3,
        (15,) * 3,
        _papers(rng, 0.55),
        saturation=rng.uniform(0.3, 0.6),
        blur=rng.uniform(0.7, 1.2),
    )
    return OverheadScene(
        hanging_camera(1224, 1024, 0.006, 4.0), look, int(rng.integers(1, 17)), seed=int(rng.integers(999))
    )


def _webcam(rng: np.random.Generator) -> OverheadScene:
    carpet = tuple(rng.uniform((30, 110, 60), (100, 190, 130)))
    look = Look(
        carpet, plate=(rng.uniform(20, 70),) * 3, papers=_papers(rng, rng.uniform(1.0, 1.6)), blur=rng.uniform(1, 2.5)
    )
    camera = hanging_camera(1920, 1080, rng.uniform(0.0008, 0.002), 2.0)
    return OverheadScene(camera, look, int(rng.integers(1, 5)), "bgr8", seed=int(rng.integers(999)))


def _cast(rng: np.random.Generator) -> OverheadScene:
    light = np.exp(rng.uniform(-0.6, 0.6, 3))
    look = Look(papers=_papers(rng, 0.8), light=tuple(1.2 * light / light.max()), saturation=rng.uniform(0.5, 1))
    return OverheadScene(
        hanging_camera(1280, 720, 0.004, 4.0), look, int(rng.integers(1, 9)), "yuyv", seed=int(rng.integers(999))
    )


def _slanted(rng: np.random.Generator) -> OverheadScene:
    camera = hanging_camera(1280, 1024, 0.003, 4.0, rng.uniform(0.3, 0.6))
    return OverheadScene(camera, Look(papers=_papers(rng, 0.8)), 12, seed=int(rng.integers(999)))


SIMULATED: dict[str, Callable[[np.random.Generator], OverheadScene]] = {
    "dark grey carpet, dim and pale markers, 6 mm a pixel": _dim_hall,
    "bright 1080p JPEG webcam, close": _webcam,
    "strong colour casts, YUYV": _cast,
    "view slanted by 17° to 34°": _slanted,
}


def simulated_shots(name: str, seed: int, count: int) -> Iterator[Shot]:
    """One random venue of that kind, with everything well moved between shots."""
    scene = SIMULATED[name](np.random.default_rng(seed))
    for index in range(count):
        frame, truth = scene.shot(1.7 * index)
        yield Shot(jpeg(frame, 75) if frame.encoding == "bgr8" else frame, truth)


def score(
    shots: Iterable[Shot], into: Score, segmenter: Segmenter | None = None, localizer: Localizer | None = None
) -> Score:
    """Run one segmenter and one localizer over the shots in order, and add the results to `into`."""
    segmenter, localizer = segmenter or Segmenter(), localizer or Localizer()
    for frame, truth in shots:
        detections = localizer.locate(segmenter.segment(frame), frame.width, frame.height)
        into.add(detections, truth)
    return into


def jitter(shots: dict[str, Shot]) -> tuple[float, float, float]:
    """How much detections vary over still real frames, as RMS: robots' pixels and radians, and balls' pixels."""
    variances, kinds = [], []
    for camera in ("quad_cam0", "quad_cam1", "quad_cam2"):
        segmenter, localizer = Segmenter(), Localizer()
        frames = [shot.frame for name, shot in shots.items() if name.startswith(camera)]
        found = [localizer.locate(segmenter.segment(frame), frame.width, frame.height) for frame in frames]
        points = [each["u"].astype(float) + 1j * each["v"] for each in found]
        same = np.array(
            [each[abs(points[0][:, None] - at).argmin(axis=1)] for each, at in zip(found, points, strict=True)]
        )
        places, turns = same["u"].astype(float) + 1j * same["v"], np.exp(1j * same["image_heading"].astype(float))
        variances.append(np.var([places, turns], axis=1, ddof=1))
        kinds.append(found[0]["kind"])
    place, turn = np.hstack(variances)
    ball = np.concatenate(kinds) == BALL
    return np.sqrt(place[~ball].mean()), np.sqrt(turn[~ball].mean()), np.sqrt(place[ball].mean())
