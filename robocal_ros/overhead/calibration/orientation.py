"""A field looks the same after half a turn, so the user says which way round it lies."""

import cmath
import math

import numpy as np

from robocal_ros.geometry.camera import Camera, onto_plane, project
from robocal_ros.geometry.field import Field
from robocal_ros.overhead.calibration.refine import Fitted
from robocal_ros.overhead.calibration.settings import CalibrationSettings
from robocal_ros.overhead.calibration.view import View

_DIRECTIONS = {"right": 1, "left": -1, "up": -1j, "down": 1j}
_OFF_CENTRE = 0.2
"""Of the field's half size. A view of a half has its middle at about 0.5, and one of the whole field near 0."""
_SQUARE_ON = math.sin(math.radians(20))
"""An axis this near to a right angle with the stated direction might as well point the other way."""


def is_reversed(view: View, camera: Camera, field: Field, settings: CalibrationSettings) -> bool:
    side, middle = settings.side, _middle(view, camera, field)
    if side and not settings.x_towards:
        return side.real * middle.real + side.imag * middle.imag < 0
    return _agreement(view, camera, field, settings) < 0


def part_seen(fitted: Fitted) -> str:
    middle = _middle(fitted.model.view, fitted.camera, fitted.field)
    offsets = zip("xy", np.divide((middle.real, middle.imag), fitted.field.corner), strict=True)
    return "".join("+-"[int(offset < 0)] + axis for axis, offset in offsets if abs(offset) > _OFF_CENTRE) or "whole"


def shows_part(fitted: Fitted, settings: CalibrationSettings) -> bool:
    """A camera may see less than its part, or somewhat more, but the middle of its view lies within it."""
    side, middle = settings.side, _middle(fitted.model.view, fitted.camera, fitted.field)
    return side.real * middle.real >= 0 and side.imag * middle.imag >= 0


def assumptions(fitted: Fitted, settings: CalibrationSettings) -> tuple[str, ...]:
    """What nothing that was stated, and nothing in the image, decides."""
    view, camera, field = fitted.model.view, fitted.camera, fitted.field
    axis = _x_axis(view, camera, field)
    nearest = max(_DIRECTIONS, key=lambda name: (axis / _DIRECTIONS[name]).real)
    if settings.side and not settings.x_towards:
        decided = part_seen(fitted) != "whole"
    else:
        decided = abs(_agreement(view, camera, field, settings)) > _SQUARE_ON
        decided &= bool(settings.x_towards) or part_seen(fitted) == "whole"
    return () if decided else (f"+x points {nearest} in the image (set 'part' or 'x_towards' if it does not)",)


def _middle(view: View, camera: Camera, field: Field) -> complex:
    """Of the field's lines that are in view."""
    ground = onto_plane(camera, view.pixels, 0.0)
    x, y = field.surface
    ground = ground[(np.abs(ground.real) < x) & (np.abs(ground.imag) < y)]
    return complex(*(np.percentile(axis, [3, 97]).mean() for axis in (ground.real, ground.imag))) if len(ground) else 0j


def _x_axis(view: View, camera: Camera, field: Field) -> complex:
    """Its direction in the image."""
    here, ahead = project(camera, _middle(view, camera, field) + np.array([0, 0.01]), 0.0)
    return cmath.rect(1, cmath.phase(ahead - here))


def _agreement(view: View, camera: Camera, field: Field, settings: CalibrationSettings) -> float:
    return (_x_axis(view, camera, field) / _DIRECTIONS[settings.x_towards or "right"]).real
