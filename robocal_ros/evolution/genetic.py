"""Generational genetic algorithms with roulette selection: one on bits, one on real numbers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robocal_ros.arrays import Floats
from robocal_ros.evolution.minimise import Population, Run


@dataclass(frozen=True, kw_only=True)
class _Roulette(ABC):
    fitness: Callable[[Floats], Floats]
    """Turns a generation's scores into fitness, to which the chance of becoming a parent is proportional."""
    size: int = 50
    crossover: float
    """The probability that a child has two parents."""
    mutation: float
    """The probability that a gene mutates."""

    @abstractmethod
    def initial_genes(self, run: Run) -> Floats: ...

    @abstractmethod
    def crossed(self, parents: Floats, partners: Floats, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def mutated(self, genes: Floats, rng: np.random.Generator) -> Floats:
        """New values for a flat array of the genes that mutate."""

    def first(self, run: Run) -> Population:
        return self._scored(self.initial_genes(run), run)

    def next(self, population: Population, run: Run) -> Population:
        rng = run.rng
        fitness = self.fitness(population.scores)
        chances = fitness / fitness.sum() if fitness.any() else None
        parents, partners = population.genes[rng.choice(self.size, (2, self.size), p=chances)]
        genes = np.where(rng.random((self.size, 1)) < self.crossover, self.crossed(parents, partners, rng), parents)
        mutating = rng.random(genes.shape) < self.mutation
        genes[mutating] = self.mutated(genes[mutating], rng)
        return self._scored(np.clip(genes, 0, 1), run)

    def _scored(self, genes: Floats, run: Run) -> Population:
        return Population(genes, np.empty((self.size, 0)), run.score(genes))


@dataclass(frozen=True, kw_only=True)
class BinaryGenetic(_Roulette):
    """Each coordinate is at its lower or its upper bound. Crossover is at several points, and mutation flips a bit."""

    crossover: float = 0.6
    mutation: float = 0.01
    cuts: int = 3

    def initial_genes(self, run: Run) -> Floats:
        return run.first_genes(self.size, 0.5).round()

    def crossed(self, parents: Floats, partners: Floats, rng: np.random.Generator) -> Floats:
        cut_before = rng.random(parents.shape).argsort(axis=1) < self.cuts
        return np.where(cut_before.cumsum(axis=1) % 2, partners, parents)

    def mutated(self, genes: Floats, rng: np.random.Generator) -> Floats:
        return 1 - genes


@dataclass(frozen=True, kw_only=True)
class RealGenetic(_Roulette):
    """Extended intermediate recombination, and mutation by a random sum of halving steps."""

    crossover: float = 0.75
    mutation: float = 0.05
    overshoot: float = 0.25
    """How far beyond its parents a child's gene may lie, as a share of their distance."""
    halvings: int = 20
    """The number of step sizes. The largest is a quarter of the range, and on average one of them is taken."""

    def initial_genes(self, run: Run) -> Floats:
        return run.first_genes(self.size, 0.2)

    def crossed(self, parents: Floats, partners: Floats, rng: np.random.Generator) -> Floats:
        return parents + rng.uniform(-self.overshoot, 1 + self.overshoot, parents.shape) * (partners - parents)

    def mutated(self, genes: Floats, rng: np.random.Generator) -> Floats:
        taken = rng.random((len(genes), self.halvings)) < 1 / self.halvings
        return genes + rng.choice((-0.25, 0.25), len(genes)) * (taken * 0.5 ** np.arange(self.halvings)).sum(axis=1)
