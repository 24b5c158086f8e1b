"""Keeps the sharp, still and new views of a stream, in bounded memory."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Floats
from robocal_ros.camera.calibration.calibrate import View, fixes_a_pose
from robocal_ros.camera.capture.sharpness import DIAGONAL, blur
from robocal_ros.camera.targets.find import find_target
from robocal_ros.camera.targets.target import Target

Outcome = Literal["kept", "absent", "moving", "blurred", "known"]

MOST_VIEWS = 80
"""With more, views must differ more to count as new, and the less sharp of those that no longer do are dropped."""

_MOST_BLUR, _MOST_MOTION = 2.5, 1.5
"""Pixels at DIAGONAL; motion is from one frame to the next."""
_NEW_PLACE, _NEW_TURN_OR_SIZE, _NEW_SHAPE = 0.08, 0.25, 0.06
"""What makes a view new: a shift in image diagonals; a turn in radians, or a change of size; or a change of slant."""
_SHARPER = 0.8
_RECENT = 64
"""Frames. Stillness is judged against the nearest of these, so that a loop of photographs counts as still too."""


class ExaminedView(NamedTuple):
    """One moment, examined."""

    view: View
    places: Complexes
    """(cameras, points) in image diagonals; NaN where a point is not seen."""
    blur: float
    number: int = 0
    """Its place in a recording."""


def examine(greys: Sequence[Bytes], target: Target, with_blur: bool = True) -> ExaminedView:
    view = [find_target(grey, target) for grey in greys]
    view = [sighting if sighting and fixes_a_pose(sighting, target.points) else None for sighting in view]
    places, blurs = np.full((len(greys), len(target.points)), np.nan, complex), [0.0]
    for grey, sighting, row in zip(greys, view, places, strict=True):
        if sighting:
            row[sighting.ids] = sighting.pixels / math.hypot(*grey.shape)
            blurs.append(blur(grey, sighting.pixels) if with_blur else 0.0)
    return ExaminedView(view, places, max(blurs))


@dataclass(frozen=True)
class KeptView:
    examined: ExaminedView
    smear: float
    """Blur and motion together."""
    greys: Sequence[Bytes]


class ViewSelector:
    def __init__(self, target: Target, strict: bool) -> None:
        """A `strict` one refuses poor views, as it can ask for better; otherwise it makes the best of a recording."""
        self.target, self._strict = target, strict
        self.kept: list[KeptView] = []
        self._recent: deque[Complexes] = deque(maxlen=_RECENT)
        self._spacing = 1.0

    def offer(self, examined: ExaminedView, greys: Sequence[Bytes] = ()) -> Outcome:
        """`greys` are kept with the view."""
        if not any(examined.view):
            return "absent"
        motion = self._motion(examined.places)
        self._recent.append(examined.places)
        if self._strict and motion > _MOST_MOTION:
            return "moving"
        if self._strict and examined.blur > _MOST_BLUR:
            return "blurred"
        outcome = self._consider(KeptView(examined, math.hypot(0.5, examined.blur, min(motion, 10.0) / 4), greys))
        while len(self.kept) > MOST_VIEWS:
            self._spacing *= 1.2
            crowd, self.kept = sorted(self.kept, key=lambda kept: kept.smear), []
            for kept in crowd:
                self._consider(kept)
        return outcome

    def _consider(self, new: KeptView) -> Outcome:
        novelty = self._novelty(new.examined.places) if self.kept else np.array([np.inf])
        nearest = int(novelty.argmin())
        if novelty[nearest] > self._spacing:
            self.kept.append(new)
            return "kept"
        old = self.kept[nearest]
        if new.smear < _SHARPER * old.smear and list(map(bool, new.examined.view)) == list(
            map(bool, old.examined.view)
        ):
            self.kept[nearest] = new
        return "known"

    def _motion(self, places: Complexes) -> float:
        if not self._recent:
            return math.inf
        gaps = np.abs(np.array(self._recent) - places)
        shared = np.isfinite(gaps).sum(axis=2)
        by_camera = np.where(shared > 0, np.nansum(gaps, axis=2) / np.maximum(shared, 1), np.inf)
        return DIAGONAL * float(by_camera[:, np.isfinite(places).any(axis=1)].max(axis=1).min())

    def _novelty(self, places: Complexes) -> Floats:
        """Against each kept view, in the camera in which it is greatest; above 1 is new."""
        seeing = np.isfinite(places).any(axis=1)
        old = np.array([kept.examined.places[seeing] for kept in self.kept])
        return np.min([_difference(old, places[seeing][:, turn]).max(axis=1) for turn in self.target.turns], axis=0)


def _difference(old: Complexes, new: Complexes) -> Floats:
    """From the similarity that best takes each old set of points to the new one, and from what it leaves."""
    shared = np.isfinite(old + new)
    count = np.maximum(shared.sum(axis=-1, keepdims=True), 1)
    old_centre, new_centre = (np.where(shared, p, 0).sum(axis=-1, keepdims=True) / count for p in (old, new))
    old, new = np.where(shared, old - old_centre, 0), np.where(shared, new - new_centre, 0)
    old_spread, new_spread = (np.square(np.abs(p)).sum(axis=-1) + 1e-30 for p in (old, new))
    product = (new * old.conj()).sum(axis=-1)
    squares = (
        (np.abs(new_centre - old_centre)[..., 0] / _NEW_PLACE) ** 2
        + np.abs(np.log(product / old_spread + 1e-30) / _NEW_TURN_OR_SIZE) ** 2
        + np.abs(1 - np.abs(product) ** 2 / (old_spread * new_spread)) / _NEW_SHAPE**2
    )
    return np.where(count[..., 0] > 3, np.sqrt(squares), np.inf)
