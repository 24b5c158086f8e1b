"""The white balance, and the palette: how each colour class looks at a venue. Both are learnt from the markers."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints
from robocal_ros.imaging.colours import Colour, chroma, chromas, classes_in
from robocal_ros.overhead.detection.marker_colours import COLOURLESS_SHARE, MIN_SATURATION, choose_classes
from robocal_ros.overhead.venue import MARKER_LEVEL

# The search for the white balance
_LOG_GAINS = np.mgrid[-9:10, 0:1, -9:10].reshape(3, -1).T * 0.09  # Red and blue, up to 2.2 times more or less.
_LOG_GAIN_DEVIATION = 0.2  # How far the true white typically is from the one that the lines suggest.
_OTHER_WHITE_COST = 1.5  # The log of the odds that the first of the possible whites is the right one.
_HUE_TURNS = np.radians([-36, -18, 0, 18, 36])  # A camera may also turn all hues. These turns are tried.
_HUE_TURN_DEVIATION = np.radians(18)  # How far it typically turns them.
_COLOUR_DEVIATION = 0.25  # Share of their saturation by which real markers differ from the nominal colours.
_INDEPENDENT_MARKERS = 12  # Markers of one colour repeat the same evidence, so more than this many count no more.

# The palette
_MIN_HUE_COSINE = 0.55  # A class that is learnt more than 57° from its nominal hue has been mistaken for another.


class WhiteBalance(NamedTuple):
    gains: Floats  # (3,): one for each channel.
    palette: Floats  # (classes, 3): the nominal colours, with their hues turned as this camera turns them.
    cost: float  # The negative log likelihood of the markers' colours, up to a constant.


def at_marker_level(colours: Floats) -> Floats:
    """(n, 3) colours, each scaled so that its brightest channel is MARKER_LEVEL."""
    return colours * (MARKER_LEVEL / colours.max(axis=1, initial=1e-6)[:, None])


def paler(colours: Floats, saturation: float) -> Floats:
    """(n, 3) colours at MARKER_LEVEL, with that share of their saturation."""
    return MARKER_LEVEL - saturation * (MARKER_LEVEL - at_marker_level(colours))


def learn_balance(colours: Floats, colour_masks: Ints, whites: Floats, nominal: Floats) -> WhiteBalance:
    """The channel gains under which the markers look most like the `nominal` colours, (classes, 3), that they may have.

    `colours` is (robots, markers, 3), without the plate's colour. `whites`, (n, 3), are colours that may be neutral,
    the likeliest first. A grid of gains is tried around each of them.
    """
    trials = (np.exp(_LOG_GAINS) * (whites[:, 1:2] / whites)[:, None]).reshape(-1, 3)
    white_costs = _OTHER_WHITE_COST * (np.arange(len(whites)) > 0)
    gain_costs = np.add.outer(white_costs, ((_LOG_GAINS / _LOG_GAIN_DEVIATION) ** 2).sum(axis=1) / 2).ravel()
    costs = np.add.outer((_HUE_TURNS / _HUE_TURN_DEVIATION) ** 2 / 2, gain_costs)  # (turns, trials)
    seen = chromas(trials[:, None, None] * colours[:_INDEPENDENT_MARKERS])  # (trials, robots, markers)
    saturation = np.abs(seen).mean(axis=(1, 2))[:, None, None]
    at_whites = saturation[len(_LOG_GAINS) // 2 :: len(_LOG_GAINS)]
    variance = (_COLOUR_DEVIATION * max(at_whites.min(), MIN_SATURATION)) ** 2
    expected = chromas(nominal) / _typical_saturation(chromas(nominal))
    options = [expected[classes_in(mask)] for mask in colour_masks]
    for cost, turn in zip(costs, np.exp(1j * _HUE_TURNS), strict=True):
        misfits = [np.abs(seen[:, :, m, None] - saturation * turn * own).min(axis=2) for m, own in enumerate(options)]
        cost += min(seen[0].size, _INDEPENDENT_MARKERS) * np.log(np.square(misfits) + variance).mean(axis=(0, 2))
    turn, trial = np.unravel_index(costs.argmin(), costs.shape)
    about_grey, _ = cv2.Rodrigues(np.full(3, _HUE_TURNS[turn] / math.sqrt(3)))
    return WhiteBalance(trials[trial], (nominal @ about_grey.T).clip(0), float(costs.min()))


def learn_palette(colours: Floats, colour_masks: Ints, nominal: Floats) -> Floats:
    """(classes, 3): the median of each class among the white-balanced (robots, markers, 3) `colours`.

    A class that is not among them keeps its `nominal` hue, and is made as pale as the others are.
    """
    seen = chromas(colours)
    palette = paler(nominal, min(np.median(np.abs(seen)) / _typical_saturation(chromas(nominal)), 1.0))
    expected = chromas(palette)
    labels, _ = choose_classes(seen, colour_masks, expected)
    for label in np.unique(labels):
        typical = np.median(at_marker_level(colours[labels == label]), axis=0)
        if label == Colour.WHITE or _resembles(chroma(*typical), complex(expected[label])):
            palette[label] = typical
    return palette


def _typical_saturation(class_chromas: Complexes) -> float:
    return np.abs(class_chromas[Colour.YELLOW : Colour.CYAN]).mean()


def _resembles(seen: complex, expected: complex) -> bool:
    has_colour = abs(seen) > max(MIN_SATURATION, COLOURLESS_SHARE * abs(expected))
    return has_colour and (seen * expected.conjugate()).real > _MIN_HUE_COSINE * abs(seen) * abs(expected)
