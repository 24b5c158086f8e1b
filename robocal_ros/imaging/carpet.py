"""The carpet, in the two forms in which it is learnt.

`Carpet` is the region that it covers in an uncorrected BGR image, with a colour test that allows for vignetting.
Finding lines and obstacles needs that, and an image with no such region is refused.

`CarpetColour` is one RGB value and its noise, after gain and white balance. The overhead segmenter tells the floor from
markers and balls by it, and saves it in venue files. It is sampled around the robots, so it needs no region.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from robocal_ros.arrays import Bools, Bytes, Floats
from robocal_ros.errors import RefusedError
from robocal_ros.imaging.colours import Rgb
from robocal_ros.kernels import inline_kernel, kernel

# The colour of a Carpet. A spread is a standard deviation of each of the three values of `_shade`.
CARPET_LIMIT = 3.5  # Standard deviations from the carpet's colour within which a pixel is carpet.
_MIN_SPREAD = np.array([0.014, 0.014, 0.16])  # Shadows and vignetting add this to even the most uniform carpet.
_MAX_SPREAD = np.array([0.045, 0.045, 0.28])  # With more, the colour would grow until it takes in walls and robots.
_MIN_BRIGHTNESS = 12.0  # Grey levels. In a darker image, rounding leaves the carpet no colour.

# The region of a Carpet
_THUMBNAIL_SIDE = 160  # Pixels along the shorter side of the reduced image, in which texture is averaged out.
_MIDDLE_RADIUS = 0.33  # Share of the shorter side. This near the middle, carpet is the commonest thing in view.
_MAX_PATCH_GAP = 0.1  # Share of the shorter side. Patches that lines cut off lie this near the rest; walls do not.
_MIN_PIXELS = 12  # Of the thumbnail. Every third one is used, and the covariance of three channels needs four.

# CarpetColour
_SHADING = 1.35  # The factor in brightness that the gain map leaves. A green marker may differ in little else.


@dataclass(frozen=True)
class Carpet:
    colour: Floats  # (4, 3): the mean of `_shade`, then the matrix that turns differences into standard deviations.
    brightness: float  # Grey levels.
    grain: float  # Grey levels: the standard deviation between neighbouring pixels, from texture and sensor noise.
    mask: Bools  # Which pixels of the thumbnail show carpet that is connected with the rest.
    scale: int  # Pixels of the image for each pixel of `mask`.

    def outline(self) -> Floats:
        """(n, 2) pixels: the convex hull of the carpet."""
        hull = cv2.convexHull(cv2.findNonZero(self.mask.view(np.uint8))).reshape(-1, 2)
        return (hull + 0.5) * self.scale - 0.5


def read_only(bgr: Bytes) -> Bytes:
    """The image as kernels take it. Frames are read-only, and Numba would compile again for an image that is not."""
    pixels = np.ascontiguousarray(bgr).view()
    pixels.flags.writeable = False
    return pixels


@kernel
def _shade(blue: float, green: float, red: float) -> tuple[float, float, float]:
    """Two hues that do not change with the light, and the log of the brightness."""
    total = blue + green + red + 12.0  # the offset keeps the hue of black from being noise
    return (red - green) / total, (blue - green) / total, math.log(total)


@kernel
def carpet_distance(colour: Floats, blue: float, green: float, red: float) -> float:
    """Standard deviations between a colour and the carpet's."""
    a, b, c = _shade(blue, green, red)
    a, b, c = a - colour[0, 0], b - colour[0, 1], c - colour[0, 2]
    total = 0.0
    for row in range(1, 4):
        total += (colour[row, 0] * a + colour[row, 1] * b + colour[row, 2] * c) ** 2
    return math.sqrt(total)


@kernel
def is_carpet(colour: Floats, blue: float, green: float, red: float) -> bool:
    """Whether one pixel has the carpet's colour. It is noisier than the thumbnail's pixels, so the limit is wider."""
    return carpet_distance(colour, blue, green, red) < CARPET_LIMIT + 1


@kernel
def are_carpet(colour: Floats, pixels: Bytes) -> Bools:
    """`is_carpet` for (n, 3) BGR pixels."""
    found = np.empty(len(pixels), np.bool_)
    for i in range(len(pixels)):
        found[i] = is_carpet(colour, float(pixels[i, 0]), float(pixels[i, 1]), float(pixels[i, 2]))
    return found


@kernel
def _shades(colours: Bytes) -> Floats:
    shades = np.empty((len(colours), 3))
    for i in range(len(colours)):
        blue, green, red = float(colours[i, 0]), float(colours[i, 1]), float(colours[i, 2])
        shades[i, 0], shades[i, 1], shades[i, 2] = _shade(blue, green, red)
    return shades


