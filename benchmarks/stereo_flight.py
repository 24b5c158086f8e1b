"""The live stereo chain: its errors on the simulated flight, and its rate and memory through the nodes."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry, Path
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image

from benchmarks import Row, megabytes, on_all_cores
from robocal_ros.demo.graph import LocalGraph
from robocal_ros.demo.stereo import start_nodes
from robocal_ros.files.documents import write_document
from robocal_ros.nodes.runtime.messages import header_at, image_message, seconds_of
from robocal_ros.sim.flight import LAP, LAYOUT, STANDING, Flight
from robocal_ros.sim.flight_render import FlightScene
from robocal_ros.sim.scenarios.flights import errors_of, fly, ideal_segments, positioner_for
from robocal_ros.sim.scoring import PoseErrors
from robocal_ros.stereo.segmenter import MarkerSegmenter
from robocal_ros.units import SECOND

PROFILES = {"markers": "bayer_rggb8", "leds": "mono8"}
SEEDS, NOISE = range(100, 140), 0.1
RATE, FRAMES, SWING = 120, 3600, 60
CHECKPOINTS = 4_000, 8_000, 12_000
"""Pairs of frames. `path` is full after 1,800."""
SIDES = "left", "right"
NODES = "left/segmenter", "right/segmenter", "stereo_positioner"


def accuracy_on_images() -> Iterator[Row]:
    for profile, encoding in PROFILES.items():
        for troubles in (False, True):
            flight, segmenter, seconds = Flight(troubles=troubles, seed=1), MarkerSegmenter(profile), []
            scenes = [FlightScene(flight, camera, encoding) for camera in range(2)]

            def see(camera, at, scenes=scenes, segmenter=segmenter, seconds=seconds):
                frame, start = scenes[camera].shot(at).frame, time.thread_time()
                segments = segmenter.segment(frame)
                seconds.append(time.thread_time() - start)
                return segments

            fixes = fly(positioner_for(flight, see), flight, see, STANDING, LAP)
            yield Row(
                f"{profile}, rendered, {'with obstacles' if troubles else 'clear view'}",
                f"{errors_of(fixes, flight)}; {len(fixes)} poses for {(LAP - STANDING) * 60:.0f} frames; "
                f"{1e3 * np.median(seconds):.2f} ms to segment a frame",
            )


def flight_errors(markers: int, cameras: int, seed: int) -> PoseErrors:
    flight = Flight(LAYOUT[:markers] - LAYOUT[:markers].mean(axis=0), cameras, seed=seed)
    see = partial(ideal_segments, flight, noise=NOISE, rng=np.random.default_rng(seed))
    return errors_of(fly(positioner_for(flight, see), flight, see, STANDING, LAP), flight)


def safety_over_seeds() -> Iterator[Row]:
    for markers, cameras in ((4, 2), (3, 2), (1, 2), (4, 3), (1, 3)):
        flights = on_all_cores(partial(flight_errors, markers, cameras), SEEDS)
        errors = PoseErrors(*map(np.concatenate, zip(*flights, strict=True)))
        answered = len(errors.metres) / (len(SEEDS) * (LAP - STANDING) * 60)
        wrong = sum(each.metres.max() > 0.05 for each in flights)
        yield Row(
            f"{markers} markers, {cameras} cameras, {len(SEEDS)} flights with obstacles",
            f"{wrong} flights with a pose over 5 cm wrong; median {1e3 * np.median(errors.metres):.2f} mm, at worst "
            f"{1e3 * errors.metres.max():.0f} mm; poses for {100 * answered:.0f} %",
        )


class Cameras:
    """Publishes frames that were rendered beforehand, of a drone that swings to and fro at up to 1 m/s."""

    def __init__(self, graph: LocalGraph, profile: str) -> None:
        self.graph, flight = graph, Flight(troubles=False)
        scenes, segmenter = [FlightScene(flight, c, PROFILES[profile]) for c in range(2)], MarkerSegmenter(profile)
        positioner = positioner_for(flight, lambda c, at: segmenter.segment(scenes[c].shot(at).frame))
        write_document(graph.folder / "rig.yaml", flight.rig)
        write_document(graph.folder / "rig.bodies.yaml", positioner.bodies)
        start_nodes(graph, graph.folder / "rig.yaml", profile)
        phases = 2 * np.pi * (np.arange(SWING) + np.array([[0], [0.5]])) / SWING
        self.images = [
            [image_message(header_at(0, "camera"), scene.shot(at).frame) for at in times]
            for scene, times in zip(scenes, 8 + SWING / RATE / (2 * np.pi) * 0.5 * np.sin(phases), strict=True)
        ]
        self.publishers = [
            graph.node.create_publisher(Image, f"{name}/image_raw", qos_profile_sensor_data) for name in SIDES
        ]
        graph.node.create_subscription(PoseStamped, "pose", self._receive, 100)
        for kind, topic in ((Odometry, "odometry"), (Path, "path")):
            graph.node.create_subscription(kind, topic, lambda _: None, 10, raw=True)
        self.sent: list[float] = []
        self.latencies: dict[int, float] = {}

    def _receive(self, message: PoseStamped) -> None:
        index = round(seconds_of(message.header) * 2 * RATE)
        self.latencies[index // 2] = time.perf_counter() - self.sent[index]

    def send(self) -> None:
        """The next frame; the cameras take turns."""
        index = len(self.sent)
        image = self.images[index % 2][index // 2 % SWING]
        image.header = header_at(index * SECOND // (2 * RATE), SIDES[index % 2])
        self.sent.append(time.perf_counter())
        self.publishers[index % 2].publish(image)

    def play(self, count: int) -> list[float]:
        """The latency of each frame of the first camera that was answered."""
        first, start = len(self.sent) // 2, time.perf_counter()
        for index in range(2 * (count + 10)):
            self.send()
            while (left := start + (index + 1) / (2 * RATE) - time.perf_counter()) > 0:
                self.graph.executor.spin_once(timeout_sec=left)
        return [self.latencies[index] for index in range(first, first + count) if index in self.latencies]

    def processor_seconds(self) -> np.ndarray:
        stats = [open(f"/proc/{self.graph.processes[name].pid}/stat").read().split() for name in NODES]  # noqa: SIM115
        return np.array([int(stat[13]) + int(stat[14]) for stat in stats]) / 100


def rate_through_nodes() -> Iterator[Row]:
    for profile in PROFILES:
        with LocalGraph() as graph:
            cameras = Cameras(graph, profile)
            graph.wait(partial(cameras.play, RATE), "poses")
            before = cameras.processor_seconds()
            latencies = cameras.play(FRAMES)
            work = 1e3 * (cameras.processor_seconds() - before) / FRAMES
            yield Row(
                f"{profile}, {FRAMES} pairs of 1280x1024 frames at {RATE} Hz through the nodes",
                f"{100 * len(latencies) / FRAMES:.1f} % answered; from the first frame to its pose, median "
                "{:.1f} ms, 99th percentile {:.1f} ms; ".format(*1e3 * np.percentile(latencies, [50, 99]))
                + "processor time per pair {:.2f} and {:.2f} ms in the segmenters, {:.2f} ms in the positioner".format(
                    *work
                ),
            )
            if profile == "markers":
                yield from memory_of_nodes(cameras)


def memory_of_nodes(cameras: Cameras) -> Iterator[Row]:
    """Without DDS's shared segments, whose size is fixed but whose pages count only once they have been used."""
    resident = []
    for count in CHECKPOINTS:
        cameras.play(max(count - len(cameras.sent) // 2, 0))
        resident.append([megabytes(cameras.graph.processes[name].pid, "RssAnon") for name in NODES])
    what = "private memory after {:,}, {:,} and {:,} frames".format(*CHECKPOINTS)
    for name, sizes in zip(NODES, np.transpose(resident), strict=True):
        yield Row(f"{name}, {what}", "{:.1f}, {:.1f}, {:.1f} MB".format(*sizes))


def measure() -> Iterator[Row]:
    for part in (accuracy_on_images, rate_through_nodes, safety_over_seeds):
        yield from part()
