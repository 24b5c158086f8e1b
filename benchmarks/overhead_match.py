"""A Division A match under two cameras: blurred raw images, through the detector, into the tracker."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from benchmarks import Row
from robocal_ros.arrays import Table
from robocal_ros.overhead.localizer import Localizer
from robocal_ros.overhead.segmenter import Segmenter
from robocal_ros.overhead.settings import LocalizerSettings, SegmenterSettings
from robocal_ros.overhead.tracking.clocks import Timing
from robocal_ros.overhead.tracking.tracker import Tracker
from robocal_ros.sim.match import FIELD, Match
from robocal_ros.sim.match_cameras import MatchCamera, exposures, half_field_cameras
from robocal_ros.sim.match_score import SETTLING, TrackScore
from robocal_ros.sim.scenarios.ideal_detections import detect
from robocal_ros.units import SECOND

SECONDS, SEED = 6.0, 1000
_DUSK = 0.55, 0.48, 0.4


class Seen(NamedTuple):
    time: float
    camera: str
    detections: Table


def filmed(match: Match, seconds: float, exposure: float = 0.004, restart: float = np.inf) -> Iterator[Seen]:
    """The light falls to half and turns warm halfway. At `restart`, the east camera forgets all that it has learnt."""
    chains = {}
    for name, camera in half_field_cameras().items():
        chains[name] = (
            MatchCamera(match, camera, exposure),
            Segmenter(SegmenterSettings(carry=True)),
            Localizer(LocalizerSettings(field=FIELD)),
        )
        chains[name][2].use_camera(camera, "field", name)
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
    cameras, rng = half_field_cameras(), np.random.default_rng(0)
    for time, name in exposures(list(cameras), seconds):
        yield Seen(time, name, detect(match.truth(time), cameras[name], noise, rng))


def tracked(frames: Iterable[Seen], tracker: Tracker | None = None) -> Iterator[tuple[float, Table]]:
    tracker = tracker or Tracker()
    for time, camera, detections in frames:
        stamp = round(time * SECOND)
        if state := tracker.add(camera, Timing(stamp, stamp), detections):
            yield time, state.tracks


def score(match: Match, states: Iterable[tuple[float, Table]], start: float = SETTLING, east: float = np.inf):
    """From `start` on, of what is truly west of x = `east`."""
    result = TrackScore()
    for time, tracks in states:
        if time >= start:
            truth = match.truth(time)
            beyond = set(truth[truth["x"] > east][["kind", "id"]].tolist())
            result.add(*(t[[key not in beyond for key in t[["kind", "id"]].tolist()]] for t in (tracks, truth)))
    return result


def measure() -> Iterator[Row]:
    match, stop, restart = Match(SECONDS, seed=SEED), 3.5, 5.0
    frames = list(filmed(match, SECONDS, restart=restart))
    states = list(tracked(frames))
    whole, what = score(match, states), f"{SECONDS:g} s with {match.collisions} collisions"
    _, _, yaw, yaw_rate = whole.robots.rms
    yield Row(f"{what}: robots", f"{whole.robots}; {np.degrees(yaw):.2f}°, {yaw_rate:.2f} rad/s", "3 mm, 0.1 m/s")
    position, velocity = np.median(whole.balls.errors, axis=0)[:2]
    yield Row("the ball", f"{whole.balls}; medians {1e3 * position:.2f} mm, {velocity:.3f} m/s")

    states = list(tracked(seen for seen in frames if seen.camera == "west" or not stop <= seen.time < restart))
    meanwhile = [state for state in states if state[0] < restart]
    yield Row(f"the east camera stops for {restart - stop:g} s: west", str(score(match, meanwhile, stop, 0).robots))
    yield Row(f"all robots from {SETTLING:g} s after its restart", str(score(match, states, restart + SETTLING).robots))
    for noise in (0.001, 0.002):
        result = score(match, tracked(idealised(match, SECONDS, noise)))
        yield Row(f"detections with {1e3 * noise:g} mm of noise on each axis", str(result.robots))
    others = [Match(SECONDS, seed=SEED + number) for number in range(1, 11)]
    tallies = [score(other, tracked(idealised(other, SECONDS, 0.0002))).robots for other in others]
    position, velocity = np.sort([tally.rms[:2] for tally in tallies], axis=0).T
    faults = sum(tally.wrong + tally.missing for tally in tallies)
    yield Row(
        "ten other matches, as detections with 0.2 mm of noise",
        f"{faults} wrong or missing; {1e3 * position[0]:.2f} to {1e3 * position[-1]:.2f} mm; {velocity.round(3)} m/s",
    )
