"""Runs the benchmarks named on the command line, or all, one after another, and prints a Markdown table."""

import importlib
import pkgutil
import sys

import cv2

import benchmarks

cv2.setNumThreads(1)
print("| Benchmark | What | Result | Baseline |\n|---|---|---|---|")
for name in sys.argv[1:] or [m.name for m in pkgutil.iter_modules(benchmarks.__path__) if m.name != "__main__"]:
    module = importlib.import_module(f"benchmarks.{name}")
    for row in getattr(module, "measure", list)():
        print(f"| {name} | {' | '.join(row)} |", flush=True)
