"""A simulated match as two cameras detect it, and the tracker's score on those detections."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Table
from robocal_ros.clocks import FrameTimes
from robocal_ros.geometry.camera import Camera, project
from robocal_ros.overhead.detections import DETECTION
from robocal_ros.overhead.localizer import Localizer
from robocal_ros.overhead.segmenter import Segmenter
from robocal_ros.overhead.settings import LocalizerSettings, SegmenterSettings
from robocal_ros.overhead.tracking.tracker import Tracker
from robocal_ros.sim.match import FIELD, Match
from robocal_ros.sim.match_cameras import MatchCamera, exposures, half_field_cameras
from robocal_ros.sim.scoring import SETTLING, TrackScore
from robocal_ros.units import SECOND

SEED = 1000  # Of the match that the published figures are measured on.
_DUSK = 0.55, 0.48, 0.4  # The share of red, green and blue light that is left in the second half.


def detect(truth: Table, camera: Camera, noise: float, rng: np.random.Generator) -> Table:
    """DETECTION rows for what is in view, with `noise` metres on each axis and ten times that in radians."""
    detections = np.zeros(len(truth), DETECTION)
    pixels = project(camera, truth["x"] + 1j * truth["y"], 0.15)
    for name in ("z", "confidence", "kind", "id"):
        detections[name] = truth[name]
    for name, scale in (("x", noise), ("y", noise), ("yaw", 10 * noise)):
        detections[name] = truth[name] + rng.normal(0, scale, len(truth))
    detections["u"], detections["v"] = u, v = pixels.real, pixels.imag
    return detections[(u > 0) & (u < camera.width) & (v > 0) & (v < camera.height)]


class Seen(NamedTuple):
    time: float
    camera: str
    detections: Table


def filmed(match: Match, seconds: float, exposure: float = 0.004, restart: float = np.inf) -> Iterator[Seen]:
    """Detections from rendered images. Halfway, the light falls to half and turns warm.

    At `restart` seconds, the east camera forgets all that it has learnt.
    """
    chains = {}
    for name, view in half_field_cameras().items():
        chains[name] = (
            MatchCamera(match, view, exposure),
            Segmenter(SegmenterSettings(carry=True)),
            Localizer(LocalizerSettings(field=FIELD)),
        )
        chains[name][2].use_camera(view, "field", name)
    bright = set(chains)
    for time, name in exposures(list(chains), seconds):
        camera, segmenter, localizer = chains[name]
        if time > seconds / 2 and name in bright:
            bright.remove(name)
            camera.renderer.relight(_DUSK)
        if time >= restart and name == "east":
            restart = np.inf
            segmenter.forget()
        frame = camera.frame(time)
        yield Seen(time, name, localizer.locate(segmenter.segment(frame), frame.width, frame.height))


def idealised(match: Match, seconds: float, noise: float) -> Iterator[Seen]:
    """The same cameras' detections without images, with `noise` metres on each axis."""
    cameras = half_field_cameras()
    rng = np.random.default_rng(0)
    for time, name in exposures(list(cameras), seconds):
        yield Seen(time, name, detect(match.truth(time), cameras[name], noise, rng))


def tracked(frames: Iterable[Seen], tracker: Tracker | None = None) -> Iterator[tuple[float, Table]]:
    """The time in seconds and the TRACK rows after each frame."""
    tracker = tracker or Tracker()
    for time, camera, detections in frames:
        stamp = round(time * SECOND)
        if state := tracker.add(camera, FrameTimes(stamp, stamp), detections):
            yield time, state.tracks


def score(
    match: Match, states: Iterable[tuple[float, Table]], start: float = SETTLING, east: float = np.inf
) -> TrackScore:
    """Scores the states from `start` seconds on. Only what is truly at an x below `east` metres counts."""
    result = TrackScore()
    for time, tracks in states:
        if time >= start:
            truth = match.truth(time)
            beyond = set(truth[truth["x"] > east][["kind", "id"]].tolist())
            result.add(*(t[[key not in beyond for key in t[["kind", "id"]].tolist()]] for t in (tracks, truth)))
    return result
