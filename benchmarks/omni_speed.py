"""How quick the omnidirectional calibration and localisation are at 640x480, and the nodes' memory."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from benchmarks import Row, median_seconds, megabytes
from robocal_ros.demo.graph import LocalGraph
from robocal_ros.evolution.minimise import minimise
from robocal_ros.nodes.runtime.messages import picture_message
from robocal_ros.omni.calibration.view import mirror_view
from robocal_ros.omni.localisation.ball import find_ball
from robocal_ros.omni.localisation.locate import Locator
from robocal_ros.omni.localisation.obstacles import ObstacleScanner
from robocal_ros.omni.paper import method as paper
from robocal_ros.omni.settings import MAX_TURN, LocatorSettings
from robocal_ros.omni.warm_up import warm_up
from robocal_ros.sim.omni import FIELD, OmniScene
from robocal_ros.sim.scenarios.omni import MirrorCase

POSE = np.array([3.4, -1.4, 0.5])


def milliseconds(work, repeats: int) -> str:
    return f"{1e3 * median_seconds(work, repeats):.3g} ms"


def measure() -> Iterator[Row]:
    warm_up()
    scene = OmniScene()
    case = MirrorCase("simulated", scene.render(POSE), scene.field, POSE, *scene.rig.ground_truth())
    calibration = case.calibrate()
    yield Row("Calibration from nothing", milliseconds(case.calibrate, 7))
    yield Row("Calibration from a previous one", milliseconds(lambda: case.calibrate(calibration), 7))

    def paper_search() -> None:
        problem = paper.paper_problem(mirror_view(case.bgr), case.field, POSE, True, MAX_TURN)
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
    seen, rays = locator.see(drive[0]), ObstacleScanner(locator.mapping, drive[0].shape)
    yield Row("Ball", milliseconds(lambda: find_ball(locator, seen, LocatorSettings()), 100))
    yield Row("Obstacles", milliseconds(lambda: rays.scan(seen.bgr, seen.carpet, locator.clear_from), 100))
    with LocalGraph() as graph:
        yield from memory_of_nodes(graph, drive)


def memory_of_nodes(graph: LocalGraph, drive: list[np.ndarray]) -> Iterator[Row]:
    shared = {"field": FIELD, "calibration_file": str(graph.folder / "omni.yaml")}
    images, poses = graph.node.create_publisher(Image, "image_raw", 1), graph.collect(PoseWithCovarianceStamped, "pose")
    graph.start("omni_calibrator", pose=POSE.tolist(), **shared)
    graph.start("omni_localizer", **shared)
    messages = cycle([picture_message(Header(), bgr) for bgr in drive + drive[::-1]])
    still = next(messages)
    graph.node.create_timer(1 / 100, lambda: images.publish(next(messages) if poses else still))
    assert graph.call(Trigger, "omni_calibrator/calibrate").success
    graph.wait(lambda: len(poses) >= 600, "poses")
    for name, process in graph.processes.items():
        yield Row(f"{name}: peak memory", f"{megabytes(process.pid, 'VmHWM'):.0f} MB")
