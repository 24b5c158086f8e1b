"""Runs the benchmarks named on the command line, or all, one after another, and prints a Markdown table.

A name's first word stands for all that begin with it: `wide`, `camera`.
"""

import importlib
import subprocess
import sys
import time
from pathlib import Path

import cv2

from benchmarks import BIN

_ONE = "import sys; from benchmarks.__main__ import print_rows; print_rows(sys.argv[1])"


def print_rows(name: str) -> None:
    cv2.setNumThreads(1)
    for row in importlib.import_module(f"benchmarks.{name}").measure():
        print(f"| {name} | {' | '.join(row)} |", flush=True)


def chosen(words: list[str]) -> list[str]:
    """Found by their text, since a benchmark that cannot be imported must not stop the others."""
    names = [p.stem for p in sorted(Path(__file__).parent.glob("*.py")) if b"\ndef measure(" in p.read_bytes()]
    meant = {word: [name for name in names if word in (name, name.partition("_")[0])] for word in words}
    if unknown := [word for word in words if not meant[word]]:
        sys.exit(f"there is no benchmark '{unknown[0]}'; give none for all, or some of {', '.join(names)}")
    return list(dict.fromkeys(name for word in words for name in meant[word])) or names


def main() -> None:
    names, failed = chosen(sys.argv[1:]), []
    subprocess.run([BIN / "robocal", "compile"])  # so that no figure includes it
    print("| Benchmark | What | Result | Baseline |\n|---|---|---|---|", flush=True)
    for name in names:
        start = time.perf_counter()
        if subprocess.run([sys.executable, "-c", _ONE, name], cwd=Path(__file__).parents[1]).returncode:
            print(f"| {name} | the rest | FAILED | |", flush=True)
            failed.append(name)
        print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
