"""Each module with a `measure()` function is a benchmark; `python -m benchmarks [NAME...]` prints one table."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
"""Real and independently rendered data, which the project cannot ship. Rows that need it say so when it is absent."""
PICTURES = Path(__file__).resolve().parents[1] / "build" / "benchmarks"
BIN = Path(sys.executable).parent
"""Where `robocal` and the nodes are."""


class Row(NamedTuple):
    what: str
    result: str
    baseline: str = ""


def without_data(what: str) -> Row:
    return Row(what, "skipped: the external data is absent")


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def in_units(seconds: float) -> str:
    unit, factor = ("s", 1) if seconds >= 0.1 else ("ms", 1e3) if seconds >= 1e-4 else ("µs", 1e6)
    return f"{seconds * factor:.2f} {unit}"


def megabytes(pid: int, key: str) -> float:
    """`key` is a line of the process's status, such as VmRSS."""
    return int(re.findall(rf"{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def on_all_cores(function: Callable, *arguments: Iterable) -> list:
    """As `map`, for trials that are not timed."""
    with patch.dict(os.environ, OMP_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1"):
        return list(_pool().map(function, *arguments))


@cache
def _pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(min(os.cpu_count() or 1, 8), get_context("spawn"))
