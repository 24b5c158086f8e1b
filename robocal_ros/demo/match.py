"""The overhead demo's match: two cameras, each with its own nodes, and the tracker."""

import io
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sensor_msgs.msg import Image, PointCloud2

from robocal_ros.arrays import Table
from robocal_ros.demo.graph import LocalGraph
from robocal_ros.errors import RobocalError
from robocal_ros.files.camera_file import write_camera
from robocal_ros.files.clouds import table_from
from robocal_ros.files.documents import read_field
from robocal_ros.files.storage import write_bytes
from robocal_ros.nodes.runtime.messages import header_at, image_message
from robocal_ros.overhead.drawing import KIND_COLOURS
from robocal_ros.sim.match import BALL_SPEED, FIELD, ROBOT_SPEED, Match
from robocal_ros.sim.match_cameras import RATE, MatchCamera, exposures, half_field_cameras
from robocal_ros.sim.scoring import SETTLING, TrackScore
from robocal_ros.units import SECOND

_SECONDS = 0.5  # Of play. Drawing the frames takes far longer.
_RESEND = 0.5  # Seconds after which a frame without an answer is sent again, as discovery may swallow the first.


def run_match(out: Path) -> None:
    match, picture, score = Match(_SECONDS), out / "overhead_tracks.png", TrackScore()
    with LocalGraph() as graph:
        states = _play(graph, match)
    for time, tracks in states.items():
        if time >= SETTLING:
            score.add(tracks, match.truth(time))
    write_bytes(picture, _picture(np.concatenate(list(states.values())), states[max(states)]))
    print(f"overhead: {_SECONDS:g} s of a Division A match, from two cameras at {RATE:g} Hz through the tracker")
    print(f"  robots at up to {ROBOT_SPEED:g} m/s: {score.robots}")
    print(f"  a ball at up to {BALL_SPEED:g} m/s: {score.balls}")
    print(f"  picture: {picture}")
    if score.robots.wrong or score.robots.missing > 0.01 * len(score.robots.errors):
        raise RobocalError("the overhead demo did not track the robots that it should; see its picture")


def _play(graph: LocalGraph, match: Match) -> dict[float, Table]:
    """Drawing is slower than the cameras, so the match is played in slow motion, a frame at a time."""
    cameras = {}
    for name, camera in half_field_cameras().items():
        write_camera(graph.folder / f"{name}.yaml", camera)
        graph.start(f"{name}/segmenter")
        graph.start(f"{name}/pattern_localizer", camera_file=str(graph.folder / f"{name}.yaml"), field=FIELD)
        cameras[name] = MatchCamera(match, camera), graph.node.create_publisher(Image, f"{name}/image_raw", 2)
    graph.start("tracker")
    answers, states = graph.collect(PointCloud2, "tracks"), {}

    def deliver(name: str, time: float) -> Table:
        scene, images = cameras[name]
        message = image_message(header_at(round((1 + time) * SECOND), name), scene.frame(time))
        images.publish(message)
        timer = graph.node.create_timer(_RESEND, lambda: images.publish(message))
        graph.wait(lambda: answers and answers[-1].header.stamp == message.header.stamp, "tracks", 120)
        graph.node.destroy_timer(timer)
        return table_from(answers[-1])

    for time, name in exposures(list(cameras), _SECONDS):
        states[time] = deliver(name, time)
    return states


def _picture(trails: Table, last: Table) -> bytes:
    figure = Figure(figsize=(8, 6), layout="constrained")
    axes = figure.add_subplot(aspect="equal", facecolor="#1d5a2c", title="Tracks, and where they head in 0.3 s (m)")
    for curve in read_field(FIELD).polylines(0.1):
        axes.plot(*curve.T, color="white", linewidth=0.8)
    axes.scatter(trails["x"], trails["y"], s=2, c=KIND_COLOURS[trails["kind"]] / 255)
    axes.scatter(last["x"], last["y"], s=np.where(last["kind"], 110, 25), c=KIND_COLOURS[last["kind"]] / 255, zorder=3)
    axes.quiver(
        *(last[name] for name in ("x", "y", "vx", "vy")), scale_units="xy", scale=1 / 0.3, color="w", width=2e-3
    )
    for x, y, number in last[last["kind"] > 0][["x", "y", "id"]].tolist():
        axes.text(x, y, str(number), ha="center", va="center", fontsize=7)
    figure.savefig(stream := io.BytesIO(), format="png")
    return stream.getvalue()
