"""Whether the cameras still agree with the rig file, judged by what they see while no body is tracked."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from robocal_ros.arrays import Table
from robocal_ros.stereo.positioning.matching import RigGeometry, ray_misses

_REPORT_AFTER = 10  # Instants of disagreement. Fewer may be glints that each camera sees in another place.
_MAX_REMEMBERED = 120  # Instants of disagreement, so that trust returns within seconds once the fault is mended.
_LEFT_OUT_AFTER = 120  # Instants in a row in which a camera sees blobs, but not the body. Fewer may be an obstacle.


class CameraAgreement:
    def __init__(self, rig: RigGeometry, names: Sequence[str]) -> None:
        self._rig = rig
        self._names = names
        self._clutter_blobs = [0] * len(names)  # How many lamps and glints each camera saw beside the last body.
        self._instants_left_out = [0] * len(names)
        self._doubts = self._swaps = 0  # Instants of disagreement, and those of them that a swap would explain.
        self._swapped_pair = 0, 1

    @property
    def in_doubt(self) -> bool:
        """The doubt fades slowly, because a single marker crosses places where even wrong cameras agree."""
        return self._doubts > 0

    @property
    def fault(self) -> str:
        if self._swaps >= _REPORT_AFTER:
            first, second = (self._names[camera] for camera in self._swapped_pair)
            return f"the cameras {first} and {second} are swapped; exchange their topics, or reorder 'cameras'"
        if self._doubts >= _REPORT_AFTER:
            return (
                "the cameras see markers, but their rays do not meet: a camera has been moved since calibration, "
                "or the rig file is for other cameras; calibrate again. If it is only so in motion, their clocks differ"
            )
        return ""

    @property
    def left_out(self) -> list[str]:
        """The cameras that keep missing a body on which the others agree."""
        return [name for name, n in zip(self._names, self._instants_left_out, strict=True) if n >= _LEFT_OUT_AFTER]

    def confirm(self, views: Sequence[Table | None], used: Sequence[int]) -> None:
        """A body has been found in `used` blobs of each camera, which shows that the rig is right."""
        self._doubts = self._swaps = 0
        for camera, view in enumerate(views):
            if view is not None:
                self._clutter_blobs[camera] = len(view) - used[camera]
                is_left_out = len(view) and not used[camera]
                self._instants_left_out[camera] = self._instants_left_out[camera] + 1 if is_left_out else 0

    def check_rays(self, views: Sequence[Table | None]) -> None:
        """Where two cameras see more than their clutter, some rays should meet, and not better with the two swapped."""
        seeing = {i: view for i, view in enumerate(views) if view is not None and len(view) > self._clutter_blobs[i]}
        if len(seeing) < 2:
            return
        cameras, noise, tolerance, _ = self._rig
        meet = swapped = False
        for a, b in combinations(sorted(seeing, key=lambda camera: len(seeing[camera])), 2):
            as_given = ray_misses(cameras[[a, b]], seeing[a], seeing[b], 3 * tolerance)
            if_swapped = ray_misses(cameras[[b, a]], seeing[a], seeing[b], 3 * tolerance)
            meet |= bool(as_given.min() < tolerance)
            if np.median(if_swapped) < min(tolerance, (float(np.median(as_given)) - 3 * noise) / 2):
                swapped = True
                self._swapped_pair = min(a, b), max(a, b)
        self._swaps = min(self._swaps + 1, _MAX_REMEMBERED) if swapped else max(self._swaps - 1, 0)
        self._doubts = min(self._doubts + 1, _MAX_REMEMBERED) if swapped or not meet else max(self._doubts - 2, 0)
