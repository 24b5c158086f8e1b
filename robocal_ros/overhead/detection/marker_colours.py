"""Which colour class each measured marker has. These classes are a robot's team and id."""

import cmath
import math

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.imaging.colours import Colour, chroma
from robocal_ros.imaging.spots import CLIPPED
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel
from robocal_ros.overhead.detection.robots import MAX_MISFIT, MeasuredRobots

# Choosing by hue
MIN_CLARITY = 0.5  # See `choose_class`. Below this a hue is unclear, but `classify_markers` still gives it a class.
MIN_SATURATION = 0.04  # Noise alone gives a grey marker this much.
COLOURLESS_SHARE = 0.2  # Of its class's saturation. A paler marker has no hue that can be trusted.

# A team marker that has no clear hue
_MAX_BLUE_BRIGHTNESS = 0.55  # Over that of the id markers. A darker team marker cannot be yellow.
_UNCLEAR_HUE_ERROR = 1.0  # Radians that it counts for. A robot with it is kept only if its shape is good.


@kernel
def classify_markers(
    robots: MeasuredRobots, colour_masks: Ints, level: Floats, class_chromas: Complexes
) -> tuple[Ints, Floats]:
    """The Colour of each marker, (robots, markers), and each robot's confidence, which is 0 if it is to be dropped.

    `level`, (3,), is the white balance, and `class_chromas`, (classes,), is how each class looks at this venue.
    """
    markers = len(colour_masks)
    labels = np.empty(robots.areas.shape, np.int64)
    confidences = np.zeros(len(labels))
    for robot in range(len(labels)):
        least_clarity = 1.0
        squared_hue_error = id_brightness = 0.0  # Means over the markers.
        for m in range(markers - 1, -1, -1):  # The team marker comes last, as it is compared with the others.
            colour = robots.net_colours[robot, m]
            red, green, blue = colour[0] * level[0], colour[1] * level[1], colour[2] * level[2]
            seen = chroma(red, green, blue)
            label, clarity = choose_class(seen, colour_masks[m], class_chromas)
            hue_error = _hue_error(seen, class_chromas[label]) if label != Colour.WHITE.value else 0.0
            # Where hue fails, brightness tells the teams apart: blue may be nearly black, and yellow overexposed.
            if m == 0 and (clarity < MIN_CLARITY or hue_error > _UNCLEAR_HUE_ERROR):
                is_dark = red + green + blue < _MAX_BLUE_BRIGHTNESS * id_brightness
                label = Colour.BLUE.value if is_dark else label
                if is_dark or robots.colours[robot, m].min() > CLIPPED:
                    hue_error = min(hue_error, _UNCLEAR_HUE_ERROR)
            labels[robot, m] = label
            least_clarity = min(least_clarity, clarity)
            squared_hue_error += hue_error**2 / markers
            id_brightness += (red + green + blue) / (markers - 1)
        misfit = math.sqrt(robots.misfits[robot] ** 2 + squared_hue_error) / MAX_MISFIT
        confidences[robot] = (1 - misfit**2 / 2) * (1 + least_clarity) / 2 if misfit < 1 else 0.0
    return labels, confidences


@leaf_kernel
def choose_class(seen: complex, colour_mask: int, class_chromas: Complexes) -> tuple[int, float]:
    """The class in the mask that is nearest in hue to the chroma `seen`, and the clarity of that choice.

    Clarity is 0 on the boundary between two classes, and 1 far from it. Saturation changes much with exposure and
    blur, so it decides only for a marker that is nearly white.
    """
    choice = 0
    best = second = -9.0  # Below any score.
    for label in range(len(class_chromas)):
        if colour_mask >> label & 1:
            saturation = math.sqrt(squared_norm(class_chromas[label])) + 1e-9
            score = (seen * class_chromas[label].conjugate()).real / saturation - COLOURLESS_SHARE * saturation
            if label == Colour.WHITE.value:
                score = COLOURLESS_SHARE - math.sqrt(squared_norm(seen)) / 2
            second = max(second, min(score, best))
            if score > best:
                choice, best = label, score
    return choice, min((best - second) / (math.sqrt(squared_norm(class_chromas[choice])) / 2 + MIN_SATURATION), 1.0)


def choose_classes(seen: Complexes, colour_masks: Ints, class_chromas: Complexes) -> tuple[Ints, Floats]:
    """`choose_class` for the (robots, markers) chromas of at least one robot."""
    choices = np.array(
        [[choose_class(one, mask, class_chromas) for one, mask in zip(row, colour_masks, strict=True)] for row in seen]
    )
    return choices[..., 0].astype(np.int64), choices[..., 1]


@inline_kernel
def _hue_error(seen: complex, expected: complex) -> float:
    """Radians of hue between two chromas; infinite if `seen` has too little of the expected colour."""
    turned = seen * expected.conjugate()
    return abs(cmath.phase(turned)) if turned.real > COLOURLESS_SHARE * squared_norm(expected) else np.inf
