"""Cases with known answers that both the tests and the benchmarks use."""

from pathlib import Path

DATA = Path(__file__).resolve().parents[4] / "shared" / "data"
