"""The loop that every optimiser runs in: bounds, the seed, the budget and the best result so far."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from robocal_ros.arrays import Floats

Objective = Callable[[Floats, float], Floats]
"""Gives (n,) scores for an (n, dimensions) population; lower is better. The second argument is the share of its data
to use, from 0 to 1. Scoring on only a part of the data is called lazy evaluation."""


def exact(score: Callable[[Floats], Floats]) -> Objective:
    """An objective from a function that always uses all of its data."""
    return lambda population, _: score(population)


@dataclass(frozen=True)
class Problem:
    objective: Objective
    lower: Floats
    upper: Floats
    start: Floats | None = None
    """A known solution around which the first population is drawn; without one it fills the bounds."""
    least_share: float = 1.0
    """The least share of its data on which the objective still means something; 1 rules lazy evaluation out."""
    late: tuple[float, Objective] | None = None
    """A share of the budget, and a second objective that replaces the first once that share is spent."""


@dataclass
class Run:
    """A problem as an optimiser sees it. Genes are coordinates, scaled to run from 0 to 1 between the bounds."""

    problem: Problem
    budget: float
    rng: np.random.Generator
    objective: Objective
    spent: float = 0.0
    """Evaluations. One on a tenth of the data counts as a tenth."""

    def solutions(self, genes: Floats) -> Floats:
        return self.problem.lower + genes * (self.problem.upper - self.problem.lower)

    def score(self, genes: Floats, share: float = 1.0) -> Floats:
        share = max(share, self.problem.least_share)
        self.spent += share * len(genes)
        return np.nan_to_num(self.objective(self.solutions(genes), share), nan=np.inf, posinf=np.inf)

    def first_genes(self, count: int, spread: float) -> Floats:
        """(count, dimensions): uniform, or around the problem's start with a standard deviation of `spread`."""
        lower, upper, start = self.problem.lower, self.problem.upper, self.problem.start
        if start is None:
            return self.rng.random((count, len(lower)))
        steps = spread * self.rng.standard_normal((count, len(lower)))
        steps[0] = 0
        return np.clip((start - lower) / np.where(upper > lower, upper - lower, 1) + steps, 0, 1)


@dataclass(frozen=True)
class Population:
    genes: Floats
    """(n, dimensions)."""
    traits: Floats
    """(n, ...) whatever else an individual inherits, such as its step size."""
    scores: Floats


class Optimiser(Protocol):
    def first(self, run: Run) -> Population: ...

    def next(self, population: Population, run: Run) -> Population: ...


@dataclass
class Outcome:
    solution: Floats
    score: float
    """On all of the data."""
    history: list[tuple[float, float]] = field(default_factory=list)
    """After each generation: the evaluations spent, and the score of the best so far."""


def minimise(problem: Problem, optimiser: Optimiser, evaluations: float, seed: int = 0) -> Outcome:
    """Run whole generations until `evaluations` are spent. The same seed gives the same outcome."""
    run = Run(problem, evaluations, np.random.default_rng(seed), problem.objective)
    population = optimiser.first(run)
    best = population.genes[:1]
    outcome = Outcome(run.solutions(best[0]), np.inf)
    while True:
        # A good score on a part of the data may be luck, so each generation's best is scored again on all of it.
        candidate = population.genes[[population.scores.argmin()]]
        score = float(run.score(candidate)[0] if problem.least_share < 1 else population.scores.min())
        if score < outcome.score:
            best = candidate
            outcome.solution = run.solutions(candidate[0])
            outcome.score = score
        outcome.history.append((run.spent, outcome.score))
        if problem.late and run.objective is not problem.late[1] and run.spent >= problem.late[0] * evaluations:
            run.objective = problem.late[1]
            outcome.score = float(run.score(best)[0])  # old and new scores cannot be compared
        elif run.spent >= evaluations:
            return outcome
        population = optimiser.next(population, run)
