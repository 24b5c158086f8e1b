"""The comparisons of Heinemann et al. (figures 3, 6, 7 and 9), and what their equation 6 prefers as printed.

The image is simulated, on the paper's 12 x 8 m field; "previous" is a calibration from before a knock of one degree.
Mounting yaw is zero, so these are the paper's nine parameters, and every evaluation counts hits only.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from benchmarks import DATA, PICTURES, Row, on_all_cores, without_data
from robocal_ros.arrays import Floats
from robocal_ros.evolution.minimise import minimise
from robocal_ros.evolution.mutation import LazyParticles, SelfAdaptive
from robocal_ros.evolution.optimisers import EvolutionStrategy, GeneticAlgorithm, ParticleFilter
from robocal_ros.omni.calibration.view import MirrorView, mirror_view
from robocal_ros.omni.mapping import Mapping
from robocal_ros.omni.paper import method as paper
from robocal_ros.sim.omni import OmniScene
from robocal_ros.sim.omni_mirror import MirrorRig
from robocal_ros.sim.scenarios.omni import MirrorCase, real_cases

GOOD = 0.1
"""Metres of mean error below which a run has succeeded."""
SMALL_STEPS = SelfAdaptive(0.02)
STANDARD = paper.OPTIMISERS["paper_es"]
FIGURE_3 = {
    "GA": GeneticAlgorithm(mutation=SMALL_STEPS),
    "(2,50)-ES": EvolutionStrategy(mutation=SMALL_STEPS),
    "PF": ParticleFilter(mutation=SMALL_STEPS),
}
# Each figure: its budget, its runs, and each curve's optimiser and whether it starts from the previous calibration.
FIGURES = {
    3: (
        12500,
        20,
        {f"{n}, {'previous' if p else 'random'}": (o, p) for p in (False, True) for n, o in FIGURE_3.items()},
    ),
    6: (
        2500,
        30,
        {f"L = {share:.0%}": (replace(STANDARD, share=share), True) for share in (1.0, 0.25, 0.1, 0.05, 0.01)},
    ),
    7: (
        2500,
        50,
        {
            "standard": (STANDARD, True),
            "(0.5%, 8) lazy particles": (
                replace(STANDARD, mutation=LazyParticles(share=(0.005, 0.005), particles=(8, 8))),
                True,
            ),
        },
    ),
    9: (
        1000,
        100,
        {
            name: (paper.OPTIMISERS[key], True)
            for name, key in (("standard", "paper_es"), ("static", "paper_static"), ("dynamic", "paper"))
        },
    ),
}


def simulated(lean: float) -> MirrorCase:
    scene, pose = OmniScene(MirrorRig(lean=(lean, 0.0), mount_yaw=0.0)), np.array([3.4, -1.4, 0.5])
    return MirrorCase("simulated", scene.render(pose), scene.field, pose, *scene.rig.ground_truth())


def run(
    case: MirrorCase, view: MirrorView, optimiser: object, previous: Mapping | None, spent: Floats, seed: int
) -> tuple[Floats, bool]:
    """The best fitness after each number of evaluations, and whether the run succeeded."""
    problem = paper.paper_problem(view, case.field, case.pose, True, 0.0, previous, seed, slack=0.0)
    outcome = minimise(problem, optimiser, int(spent[-1]), seed)
    history = np.interp(spent, *np.transpose(outcome.history), left=np.nan)
    return history, case.error(paper.paper_mapping(outcome.solution, view, True)) < GOOD


def measure() -> Iterator[Row]:
    case, previous = simulated(0.0), simulated(math.radians(1)).calibrate().mapping
    view, picture = mirror_view(case.bgr), Figure(figsize=(11, 7), layout="constrained")
    for axes, (number, (budget, runs, curves)) in zip(picture.subplots(2, 2).flat, FIGURES.items(), strict=True):
        spent = np.linspace(0, budget, 101)
        for name, (optimiser, warm) in curves.items():
            trial = partial(run, case, view, optimiser, previous if warm else None, spent)
            histories, good = zip(*on_all_cores(trial, range(runs)), strict=True)
            mean = np.mean(histories, axis=0)
            axes.plot(spent, mean, label=name)
            yield Row(
                f"Figure {number}: {name}",
                f"fitness {mean[20]:.2f} at a fifth, {mean[-1]:.2f} at the end; {sum(good)} of {runs} within 10 cm",
            )
        axes.set(title=f"Figure {number}", xlabel="evaluations", ylabel="mean best fitness", ylim=(-7, -1))
        axes.legend()
    PICTURES.mkdir(parents=True, exist_ok=True)
    picture.savefig(PICTURES / "omni_paper.png", dpi=70)
    if DATA.is_dir():
        yield from as_printed(next(real_cases(DATA)))
    else:
        yield without_data("Equation 6 as printed")


def as_printed(case: MirrorCase) -> Iterator[Row]:
    view = mirror_view(case.bgr)
    for name, options in (("as printed, d_max 6 m", {"horizon": 6.0, "slack": 0.0}), ("mended", {})):
        problems = [
            paper.paper_problem(view, case.field, case.pose, True, 0.0, None, seed, **options) for seed in range(20)
        ]
        outcomes = [minimise(problem, paper.OPTIMISERS["paper"], 2500, seed) for seed, problem in enumerate(problems)]
        errors = np.array([case.error(paper.paper_mapping(outcome.solution, view, True)) for outcome in outcomes])
        best = int(np.argmin([outcome.score for outcome in outcomes]))
        fittest = f"the fittest, {outcomes[best].score:.2f}, is {errors[best]:.2f} m wrong"
        result = f"{np.sum(errors < GOOD)} of 20 within 10 cm; {fittest}"
        yield Row(f"Equation 6 {name}, on {case.name}", result)
