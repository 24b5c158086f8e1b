"""A round spot measured at full resolution against its own colour and background, with no colour table involved."""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.imaging.sampling import Raster, Rgb, sample_grid
from robocal_ros.kernels import float32, int32, kernel

_PATCH = 32
"""Samples along each side of the largest patch; a larger spot is sampled with a stride."""
_SLACK = 0.6
"""Radii by which the centre may move from the guess."""
_CORE = 0.55
"""Radii within which blur leaves the spot's colour unmixed."""
_EDGE = 0.3, 0.7
"""A sample counts from not at all to fully between these shares of the way from background to spot colour."""
_FOREIGN = 0.5
"""How much it takes from that share that a sample is neither colour, as on a neighbouring marker or a line."""
_SETTLED = 0.04
"""Radii of movement below which the centre is final."""


class Spot(NamedTuple):
    at: complex
    """The centroid, u + iv."""
    area: float
    """Pixels; 0 if there is no spot."""
    colour: Rgb
    contrast: float
    """Distance from the background's colour."""
    roughness: float
    """The spread of the core's colour over the contrast."""
    leak: float
    """The share of the window's rim that looks like the spot; 0 for a spot that stands free."""
    elongation: float
    """Long axis over short axis."""


@kernel
def new_patch() -> Floats:
    """Working memory for `measure_spot`."""
    return np.zeros((3, _PATCH, _PATCH), np.float32)


@kernel
def measure_spot(raster: Raster, guess: complex, radius: float, window: float, ground: Rgb, patch: Floats) -> Spot:
    """The spot of about `radius` pixels near `guess`, as far as it lies within `window` pixels of its centre."""
    reach = window + _SLACK * radius
    stride = int(2 * reach / (_PATCH - 2)) + 1
    size = min(int(2 * reach / stride) + 2, _PATCH)
    x0 = math.floor(guess.real - raster.origin - stride * (size - 2) / 2)
    y0 = math.floor(guess.imag - raster.origin - stride * (size - 2) / 2)
    sample_grid(raster, x0, y0, stride, size, size, patch)
    corner = complex(x0 + raster.origin, y0 + raster.origin)
    at = start = (guess - corner) * (1 / stride)
    radius, window = radius / stride, window / stride
    for _ in range(6):
        colour, spread = _core(patch, size, at, max(_CORE * radius, 1.0))
        contrast = math.sqrt((colour[0] - ground[0]) ** 2 + (colour[1] - ground[1]) ** 2 + (colour[2] - ground[2]) ** 2)
        area, shift, leak, elongation = _moments(patch, size, at, window, ground, colour, contrast + 1e-3)
        at += shift
        if abs(at - start) > (1 + _SLACK) * radius:
            area = 0.0
        if not area or abs(shift) < _SETTLED * radius:
            break
    return Spot(corner + at * stride, area * stride**2, colour, contrast, spread / (contrast + 1e-3), leak, elongation)


@kernel
def _span(centre: float, reach: float, size: int) -> range:
    return range(max(math.ceil(centre - reach), 0), min(math.floor(centre + reach) + 1, size))


@kernel
def _core(patch: Floats, size: int, at: complex, radius: float) -> tuple[Rgb, float]:
    """Mean colour and RMS spread. The weights fall to zero at `radius`, so both vary smoothly with the centre."""
    total, red, green, blue, squares = 1e-9, 0.0, 0.0, 0.0, 0.0
    for y in _span(at.imag, radius, size):
        for x in _span(at.real, radius, size):
            weight = max(radius**2 - (x - at.real) ** 2 - (y - at.imag) ** 2, 0.0)
            r, g, b = patch[0, y, x], patch[1, y, x], patch[2, y, x]
            total, red, green, blue = total + weight, red + weight * r, green + weight * g, blue + weight * b
            squares += weight * (r * r + g * g + b * b)
    red, green, blue = red / total, green / total, blue / total
    return (red, green, blue), math.sqrt(max(squares / total - red**2 - green**2 - blue**2, 0.0))


@kernel
def _moments(
    patch: Floats, size: int, at: complex, window: float, ground: Rgb, colour: Rgb, contrast: float
) -> tuple[float, complex, float, float]:
    """Area, centroid relative to `at`, leak and elongation. Single precision and whole rows let it vectorise."""
    f = float32
    zero, one, unit = f(0), f(1), f(1 / contrast)
    red, green, blue = f(ground[0]), f(ground[1]), f(ground[2])
    to_red, to_green, to_blue = (f(colour[0]) - red) * unit, (f(colour[1]) - green) * unit, (f(colour[2]) - blue) * unit
    u, outer = f(at.real), f(window + 0.5)
    area = sx = sy = sxx = sxy = syy = rim = rim_area = zero
    for y in _span(at.imag, window + 0.5, size):
        dy = f(y - at.imag)
        for x in range(_PATCH):
            dx = f(int32(x)) - u
            r, g, b = (patch[0, y, x] - red) * unit, (patch[1, y, x] - green) * unit, (patch[2, y, x] - blue) * unit
            along = r * to_red + g * to_green + b * to_blue
            off = math.sqrt(abs(r * r + g * g + b * b - along * along))
            share = _ramp((along - f(_FOREIGN) * off - f(_EDGE[0])) * f(1 / (_EDGE[1] - _EDGE[0])))
            inside = _ramp(outer - math.sqrt(dx * dx + dy * dy)) if x < size else zero
            weight, on_rim = share * inside, inside * (one - inside)
            area, sx, sy = area + weight, sx + weight * dx, sy + weight * dy
            sxx, sxy, syy = sxx + weight * dx * dx, sxy + weight * dx * dy, syy + weight * dy * dy
            rim, rim_area = rim + share * on_rim, rim_area + on_rim
    if not area > 0.5:
        return 0.0, 0j, 1.0, 1.0
    mx, my = sx / area, sy / area
    vx, vy, vxy = sxx / area - mx * mx + 0.1, syy / area - my * my + 0.1, sxy / area - mx * my
    difference = math.sqrt((vx - vy) ** 2 + 4 * vxy**2)
    return area, complex(mx, my), rim / (rim_area + 1e-6), math.sqrt((vx + vy + difference) / (vx + vy - difference))


@kernel
def _ramp(value: float) -> float:
    f = float32
    return f(0) if value < f(0) else f(1) if value > f(1) else value
