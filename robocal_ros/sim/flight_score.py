"""Poses against the truth."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.geometry.rigid import angle_between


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
