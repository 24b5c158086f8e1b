"""What each colour class looks like at a venue: learning that from the patterns, and naming markers by it."""

import math

import numpy as np

from robocal_ros.arrays import Complexes, Floats, Ints
from robocal_ros.geometry.helmert import norm
from robocal_ros.imaging.colours import Colour, chroma, chromas
from robocal_ros.imaging.spots import CLIPPED
from robocal_ros.kernels import inlined, kernel, leaf
from robocal_ros.overhead.plates import Plates

MARKER_LEVEL = 180.0
"""Where a typical marker's brightest channel is put on the table's scale, which leaves room for brighter ones."""

_WHITE = int(Colour.WHITE)
_WHITE_DOUBT = 0.2
"""Standard deviation, in the log of a channel's gain, of the white that the lines suggest."""
_PAPER_DOUBT = 0.25
"""How far real papers lie from the nominal ones at the best of times, as a share of their saturation."""
_INDEPENDENT_MARKERS = 12
"""Markers of one paper repeat one piece of evidence, so more than this many count no more."""
_MIN_COSINE = 0.55
"""A marker, or a learnt class, is within 57° of hue of what it is said to be."""
_MIN_SATURATION = 0.04
_NEUTRAL_ZONE = 0.2
"""Share of a class's saturation below which a marker is taken for colourless."""


def at_marker_level(colours: Floats) -> Floats:
    """(n, 3) colours, each scaled so that its brightest channel is MARKER_LEVEL."""
    return colours * (MARKER_LEVEL / colours.max(axis=1, initial=1e-6)[:, None])


def learn_balance(colours: Floats, allowed: Ints, balance: Floats, nominal: Floats) -> Floats:
    """The (3,) channel gains under which the markers look most like the `nominal` papers that they may be.

    `colours` is (robots, markers, 3), less the plate's colour; `balance` is a first guess, from the white lines.
    """
    shifts = np.mgrid[-12:13, 0:1, -12:13].reshape(3, -1).T * 0.08
    trials = balance * np.exp(shifts)
    seen = chromas((trials[:, None, None] * colours).reshape(-1, 3)).reshape(len(trials), *colours.shape[:2])
    saturation = np.abs(seen).mean(axis=(1, 2))
    papers = chromas(nominal)
    papers *= 1 / np.abs(papers[Colour.YELLOW : Colour.CYAN]).mean()
    barred = np.where(allowed[:, None] >> np.arange(len(Colour)) & 1, 0, np.inf)
    misfit = (np.abs(seen[..., None] - saturation[:, None, None, None] * papers) ** 2 + barred).min(axis=3)
    doubt = (_PAPER_DOUBT * max(saturation[len(trials) // 2], _MIN_SATURATION)) ** 2
    evidence = min(seen[0].size, _INDEPENDENT_MARKERS) * np.log(misfit + doubt).mean(axis=(1, 2))
    return trials[np.argmin(evidence + (shifts**2).sum(axis=1) / (2 * _WHITE_DOUBT**2))]


def learn_palette(colours: Floats, allowed: Ints, nominal: Floats) -> Floats:
    """(classes, 3): the median of each class's white-balanced markers. A class not seen is as pale as the others."""
    papers = chromas(nominal)
    seen = chromas(colours.reshape(-1, 3)).reshape(colours.shape[:2])
    paleness = min(np.median(np.abs(seen)) / np.abs(papers[Colour.YELLOW : Colour.CYAN]).mean(), 1.0)
    palette = MARKER_LEVEL - paleness * (MARKER_LEVEL - at_marker_level(nominal))
    papers = chromas(palette)
    labels = np.array(
        [[choose_class(c, mask, papers)[0] for c, mask in zip(row, allowed, strict=True)] for row in seen]
    )
    for label in np.unique(labels):
        typical = np.median(at_marker_level(colours[labels == label]), axis=0)
        if label == Colour.WHITE or _resembles(chroma(*typical), complex(papers[label])):
            palette[label] = typical
    return palette


@inlined
def _resembles(seen: complex, paper: complex) -> bool:
    along = (seen * paper.conjugate()).real
    return abs(seen) > max(_MIN_SATURATION, _NEUTRAL_ZONE * abs(paper)) and along > _MIN_COSINE * abs(seen) * abs(paper)


@leaf
def choose_class(seen: complex, allowed: int, papers: Complexes) -> tuple[int, float]:
    """The allowed class whose hue a chroma has most of, and how clear the choice is, from 0 to 1.

    Saturation varies with exposure and blur far more than hue does. It only tips a near-white marker to the paler one.
    """
    choice, best, second = 0, -9.0, -9.0
    for label in range(len(papers)):
        if allowed >> label & 1:
            saturation = math.sqrt(norm(papers[label])) + 1e-9
            score = (seen * papers[label].conjugate()).real / saturation - _NEUTRAL_ZONE * saturation
            if label == _WHITE:
                score = _NEUTRAL_ZONE - math.sqrt(norm(seen)) / 2
            if score > best:
                choice, best, second = label, score, best
            else:
                second = max(second, score)
    return choice, min((best - second) / (math.sqrt(norm(papers[choice])) / 2 + _MIN_SATURATION), 1.0)


@kernel
def name_markers(plates: Plates, allowed: Ints, level: Floats, papers: Complexes) -> tuple[Ints, Floats]:
    """The class of each marker, (robots, markers), and each robot's confidence: 0 if its colours are no robot's."""
    labels, confidences = np.empty(plates.areas.shape, np.int64), plates.qualities.copy()
    for robot in range(len(labels)):
        clearest, bleached = 1.0, 0
        for m in range(len(allowed)):
            colour, tint = plates.colours[robot, m], plates.tints[robot, m]
            seen = chroma(tint[0] * level[0], tint[1] * level[1], tint[2] * level[2])
            label, clarity = choose_class(seen, allowed[m], papers)
            labels[robot, m], clearest = label, min(clearest, clarity)
            if label != _WHITE and not _resembles(seen, papers[label]):
                # Overexposure bleaches yellow first. A second doubtful marker would make the id a guess.
                bleached += 1 if m == 0 and max(colour[0], colour[1], colour[2]) > CLIPPED else 2
        confidences[robot] *= 0.0 if bleached > 1 else (1 + clearest) / 2
    return labels, confidences
