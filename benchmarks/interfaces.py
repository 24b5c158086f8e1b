"""Times one feature through the library, the command and the nodes, and its peer, each from the start of a process."""

import inspect
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import count, cycle, islice
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from rclpy.time import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from benchmarks import BIN, Row, in_units, median_seconds
from robocal_ros.demo.graph import FIRST_START, LocalGraph
from robocal_ros.files.sources import read_frames
from robocal_ros.nodes.runtime.messages import image_message

SEED = int(os.environ.get("BENCH_SEED") or secrets.randbelow(10**6))
"""New for each run, so that nothing can have been tuned to the inputs. Set BENCH_SEED to repeat one."""

Script = Callable[[Callable], object]
"""Runs alone in a new interpreter, so it imports what it needs. It hands its central work to its one argument."""

_HARNESS = """
import pathlib, time, timeit
works = []
{name}(lambda work: works.append(work) or work())
end, steady = time.monotonic(), [timeit.timeit(works[0], number=1)]
while sum(steady) < 0.5:
    steady.append(timeit.timeit(works[0], number=1))
pathlib.Path("times").write_text(f"{{end}} {{sorted(steady)[len(steady) // 2]}}")
"""
_QUICK = 2.5
"""Seconds. A process that takes less is run twice, and the better time counts."""
_PERIOD = 1 / 30
_FEWEST_FRAMES = 150
"""A short input is played to and fro, since the first frames also pay for the pages of the transport's memory."""
_PATIENCE = 0.25
"""Seconds after which a frame counts as unanswered."""


class Nodes(NamedTuple):
    parameters: dict[str, dict[str, Any]]
    """Of each node, such as `tracker` or `left/segmenter`. A `..._file` lies in the input's folder."""
    messages: Callable[[Path], dict[str, list[Any]]]
    """What to publish on each topic."""
    answer: tuple[type, str] | str
    """The type and topic of the results, or the service to call."""
    rate: float = 30.0
    """Of the stamps."""
    first_view: str = ""
    """What the log of a node that collects views says of the first. It is then shown all, before the call."""


class Feature(NamedTuple):
    name: str
    sizes: dict[str, Any]
    make: Callable[[Path, Any], int]
    """Writes an input of one of the sizes into a folder, and returns how many `item`s it holds."""
    item: str
    library: Script
    command: str = ""
    nodes: Nodes | None = None
    peer: Script | None = None
    baseline: str = ""
    """What the peer is; or, without one, a stated figure."""


def rows_of(*features: Feature) -> Iterator[Row]:
    for feature in features:
        for label, size in feature.sizes.items():
            with tempfile.TemporaryDirectory() as folder:
                yield _row(feature, label, Path(folder), feature.make(Path(folder), size))


def _row(feature: Feature, label: str, folder: Path, items: int) -> Row:
    def in_words(first: float, steady: float) -> str:
        return f"{first:.2f} s, then {in_units(steady / items)} a {feature.item}"

    results = [f"library {in_words(*_script_seconds(feature.library, folder))}"]
    if feature.command:
        results.append(f"command {process_seconds([BIN / 'robocal', *feature.command.split()], folder):.2f} s")
    if feature.nodes:
        results.append(f"nodes {_through_nodes(feature.nodes, folder)}")
    peer = f": {in_words(*_script_seconds(feature.peer, folder))}" if feature.peer else ""
    return Row(f"{feature.name}, {label}, seed {SEED}", "; ".join(results), feature.baseline + peer)


def process_seconds(command: Sequence[str | Path], folder: Path) -> float:
    first = median_seconds(lambda: _run(command, folder), 1)
    return min(first, median_seconds(lambda: _run(command, folder), 1)) if first < _QUICK else first


