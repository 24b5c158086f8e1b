"""How soon the command answers when it has nothing to compute."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import BIN, Row
from benchmarks.interfaces import process_seconds


def measure() -> Iterator[Row]:
    def best(*command: str | Path) -> str:
        return f"{min(process_seconds(command, BIN) for _ in range(3)):.2f} s"

    nothing = f"python -c pass: {best(sys.executable, '-c', 'pass')}"
    for words in ("--help", "camera calibrate --help"):
        yield Row(f"robocal {words}", best(BIN / "robocal", *words.split()), nothing)
