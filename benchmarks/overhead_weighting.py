"""Ußfeller's experiment (section 4.3, figure 13): do weights help the Helmert fit when markers lose area?"""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from benchmarks import PICTURES, Row
from robocal_ros.sim.scenarios.marker_weighting import experiment, quality_needed

BATCH, BATCHES = 1_000_000, 20
PAPER = {"unity": "about 70 % for the mean", "area": "about 10 points lower for the mean, 2 for the maximum"}


def measure() -> Iterator[Row]:
    results, figure = experiment(BATCHES, BATCH), Figure(figsize=(10, 4), layout="constrained")
    for column, (axes, title) in enumerate(zip(figure.subplots(1, 2), ("Mean", "Maximum"), strict=True)):
        for name, curves in results.items():
            axes.semilogy(np.arange(100) + 0.5, curves[column], label=name)
        axes.axhline(1, color="grey", linewidth=0.8)
        axes.set(title=f"{title} of the weighted error", xlabel="mean quality (%)")
        axes.legend()
    PICTURES.mkdir(parents=True, exist_ok=True)
    figure.savefig(PICTURES / "overhead_weighting.png")
    for name, (mean, top) in results.items():
        result = f"{quality_needed(mean)} % for the mean, {quality_needed(top)} % for the maximum"
        yield Row(
            f"marker quality needed for an error of 1, {name} weights",
            result,
            f"paper: {PAPER.get(name, PAPER['area'])}",
        )
