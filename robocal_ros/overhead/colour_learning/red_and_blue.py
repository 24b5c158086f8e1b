"""Whether a frame's red and blue are the right way round. Evidence is the log of the odds that they are.

A swap makes yellow paper cyan and blue paper orange. Each then passes for the other team.
"""

import math

import numpy as np

from robocal_ros.arrays import Floats, Ints
from robocal_ros.imaging.colours import Colour, chromas
from robocal_ros.overhead.colour_learning.learning import VenuePrior, expected_papers, possible_whites
from robocal_ros.overhead.colour_learning.survey import Survey
from robocal_ros.overhead.detection.palette import choose_class, learn_balance

_TEAM_BRIGHTNESS = {Colour.YELLOW: (0.15, 0.2), Colour.BLUE: (-0.3, 0.35)}
"""Mean and standard deviation of the log of a team marker's brightness over that of its robot's id markers."""
_ODD_PAPER = 0.05
"""The probability density, on that scale, of a paper or a shadow that follows no rule."""
MAX_BALL_EVIDENCE = 2.0
"""A round blue thing of a ball's size lies on the carpet about a seventh as often as a ball does."""


def marker_evidence(found: Survey, prior: VenuePrior) -> float:
    """From how much better the markers fit their papers as they are than with red and blue swapped."""
    tints = found.candidates.tints
    if not len(tints):
        return 0.0
    whites = possible_whites(found.ridges)
    papers = expected_papers(prior, whites[0])
    costs = []
    for channels in ([0, 1, 2], [2, 1, 0]):
        balance = learn_balance(tints[..., channels], prior.pattern.allowed, whites[:, channels], papers)
        balanced = tints[..., channels] * balance.gains
        # A user's own papers may have any brightness.
        unusual = 0.0 if prior.labelled else _brightness_cost(balanced, prior.pattern.allowed, balance.papers)
        costs.append(balance.cost + unusual)
    return costs[1] - costs[0]


def ball_evidence(balls: int, swapped_balls: int) -> float:
    """From the number of balls that are found each way round. A swap makes a ball blue."""
    chance = 1 / math.expm1(MAX_BALL_EVIDENCE)
    return float(np.clip(math.log((balls + chance) / (swapped_balls + chance)), -MAX_BALL_EVIDENCE, MAX_BALL_EVIDENCE))


def _brightness_cost(colours: Floats, allowed: Ints, papers: Floats) -> float:
    """Yellow paper reflects two thirds of the spectrum and blue paper one third, whatever the camera does to hues.

    `colours` is (robots, markers, 3). A team's robots share one paper, so each team counts once.
    """
    brightness = colours.sum(axis=2) + 1e-6
    ratios = np.log(brightness[:, 0] / brightness[:, 1:].mean(axis=1))
    centres = chromas(np.ascontiguousarray(colours[:, 0]))
    teams = np.array([choose_class(centre, allowed[0], chromas(papers))[0] for centre in centres])
    cost = 0.0
    for team, (mean, deviation) in _TEAM_BRIGHTNESS.items():
        if team in teams:
            distance = (np.median(ratios[teams == team]) - mean) / deviation
            cost -= math.log(math.exp(-(distance**2) / 2) / (deviation * math.sqrt(math.tau)) + _ODD_PAPER)
    return cost
