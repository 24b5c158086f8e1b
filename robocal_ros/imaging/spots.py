"""A round spot measured at full resolution against its own colour and background, with no colour table involved."""

import math
from typing import NamedTuple

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.imaging.colours import Rgb
from robocal_ros.imaging.sampling import PATCH, Raster, sample_patch
from robocal_ros.kernels import float32, inline_kernel, int32, kernel, leaf_kernel

CLIPPED = 240.0  # Colour level from which a channel may have been cut off by overexposure.
NO_COLOUR = 0.0, 0.0, 0.0

# Finding the centre
_MAX_SHIFT = 0.6  # Radii by which the centre may move from the guess, with the window still inside the patch.
_SETTLED_SHIFT = 0.04  # Radii. After a smaller step, another would change nothing.
_CORE_RADIUS = 0.55  # Radii within which blur does not mix the background into the spot's colour.

# Weighing the samples
_EDGE = 0.3, 0.7  # Shares of the way from the background's colour to the spot's, where a weight goes from 0 to 1.
_OTHER_COLOUR_PENALTY = 0.5  # Lowers that share for a sample of a third colour, as on a line or the next marker.
_BLEACHING = 170.0, 230.0  # Levels of a clipped spot's middle channel, over which its core loses its hue.


class Spot(NamedTuple):
    centre: complex  # The centroid, u + iv.
    area: float  # Pixels; 0 if there is no spot.
    colour: Rgb  # The mean over its core.
    net_colour: Rgb  # That minus the background. If overexposure has bleached the core, the hue comes from the edge.
    contrast: float  # Colour levels between the spot and the background.
    roughness: float  # The spread of the core's colour, over the contrast.
    rim_share: float  # The share of the window's rim that has the spot's colour; 0 for a spot that stands free.
    elongation: float  # The long axis over the short axis.


@kernel
def new_patch() -> Floats:
    """Working memory for `measure_spot`."""
    return np.zeros((PATCH, 3, PATCH), np.float32)


@leaf_kernel
def measure_spot(
    raster: Raster, guess: complex, radius: float, window: float, background: Rgb, ignored: Rgb, patch: Floats
) -> Spot:
    """The spot of about `radius` pixels near `guess`, as far as it lies within `window` pixels of its centre.

    Colour differences along the unit vector `ignored` do not count. With white there, only hue tells the spot from
    the background, so lines and shading do not move its centroid. With NO_COLOUR, all differences count.
    """
    reach = window + _MAX_SHIFT * radius
    stride = int(2 * reach / (PATCH - 2)) + 1
    size = min(int(2 * reach / stride) + 2, PATCH)
    x0 = math.floor(guess.real - raster.origin - stride * (size - 2) / 2)
    y0 = math.floor(guess.imag - raster.origin - stride * (size - 2) / 2)
    sample_patch(raster, x0, y0, stride, size, patch)
    corner = complex(x0 + raster.origin, y0 + raster.origin)
    at = start = (guess - corner) * (1 / stride)
    radius, window = radius / stride, window / stride
    for _ in range(6):  # Mean shift: move the window to the centroid of what is in it.
        colour, spread = _core(patch, size, at, max(_CORE_RADIUS * radius, 1.0))
        difference = _without(colour[0] - background[0], colour[1] - background[1], colour[2] - background[2], ignored)
        contrast = math.sqrt(difference[0] ** 2 + difference[1] ** 2 + difference[2] ** 2) + 1e-3
        area, shift, rim_share, elongation = _moments(
            patch, size, at, window, background, difference, contrast, ignored
        )
        at += shift
        if abs(at - start) > (1 + _MAX_SHIFT) * radius:
            area = 0.0
        if not area or abs(shift) < _SETTLED_SHIFT * radius:
            break
    net = _net_colour(patch, size, at, window, background, colour)
    return Spot(corner + at * stride, area * stride**2, colour, net, contrast, spread / contrast, rim_share, elongation)


@inline_kernel
def _span(centre: float, reach: float, size: int) -> range:
    return range(max(math.ceil(centre - reach), 0), min(math.floor(centre + reach) + 1, size))


@leaf_kernel
def _core(patch: Floats, size: int, at: complex, radius: float) -> tuple[Rgb, float]:
    """Mean colour and RMS spread. The weights fall to zero at `radius`, so both vary smoothly with the centre."""
    total = 1e-9
    red = green = blue = squares = 0.0
    for y in _span(at.imag, radius, size):
        for x in _span(at.real, radius, size):
            weight = max(radius**2 - (x - at.real) ** 2 - (y - at.imag) ** 2, 0.0)
            r, g, b = patch[y, 0, x], patch[y, 1, x], patch[y, 2, x]
            total += weight
            red, green, blue = red + weight * r, green + weight * g, blue + weight * b
            squares += weight * (r * r + g * g + b * b)
    red, green, blue = red / total, green / total, blue / total
    return (red, green, blue), math.sqrt(max(squares / total - red**2 - green**2 - blue**2, 0.0))


