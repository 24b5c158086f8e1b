"""The paper's comparison of IDE-PSO with PSO, DE, a GA and Zhang's method. Its curves go to build/benchmarks."""

import time
from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from benchmarks import DATA, PICTURES, Row, without_data
from robocal_ros.camera.calibration.calibrate import observations
from robocal_ros.camera.paper.population import OPTIMISERS, evolve
from robocal_ros.camera.paper.zhang import closed_form
from robocal_ros.geometry.adjustment import FreeParameters, adjust
from robocal_ros.geometry.held_out import reposed_residuals, rms
from robocal_ros.geometry.lens import CX, CY, FX, FY
from robocal_ros.geometry.lens_models import MODELS
from robocal_ros.sim.scenarios.camera import CameraCase, real_case, zhang_case

SEEDS = 5
MODEL = MODELS["pinhole"]


def compare(name: str, case: CameraCase, axes) -> Iterator[Row]:
    seen, _ = observations([view[0] for view in case.views[:10]], case.board.points)
    start = closed_form(seen, case.board.points, case.size)
    best = rms(adjust(start, seen, FreeParameters((MODEL,))).residuals(seen))
    yield Row(f"{name}: the closed-form start", f"{rms(reposed_residuals(start, seen)):.3f} px")
    for method in ("zhang", *OPTIMISERS):
        runs, curves = [], []
        for seed in range(1, SEEDS + 1):
            began = time.perf_counter()
            if method == "zhang":
                bundle = adjust(start, seen, FreeParameters((MODEL,)))
            else:
                bundle, outcome = evolve(start, seen, MODEL, OPTIMISERS[method], seed)
                curves.append([score for _, score in outcome.history])
            seconds, gaps = time.perf_counter() - began, bundle.residuals(seen)
            runs.append(
                [rms(gaps) / best - 1, rms(gaps.real), rms(gaps.imag), seconds, *bundle.lenses[0, [FX, FY, CX, CY]]]
            )
        gap, x, y, seconds, *matrix = np.median(runs, axis=0)
        result = (
            f"{gap:+.2%} above least squares (worst {max(run[0] for run in runs):+.2%}); x {x:.3f}, y {y:.3f} px; "
            f"fx, fy, cx, cy {', '.join(f'{value:.1f}' for value in matrix)}; {seconds:.3f} s"
        )
        if curves:
            curve = np.median(curves, axis=0)
            axes.loglog(np.arange(1, len(curve) + 1), curve, label=method)
            result += f"; within 1 % of its end after {(curve > 1.01 * curve[-1]).sum()} iterations"
        yield Row(f"{name}: {method}", result)
    axes.axhline(best, color="black", linestyle=":", label="zhang")
    axes.set(title=name, xlabel="iteration", ylabel="RMS, px")
    axes.legend()


def measure() -> Iterator[Row]:
    if not DATA.is_dir():
        yield without_data("all")
        return
    cases = {"zhang1998": zhang_case(DATA)} | {n: real_case(DATA, n) for n in ("opencv_stereo/left*", "circles_asym")}
    figure = Figure(figsize=(15, 4.5), layout="constrained")
    for (name, case), axes in zip(cases.items(), figure.subplots(1, len(cases)), strict=True):
        yield from compare(name, case, axes)
    PICTURES.mkdir(parents=True, exist_ok=True)
    figure.savefig(PICTURES / "camera_convergence.png")
