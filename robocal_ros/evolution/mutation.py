"""The mutation operators of Heinemann et al. An individual's one trait is its step size."""

from dataclasses import dataclass

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.evolution.minimise import Run


@dataclass(frozen=True)
class SelfAdaptive:
    """Equation 7: the step size mutates first, so it is selected along with the step that it made."""

    initial_step: float = 0.2
    tau: float = 0.15

    def __call__(self, genes: Floats, steps: Floats, run: Run) -> tuple[Floats, Floats]:
        steps = steps * np.exp(self.tau * run.rng.standard_normal(len(steps)))
        return np.clip(genes + steps[:, None] * run.rng.standard_normal(genes.shape), 0, 1), steps


@dataclass(frozen=True)
class LazyParticles(SelfAdaptive):
    """Section III-A: try several mutants on very little of the data, and keep the best.

    `share` (of the data) and `particles` (mutants for each parent) change linearly from their first value to their
    second as the budget is spent. Two equal values give the paper's static variant.
    """

    share: tuple[float, float] = (0.005, 0.01)
    particles: tuple[int, int] = (64, 1)

    def __call__(self, genes: Floats, steps: Floats, run: Run) -> tuple[Floats, Floats]:
        share, particles = (np.interp(run.spent, (0, run.budget), ends) for ends in (self.share, self.particles))
        count = round(float(particles))
        mutants, mutant_steps = super().__call__(genes.repeat(count, axis=0), steps.repeat(count), run)
        if count == 1:
            return mutants, mutant_steps
        best = run.score(mutants, float(share)).reshape(-1, count).argmin(axis=1) + count * np.arange(len(genes))
        return mutants[best], mutant_steps[best]
