"""Whether the nodes' memory grows over 50,000 frames, each sent as soon as the last is answered.

The frames hold 22 robots, but are small so as to be quick. `overhead_topics` gives the memory with large ones.
"""

from collections.abc import Iterator

from benchmarks import Row, megabytes
from benchmarks.overhead_topics import NODES, Camera
from robocal_ros.demo.graph import LocalGraph
from robocal_ros.sim.overhead import OverheadScene, hanging_camera

CHECKPOINTS = 10_000, 30_000, 50_000


def measure() -> Iterator[Row]:
    with LocalGraph() as graph:
        camera, resident = Camera(graph, OverheadScene(hanging_camera(780, 580))), {name: [] for name in NODES}
        camera.start_nodes()
        camera.connect()
        for count in range(1, CHECKPOINTS[-1] + 1):
            camera.send()
            graph.wait(lambda: len(camera.sent) - 1 in camera.answers, "an answer")
            for name in NODES if count in CHECKPOINTS else ():
                resident[name].append(f"{megabytes(graph.processes[name].pid, 'VmRSS'):.0f}")
        for name in NODES:
            yield Row(f"{name}, resident after 10,000, 30,000 and 50,000 frames", f"{', '.join(resident[name])} MB")
