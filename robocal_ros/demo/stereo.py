"""The stereo demo: a simulated flight, as images, through two segmenters and the positioner."""

import io
import sys
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import PointCloud2

from robocal_ros.arrays import Floats
from robocal_ros.demo.graph import FIRST_START, LocalGraph
from robocal_ros.errors import RobocalError
from robocal_ros.files.clouds import table_from
from robocal_ros.files.documents import write_document
from robocal_ros.files.storage import write_bytes
from robocal_ros.nodes.runtime.messages import seconds_of
from robocal_ros.sim.flight import DELAY, HEIGHT, LAP, SPEED, STANDING, WIDTH, Flight
from robocal_ros.sim.scoring import PoseErrors

_RATE = 60.0  # Frames a second.
_WORST = 0.05  # Metres. The demo fails if any pose is further from the truth.
_MOST_RMS = 3.0, 2.0  # Millimetres and degrees. The demo fails above these RMS errors.


def start_nodes(graph: LocalGraph, rig_file: Path, profile: str = "markers", **parameters: Any) -> None:
    for camera in ("left", "right"):
        graph.start(f"{camera}/segmenter", profile=profile)
    graph.start("stereo_positioner", rig_file=str(rig_file), **parameters)


def motion_of(message: PoseStamped) -> Floats:
    p, q = message.pose.position, message.pose.orientation
    return np.column_stack([Rotation.from_quat([q.x, q.y, q.z, q.w]).as_matrix(), (p.x, p.y, p.z)])


def run_demo(out: Path) -> None:
    flight, rig_file, picture = Flight(), out.resolve() / "stereo_rig.yaml", out / "stereo_flight.png"
    write_document(rig_file, flight.rig)
    print("stereo: starting the nodes", file=sys.stderr)
    with LocalGraph() as graph:
        start_nodes(graph, rig_file, body_file=str(graph.folder / "bodies.yaml"))
        poses, truths = graph.collect(PoseStamped, "bodies/drone/pose"), graph.collect(PointCloud2, "ground_truth")
        graph.start("player", source="sim_flight", rate=_RATE)
        reply = graph.trigger("stereo_positioner/define_body")
        print("stereo: the body is defined; the drone takes off", file=sys.stderr)
        graph.wait(lambda: truths and table_from(truths[-1])["time"][0] >= LAP, "the landing", FIRST_START)

    stamps, clock = [seconds_of(truth.header) for truth in truths], [table_from(truth)["time"][0] for truth in truths]
    times = np.interp([seconds_of(pose.header) for pose in poses], stamps, clock, right=np.inf)
    flown = (times >= STANDING) & (times < LAP)
    times, found = times[flown], np.array([motion_of(pose) for pose in poses])[flown]
    if not len(times):
        raise RobocalError("the stereo demo got no pose in flight; is the machine too busy for 60 frames a second?")
    errors = PoseErrors.between(found, map(flight.pose, times))
    write_bytes(picture, _picture(flight, times, found, errors))
    print(f"Stereo flight at {SPEED:g} m/s; two {WIDTH}x{HEIGHT} cameras at {_RATE:g} Hz, {1e3 * DELAY:g} ms apart.")
    print(f"  ~/define_body replied: {reply.partition(';')[0]}")
    print("  in the way: a pillar, hidden markers, a decoy, reflections, and a camera that drops out")
    print(f"  {len(times)} poses for {round((LAP - STANDING) * _RATE)} frames: {errors}")
    print(f"Picture: {picture}")
    if errors.metres.max() > _WORST or np.greater(errors.rms, _MOST_RMS).any():
        raise RobocalError("the stereo demo's poses are worse than they should be; see its picture")


def _picture(flight: Flight, times: Floats, found: Floats, errors: PoseErrors) -> bytes:
    figure = Figure((12, 5), layout="constrained")
    axes = figure.subplot_mosaic([["room", "metres"], ["room", "radians"]])
    truth = np.array([flight.pose(time)[:, 3] for time in np.linspace(STANDING, LAP, 600)])
    cameras = np.array([camera.pose.position for camera in flight.rig.cameras])
    axes["room"].plot(*truth[:, :2].T, color="0.7", label="truth")
    axes["room"].plot(*found[:, :2, 3].T, ".", markersize=3, label="published")
    axes["room"].plot(*cameras[:, :2].T, "k^", label="cameras")
    axes["room"].set(aspect="equal", xlabel="x (m)", ylabel="y (m)", title="From above")
    axes["room"].legend(loc="center", bbox_to_anchor=(0.5, 0.3))
    axes["metres"].plot(times, 1e3 * errors.metres, ".", markersize=3)
    axes["metres"].set(ylabel="position error (mm)", title="Where the drone cannot be made out, there is no pose")
    axes["radians"].plot(times, np.degrees(errors.radians), ".", markersize=3)
    axes["radians"].set(xlabel="time (s)", ylabel="attitude error (°)")
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=100)
    return content.getvalue()
