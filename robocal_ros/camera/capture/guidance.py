"""What to do next with the board, in words and as a picture."""

import math
from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Floats
from robocal_ros.camera.calibration.calibrate import View, observations
from robocal_ros.camera.calibration.initial_guess import bundle_with_lens
from robocal_ros.camera.calibration.result import visits
from robocal_ros.camera.calibration.verdict import MIN_VIEWS
from robocal_ros.camera.capture.selection import Outcome
from robocal_ros.errors import RefusedError
from robocal_ros.geometry.lens_models import ideal_lens
from robocal_ros.geometry.rigid import apply

READY = "ready: call 'calibrate'"

# Advice
_ENOUGH_VIEWS = 10  # The fewest that a refusal recommends.
_ENOUGH_TILT = math.radians(12)  # To each of the four sides, from facing the camera.
_ENOUGH_COVERAGE = 0.3  # Of each ninth of the image. The distortion is only known where the board has been.
_GUESSED_FOCAL_LENGTH = 0.7  # Image diagonals. A guess shows well enough which way the board is tilted.
_SIDES = "left", "right", "top", "bottom"
_NINTHS = "top left", "top", "top right", "left", "middle", "right", "bottom left", "bottom", "bottom right"

# The picture
_CAPTIONS: dict[Outcome, str] = {
    "kept": "view kept",
    "absent": "no target in view",
    "moving": "hold still",
    "blurred": "blurred: hold still, add light or focus",
    "known": "this view is kept already",
}
_WIDTH = 640  # Pixels for each camera: enough to read the advice, and cheap to publish.
_COVERED_COLOUR = 0, 200, 0  # Blue, green, red.
_GOOD_COLOUR = 255, 200, 0
_POOR_COLOUR = 0, 0, 255


def next_step(views: Sequence[View], points: Floats, sizes: Sequence[tuple[int, int]]) -> str:
    """One sentence of advice. It asks for tilts first, as nothing is solved without them, and then for coverage."""
    for camera, size in enumerate(sizes):
        whose = f" of the {_SIDES[camera]} camera" * (len(sizes) > 1)
        sightings = [sighting for view in views if (sighting := view[camera])]
        if not sightings:
            return f"show the whole target in the image{whose}, and hold it still"
        seen, _ = observations(sightings, points)
        lens = ideal_lens(_GUESSED_FOCAL_LENGTH * math.hypot(*size), size)
        poses = bundle_with_lens(lens, seen, points).rig_from_target
        centres = apply(poses, points.mean(axis=0)[None])[:, 0]
        normals = poses[:, :, 2] * np.sign((poses[:, :, 2] * centres).sum(axis=1, keepdims=True))
        x, y, _ = (normals - centres / np.linalg.norm(centres, axis=1, keepdims=True)).T
        tilts = np.array([x, -x, y, -y]).max(axis=1)  # Radians: the greatest tilt towards each of the sides.
        if tilts.min() < _ENOUGH_TILT:
            return f"tilt the board: turn its {_SIDES[tilts.argmin()]} edge in the image{whose} away from the camera"
        covered = visits((sighting.pixels for sighting in sightings), size) > 0
        ninths = [part.mean() for band in np.array_split(covered, 3) for part in np.array_split(band, 3, axis=1)]
        if min(ninths) < _ENOUGH_COVERAGE:
            return f"move the board to the {_NINTHS[np.argmin(ninths)]} of the image{whose}"
    return READY if len(views) >= _ENOUGH_VIEWS else "add a few more views, nearer and further"


def check_kept(views: int, outcomes: Counter[Outcome]) -> None:
    """Refuse too few views of a stream, with what became of the other frames."""
    if views < MIN_VIEWS:
        raise RefusedError(
            f"too few views: {views} kept, and {MIN_VIEWS} are needed; the target was moving in "
            f"{outcomes['moving']} frames, blurred in {outcomes['blurred']}, as in a kept view in {outcomes['known']} "
            f"and missing from {outcomes['absent']}; hold it still and in focus in 10 to 20 different places"
        )


def guide_picture(greys: Sequence[Bytes], now: View, outcome: Outcome, views: Sequence[View], step: str) -> Bytes:
    """The cameras side by side, green where the board has been, with its points and two lines of advice."""
    panels = []
    height = min(max(round(_WIDTH * greys[0].shape[0] / greys[0].shape[1]), 1), 2 * _WIDTH)
    for camera, (grey, sighting) in enumerate(zip(greys, now, strict=True)):
        size = grey.shape[1], grey.shape[0]
        shown = max(round(height * size[0] / size[1]), 1), height
        panel = cv2.cvtColor(cv2.resize(grey, shown, interpolation=cv2.INTER_AREA), cv2.COLOR_GRAY2BGR)
        counts = visits((kept.pixels for view in views if (kept := view[camera])), size)
        weight = cv2.resize(np.minimum(counts, 3).astype(np.float32) * 0.13, shown)
        panel = cv2.blendLinear(np.full_like(panel, _COVERED_COLOUR), panel, weight, 1 - weight)
        for pixel in sighting.pixels * (height / size[1]) if sighting else ():
            colour = _GOOD_COLOUR if outcome in ("kept", "known") else _POOR_COLOUR
            cv2.circle(panel, (round(pixel.real), round(pixel.imag)), 3, colour, cv2.FILLED, cv2.LINE_AA)
        panels.append(panel)
    picture = np.pad(np.hstack(panels), ((56, 0), (0, 0), (0, 0)))
    for line, text in enumerate((f"{len(views)} views; {_CAPTIONS[outcome]}", step)):
        cv2.putText(picture, text, (8, 22 + 24 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255), 1, cv2.LINE_AA)
    return picture
