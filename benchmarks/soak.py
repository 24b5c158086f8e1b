"""All four graphs side by side for ten minutes, watched as RViz would: does memory or latency creep?"""

import socket
import time
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PointStamped
from nav_msgs.msg import Odometry, Path
from sensor_msgs.msg import Image, LaserScan
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from benchmarks import Row, megabytes
from robocal_ros.demo.graph import FIRST_START, LocalGraph
from robocal_ros.files.camera_file import write_camera
from robocal_ros.files.documents import write_document
from robocal_ros.sim import camera, flight, omni, overhead

MINUTES = 10
_WATCHED = {
    "overhead": {"image_classes": Image, "markers": MarkerArray, "track_markers": MarkerArray},
    "omni": {"omni_localizer/overlay": Image, "obstacles": LaserScan, "ball": PointStamped},
    "camera": {"camera_calibrator/coverage": Image},
    "stereo": {"markers": MarkerArray, "odometry": Odometry, "path": Path},
}


def measure() -> Iterator[Row]:
    with LocalGraph() as graph, socket.socket(type=socket.SOCK_DGRAM) as league:
        league.bind(("127.0.0.1", 0))
        _start(graph, league.getsockname()[1])
        for namespace, topics in _WATCHED.items():
            for topic, kind in topics.items():
                graph.node.create_subscription(kind, f"{namespace}/{topic}", lambda _: None, 1, raw=True)
        reports, memory, latency = graph.collect(DiagnosticArray, "/diagnostics"), defaultdict(list), defaultdict(list)
        nodes = [name for name in graph.processes if not name.endswith("player")]
        for _ in range(MINUTES):
            reports.clear()
            end = time.monotonic() + 60
            graph.wait(lambda end=end: time.monotonic() > end, "a minute", 120)
            for name in nodes:
                own = [{v.key: v.value for v in r.status[0].values} for r in reports if r.status[0].name == f"/{name}"]
                latency[name].append(np.median([float(r["latency (ms)"]) for r in own if float(r["rate (Hz)"])]))
                memory[name].append(megabytes(graph.processes[name].pid, "RssAnon"))
        for name in nodes:
            sizes, times = (", ".join(f"{x:.1f}" for x in each[name][1::4]) for each in (memory, latency))
            yield Row(f"{name} in minutes 2, 6 and 10: private memory; median latency", f"{sizes} MB; {times} ms")


def _start(graph: LocalGraph, port: int) -> None:
    write_camera(graph.folder / "camera.yaml", overhead.hanging_camera())
    write_document(graph.folder / "rig.yaml", flight.flight_rig())
    place = {"camera_file": str(graph.folder / "camera.yaml"), "field": overhead.FIELD}
    mirror = {"calibration_file": str(graph.folder / "omni.yaml"), "field": omni.FIELD}
    nodes = {
        "overhead/segmenter": {},
        "overhead/pattern_localizer": place,
        "overhead/overhead_calibrator": place,
        "overhead/tracker": {},
        "overhead/league_bridge": {"address": "127.0.0.1", "port": port, "tracked_port": 0},
        "omni/omni_calibrator": {"pose": list(omni.START), **mirror},
        "omni/omni_localizer": {"near": list(omni.START), **mirror},
        "camera/camera_calibrator": {"target": camera.TARGET},
        "stereo/left/segmenter": {"profile": "markers"},
        "stereo/right/segmenter": {"profile": "markers"},
        "stereo/stereo_positioner": {"rig_file": str(graph.folder / "rig.yaml")},
    }
    for name, parameters in nodes.items():
        graph.start(name, **parameters)
    # The rates leave two cores time to draw the scenes as well.
    for name, source, rate, service in (
        ("omni", "sim_omni", 5, "omni_calibrator/calibrate"),
        ("stereo", "sim_flight", 30, "stereo_positioner/define_body"),
        ("overhead", "sim", 10, ""),
        ("camera", "sim_camera", 5, ""),
    ):
        graph.start(f"{name}/player", source=source, rate=rate)
        if service and not (reply := graph.call(Trigger, f"{name}/{service}", timeout=FIRST_START)).success:
            raise RuntimeError(reply.message)
