"""Particle swarm, differential evolution and their hybrid IDE-PSO. An individual's genes are its best so far."""

from dataclasses import dataclass

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.evolution.minimise import Population, Run


def _keep_better(population: Population, trials: Floats, traits: Floats, run: Run) -> Population:
    scores = run.score(trials)
    better = scores < population.scores
    genes = np.where(better[:, None], trials, population.genes)
    return Population(genes, traits, np.minimum(scores, population.scores))


def _within_bounds(trials: Floats, rng: np.random.Generator) -> Floats:
    """A coordinate that leaves its bounds is drawn again, near the bound that it crossed."""
    outside = (trials < 0) | (trials > 1)
    trials[outside] = np.abs((trials[outside] > 1) - rng.random(outside.sum()) ** 3)
    return trials


@dataclass(frozen=True, kw_only=True)
class _PersonalBest:
    size: int = 100

    def first(self, run: Run) -> Population:
        """The traits are each individual's position and velocity."""
        genes = run.first_genes(self.size, 0.2)
        return Population(genes, np.stack([genes, np.zeros_like(genes)], axis=1), run.score(genes))


@dataclass(frozen=True, kw_only=True)
class DifferentialEvolution(_PersonalBest):
    """Storn and Price's rand/1/bin."""

    weight: float = 0.5
    crossover: float = 0.9

    def next(self, population: Population, run: Run) -> Population:
        genes, rng = population.genes, run.rng
        order = rng.permutation(self.size)
        shifts = 1 + rng.choice(self.size - 1, 3, replace=False)
        # Three other individuals for each one, all different.
        base, plus, minus = genes[order[(order.argsort() + shifts[:, None]) % self.size]]
        crossed = rng.random(genes.shape) < self.crossover
        crossed[np.arange(self.size), rng.integers(genes.shape[1], size=self.size)] = True
        trials = _within_bounds(np.where(crossed, base + self.weight * (plus - minus), genes), rng)
        return _keep_better(population, trials, population.traits, run)


@dataclass(frozen=True, kw_only=True)
class ParticleSwarm(_PersonalBest):
    """With one global best, and Clerc and Kennedy's constants."""

    inertia: float = 0.729
    acceleration: float = 1.494

    def next(self, population: Population, run: Run) -> Population:
        traits = self._moved(population, run.rng)
        return _keep_better(population, traits[:, 0], traits, run)

    def _moved(self, population: Population, rng: np.random.Generator) -> Floats:
        position, velocity = population.traits[:, 0], population.traits[:, 1]
        own, social = self.acceleration * rng.random((2, *position.shape))
        leader = population.genes[population.scores.argmin()]
        velocity = self.inertia * velocity + own * (population.genes - position) + social * (leader - position)
        arrived = np.clip(position + velocity, 0, 1)
        return np.stack([arrived, arrived - position], axis=1)


@dataclass(frozen=True, kw_only=True)
class IdePso(ParticleSwarm):
    """Each individual takes either a swarm's step or one of improved (weighted) differential evolution."""

    judgement: tuple[float, float] = (0.1, 0.5)
    """The paper's factor g, the chance of a step of differential evolution, at the start and the end of the budget."""

    def next(self, population: Population, run: Run) -> Population:
        evolves = run.rng.random(self.size) < np.interp(run.spent, (0, run.budget), self.judgement)
        traits = np.where(evolves[:, None, None], population.traits, self._moved(population, run.rng))
        trials = np.where(evolves[:, None], _weighted_trials(population.genes, run.rng), traits[:, 0])
        return _keep_better(population, trials, traits, run)


def _weighted_trials(genes: Floats, rng: np.random.Generator) -> Floats:
    """Weighted differential evolution: each random half of the population moves by weighted means of the other."""
    size, dimensions = genes.shape
    order = rng.permutation(size)
    direction = np.empty_like(genes)
    halves = order[: size // 2], order[size // 2 :]
    for active, donors in (halves, halves[::-1]):
        weights = rng.random((len(active), len(donors)))
        weights *= weights * weights
        direction[active] = weights @ genes[donors] / weights.sum(axis=1, keepdims=True) - genes[np.roll(active, 1)]
    # A trial changes either few coordinates or most of them, with one random scale for all or one for each.
    share, flipped, one_scale = rng.random((3, size, 1))
    count = np.ceil(dimensions * np.where(flipped < 0.5, share**3, 1 - share**3))
    changed = rng.random(genes.shape).argsort(axis=1) < count
    scales = rng.standard_normal(genes.shape) ** 3
    return _within_bounds(genes + changed * np.where(one_scale < 0.5, scales[:, :1], scales) * direction, rng)