@leaf_kernel
def _net_colour(patch: Floats, size: int, at: complex, window: float, background: Rgb, colour: Rgb) -> Rgb:
    core = colour[0] - background[0], colour[1] - background[1], colour[2] - background[2]
    second = colour[0] + colour[1] + colour[2] - max(colour) - min(colour)
    bleached = min((second - _BLEACHING[0]) / (_BLEACHING[1] - _BLEACHING[0]), 1.0)
    if max(colour) < CLIPPED or bleached <= 0:
        return core
    red = green = blue = 0.0
    for y in _span(at.imag, window, size):
        for x in _span(at.real, math.sqrt(abs(window**2 - (y - at.imag) ** 2)), size):
            r, g, b = patch[y, 0, x] - background[0], patch[y, 1, x] - background[1], patch[y, 2, x] - background[2]
            # The blurred edge is not clipped. Judge by the sum, since a mosaic gives single channels false fringes.
            share = (r + g + b) / (core[0] + core[1] + core[2] + 1e-3)
            weight = max((share - 0.15) * (0.85 - share), 0.0)
            red, green, blue = red + weight * r, green + weight * g, blue + weight * b
    edge = bleached * max(core) / max(red, green, blue, 1e-3)
    rest = 1 - bleached
    return rest * core[0] + edge * red, rest * core[1] + edge * green, rest * core[2] + edge * blue


@inline_kernel
def _without(red: float, green: float, blue: float, unit: Rgb) -> Rgb:
    along = red * unit[0] + green * unit[1] + blue * unit[2]
    return red - along * unit[0], green - along * unit[1], blue - along * unit[2]


@leaf_kernel
def _moments(
    patch: Floats, size: int, at: complex, window: float, background: Rgb, step: Rgb, contrast: float, ignored: Rgb
) -> tuple[float, complex, float, float]:
    """Area, centroid relative to `at`, rim share and elongation. Single precision and whole rows let it vectorise."""
    f = float32
    zero, one = f(0), f(1)
    unit = f(1 / contrast)
    red, green, blue = f(background[0]), f(background[1]), f(background[2])
    unseen = f(ignored[0]), f(ignored[1]), f(ignored[2])
    to_red, to_green, to_blue = f(step[0]) * unit, f(step[1]) * unit, f(step[2]) * unit
    u = f(at.real)
    outer = f(window + 0.5)
    area = sx = sy = sxx = sxy = syy = rim = rim_area = zero
    for y in _span(at.imag, window + 0.5, size):
        dy = f(y - at.imag)
        for x in range(PATCH):
            dx = f(int32(x)) - u
            r, g, b = (patch[y, 0, x] - red) * unit, (patch[y, 1, x] - green) * unit, (patch[y, 2, x] - blue) * unit
            r, g, b = _without(r, g, b, unseen)
            along = r * to_red + g * to_green + b * to_blue
            off = math.sqrt(abs(r * r + g * g + b * b - along * along))
            share = _ramp((along - f(_OTHER_COLOUR_PENALTY) * off - f(_EDGE[0])) * f(1 / (_EDGE[1] - _EDGE[0])))
            inside = _ramp(outer - math.sqrt(dx * dx + dy * dy)) if x < size else zero
            weight = share * inside
            on_rim = inside * (one - inside)
            area, sx, sy = area + weight, sx + weight * dx, sy + weight * dy
            sxx, sxy, syy = sxx + weight * dx * dx, sxy + weight * dx * dy, syy + weight * dy * dy
            rim, rim_area = rim + share * on_rim, rim_area + on_rim
    if not area > 0.5:
        return 0.0, 0j, 1.0, 1.0
    mx, my = sx / area, sy / area
    vx, vy, vxy = sxx / area - mx * mx + 0.1, syy / area - my * my + 0.1, sxy / area - mx * my
    uneven = math.sqrt((vx - vy) ** 2 + 4 * vxy**2)
    return area, complex(mx, my), rim / (rim_area + 1e-6), math.sqrt((vx + vy + uneven) / (vx + vy - uneven))


@inline_kernel
def _ramp(value: float) -> float:
    """The value, limited to the range from 0 to 1."""
    f = float32
    return f(0) if value < f(0) else f(1) if value > f(1) else value
