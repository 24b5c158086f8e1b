"""Reading and printing a large table, beside NumPy's own functions, which take only a clean file."""

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import Row, in_units, median_seconds
from robocal_ros.files.tables import table_text
from robocal_ros.stereo.tables import read_samples

ROWS = 100_000


def measure() -> Iterator[Row]:
    values = np.random.default_rng(0).uniform(0, (1280, 1024, 1280, 1024, 3, 3, 3), (ROWS, 7))
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder) / "samples.csv", values, "%.5f", ",", header="u1,v1,u2,v2,x,y,z", comments="")
        ours = median_seconds(lambda: read_samples(path), 5)
        peer = median_seconds(lambda: np.loadtxt(path, delimiter=",", skiprows=1), 5)
    yield Row(f"Reading {ROWS:,} samples", in_units(ours), f"numpy.loadtxt: {in_units(peer)}")
    ours = median_seconds(lambda: "".join(table_text("x,y,z", "%.6f,%.6f,%.6f", values[:, 4:])), 5)
    peer = median_seconds(lambda: np.savetxt(io.StringIO(), values[:, 4:], "%.6f", ","), 5)
    yield Row(f"Printing {ROWS:,} points", in_units(ours), f"numpy.savetxt: {in_units(peer)}")