def _script_seconds(script: Script, folder: Path) -> tuple[float, float]:
    """From the start of the process to the end of the script; and of its central work, done again."""

    def once() -> tuple[float, float]:
        start = time.monotonic()
        _run([sys.executable, "-c", inspect.getsource(script) + _HARNESS.format(name=script.__name__)], folder)
        end, steady = map(float, (folder / "times").read_text().split())
        return end - start, steady

    first = once()
    return tuple(map(min, first, once())) if first[0] < _QUICK else first


def _run(command: Sequence[str | Path], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        raise RuntimeError(f"{Path(command[0]).name} failed with seed {SEED}: {done.stderr[-500:]}")


def images(source: Path, bayer: str | None = None) -> list[Image]:
    return [image_message(Header(), frame) for _, frame in read_frames(source, bayer)]


class _Feed:
    """Publishes one message on each topic at a time, with stamps that go on."""

    def __init__(self, graph: LocalGraph, messages: dict[str, list[Any]], rate: float) -> None:
        self._topics = {graph.node.create_publisher(type(own[0]), topic, 2): own for topic, own in messages.items()}
        self._stamps = (Time(seconds=1 + index / rate).to_msg() for index in count())
        self.length = min(map(len, messages.values()))

    def send(self, index: int) -> None:
        stamp = next(self._stamps)
        for publisher, messages in self._topics.items():
            messages[index].header = Header(stamp=stamp, frame_id=publisher.topic_name.split("/")[1])
            publisher.publish(messages[index])


def _through_nodes(nodes: Nodes, folder: Path) -> str:
    """All start at once, as from a launch file, while the camera already runs."""
    with LocalGraph() as graph:
        feed = _Feed(graph, nodes.messages(folder), nodes.rate)
        camera, start = graph.node.create_timer(_PERIOD, lambda: feed.send(0)), time.perf_counter()
        for name, parameters in nodes.parameters.items():
            graph.launch(name, **{k: str(folder / v) if k.endswith("_file") else v for k, v in parameters.items()})
        if isinstance(nodes.answer, str):
            return _calls(graph, nodes, feed, camera, start)
        answers = graph.collect(*nodes.answer)
        graph.wait(lambda: answers, "the first answer", FIRST_START)
        first = time.perf_counter() - start
        camera.cancel()
        _spin(graph, _PATIENCE)
        delays, order = [], cycle([*range(feed.length), *reversed(range(feed.length))])
        for index in islice(order, frames := max(feed.length, _FEWEST_FRAMES)):
            answers.clear()
            sent = time.perf_counter()
            feed.send(index)
            _spin(graph, _PATIENCE, lambda: answers)
            delays += [time.perf_counter() - sent] * bool(answers)
    missed = f" ({frames - len(delays)} of {frames} unanswered)" * (len(delays) < frames)
    return f"{first:.2f} s, then {in_units(median(delays))} from frame to answer{missed}"


def _calls(graph: LocalGraph, nodes: Nodes, feed: _Feed, camera: Any, start: float) -> str:
    def call() -> None:
        reply = graph.call(Trigger, nodes.answer, timeout=FIRST_START)
        if not reply.success:
            raise RuntimeError(f"{nodes.answer} refused with seed {SEED}: {reply.message}")

    if not nodes.first_view:
        call()
        return f"{time.perf_counter() - start:.2f} s, then {in_units(median_seconds(call, 1))} a call"
    graph.wait(lambda: nodes.first_view in graph.log(*nodes.parameters), "the first view", FIRST_START)
    first = time.perf_counter() - start
    camera.cancel()
    for index in range(2 * feed.length):  # twice each, as only a board that stands still is taken
        feed.send(index // 2)
        _spin(graph, _PERIOD)
    return f"{first:.2f} s to the first view, then {in_units(median_seconds(call, 1))} a call"


def _spin(graph: LocalGraph, seconds: float, until: Callable[[], object] = bool) -> None:
    end = time.perf_counter() + seconds
    while not until() and (left := end - time.perf_counter()) > 0:
        graph.executor.spin_once(timeout_sec=left)
