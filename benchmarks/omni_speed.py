"""How quick the omnidirectional calibration and localisation are at 640x480: as a library, a command and nodes."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from benchmarks import Row, median_seconds
from benchmarks.omni_cases import Case
from robocal_ros.evolution.minimise import minimise
from robocal_ros.nodes.graph import LocalGraph
from robocal_ros.nodes.messages import picture_message
from robocal_ros.omni import paper
from robocal_ros.omni.ball import find_ball
from robocal_ros.omni.locate import Locator
from robocal_ros.omni.obstacles import Rays
from robocal_ros.omni.settings import MAX_TURN, LocatorSettings
from robocal_ros.omni.view import look
from robocal_ros.omni.warm_up import warm_up
from robocal_ros.sim.omni import FIELD, OmniScene

POSE = np.array([3.4, -1.4, 0.5])


def milliseconds(work, repeats: int) -> str:
    return f"{1e3 * median_seconds(work, repeats):.3g} ms"


def measure() -> Iterator[Row]:
    warm_up()
    scene = OmniScene()
    case = Case("simulated", scene.render(POSE), scene.field, POSE, *scene.rig.ground_truth())
    calibration = case.calibrate()
    yield Row("Calibration from nothing", milliseconds(case.calibrate, 7))
    yield Row("Calibration from a previous one", milliseconds(lambda: case.calibrate(calibration), 7))

    def paper_search() -> None:
        problem = paper.paper_problem(look(case.bgr), case.field, POSE, True, MAX_TURN)
        minimise(problem, paper.OPTIMISERS["paper"], paper.EVALUATIONS)

    yield Row(
        "Paper's method: line points and 1,000 evaluations", milliseconds(paper_search, 7), "the paper: 10 to 20 s"
    )
    for start, previous in (("nothing", None), ("a previous calibration", calibration)):
        times = [median_seconds(partial(case.calibrate, previous, method="paper", seed=seed), 1) for seed in range(21)]
        result = f"{1e3 * min(times):.0f} ms in one run; median {1e3 * np.median(times):.0f} ms with reruns"
        yield Row(f"Paper's method with its checks, from {start}", result)

    drive = [scene.render(POSE + step * np.array([-0.05, 0.03, 0.04]), np.array([2.0, 0.0])) for step in range(30)]
    frames, locator = cycle(drive + drive[::-1]), Locator(calibration, case.field)

    def locate(with_locator: Locator) -> None:
        with_locator.locate(with_locator.see(next(frames)))

    yield Row("Image to pose", milliseconds(lambda: locate(locator), 600))
    yield Row(
        "The same, mean with relearning the carpet",
        f"{1e3 * median_seconds(lambda: [locate(locator) for _ in range(600)], 1) / 600:.3g} ms",
    )
    yield Row("Image to pose from nothing", milliseconds(lambda: locate(Locator(calibration, case.field)), 15))
    seen, rays = locator.see(drive[0]), Rays(locator.mapping, drive[0].shape)
    yield Row("Ball", milliseconds(lambda: find_ball(locator, seen, LocatorSettings()), 100))
    yield Row("Obstacles", milliseconds(lambda: rays.scan(seen.bgr, seen.carpet, locator.clear_from), 100))
    with LocalGraph() as graph:
        yield from through_processes(graph, drive)


def through_processes(graph: LocalGraph, drive: list[np.ndarray]) -> Iterator[Row]:
    picture, file = graph.folder / "frame.png", graph.folder / "omni.yaml"
    cv2.imwrite(str(picture), drive[0])
    command = [sys.executable, "-c", "from robocal_ros.cli.main import main; main()", "omni", "calibrate", picture]
    command += ["--field", FIELD, "--pose=3.4,-1.4,0.5", "--out", graph.folder / "command.yaml"]
    seconds = median_seconds(lambda: subprocess.run(command, check=True, capture_output=True), 3)
    yield Row("`robocal omni calibrate`, with Python's start", f"{seconds:.2f} s")

    images, arrivals = graph.node.create_publisher(Image, "image_raw", 1), []
    graph.node.create_subscription(PoseWithCovarianceStamped, "pose", lambda _: arrivals.append(time.perf_counter()), 1)
    for name, parameters in (("omni_calibrator", {"pose": POSE.tolist()}), ("omni_localizer", {})):
        start = time.perf_counter()
        graph.start(name, field=FIELD, calibration_file=str(file), **parameters)
        yield Row(f"{name}: start", f"{time.perf_counter() - start:.1f} s")
    timer = graph.node.create_timer(1 / 30, lambda: images.publish(picture_message(Header(), drive[0])))
    graph.wait(lambda: images.get_subscription_count() == 2, "both nodes to subscribe")
    for which in ("first", "second"):
        start = time.perf_counter()
        assert graph.call(Trigger, "omni_calibrator/calibrate").success
        yield Row(f"The service, {which} call to reply", f"{time.perf_counter() - start:.2f} s")
    graph.wait(lambda: arrivals, "the first pose")
    timer.cancel()
    yield Row("omni_calibrator: peak memory", peak_memory(graph, "omni_calibrator"))
    graph.stop("omni_calibrator")
    delays = []
    for message in [picture_message(Header(), bgr) for bgr in drive + drive[::-1]] * 20:
        arrivals.clear()
        start = time.perf_counter()
        images.publish(message)
        graph.wait(lambda: arrivals, "a pose")
        delays.append(arrivals[0] - start)
    yield Row("Image published to pose received", f"{1e3 * np.median(delays):.2f} ms")
    yield Row("omni_localizer: peak memory", peak_memory(graph, "omni_localizer"))


def peak_memory(graph: LocalGraph, name: str) -> str:
    status = Path(f"/proc/{graph.processes[name].pid}/status").read_text()
    kilobytes = int(re.findall(r"VmHWM:\s+(\d+)", status)[0])
    return f"{kilobytes / 1024:.0f} MB"
