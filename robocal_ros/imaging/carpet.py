"""The carpet that lines lie on: its colour, learnt from the middle of an image, and the region that it covers."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from robocal_ros.arrays import Bools, Bytes, Floats
from robocal_ros.errors import RefusedError
from robocal_ros.kernels import kernel

CARPET_LIMIT = 3.5
"""Standard deviations from the carpet's colour within which a pixel is carpet."""

_SKETCH_SIDE = 160
"""Pixels along the shorter side of the reduced image from which the carpet is learnt."""
_SEED_RADIUS = 0.33
"""Of the shorter side. This far from the middle, an image of a field shows more carpet than anything else."""
_LEAST_SPREAD = np.array([0.014, 0.014, 0.16])
"""Of the two hues and the log brightness: what shadows and vignetting add to even the most uniform carpet."""
_MOST_SPREAD = np.array([0.045, 0.045, 0.28])
"""Keeps the colour from growing until it takes in walls and robots."""
_DARKEST = 12.0
"""Grey levels. In a darker image, rounding leaves the carpet no colour."""
_FEWEST_PIXELS = 12
"""Of the reduced image. Every third one is used, and the covariance of three channels needs four."""
_FRINGE = 0.1
"""Of the shorter side. Patches of carpet that lines cut off lie this near the rest; a grey wall or ceiling does not."""


@dataclass(frozen=True)
class Carpet:
    colour: Floats
    """(4, 3): the mean of `_shade`, then the matrix that turns differences from it into standard deviations."""
    brightness: float
    """Grey levels."""
    grain: float
    """Grey levels: the standard deviation between neighbouring pixels, from texture and sensor noise."""
    mask: Bools
    """Which pixels of a reduced image show carpet that is connected with the rest."""
    scale: int
    """Pixels of the image per pixel of `mask`."""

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
    """For a single pixel, which is noisier than those that the carpet was learnt from."""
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
        shades[i, 0], shades[i, 1], shades[i, 2] = _shade(
            float(colours[i, 0]), float(colours[i, 1]), float(colours[i, 2])
        )
    return shades


def learn_carpet(bgr: Bytes, leeway: float = 1.0) -> Carpet:
    """Take the commonest colour near the middle of the image, and follow it outwards.

    A `leeway` below 1 narrows the colour, for pale images in which the carpet differs little from the walls.
    """
    least, most = leeway * _LEAST_SPREAD, leeway * _MOST_SPREAD
    scale = max(1, round(min(bgr.shape[:2]) / _SKETCH_SIDE))
    height, width = bgr.shape[0] // scale, bgr.shape[1] // scale
    sketch = cv2.resize(bgr[: height * scale, : width * scale], (width, height), interpolation=cv2.INTER_AREA)
    grey = cv2.cvtColor(sketch, cv2.COLOR_BGR2GRAY)
    rows, columns = np.ogrid[:height, :width]
    outwards = np.hypot(rows - height / 2, columns - width / 2) / (_SEED_RADIUS * min(height, width))
    middle = outwards < 1
    if np.percentile(grey[middle], 80) < _DARKEST:
        raise RefusedError("the image is too dark; take off the lens cap, or raise the exposure or the gain")
    shades = _shades(sketch.reshape(-1, 3)).reshape(height, width, 3)
    # Dark pixels count less: a robot's black body may cover as much as the carpet, and more evenly.
    weights = np.minimum(grey[middle] / (np.percentile(grey[middle], 60) + 1), 1) ** 3 * (1.2 - outwards[middle] ** 2)
    mean, covariance = _commonest(shades[middle], weights, 1.5 * least), np.diag((1.3 * least) ** 2)
    for _ in range(4):
        whiten = np.linalg.inv(np.linalg.cholesky(covariance))
        deviations = (shades - mean) @ whiten.T
        mask = _connected(np.einsum("ijk,ijk->ij", deviations, deviations) < CARPET_LIMIT**2, middle)
        inner = cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        if inner.sum() < middle.sum() / 10 or inner[:-2].sum() < _FEWEST_PIXELS:
            raise RefusedError("no carpet is seen in the image; check that it is from the camera, on a field")
        colour, samples = np.vstack([mean, whiten]), shades[inner][::3]
        mean, covariance = samples.mean(axis=0), np.cov(samples.T) + np.diag(least**2)
        shrink = np.minimum(1, most / np.sqrt(np.diag(covariance)))
        covariance *= np.outer(shrink, shrink)
    v, u = (scale * index[::3] for index in np.nonzero(inner[:-2]))
    steps = (bgr[v + 2, u].astype(float) - bgr[v, u]) @ [0.114, 0.587, 0.299]
    grain = float(np.mean(np.minimum(np.abs(steps), np.percentile(np.abs(steps), 95))))
    return Carpet(colour, float(np.median(grey[inner])), grain, mask, scale)


def _commonest(shades: Floats, weights: Floats, cell: Floats) -> Floats:
    low = shades.min(axis=0)
    cells = ((shades - low) / cell).astype(int)
    shape = cells.max(axis=0) + 1
    counts = np.bincount(np.ravel_multi_index(tuple(cells.T), shape), weights, int(shape.prod())).reshape(shape)
    peak = np.unravel_index(gaussian_filter(counts, 1.0, mode="constant", truncate=2).argmax(), shape)
    return low + (np.array(peak) + 0.5) * cell


def _connected(mask: Bools, middle: Bools) -> Bools:
    """The patches of `mask` that reach into the middle, and those in a fringe around them."""
    solid = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    count, labels = cv2.connectedComponents(solid, connectivity=4)
    areas, inside = (np.bincount(part, minlength=count) for part in (labels.ravel(), labels[middle]))
    core = (inside > middle.sum() / 100)[labels] & (solid > 0)
    if not core.any():
        return core
    fringe = cv2.distanceTransform((~core).view(np.uint8), cv2.DIST_L2, 3) < _FRINGE * min(mask.shape)
    (u, v), radius = cv2.minEnclosingCircle(cv2.convexHull(cv2.findNonZero(core.view(np.uint8))))
    cv2.circle(fringe.view(np.uint8), (round(u), round(v)), round(1.1 * radius), 1, cv2.FILLED)
    main = (np.bincount(labels[fringe], minlength=count) > 0.7 * areas)[labels] & (solid > 0)
    return mask & (cv2.dilate(main.view(np.uint8), np.ones((5, 5), np.uint8)) > 0)
