"""Two camera hosts and a tracker's host, as network namespaces with lossy links between them. It needs root.

Each host is this module run as a program, with its own /dev/shm and machine id, so that DDS must use the links.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from sensor_msgs.msg import Image, PointCloud2

from robocal_ros.demo.graph import FIRST_START, LocalGraph
from robocal_ros.files.camera_file import write_camera
from robocal_ros.files.clouds import table_from
from robocal_ros.imaging.frame import Frame
from robocal_ros.nodes.overhead.camera_inputs import DETECTION_QOS
from robocal_ros.nodes.runtime.messages import header_at, image_message, nanoseconds_of, table_message
from robocal_ros.overhead.league.schema import Wrapper
from robocal_ros.overhead.league.sender import LEAGUE_ADDRESS, VISION_PORT
from robocal_ros.sim.match import FIELD, Match
from robocal_ros.sim.match_cameras import MatchCamera, exposures, half_field_cameras
from robocal_ros.sim.scenarios.matches import SEED, detect, score
from robocal_ros.units import SECOND

LOSS = 5
"""Per cent of the IP packets that arrive at each host."""
_ADDRESSES = {"hub": "10.77.0.1", "west": "10.77.0.2", "east": "10.77.0.3"}
_CAMERA_IDS = {"west": 7, "east": 42}
_SETTLING = 0.3
_SLOW_MOTION = 4
"""Images are played this much slower, since one machine does the work of three."""
_DROP = f"""table ip loss {{ chain in {{ type filter hook prerouting priority -450;
    iifname != "lo" numgen random mod 100 < {LOSS} drop; }}; }}"""
_OWN_HOST = (
    'mount -t tmpfs shm /dev/shm && { [ ! -e /etc/machine-id ] || mount --bind "$0" /etc/machine-id; } && exec "$@"'
)


def is_possible() -> bool:
    tools = all(map(shutil.which, ("ip", "nft", "unshare")))
    return tools and os.geteuid() == 0 and subprocess.run(["unshare", "-nm", "true"]).returncode == 0


def play(seconds: float, images: bool) -> dict:
    """Without `images`, the camera hosts publish simulated detections and run no nodes."""
    with ExitStack() as stack:
        folder, hosts = Path(stack.enter_context(tempfile.TemporaryDirectory())), []
        for name, space in _network(stack).items():
            (folder / name).write_text(uuid.uuid4().hex + "\n")
            command = ["ip", "netns", "exec", space, "unshare", "-m", "sh", "-c", _OWN_HOST, str(folder / name)]
            command += [sys.executable, "-m", __name__, name, str(folder), str(seconds), str(int(images))]
            hosts.append(subprocess.Popen(command, cwd=Path(__file__).parents[2]))
            stack.callback(hosts[-1].wait)
            stack.callback(hosts[-1].send_signal, 2)
        while hosts[0].poll() is None and not any(host.poll() for host in hosts):
            time.sleep(0.1)
        for host in hosts[1:]:
            host.wait(30)
        return json.loads((folder / "result").read_text())


def _network(stack: ExitStack) -> dict[str, str]:
    def ip(line: str, *more: str) -> None:
        subprocess.run(["ip", *line.split(), *more], check=True)

    spaces = {name: f"robocal{os.getpid()}{name}" for name in _ADDRESSES}
    for name, space in spaces.items():
        ip(f"netns add {space}")
        stack.callback(ip, f"netns delete {space}")
        if name == "hub":
            ip(f"-n {space} link add name lan type bridge mcast_snooping 0")
        else:
            ip(f"-n {space} link add name lan type veth peer name {name} netns {spaces['hub']}")
            ip(f"-n {spaces['hub']} link set dev {name} master lan up")
        ip(f"-n {space} address add {_ADDRESSES[name]}/24 dev lan")
        for device in ("lo", "lan"):
            ip(f"-n {space} link set dev {device} up")
        ip(f"netns exec {space} nft", _DROP)
    return spaces


def _camera_host(graph: LocalGraph, name: str, folder: Path, seconds: float, images: bool) -> None:
    match, cameras = Match(seconds, seed=SEED), half_field_cameras()
    times = [taken for taken, whose in exposures(list(cameras), seconds) if whose == name]
    if images:
        send = _image_sender(graph, name, MatchCamera(match, cameras[name]), times)
    else:
        publisher, rng = graph.node.create_publisher(PointCloud2, f"{name}/detections", 10), np.random.default_rng(0)

        def send(index: int, stamp: int) -> None:
            seen = detect(match.truth(times[index]), cameras[name], 0.0003, rng)
            publisher.publish(table_message(header_at(stamp, "field"), seen))

    while not (folder / "start").exists():
        send(0, time.time_ns())
        time.sleep(0.05)
    start = int((folder / "start").read_text())
    for index, taken in enumerate(times):
        time.sleep(max(start / SECOND + (_SLOW_MOTION if images else 1) * taken - time.time(), 0))
        send(index, start + round(taken * SECOND))
    time.sleep(0.5)


def _image_sender(graph: LocalGraph, name: str, camera: MatchCamera, times: list[float]) -> Callable[[int, int], None]:
    """Drawing is slower than the camera, so the frames are drawn first and kept as their changes."""
    pixels, changes = camera.frame(times[0]).pixels.copy(), []
    before = pixels
    for taken in times:
        after = camera.frame(taken).pixels
        changes.append((np.flatnonzero(after != before), after[after != before]))
        before = after
    write_camera(graph.folder / "camera.yaml", half_field_cameras()[name])
    graph.start(f"{name}/segmenter")
    settings = {"camera_file": str(graph.folder / "camera.yaml"), "field": FIELD, "camera_id": _CAMERA_IDS[name]}
    graph.start(f"{name}/pattern_localizer", **settings)
    publisher = graph.node.create_publisher(Image, f"{name}/image_raw", 2)

    def send(index: int, stamp: int) -> None:
        pixels.put(*changes[index])
        publisher.publish(image_message(header_at(stamp, name), Frame.from_array(pixels, "bayer_rggb8")))

    return send


def _hub(graph: LocalGraph, folder: Path, seconds: float, images: bool) -> None:
    match, client = Match(seconds, seed=SEED), graph.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    client.bind((LEAGUE_ADDRESS, VISION_PORT))
    group = socket.inet_aton(LEAGUE_ADDRESS) + socket.inet_aton(_ADDRESSES["hub"])
    client.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group)
    client.setblocking(False)
    packets = []

    def both_in_packets() -> bool:
        try:
            while True:
                packets.append(Wrapper.FromString(client.recv(65536)).detection)
        except BlockingIOError:
            return len({packet.camera_id for packet in packets[-20:] if packet.robots_blue}) == 2

    graph.start("tracker")
    graph.start("league_bridge", address=LEAGUE_ADDRESS, interface=_ADDRESSES["hub"], field=FIELD)
    states = graph.collect(PointCloud2, "tracks", DETECTION_QOS)
    graph.wait(lambda: both_in_packets() and states and states[-1].width >= 22, "both cameras", 3 * FIRST_START)
    start = time.time_ns() + SECOND // 2
    (folder / "soon").write_text(str(start))
    (folder / "soon").rename(folder / "start")
    end = start / SECOND + (_SLOW_MOTION if images else 1) * seconds
    arrivals: dict[object, list[float]] = defaultdict(list)
    while time.time() < end + 0.3:
        tracked, sent = len(states), len(packets)
        graph.executor.spin_once(timeout_sec=0.02)
        both_in_packets()
        cameras = [packet.camera_id for packet in packets[sent:] if packet.robots_blue]
        for source in [*cameras, *(["tracker"] * (len(states) - tracked))]:
            arrivals[source].append(time.time())
    silences = [np.diff(np.clip([0, *times, end], start / SECOND, end)).max() for times in arrivals.values()]
    played = [((nanoseconds_of(state.header) - start) / SECOND, table_from(state)) for state in states]
    robots = score(match, played, _SETTLING).robots
    result = {
        "frames": len(list(exposures(list(_CAMERA_IDS), seconds))),
        "tracked": sum(taken >= 0 for taken, _ in played),
        "multicast": sum(packet.t_capture >= start / SECOND for packet in packets),
        "robots": str(robots),
        "faults": robots.wrong + robots.missing,
        "rms": robots.rms,
        "silence": max(silences, default=end - start / SECOND),
    }
    (folder / "result").write_text(json.dumps(result))


if __name__ == "__main__":
    role, shared, length, rendered = sys.argv[1:]
    with LocalGraph(ROS_AUTOMATIC_DISCOVERY_RANGE="SUBNET", ROS_DOMAIN_ID="7") as host_graph:
        if role == "hub":
            _hub(host_graph, Path(shared), float(length), rendered == "1")
        else:
            _camera_host(host_graph, role, Path(shared), float(length), rendered == "1")
