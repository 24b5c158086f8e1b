"""The simulated flight through the library, for the benchmarks and tests of the positioner."""

from collections.abc import Callable

import numpy as np
from scipy.sparse.csgraph import connected_components

from robocal_ros.arrays import Complexes, Table
from robocal_ros.imaging.segments import SEGMENT
from robocal_ros.sim.flight import DELAY, HEIGHT, STANDING, WIDTH, Flight
from robocal_ros.sim.scoring import PoseErrors
from robocal_ros.stereo.bodies import BodyFile
from robocal_ros.stereo.positioner import BodyState, Positioner
from robocal_ros.units import SECOND

# Points spread evenly over a disc of radius 1, in a sunflower's spiral.
_DISC: Complexes = np.sqrt((np.arange(64) + 0.5) / 64) * np.exp(2.39996j * np.arange(64))
_DISC -= _DISC.mean()


def ideal_segments(flight: Flight, camera: int, time: float, noise: float, rng: np.random.Generator) -> Table:
    """What a segmenter would find, without an image. Touching markers merge, and the pillar cuts them."""
    pixels, radii, colours, _ = flight.spheres(camera, time)
    left, right = flight.pillar(camera, time)
    samples = pixels[:, None] + radii[:, None] * _DISC
    shown = (samples.real < left) | (samples.real > right)
    shown &= (samples.real > 0) & (samples.real < WIDTH) & (samples.imag > 0) & (samples.imag < HEIGHT)
    touching = np.abs(pixels[:, None] - pixels) < radii[:, None] + radii
    groups = connected_components(touching)[1] if touching.sum() > len(pixels) else np.arange(len(pixels))
    rows = []
    for group in np.unique(groups):
        own = groups == group
        if shown[own].sum() > len(_DISC) / 4:
            at = samples[own][shown[own]].mean() + complex(*rng.normal(0, noise, 2))
            rows.append((at.real, at.imag, np.pi * radii[own] ** 2 @ shown[own].mean(axis=1), 1, colours[own][0]))
    return rng.permutation(np.array(rows, SEGMENT))


def fly(
    positioner: Positioner,
    flight: Flight,
    see: Callable[[int, float], Table],
    start: float,
    end: float,
    rate: float = 60,
) -> list[BodyState]:
    """`see` gives a camera's segments at a time. The stamps are the flight's own time."""
    times = np.arange(round(start * rate), round(end * rate)) / rate
    shots = sorted((time + camera * DELAY, camera) for time in times for camera in range(len(flight.rig.cameras)))
    return [
        fix
        for time, camera in shots
        if flight.is_running(camera, time)
        for fix in positioner.add(camera, round(time * SECOND), see(camera, time))
    ]


def positioner_for(flight: Flight, see: Callable[[int, float], Table]) -> Positioner:
    """A positioner that has learnt the body "drone" in the last second before it takes off."""
    positioner = Positioner(flight.rig)
    positioner.start_capture("drone")
    fly(positioner, flight, see, STANDING - 1, STANDING)
    positioner.set_bodies(BodyFile(bodies={"drone": positioner.finish_capture()}))
    return positioner


def errors_of(fixes: list[BodyState], flight: Flight) -> PoseErrors:
    return PoseErrors.between((fix.pose for fix in fixes), (flight.pose(fix.stamp / SECOND) for fix in fixes))
