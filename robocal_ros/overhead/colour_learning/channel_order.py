"""Whether a frame's channels are in the order that its encoding states.

A mosaic's own pixels show where its greens are. Only markers and balls show whether red and blue are swapped: that
makes yellow cyan and blue orange, so each team passes for the other. Evidence is the log of the odds against a swap.
"""

import math
from typing import get_args

import cv2
import numpy as np

from robocal_ros.arrays import Floats, Ints
from robocal_ros.imaging.colours import Colour, chromas
from robocal_ros.imaging.decode import opencv_pixels
from robocal_ros.imaging.frame import BayerPattern, Frame
from robocal_ros.overhead.colour_learning.learning import VenuePrior, expected_palette, possible_whites
from robocal_ros.overhead.colour_learning.palette import learn_balance
from robocal_ros.overhead.colour_learning.survey import Survey
from robocal_ros.overhead.detection.marker_colours import choose_classes

# The greens of a mosaic
_SMOOTH = np.array([1, 6, 15, 20, 15, 6, 1], np.float32) / 64  # A binomial filter.
_ALTERNATING = _SMOOTH * np.array([-1, 1, -1, 1, -1, 1, -1], np.float32)  # Responds to the mosaic, and not to edges.
_GREEN_IMBALANCE = 0.08  # Share of their brightness by which two greens may differ. Real sensors stay within 0.03.
_MIN_CELLS = 16  # Of the mosaic: about two small markers. Fewer may be noise or faulty pixels.
_DOMINANCE = 10.0  # The factor by which one diagonal's evidence must outweigh the other's. Noise favours neither.

# Red and blue
MAX_BALL_EVIDENCE = 2.0  # A round blue thing of a ball's size lies on the carpet about a seventh as often as a ball.
# The mean and standard deviation of the log of a team marker's brightness over that of its robot's id markers:
_TEAM_BRIGHTNESS = {Colour.YELLOW: (0.15, 0.2), Colour.BLUE: (-0.3, 0.35)}
_OUTLIER_DENSITY = 0.05  # The probability density, on that scale, of an unusual material or a shadow.


def patterns_that_fit(frame: Frame) -> list[BayerPattern]:
    """The two patterns with the greens in the right place, or all four if the picture does not tell.

    The two greens of a cell agree on any surface, while red and blue differ on most coloured ones.
    """
    pixels = opencv_pixels(frame)
    across = cv2.sepFilter2D(pixels, cv2.CV_32F, _ALTERNATING, _SMOOTH)[::2, ::2].copy()
    down = cv2.sepFilter2D(pixels, cv2.CV_32F, _SMOOTH, _ALTERNATING)[::2, ::2].copy()
    tolerance = np.float32(_GREEN_IMBALANCE) * cv2.pyrDown(pixels)
    # How much more the cell's top left and bottom right elements differ than its other two.
    excess = 2 * (np.abs(across + down) - np.abs(across - down))
    # Averaging cancels the fringes of thin lines, and the fourth power lets a few markers outweigh a floor of noise.
    excess = cv2.blur(excess, (3, 3))
    support = (np.abs(excess) - tolerance).clip(0)
    weights = np.square(np.square(support))
    patterns: list[BayerPattern] = list(get_args(BayerPattern))
    for agrees, green_first in ((excess > 0, False), (excess < 0, True)):
        in_favour = weights * agrees
        against = weights - in_favour
        if np.count_nonzero(in_favour) >= _MIN_CELLS and in_favour.sum() > _DOMINANCE * against.sum():
            return [pattern for pattern in patterns if pattern.startswith("g") == green_first]
    return patterns


def marker_evidence(found: Survey, prior: VenuePrior) -> float:
    """From how much better the markers fit the expected colours as they are than with red and blue swapped."""
    colours = found.candidates.net_colours
    if not len(colours):
        return 0.0
    masks = prior.pattern.colour_masks
    whites = possible_whites(found.white_samples)
    palette = expected_palette(prior, whites[0])
    costs = []
    for channels in ([0, 1, 2], [2, 1, 0]):
        balance = learn_balance(colours[..., channels], masks, whites[:, channels], palette)
        balanced = colours[..., channels] * balance.gains
        # Colours that a user has labelled may have any brightness.
        costs.append(balance.cost + (0.0 if prior.labelled else _brightness_cost(balanced, masks, balance.palette)))
    return costs[1] - costs[0]


def ball_evidence(balls: int, swapped_balls: int) -> float:
    """From the number of balls that are found each way round. A swap makes a ball blue."""
    chance = 1 / math.expm1(MAX_BALL_EVIDENCE)
    return float(np.clip(math.log((balls + chance) / (swapped_balls + chance)), -MAX_BALL_EVIDENCE, MAX_BALL_EVIDENCE))


def _brightness_cost(colours: Floats, colour_masks: Ints, palette: Floats) -> float:
    """Yellow paper reflects two thirds of the spectrum and blue paper one third, whatever the camera does to hues.

    `colours` is (robots, markers, 3). A team's robots share one kind of paper, so each team counts once.
    """
    brightness = colours.sum(axis=2) + 1e-6
    ratios = np.log(brightness[:, 0] / brightness[:, 1:].mean(axis=1))
    teams = choose_classes(chromas(colours[:, :1]), colour_masks[:1], chromas(palette))[0][:, 0]
    cost = 0.0
    for team, (mean, deviation) in _TEAM_BRIGHTNESS.items():
        if team in teams:
            distance = (np.median(ratios[teams == team]) - mean) / deviation
            cost -= math.log(math.exp(-(distance**2) / 2) / (deviation * math.sqrt(math.tau)) + _OUTLIER_DENSITY)
    return cost
