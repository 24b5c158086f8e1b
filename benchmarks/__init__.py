"""Each module with a `measure()` function is a benchmark; `python -m benchmarks [NAME...]` prints one table."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
"""Real and independently rendered data, which the project cannot ship. Rows that need it say so when it is absent."""
PICTURES = Path(__file__).resolve().parents[1] / "build" / "benchmarks"


class Row(NamedTuple):
    what: str
    result: str
    baseline: str = ""


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))
