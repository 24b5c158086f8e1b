"""The simulated flight through the library, and its poses against the truth."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Floats, Table
from robocal_ros.geometry.rigid import angle_between
from robocal_ros.sim.flight import DELAY, STANDING, Flight
from robocal_ros.stereo.positioner import Fix, Positioner
from robocal_ros.stereo.positioning.timing import SECOND


class Errors(NamedTuple):
    metres: Floats
    radians: Floats

    @classmethod
    def between(cls, poses: Iterable[Floats], truths: Iterable[Floats]) -> "Errors":
        found, true = np.reshape(list(poses), (-1, 3, 4)), np.reshape(list(truths), (-1, 3, 4))
        return cls(np.linalg.norm(found[..., 3] - true[..., 3], axis=1), angle_between(found, true))

    @property
    def rms(self) -> tuple[float, float]:
        """Millimetres and degrees."""
        return 1e3 * np.sqrt(np.mean(self.metres**2)), np.degrees(np.sqrt(np.mean(self.radians**2)))

    def __str__(self) -> str:
        return "{:.2f} mm and {:.2f}° RMS, at worst {:.1f} mm".format(*self.rms, 1e3 * self.metres.max())


def fly(
    positioner: Positioner,
    flight: Flight,
    see: Callable[[int, float], Table],
    start: float,
    end: float,
    rate: float = 60,
) -> list[Fix]:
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
    """One that has learnt the drone, under that name, in the last second before it takes off."""
    positioner = Positioner(flight.rig)
    positioner.start_capture("drone")
    fly(positioner, flight, see, STANDING - 1, STANDING)
    positioner.take_up(positioner.finish_capture())
    return positioner


def errors_of(fixes: list[Fix], flight: Flight) -> Errors:
    return Errors.between((fix.pose for fix in fixes), (flight.pose(fix.stamp / SECOND) for fix in fixes))
