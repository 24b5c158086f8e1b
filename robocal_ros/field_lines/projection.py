"""Where a field's markings should appear in an image, for any camera."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Floats, Ints
from robocal_ros.geometry.field import Field

_STEPS = 300
"""Along the field's length."""


class Trace(NamedTuple):
    """Short steps along every marking. Those that the camera cannot see are NaN."""

    pixels: Floats
    """(n, 2)."""
    lengths: Floats
    widths: Floats
    """(n,) pixels, both."""
    markings: Ints
    """(n,), numbered as in the line map."""


def trace(field: Field, to_pixels: Callable[[Floats], Floats]) -> Trace:
    """`to_pixels` takes (n, 2) points on the field."""
    curves = field.polylines(field.length / _STEPS)
    ground = np.vstack([curve[:-1] for curve in curves])
    steps = np.vstack([curve[1:] for curve in curves]) - ground
    sideways = steps[:, ::-1] * [-1, 1] * field.line_width / np.hypot(*steps.T)[:, None]
    pixels, ahead, beside = (to_pixels(ground + step) for step in (0, steps, sideways))
    (along_u, along_v), (across_u, across_v) = (ahead - pixels).T, (beside - pixels).T
    lengths = np.hypot(along_u, along_v)
    widths = np.abs(along_u * across_v - along_v * across_u) / (lengths + 1e-9)
    return Trace(pixels, lengths, widths, np.repeat(np.arange(len(curves)), [len(curve) - 1 for curve in curves]))
