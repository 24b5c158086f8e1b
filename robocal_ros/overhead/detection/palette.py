"""What each colour class looks like at a venue: learning that from the patterns, and naming markers by it."""

import cmath
import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from robocal_ros.arrays import Complexes, Floats, Ints
from robocal_ros.geometry.helmert import squared_norm
from robocal_ros.imaging.colours import Colour, chroma, chromas
from robocal_ros.imaging.spots import CLIPPED
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel
from robocal_ros.overhead.detection.plates import MAX_MISFIT, Plates

MARKER_LEVEL = 180.0
"""Where a typical marker's brightest channel is put on the table's scale, which leaves room for brighter ones."""
CLEAR = 0.5
"""The clarity, see `choose_class`, from which a marker's hue is believed."""

_WHITE, _BLUE = int(Colour.WHITE), int(Colour.BLUE)
_WHITE_DOUBT = 0.2
"""Standard deviation, in the log of a channel's gain, of the white that the lines suggest."""
_NO_LINES = 1.5
"""The log of the odds that the likeliest white is the right one."""
_HUE_TURNS, _HUE_DOUBT = np.radians([-36, -18, 0, 18, 36]), np.radians(18)
_PAPER_DOUBT = 0.25
"""How far real papers lie from the nominal ones at the best of times, as a share of their saturation."""
_INDEPENDENT_MARKERS = 12
"""Markers of one paper repeat one piece of evidence, so more than this many count no more."""
_MIN_COSINE = 0.55
"""A learnt class is within 57° of hue of its paper."""
_MIN_SATURATION = 0.04
_NEUTRAL_ZONE = 0.2
"""Share of a class's saturation below which a marker is taken for colourless."""
_DARK_TEAM = 0.55
"""A team marker with less than this share of the id markers' brightness is not yellow."""
_NO_HUE = 1.0
"""Radians for which a team marker counts when only its brightness names it."""


class Balance(NamedTuple):
    gains: Floats
    """(3,): one for each channel."""
    papers: Floats
    """(classes, 3). A camera may also turn all hues, so these are the papers as it shows them."""
    cost: float
    """The negative log likelihood of the markers' colours, up to a constant."""


def at_marker_level(colours: Floats) -> Floats:
    """(n, 3) colours, each scaled so that its brightest channel is MARKER_LEVEL."""
    return colours * (MARKER_LEVEL / colours.max(axis=1, initial=1e-6)[:, None])


def paler(colours: Floats, saturation: float) -> Floats:
    """(n, 3) colours at MARKER_LEVEL, with that share of their saturation."""
    return MARKER_LEVEL - saturation * (MARKER_LEVEL - at_marker_level(colours))


