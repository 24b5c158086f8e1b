"""Bayesian model averaging: a line fit under many priors at once, each of which counts by its evidence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.field_lines.fit import GaussianPrior, LineFit

# Alternative priors for one block of the parameters, each after its odds before any line is seen.
CandidatePriors = Sequence[tuple[float, GaussianPrior]]

_SAMPLES = 24  # Combinations of priors that are solved. Drawn evenly by probability, they stand for hundreds.


@dataclass(frozen=True)
class PriorAverage:
    parameters: Floats  # (p,)
    covariance: Floats  # (p, p). It includes the disagreement between the priors that remain probable.
    likeliest: GaussianPrior


def log_evidence(fit: LineFit, blocks: Sequence[CandidatePriors]) -> Floats:
    """The log probability, up to a constant, of each combination of priors. It has one axis for each block."""
    hessian, gradient = fit.normal_equations
    # Twice the cost of a step s is the quadratic form [1, s] @ form @ [1, s]. The blocks are marginalised by Schur
    # complements, starting from the last, so that combinations which share its prior share that work.
    form = np.block([[np.zeros((1, 1)), gradient[None]], [gradient[:, None], hessian]])
    log_volume = np.zeros(())
    end = len(gradient)
    for candidates in reversed(blocks):
        first = end - len(candidates[0][1].mean)
        own, rest = slice(first + 1, end + 1), slice(first + 1)
        precisions = np.array([prior.precision for _, prior in candidates])
        offsets = fit.parameters[first:end] - np.array([prior.mean for _, prior in candidates])
        gradients = np.einsum("kij,kj->ki", precisions, offsets)
        odds = np.log([odds for odds, _ in candidates]) - math.log(sum(odds for odds, _ in candidates))
        form = np.repeat(form[..., None, :, :], len(candidates), axis=-3)
        form[..., own, own] += precisions
        form[..., own, 0] += gradients
        form[..., 0, 0] += np.sum(gradients * offsets, axis=1)
        inner, coupling = form[..., own, own], form[..., own, rest]
        log_volume = log_volume[..., None] + np.linalg.slogdet(inner)[1] - np.linalg.slogdet(precisions)[1] - 2 * odds
        form = form[..., rest, rest] - coupling.swapaxes(-1, -2) @ np.linalg.solve(inner, coupling)
        end = first
    return -(form[..., 0, 0] + log_volume).T / 2


def average_over_priors(fit: LineFit, blocks: Sequence[CandidatePriors]) -> PriorAverage:
    """To first order about the fit's parameters, which `blocks` cover in order."""
    evidence = log_evidence(fit, blocks)
    order = np.argsort(-evidence, axis=None)
    cumulative = np.cumsum(np.exp(evidence.ravel()[order] - evidence.max()))
    quantiles = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
    drawn, counts = np.unique(np.searchsorted(cumulative, quantiles * cumulative[-1]), return_counts=True)
    priors = [
        GaussianPrior.joined([candidates[index][1] for candidates, index in zip(blocks, choice, strict=True)])
        for choice in zip(*np.unravel_index(order[drawn], evidence.shape), strict=True)
    ]
    steps, informations = (np.array(part) for part in zip(*map(fit.solve, priors), strict=True))
    shares = counts / _SAMPLES
    step = shares @ steps
    covariance = np.tensordot(shares, np.linalg.inv(informations), 1) + ((steps - step).T * shares) @ (steps - step)
    return PriorAverage(fit.parameters + step, covariance, priors[0])
