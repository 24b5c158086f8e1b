"""Whether the cameras still agree with the rig file, judged by what they see while no target is followed."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from robocal_ros.arrays import Table
from robocal_ros.stereo.positioning.matching import pair_misfits
from robocal_ros.stereo.positioning.optics import Optics

_CONVINCED, _MOST_DOUBT = 10, 120
"""Instants of disagreement from which it is reported, and up to which they are remembered."""
_LEFT_OUT = 120
"""Instants in a row for which a camera sees something, but not the target that the others see, before it is named."""


class Agreement:
    def __init__(self, optics: Optics, names: Sequence[str]) -> None:
        self._optics, self._names = optics, names
        self._spare, self._left_out = [0] * len(names), [0] * len(names)
        self._doubt, self._swaps, self._swapped = 0, 0, (0, 1)

    @property
    def in_doubt(self) -> bool:
        """A lone marker crosses places where even wrong cameras agree, so trust has to be earned back."""
        return self._doubt > 0

    @property
    def fault(self) -> str:
        if self._swaps >= _CONVINCED:
            first, second = (self._names[camera] for camera in self._swapped)
            return f"the cameras {first} and {second} are swapped; exchange their topics, or reorder 'cameras'"
        if self._doubt >= _CONVINCED:
            return (
                "the cameras see markers, but their rays do not meet: a camera has been moved since calibration, "
                "or the rig file is for other cameras; calibrate again. If it is only so in motion, their clocks differ"
            )
        return ""

    @property
    def left_out(self) -> list[str]:
        return [name for name, count in zip(self._names, self._left_out, strict=True) if count >= _LEFT_OUT]

    def confirm(self, views: Sequence[Table | None], used: Sequence[int]) -> None:
        """A target has been found in `used` blobs of each camera. The others are lamps and glints."""
        self._doubt = self._swaps = 0
        for camera, view in enumerate(views):
            if view is not None:
                self._spare[camera] = len(view) - used[camera]
                self._left_out[camera] = self._left_out[camera] + 1 if len(view) and not used[camera] else 0

    def examine(self, views: Sequence[Table | None]) -> None:
        seeing = {i: view for i, view in enumerate(views) if view is not None and len(view) > self._spare[i]}
        if len(seeing) < 2:
            return
        cameras, noise, tolerance, _ = self._optics
        meet = swapped = False
        for a, b in combinations(sorted(seeing, key=lambda camera: len(seeing[camera])), 2):
            straight = pair_misfits(cameras[[a, b]], seeing[a], seeing[b], 3 * tolerance)
            crossed = pair_misfits(cameras[[b, a]], seeing[a], seeing[b], 3 * tolerance)
            meet |= bool(straight.min() < tolerance)
            if np.median(crossed) < min(tolerance, (float(np.median(straight)) - 3 * noise) / 2):
                swapped, self._swapped = True, (min(a, b), max(a, b))
        self._swaps = min(self._swaps + 1, _MOST_DOUBT) if swapped else max(self._swaps - 1, 0)
        self._doubt = min(self._doubt + 1, _MOST_DOUBT) if swapped or not meet else max(self._doubt - 2, 0)