def learn_balance(colours: Floats, allowed: Ints, whites: Floats, nominal: Floats) -> Balance:
    """The channel gains under which the markers look most like the `nominal` papers that they may be.

    `colours` is (robots, markers, 3), less the plate's colour; `whites`, (n, 3), are colours that may be neutral,
    the likeliest first.
    """
    shifts = np.mgrid[-9:10, 0:1, -9:10].reshape(3, -1).T * 0.09
    trials = (np.exp(shifts) * (whites[:, 1:2] / whites)[:, None]).reshape(-1, 3)
    colours, unlikely = colours[:_INDEPENDENT_MARKERS], _NO_LINES * (np.arange(len(whites)) > 0)
    surprise = np.add.outer(unlikely, ((shifts / _WHITE_DOUBT) ** 2).sum(axis=1) / 2).ravel()
    seen = chromas((trials[:, None, None] * colours).reshape(-1, 3)).reshape(len(trials), *colours.shape[:2])
    saturation = np.abs(seen).mean(axis=(1, 2))[:, None, None]
    doubt = (_PAPER_DOUBT * max(saturation[len(shifts) // 2 :: len(shifts)].min(), _MIN_SATURATION)) ** 2
    papers = chromas(nominal)
    papers = papers / np.abs(papers[Colour.YELLOW : Colour.CYAN]).mean()
    options = [papers[mask >> np.arange(len(Colour)) & 1 > 0] for mask in allowed]
    costs = np.add.outer((_HUE_TURNS / _HUE_DOUBT) ** 2 / 2, surprise)
    for cost, turn in zip(costs, np.exp(1j * _HUE_TURNS), strict=True):
        misfits = [np.abs(seen[:, :, m, None] - saturation * turn * own).min(axis=2) for m, own in enumerate(options)]
        cost += min(seen[0].size, _INDEPENDENT_MARKERS) * np.log(np.square(misfits) + doubt).mean(axis=(0, 2))
    turn, trial = np.unravel_index(costs.argmin(), costs.shape)
    about_grey = Rotation.from_rotvec(np.full(3, _HUE_TURNS[turn] / math.sqrt(3)))
    return Balance(trials[trial], np.ascontiguousarray(about_grey.apply(nominal).clip(0)), float(costs.min()))


def learn_palette(colours: Floats, allowed: Ints, nominal: Floats) -> Floats:
    """(classes, 3): the median of each class's white-balanced markers. A class not seen is as pale as the others."""
    papers = chromas(nominal)
    seen = chromas(colours.reshape(-1, 3)).reshape(colours.shape[:2])
    paleness = min(np.median(np.abs(seen)) / np.abs(papers[Colour.YELLOW : Colour.CYAN]).mean(), 1.0)
    palette = paler(nominal, paleness)
    papers = chromas(palette)
    labels = np.array(
        [[choose_class(c, mask, papers)[0] for c, mask in zip(row, allowed, strict=True)] for row in seen]
    )
    for label in np.unique(labels):
        typical = np.median(at_marker_level(colours[labels == label]), axis=0)
        if label == Colour.WHITE or _resembles(chroma(*typical), complex(papers[label])):
            palette[label] = typical
    return palette


def _resembles(seen: complex, paper: complex) -> bool:
    along = (seen * paper.conjugate()).real
    return abs(seen) > max(_MIN_SATURATION, _NEUTRAL_ZONE * abs(paper)) and along > _MIN_COSINE * abs(seen) * abs(paper)


@leaf_kernel
def choose_class(seen: complex, allowed: int, papers: Complexes) -> tuple[int, float]:
    """The allowed class whose hue a chroma has most of, and how clear the choice is, from 0 to 1.

    Saturation varies with exposure and blur far more than hue does. It only tips a near-white marker to the paler one.
    """
    choice, best, second = 0, -9.0, -9.0
    for label in range(len(papers)):
        if allowed >> label & 1:
            saturation = math.sqrt(squared_norm(papers[label])) + 1e-9
            score = (seen * papers[label].conjugate()).real / saturation - _NEUTRAL_ZONE * saturation
            if label == _WHITE:
                score = _NEUTRAL_ZONE - math.sqrt(squared_norm(seen)) / 2
            if score > best:
                choice, best, second = label, score, best
            else:
                second = max(second, score)
    return choice, min((best - second) / (math.sqrt(squared_norm(papers[choice])) / 2 + _MIN_SATURATION), 1.0)


@kernel
def name_markers(plates: Plates, allowed: Ints, level: Floats, papers: Complexes) -> tuple[Ints, Floats]:
    """The class of each marker, (robots, markers), and each robot's confidence: 0 if its colours are no robot's."""
    labels, confidences = np.empty(plates.areas.shape, np.int64), np.zeros(len(plates.origins))
    for robot in range(len(labels)):
        clearest, strays, brightness = 1.0, 0.0, 0.0
        for m in range(len(allowed) - 1, -1, -1):
            tint = plates.tints[robot, m]
            red, green, blue = tint[0] * level[0], tint[1] * level[1], tint[2] * level[2]
            seen = chroma(red, green, blue)
            label, clarity = choose_class(seen, allowed[m], papers)
            stray = _stray(seen, papers[label]) if label != _WHITE else 0.0
            # Brightness tells the teams apart where colour fails: blue paper may be nearly black, yellow bleaches.
            if m == 0 and (clarity < CLEAR or stray > _NO_HUE):
                if red + green + blue < _DARK_TEAM * brightness:
                    label, stray = _BLUE, min(stray, _NO_HUE)
                elif plates.colours[robot, m].min() > CLIPPED:
                    stray = min(stray, _NO_HUE)
            labels[robot, m], clearest, strays = label, min(clearest, clarity), strays + stray**2 / len(allowed)
            brightness += (red + green + blue) / (len(allowed) - 1)
        misfit = math.sqrt(plates.misfits[robot] ** 2 + strays) / MAX_MISFIT
        confidences[robot] = (1 - misfit**2 / 2) * (1 + clearest) / 2 if misfit < 1 else 0.0
    return labels, confidences


@inline_kernel
def _stray(seen: complex, paper: complex) -> float:
    """Radians of hue between a marker and its class; infinite if it has too little of that colour to be sure."""
    turned = seen * paper.conjugate()
    return abs(cmath.phase(turned)) if turned.real > _NEUTRAL_ZONE * squared_norm(paper) else np.inf