def learn_carpet(bgr: Bytes, leeway: float = 1.0) -> Carpet:
    """Take the commonest colour near the middle of a (height, width, 3) image, and follow it outwards.

    A `leeway` below 1 narrows the colour, for pale images in which the carpet differs little from the walls.
    """
    least, most = leeway * _MIN_SPREAD, leeway * _MAX_SPREAD
    scale = max(1, round(min(bgr.shape[:2]) / _THUMBNAIL_SIDE))
    height, width = bgr.shape[0] // scale, bgr.shape[1] // scale
    thumbnail = cv2.resize(bgr[: height * scale, : width * scale], (width, height), interpolation=cv2.INTER_AREA)
    grey = cv2.cvtColor(thumbnail, cv2.COLOR_BGR2GRAY)
    rows, columns = np.ogrid[:height, :width]
    outwards = np.hypot(rows - height / 2, columns - width / 2) / (_MIDDLE_RADIUS * min(height, width))
    middle = outwards < 1
    if np.percentile(grey[middle], 80) < _MIN_BRIGHTNESS:
        raise RefusedError("the image is too dark; take off the lens cap, or raise the exposure or the gain")
    shades = _shades(thumbnail.reshape(-1, 3)).reshape(height, width, 3)
    # Dark pixels count less: a robot's black body may cover as much as the carpet, and more evenly.
    weights = np.minimum(grey[middle] / (np.percentile(grey[middle], 60) + 1), 1) ** 3 * (1.2 - outwards[middle] ** 2)
    mean = _commonest(shades[middle], weights, 1.5 * least)
    covariance = np.diag((1.3 * least) ** 2)
    for _ in range(4):  # Find the region of that colour, then the colour of that region.
        whiten = np.linalg.inv(np.linalg.cholesky(covariance))
        deviations = (shades - mean) @ whiten.T
        mask = _connected(np.einsum("ijk,ijk->ij", deviations, deviations) < CARPET_LIMIT**2, middle)
        inner = cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        if inner.sum() < middle.sum() / 10 or inner[:-2].sum() < _MIN_PIXELS:
            raise RefusedError("no carpet is seen in the image; check that it is from the camera, on a field")
        colour = np.vstack([mean, whiten])
        samples = shades[inner][::3]
        mean, covariance = samples.mean(axis=0), np.cov(samples.T) + np.diag(least**2)
        shrink = np.minimum(1, most / np.sqrt(np.diag(covariance)))
        covariance *= np.outer(shrink, shrink)
    v, u = (scale * index[::3] for index in np.nonzero(inner[:-2]))
    steps = (bgr[v + 2, u].astype(float) - bgr[v, u]) @ [0.114, 0.587, 0.299]
    grain = float(np.mean(np.minimum(np.abs(steps), np.percentile(np.abs(steps), 95))))
    return Carpet(colour, float(np.median(grey[inner])), grain, mask, scale)


def _commonest(shades: Floats, weights: Floats, cell: Floats) -> Floats:
    """The peak of the weighted and smoothed histogram of (n, 3) shades, with bins of the (3,) size `cell`."""
    low = shades.min(axis=0)
    cells = ((shades - low) / cell).astype(int)
    shape = cells.max(axis=0) + 1
    counts = np.bincount(np.ravel_multi_index(tuple(cells.T), shape), weights, int(shape.prod())).reshape(shape)
    counts = np.pad(counts, 2)
    for axis in range(3):
        counts = sliding_window_view(counts, 5, axis) @ cv2.getGaussianKernel(5, 1.0).ravel()
    peak = np.unravel_index(counts.argmax(), shape)
    return low + (np.array(peak) + 0.5) * cell


def _connected(mask: Bools, middle: Bools) -> Bools:
    """The patches of `mask` that reach into the middle, and the patches close to those."""
    solid = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    count, labels = cv2.connectedComponents(solid, connectivity=4)
    areas, inside = (np.bincount(part, minlength=count) for part in (labels.ravel(), labels[middle]))
    core = (inside > middle.sum() / 100)[labels] & (solid > 0)
    if not core.any():
        return core
    fringe = cv2.distanceTransform((~core).view(np.uint8), cv2.DIST_L2, 3) < _MAX_PATCH_GAP * min(mask.shape)
    (u, v), radius = cv2.minEnclosingCircle(cv2.convexHull(cv2.findNonZero(core.view(np.uint8))))
    cv2.circle(fringe.view(np.uint8), (round(u), round(v)), round(1.1 * radius), 1, cv2.FILLED)
    main = (np.bincount(labels[fringe], minlength=count) > 0.7 * areas)[labels] & (solid > 0)
    return mask & (cv2.dilate(main.view(np.uint8), np.ones((5, 5), np.uint8)) > 0)


class CarpetColour(NamedTuple):
    rgb: Floats  # (3,), on the colour table's scale.
    noise: float  # Colour levels: the median distance of its pixels from the line through black and `rgb`.


def learn_carpet_colour(colours: Floats, min_noise: float) -> CarpetColour:
    """From (n, 3) colours of which most are carpet."""
    rgb = np.median(colours, axis=0)
    off_line = np.linalg.norm(np.cross(colours, rgb), axis=1) / (np.linalg.norm(rgb) + 1e-6)
    return CarpetColour(rgb, float(np.median(off_line)) + min_noise)


@inline_kernel
def has_carpet_colour(colour: Rgb, carpet: CarpetColour, tint: float, shading: float, noise_factor: float) -> bool:
    """Whether a colour is within `tint` radians and a factor of `shading` of the carpet's, plus some of its noise."""
    red, green, blue = colour
    rgb = carpet.rgb
    slack = noise_factor * carpet.noise
    brightness = math.sqrt(rgb[0] ** 2 + rgb[1] ** 2 + rgb[2] ** 2) + 1e-6
    along = (red * rgb[0] + green * rgb[1] + blue * rgb[2]) / brightness
    on_line = red**2 + green**2 + blue**2 - along**2 < (tint * along + slack) ** 2
    return on_line and brightness / shading - slack < along < brightness * shading + slack


@kernel
def within_carpet_noise(colours: Floats, carpet: CarpetColour) -> Bools:
    """Which of (n, 3) colours a carpet pixel can have through noise alone, about once in some thousand pixels."""
    within = np.empty(len(colours), np.bool_)
    for i in range(len(colours)):
        within[i] = has_carpet_colour((colours[i, 0], colours[i, 1], colours[i, 2]), carpet, 0.0, _SHADING, 3.0)
    return within
