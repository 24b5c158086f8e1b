"""The three optimisers of Heinemann et al., section III. They differ only in who becomes a parent."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from robocal_ros.arrays import Ints
from robocal_ros.evolution.minimise import Population, Run
from robocal_ros.evolution.mutation import SelfAdaptive


@dataclass(frozen=True, kw_only=True)
class _SelectAndMutate(ABC):
    size: int = 50
    mutation: SelfAdaptive = field(default_factory=SelfAdaptive)
    share: float = 1.0
    """The share of the data on which individuals are scored: the paper's L."""
    crossover: float = 0.5
    """The probability of a one-point crossover."""
    elite: int = 0
    """The number of best individuals that pass on unchanged."""

    @abstractmethod
    def parents(self, population: Population, rng: np.random.Generator) -> Ints:
        """The indices of `size` parents; one may be chosen several times."""

    def first(self, run: Run) -> Population:
        genes = run.first_genes(self.size, self.mutation.initial_step)
        return Population(genes, np.full(self.size, self.mutation.initial_step), run.score(genes, self.share))

    def next(self, population: Population, run: Run) -> Population:
        parents = self.parents(population, run.rng)
        dimensions = population.genes.shape[1]
        cuts = run.rng.integers(1, max(dimensions, 2), self.size)
        crossed = (run.rng.random((self.size, 1)) < self.crossover) & (np.arange(dimensions) >= cuts[:, None])
        genes = np.where(crossed, population.genes[run.rng.permutation(parents)], population.genes[parents])
        genes, steps = self.mutation(genes, population.traits[parents], run)
        best = np.argsort(population.scores)[: self.elite]
        genes[: self.elite], steps[: self.elite] = population.genes[best], population.traits[best]
        return Population(genes, steps, run.score(genes, self.share))


@dataclass(frozen=True, kw_only=True)
class GeneticAlgorithm(_SelectAndMutate):
    elite: int = 1
    tournament: int = 4

    def parents(self, population: Population, rng: np.random.Generator) -> Ints:
        groups = rng.integers(self.size, size=(self.size, self.tournament))
        return groups[np.arange(self.size), population.scores[groups].argmin(axis=1)]


@dataclass(frozen=True, kw_only=True)
class EvolutionStrategy(_SelectAndMutate):
    """A (mu, lambda) strategy: the best `mu` individuals are the parents of `size` children."""

    mu: int = 2

    def parents(self, population: Population, rng: np.random.Generator) -> Ints:
        return rng.choice(np.argsort(population.scores)[: self.mu], self.size)


@dataclass(frozen=True, kw_only=True)
class ParticleFilter(_SelectAndMutate):
    crossover: float = 0.0
    temperature: float = 1.0
    """A score that is worse by this much divides a particle's weight in the resampling by e."""

    def parents(self, population: Population, rng: np.random.Generator) -> Ints:
        scores = np.nan_to_num(population.scores, posinf=1e100)
        wheel = np.cumsum(np.exp((scores.min() - scores) / self.temperature))
        return np.searchsorted(wheel, (rng.random() + np.arange(self.size)) / self.size * wheel[-1])
