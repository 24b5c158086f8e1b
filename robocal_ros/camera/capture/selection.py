"""Keeps the sharp, still and new views of a stream, in bounded memory."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Complexes, Floats
from robocal_ros.camera.calibration.calibrate import View, fixes_a_pose
from robocal_ros.camera.targets.find import find_target
from robocal_ros.camera.targets.target import Target

Outcome = Literal["kept", "absent", "moving", "blurred", "known"]

# Sharp and still
DIAGONAL = 800.0  # Pixels, as at 640x480. Blur and motion are measured as if the image had this diagonal.
_MAX_BLUR = 2.5  # Pixels of Gaussian deviation. Corners that are more blurred are measured poorly.
_MAX_MOTION = 1.5  # Pixels between frames. A moving board is skewed by a rolling shutter.
_RECENT = 64  # Frames. Motion is measured from the most similar of these, so that a loop of photographs is still too.
_PROBE_BLURS = 1.0, 2.5  # Pixels: the two Gaussian deviations that are added to measure the blur.
_PROBE_DIRECTIONS = np.array([[1, 0, 1, 1], [0, 1, 1, -1]], np.float32)  # Columns: along u, v and both diagonals.
_SHARPER = 0.8  # Of a kept view's blur. A similar view with less replaces it.

# New. Each of the three changes alone makes a view new.
_NEW_SHIFT = 0.08  # Image diagonals.
_NEW_ROTATION_OR_SIZE = 0.25  # Radians, or the logarithm of the ratio of the sizes.
_NEW_SHAPE = 0.06  # Of the board's size: what a similarity transform leaves unexplained, as after a tilt.
MOST_VIEWS = 80  # This bounds memory and time. Beyond it views must differ more, and the less sharp ones are dropped.


class ExaminedView(NamedTuple):
    view: View
    positions: Complexes  # (cameras, points) pixels over the image's diagonal. NaN where a point is not seen.
    blur: float  # Pixels at DIAGONAL, in the worst camera.
    number: int = 0  # Of its frame in a recording.


class KeptView(NamedTuple):
    examined: ExaminedView
    total_blur: float  # Pixels at DIAGONAL, from blur and motion together.
    greys: Sequence[Bytes]


def examine(greys: Sequence[Bytes], target: Target, with_blur: bool = True) -> ExaminedView:
    """Look for the target in one (height, width) image from each camera."""
    view = [find_target(grey, target) for grey in greys]
    view = [sighting if sighting and fixes_a_pose(sighting, target.points) else None for sighting in view]
    positions = np.full((len(greys), len(target.points)), np.nan, complex)
    blur = 0.0
    for grey, sighting, row in zip(greys, view, positions, strict=True):
        if sighting:
            row[sighting.ids] = sighting.pixels / math.hypot(*grey.shape)
            blur = max(blur, _blur(grey, sighting.pixels)) if with_blur else 0.0
    return ExaminedView(view, positions, blur)


def _blur(grey: Bytes, pixels: Complexes) -> float:
    """Pixels at DIAGONAL: the Gaussian deviation of the edges among `pixels`, in the direction in which it is worst.

    An edge's squared gradient sums to something proportional to 1 / deviation, so two further blurs reveal the first.
    """
    scale = min(DIAGONAL / math.hypot(*grey.shape), 1.0)
    left, top = max(int(pixels.real.min()) - 2, 0), max(int(pixels.imag.min()) - 2, 0)
    crop = grey[top : int(pixels.imag.max()) + 3, left : int(pixels.real.max()) + 3]
    size = max(round(crop.shape[1] * scale), 3), max(round(crop.shape[0] * scale), 3)
    small = cv2.resize(crop, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    energies = []
    for deviation in _PROBE_BLURS:
        smooth = cv2.GaussianBlur(small, (0, 0), deviation)
        gradients = np.array([cv2.Sobel(smooth, -1, 1 - axis, axis, ksize=1).ravel() for axis in (0, 1)])
        energies.append(((gradients @ gradients.T @ _PROBE_DIRECTIONS) * _PROBE_DIRECTIONS).sum(axis=0) + 1e-6)
    ratio = max(float((energies[0] / energies[1]).min()) ** 2, 1.01)
    return math.sqrt(max((_PROBE_BLURS[1] ** 2 - ratio * _PROBE_BLURS[0] ** 2) / (ratio - 1), 0.0))


class ViewSelector:
    def __init__(self, target: Target, strict: bool) -> None:
        """A `strict` one refuses poor views, as it can ask for better. Otherwise it makes the best of a recording."""
        self.target = target
        self.kept: list[KeptView] = []
        self._strict = strict
        self._recent: deque[Complexes] = deque(maxlen=_RECENT)
        self._min_novelty = 1.0

    def offer(self, examined: ExaminedView, greys: Sequence[Bytes] = ()) -> Outcome:
        """Keep the view, together with `greys`, if it is good and new."""
        if not any(examined.view):
            return "absent"
        motion = self._motion(examined.positions)
        self._recent.append(examined.positions)
        if self._strict and motion > _MAX_MOTION:
            return "moving"
        if self._strict and examined.blur > _MAX_BLUR:
            return "blurred"
        # Half a pixel is as sharp as an image gets. The exposure is only a part of the time between frames.
        outcome = self._consider(KeptView(examined, math.hypot(0.5, examined.blur, min(motion, 10.0) / 4), greys))
        while len(self.kept) > MOST_VIEWS:
            self._min_novelty *= 1.2
            sharpest_first = sorted(self.kept, key=lambda kept: kept.total_blur)
            self.kept = []
            for kept in sharpest_first:
                self._consider(kept)
        return outcome

    def _consider(self, new: KeptView) -> Outcome:
        novelty = self._novelty(new.examined.positions) if self.kept else np.array([np.inf])
        nearest = int(novelty.argmin())
        if novelty[nearest] > self._min_novelty:
            self.kept.append(new)
            return "kept"
        old = self.kept[nearest]
        same_cameras = list(map(bool, new.examined.view)) == list(map(bool, old.examined.view))
        if same_cameras and new.total_blur < _SHARPER * old.total_blur:
            self.kept[nearest] = new
        return "known"

    def _motion(self, positions: Complexes) -> float:
        """Pixels at DIAGONAL: the points' mean distance from those of the most similar recent frame."""
        if not self._recent:
            return math.inf
        gaps = np.abs(np.array(self._recent) - positions)
        shared = np.isfinite(gaps).sum(axis=2)
        by_camera = np.where(shared > 0, np.nansum(gaps, axis=2) / np.maximum(shared, 1), np.inf)
        return DIAGONAL * float(by_camera[:, np.isfinite(positions).any(axis=1)].max(axis=1).min())

    def _novelty(self, positions: Complexes) -> Floats:
        """How much a view differs from each kept one, in the camera in which it differs most. Above 1 is new."""
        seeing = np.isfinite(positions).any(axis=1)
        old = np.array([kept.examined.positions[seeing] for kept in self.kept])
        return np.min([_change(old, positions[seeing][:, ids]).max(axis=1) for ids in self.target.symmetries], axis=0)


def _change(old: Complexes, new: Complexes) -> Floats:
    """Fit a similarity transform from each (..., points) set to the new one, and add up the three kinds of change."""
    shared = np.isfinite(old + new)
    count = np.maximum(shared.sum(axis=-1, keepdims=True), 1)
    old_centre, new_centre = (np.where(shared, p, 0).sum(axis=-1, keepdims=True) / count for p in (old, new))
    old, new = np.where(shared, old - old_centre, 0), np.where(shared, new - new_centre, 0)
    old_spread, new_spread = (np.square(np.abs(p)).sum(axis=-1) + 1e-30 for p in (old, new))
    product = (new * old.conj()).sum(axis=-1)
    squares = (
        (np.abs(new_centre - old_centre)[..., 0] / _NEW_SHIFT) ** 2
        + np.abs(np.log(product / old_spread + 1e-30) / _NEW_ROTATION_OR_SIZE) ** 2
        + np.abs(1 - np.abs(product) ** 2 / (old_spread * new_spread)) / _NEW_SHAPE**2
    )
    return np.where(count[..., 0] > 3, np.sqrt(squares), np.inf)
