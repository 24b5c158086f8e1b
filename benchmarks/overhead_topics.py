"""Frames to detections over DDS, through separate processes, against a pair of nodes that only forward."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header

from benchmarks import Row, megabytes
from robocal_ros.demo.graph import LocalGraph
from robocal_ros.files.camera_file import write_camera
from robocal_ros.imaging.decode import from_message
from robocal_ros.imaging.frame import Frame
from robocal_ros.nodes.runtime.messages import image_message
from robocal_ros.sim.overhead import FIELD, OverheadScene

RATE, FRAMES, ROUNDS = 73.0, 2000, 10
NODES = "segmenter", "pattern_localizer"


class Camera:
    """Publishes a scene's Bayer frames, numbered in their stamps, and times the answers."""

    def __init__(self, graph: LocalGraph, scene: OverheadScene, namespace: str = "") -> None:
        self.graph, self.file = graph, graph.folder / "camera.yaml"
        write_camera(self.file, scene.camera)
        self.images = [image_message(Header(frame_id="camera"), scene.shot(time).frame) for time in range(8)]
        self.publisher = graph.node.create_publisher(Image, f"{namespace}/image_raw", 2)
        graph.node.create_subscription(PointCloud2, f"{namespace}/detections", self._receive, 100)
        self.sent: list[float] = []
        self.answers: dict[int, tuple[float, int]] = {}

    def _receive(self, message: PointCloud2) -> None:
        number = message.header.stamp.sec
        self.answers[number] = time.perf_counter() - self.sent[number], message.width

    def send(self) -> None:
        image = self.images[len(self.sent) % len(self.images)]
        image.header.stamp.sec = len(self.sent)
        self.sent.append(time.perf_counter())
        self.publisher.publish(image)

    def play(self, count: int) -> list[tuple[float, int]]:
        """The latency and the number of detections of each frame that was answered."""
        first, start = len(self.sent), time.perf_counter()
        for index in range(count + 20):
            if index < count:
                self.send()
            while (left := start + (index + 1) / RATE - time.perf_counter()) > 0:
                self.graph.executor.spin_once(timeout_sec=left)
        return [self.answers[number] for number in range(first, first + count) if number in self.answers]

    def start_nodes(self) -> None:
        self.graph.start("segmenter")
        self.graph.start("pattern_localizer", camera_file=str(self.file), field=FIELD)

    def connect(self) -> None:
        self.graph.wait(lambda: len(self.play(30)) > 25, "answers")


def _dimmed(frame: Frame) -> Frame:
    return Frame.from_array((0.4 * frame.pixels).astype(np.uint8), frame.encoding)


def _summary(answers: list[tuple[float, int]]) -> str:
    median, high = 1e3 * np.percentile([latency for latency, _ in answers], [50, 99])
    return f"{100 * len(answers) / FRAMES:.1f} % answered, median {median:.2f} ms, 99th percentile {high:.1f} ms"


def measure() -> Iterator[Row]:
    with LocalGraph() as graph:
        camera, baseline = Camera(graph, OverheadScene()), Camera(graph, OverheadScene(), "/baseline")
        camera.start_nodes()
        for name in ("first", "second"):
            script = str(Path(__file__).with_name("forwarding.py"))
            graph.run(name, [sys.executable, script, name, "--ros-args", "-r", "__ns:=/baseline"])
        camera.connect()
        baseline.connect()
        answered, forwarded = [], []
        for _ in range(ROUNDS):  # in turns, so that both meet the same machine
            answered += camera.play(FRAMES // ROUNDS)
            forwarded += baseline.play(FRAMES // ROUNDS)
        yield Row(
            f"{FRAMES} frames at {RATE:g} Hz", _summary(_complete(answered)), f"forwarding: {_summary(forwarded)}"
        )
        dark = [image_message(image.header, _dimmed(from_message(image))) for image in camera.images]
        camera.images = 20 * camera.images + 20 * dark
        yield Row("the light switching between full and 40 % every 2.2 s", _summary(_complete(camera.play(FRAMES))))
        for name in NODES:
            yield Row(f"{name}, peak memory", f"{megabytes(graph.processes[name].pid, 'VmHWM'):.0f} MB")


def _complete(answers: list[tuple[float, int]]) -> list[tuple[float, int]]:
    """Those with all 22 robots and the ball."""
    return [answer for answer in answers if answer[1] == 23]
