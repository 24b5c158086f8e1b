"""A line fit under many rival priors at once, each counting by its evidence (Bayesian model averaging)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.field_lines.fit import GaussianPrior, LineFit

CandidatePriors = Sequence[tuple[float, GaussianPrior]]
"""Priors for one block of the parameters, each with its odds before any line is seen."""

_DRAWS = 24
"""Combinations that stand for all of them, drawn evenly by their probability."""


@dataclass(frozen=True)
class PriorAverage:
    parameters: Floats
    covariance: Floats
    """With the disagreement between the priors that the lines leave in the race."""
    likeliest: GaussianPrior


def log_evidence(fit: LineFit, blocks: Sequence[CandidatePriors]) -> Floats:
    """The log probability, up to a constant, of each combination of priors; with one axis for each block."""
    matrix, vector = fit.normal_equations
    # Twice the cost of a step s is [1, s] form [1, s]. Blocks are integrated out from the last, so that the
    # combinations which share its prior share that work.
    form, volume, end = (
        np.block([[np.zeros((1, 1)), vector[None]], [vector[:, None], matrix]]),
        np.zeros(()),
        len(vector),
    )
    for rivals in reversed(blocks):
        first = end - len(rivals[0][1].mean)
        own, rest = slice(first + 1, end + 1), slice(first + 1)
        precisions = np.array([prior.precision for _, prior in rivals])
        away = fit.parameters[first:end] - np.array([prior.mean for _, prior in rivals])
        pulls = np.einsum("kij,kj->ki", precisions, away)
        odds = np.log([odds for odds, _ in rivals]) - math.log(sum(odds for odds, _ in rivals))
        form = np.repeat(form[..., None, :, :], len(rivals), axis=-3)
        form[..., own, own] += precisions
        form[..., own, 0] += pulls
        form[..., 0, 0] += np.sum(pulls * away, axis=1)
        inner, coupling = form[..., own, own], form[..., own, rest]
        volume = volume[..., None] + np.linalg.slogdet(inner)[1] - np.linalg.slogdet(precisions)[1] - 2 * odds
        form, end = form[..., rest, rest] - coupling.swapaxes(-1, -2) @ np.linalg.solve(inner, coupling), first
    return -(form[..., 0, 0] + volume).T / 2


def average_over_priors(fit: LineFit, blocks: Sequence[CandidatePriors]) -> PriorAverage:
    """To first order about the fit's parameters, which `blocks` cover in order."""
    evidence = log_evidence(fit, blocks)
    order = np.argsort(-evidence, axis=None)
    wheel = np.cumsum(np.exp(evidence.ravel()[order] - evidence.max()))
    drawn, counts = np.unique(
        np.searchsorted(wheel, (np.arange(_DRAWS) + 0.5) / _DRAWS * wheel[-1]), return_counts=True
    )
    priors = [
        GaussianPrior.joined([rivals[index][1] for rivals, index in zip(blocks, choice, strict=True)])
        for choice in zip(*np.unravel_index(order[drawn], evidence.shape), strict=True)
    ]
    steps, informations = (np.array(part) for part in zip(*map(fit.solve, priors), strict=True))
    shares = counts / _DRAWS
    step = shares @ steps
    covariance = np.tensordot(shares, np.linalg.inv(informations), 1) + ((steps - step).T * shares) @ (steps - step)
    return PriorAverage(fit.parameters + step, covariance, priors[0])
