"""A Division A match under two cameras: blurred raw images, through the detector, into the tracker."""

from collections.abc import Iterator

import numpy as np

from benchmarks import Row
from robocal_ros.sim.match import Match
from robocal_ros.sim.scenarios.matches import SEED, filmed, idealised, score, tracked
from robocal_ros.sim.scoring import SETTLING

SECONDS = 6.0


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
