import math
import subprocess
import sys

import numpy as np
import pytest

from robocal_ros.errors import RefusedError
from robocal_ros.evolution.minimise import minimise
from robocal_ros.omni.calibration.view import mirror_view
from robocal_ros.omni.paper import method as paper


def plain_fitness(x, points, pose, paint, horizon):
    offsets = points[:, :2] - x[7:9]
    r, bearing = np.hypot(*offsets.T), np.arctan2(offsets[:, 1], offsets[:, 0]) + pose[2] + x[9]
    d = (x[0] * np.exp(x[1] + x[2] * r**2) + x[3] * r**2 + x[4] * r + x[5]) * x[6]
    cells = (pose[:2] + d[:, None] * np.column_stack([np.cos(bearing), np.sin(bearing)])) / 0.02
    columns, rows = np.floor(cells + np.array(paint.shape[::-1]) / 2).astype(int).T
    white = np.pad(paint == 0, 1)[np.clip(rows + 1, 0, paint.shape[0] + 1), np.clip(columns + 1, 0, paint.shape[1] + 1)]
    weights = points[:, 2] * (d < horizon)
    return weights.sum() / (weights @ white) - 8


@pytest.mark.parametrize("horizon", [math.inf, 3.0])
def test_the_kernel_is_equation_6(horizon):
    rng = np.random.default_rng(0)
    points, paint = rng.uniform(-0.15, 0.15, (500, 3)) + np.array([0, 0, 0.2]), rng.integers(3, size=(400, 600))
    population = np.column_stack([rng.uniform(paper._LOWER, paper._UPPER, (20, 9)), rng.normal(0, 0.1, 20)])
    pose, paint = np.array([1.0, -0.5, 0.4]), paint.astype(np.uint8)
    expected = [plain_fitness(x, points, pose, paint, horizon) for x in population]
    np.testing.assert_allclose(paper._fitness(population, points, pose, paint, 0.0, horizon), expected)


def test_hitting_nothing_is_bad_but_finite(case):
    problem = paper.paper_problem(mirror_view(case.bgr), case.field, np.array([90.0, 0, 0]), True, 0.0)
    assert 100 < problem.objective(problem.lower[None], 1.0)[0] < math.inf


@pytest.mark.parametrize("method", paper.OPTIMISERS)
def test_every_optimiser_improves_on_its_first_generation(case, method):
    problem = paper.paper_problem(mirror_view(case.bgr), case.field, case.pose, True, 0.1)
    history = minimise(problem, paper.OPTIMISERS[method], 600).history
    early = [score for spent, score in history if spent < 400]
    assert early[-1] < early[0]


def test_the_method_calibrates_from_a_previous_result(case, calibration):
    found = case.calibrate(calibration, method="paper")
    assert found.report.method == "paper"
    assert case.error(calibration.mapping) < case.error(found.mapping) < 0.1


def test_the_method_is_refused_like_any_other(case):
    with pytest.raises(RefusedError, match="paper's method failed"):
        case.misplaced(np.random.default_rng(0), 2.0).calibrate(method="paper")


def test_only_the_papers_method_loads_its_code():
    script = (
        "import sys; from robocal_ros.omni.warm_up import warm_up, warm_up_defaults\n"
        "for step in (warm_up_defaults, warm_up): step(); print('robocal_ros.omni.paper' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "True"]
