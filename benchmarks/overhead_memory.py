"""The nodes' memory over 50,000 frames, each sent as soon as the last is answered."""

import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks import Row
from benchmarks.overhead_topics import NODES, Camera
from robocal_ros.nodes.graph import LocalGraph
from robocal_ros.overhead.warm_up import warm_up

CHECKPOINTS = 10_000, 30_000, 50_000


def _megabytes(pid: int, key: str) -> float:
    return int(re.findall(rf"{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def measure() -> Iterator[Row]:
    warm_up()
    with LocalGraph() as graph:
        camera, resident = Camera(graph), {name: [] for name in NODES}
        list(camera.start_nodes())
        camera.connect()
        for count in range(1, CHECKPOINTS[-1] + 1):
            camera.send()
            graph.wait(lambda: len(camera.sent) - 1 in camera.answers, "an answer")
            for name in NODES if count in CHECKPOINTS else ():
                resident[name].append(f"{_megabytes(graph.processes[name].pid, 'VmRSS'):.0f}")
        for name in NODES:
            peak = _megabytes(graph.processes[name].pid, "VmHWM")
            yield Row(
                f"{name}, resident after 10,000, 30,000 and 50,000 frames",
                f"{', '.join(resident[name])} MB; peak {peak:.0f} MB",
            )
