"""A field looks the same after half a turn, so the user says which way round it lies."""

import cmath
import math

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.geometry.camera import Camera, floor_pixels, project
from robocal_ros.geometry.field import Field
from robocal_ros.overhead.calibration.settings import OverheadCalibrationSettings

GRID = 24  # Points along each side of the field, at which it is tested what the camera sees.
_DIRECTIONS = {"right": 1, "left": -1, "up": -1j, "down": 1j}  # In the image, as u + iv.
_OFF_CENTRE = 0.2  # Share of half the field. The middle of a view is near 0 for the whole, and near 0.5 for a half.
_MIN_COSINE = math.cos(math.radians(70))  # At a greater angle to the stated direction, +x might point either way.
_MIN_SEEN = 0.7  # A camera must see a quarter of its part by this share of the quarter that it sees best.


def is_reversed(camera: Camera, field: Field, settings: OverheadCalibrationSettings) -> bool:
    """Whether the field must be turned by half a turn to agree with the settings."""
    if settings.side and not settings.x_towards:
        return _towards_part(camera, field, settings) < 0
    return _towards_direction(camera, field, settings) < 0


def part_seen(camera: Camera, field: Field) -> str:
    offsets = zip("xy", _in_view(camera, field).mean(axis=0) / field.corner, strict=True)
    return "".join("+-"[int(offset < 0)] + axis for axis, offset in offsets if abs(offset) > _OFF_CENTRE) or "whole"


def shows_part(camera: Camera, field: Field, settings: OverheadCalibrationSettings) -> bool:
    """A camera may see less than its part, or more, but not another one much better."""
    quarters, counts = np.unique(np.sign(_in_view(camera, field)), axis=0, return_counts=True)
    within = (quarters * (settings.side.real, settings.side.imag) >= 0).all(axis=1)
    return bool(counts[within].max(initial=0) >= _MIN_SEEN * counts.max())


def assumptions(camera: Camera, field: Field, settings: OverheadCalibrationSettings) -> tuple[str, ...]:
    """What nothing that was stated, and nothing in the image, decides."""
    if settings.side and not settings.x_towards:
        decided = _towards_part(camera, field, settings) > _OFF_CENTRE
    else:
        decided = _towards_direction(camera, field, settings) > _MIN_COSINE
        decided &= bool(settings.x_towards) or part_seen(camera, field) == "whole"
    nearest = max(_DIRECTIONS, key=lambda name: (_x_axis(camera, field) / _DIRECTIONS[name]).real)
    return () if decided else (f"+x points {nearest} in the image (set 'part' or 'x_towards' if it does not)",)


def _in_view(camera: Camera, field: Field) -> Floats:
    """(n, 2) points of the field; its centre if none is seen."""
    grid = field.grid(GRID)
    seen = np.isfinite(floor_pixels(camera, grid)[:, 0])
    return grid[seen] if seen.any() else np.zeros((1, 2))


def _towards_part(camera: Camera, field: Field, settings: OverheadCalibrationSettings) -> float:
    """In half sizes of the field: how far into the part the camera aims."""
    axis = camera.field_from_camera[:, 2]
    aim = (camera.position - axis * camera.position[2] / axis[2])[:2]
    return float(aim / field.corner @ (settings.side.real, settings.side.imag))


def _towards_direction(camera: Camera, field: Field, settings: OverheadCalibrationSettings) -> float:
    """The cosine of the angle between the field's +x and where it is said to point."""
    return (_x_axis(camera, field) / _DIRECTIONS[settings.x_towards or "right"]).real


def _x_axis(camera: Camera, field: Field) -> complex:
    """Its direction in the image, in the middle of what is seen."""
    here, ahead = project(camera, complex(*_in_view(camera, field).mean(axis=0)) + np.array([0, 0.01]), 0.0)
    return cmath.rect(1, cmath.phase(ahead - here))
