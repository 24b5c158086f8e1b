"""The league's datagrams."""

import socket
import subprocess
import sys

import numpy as np
import pytest
from google.protobuf import text_format
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from scipy.spatial.transform import Rotation

from robocal_ros.errors import SettingError
from robocal_ros.files.documents import read_field
from robocal_ros.files.storage import BUILT_IN
from robocal_ros.geometry.camera import project
from robocal_ros.geometry.field import Arc, Line
from robocal_ros.overhead.league.geometry import geometry_packet, league_lens
from robocal_ros.overhead.league.packets import detection_packet, tracked_packet
from robocal_ros.overhead.league.schema import TrackerWrapper, Wrapper
from robocal_ros.overhead.league.sender import Sender
from robocal_ros.sim.match import Match
from robocal_ros.sim.match_cameras import half_field_cameras
from robocal_ros.sim.overhead import hanging_camera
from robocal_ros.sim.scenarios.matches import detect


def on_plane(calib, u, v, height):
    """As the league's clients compute it, in millimetres."""
    bent = complex(u - calib.principal_point_x, v - calib.principal_point_y) / calib.focal_length
    ray = bent * (1 + calib.distortion * abs(bent) ** 2)
    to_field = Rotation.from_quat([calib.q0, calib.q1, calib.q2, calib.q3]).inv()
    origin, direction = to_field.apply([[-calib.tx, -calib.ty, -calib.tz], [ray.real, ray.imag, 1]])
    return complex(*(origin + direction * (height - origin[2]) / direction[2])[:2])


def test_the_compiled_messages_are_those_of_the_proto_file(tmp_path):
    pytest.importorskip("grpc_tools", reason="the protobuf compiler of requirements/proto.txt is not installed")
    fresh = tmp_path / "league.binpb"
    options = f"--proto_path={BUILT_IN}", f"--descriptor_set_out={fresh}"
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, "league.proto"], check=True)
    compiled, shipped = (FileDescriptorSet.FromString(path.read_bytes()) for path in (fresh, BUILT_IN / fresh.name))
    assert compiled == shipped, "run `make proto`"


def test_real_packets_are_read_in_full_and_fix_the_camera_model(data):
    packets = []
    for name in ("detection", "geometry"):
        file = data / f"overhead/wire/{name}_packet.bin"
        packets.append(packet := Wrapper.FromString(file.read_bytes()))
        assert packet == text_format.Parse(file.with_suffix(".txt").read_text(), Wrapper())
        assert packet.SerializeToString() == file.read_bytes()
    frame = packets[0].detection
    for robot in frame.robots_yellow:
        at = on_plane(packets[1].geometry.calib[frame.camera_id], robot.pixel_x, robot.pixel_y, robot.height)
        assert abs(at - complex(robot.x, robot.y)) < 1


def test_detections_go_out_in_millimetres_and_tracks_in_metres():
    truth = Match(0.1).truth(0.05)
    seen = detect(truth, hanging_camera(metres_per_pixel=0.007), 0, np.random.default_rng(0))
    datagram = detection_packet(seen, 42, 2**32 + 5, 1.8e9 + 0.001, 1.8e9 + 0.004)
    frame = Wrapper.FromString(datagram).detection
    assert (frame.camera_id, frame.frame_number, frame.t_capture, frame.t_sent) == (42, 5, 1.8e9 + 0.001, 1.8e9 + 0.004)
    assert len(datagram) <= 1024  # all that some clients read
    for kind, robots in ((1, frame.robots_blue), (2, frame.robots_yellow)):
        sent = [(r.robot_id, r.x / 1e3, r.y / 1e3, r.height / 1e3, r.orientation, r.pixel_x, r.pixel_y) for r in robots]
        assert np.allclose(sent, seen[seen["kind"] == kind][["id", "x", "y", "z", "yaw", "u", "v"]].tolist())
    assert (frame.balls[0].x, frame.balls[0].y) == pytest.approx((1e3 * truth["x"][-1], 1e3 * truth["y"][-1]))

    frame = TrackerWrapper.FromString(tracked_packet(truth, "one", 1, 2.5)).tracked_frame
    sent = [
        (3 - r.robot_id.team, r.robot_id.id, r.pos.x, r.pos.y, r.orientation, r.vel.x, r.vel.y, r.vel_angular)
        for r in frame.robots
    ]
    assert sent == truth[:-1][["kind", "id", "x", "y", "yaw", "vx", "vy", "yaw_rate"]].tolist()
    assert (frame.timestamp, frame.balls[0].pos.z, frame.balls[0].vel.x) == (2.5, truth["z"][-1], truth["vx"][-1])


def test_the_field_has_the_leagues_names_and_sizes():
    datagram = geometry_packet(read_field("ssl_div_a"), dict(enumerate(half_field_cameras().values())))
    field = Wrapper.FromString(datagram).geometry.field
    lines = {line.name: (line.type, line.p1.x, line.p1.y, line.p2.x, line.p2.y) for line in field.field_lines}
    assert [line[0] for line in lines.values()] == [*range(2, 12), 13, 12]
    assert lines["TopTouchLine"] == (2, -6000, 4500, 6000, 4500)
    assert lines["LeftPenaltyStretch"] == (8, -4200, -1800, -4200, 1800)
    assert lines["RightFieldLeftPenaltyStretch"] == (12, 6000, 1800, 4200, 1800)
    assert [(arc.name, arc.type, arc.radius) for arc in field.field_arcs] == [("CenterCircle", 1, 500)]
    assert (field.field_length, field.goal_width, field.boundary_width, field.boundary_width_goal_line) == (
        (12000, 1800, 300, 600)
    )
    assert len(datagram) <= 1024


def test_a_labs_own_markings_are_sent_as_they_are():
    extra = {"lines": (Line(start=(1, 0), end=(1, 1)),), "arcs": (Arc(centre=(2, 0), radius=1, end=3),), "goal": None}
    field = Wrapper.FromString(geometry_packet(read_field("msl_12x8").model_copy(update=extra), {})).geometry.field
    names = [line.name for line in field.field_lines]
    assert (len(names), len(set(names)), "CenterLine" in names) == (18, 18, False)
    assert {"TopTouchLine", "RightPenaltyStretch", "LeftFieldLeftPenaltyStretch", "Line7"} <= set(names)
    assert (field.field_arcs[0].name, field.field_arcs[0].a2, field.goal_width) == ("Arc1", 3, 0)


@pytest.mark.parametrize("k1", [-0.1, 0.0, 0.05])
def test_a_client_finds_the_field_through_the_camera_model(k1):
    camera = half_field_cameras()["east"]
    camera = camera._replace(lens=camera.lens._replace(distortion=np.array([k1, 3 * k1**2, 0, 0, 0, 0, 0, 0])))
    (calib,) = Wrapper.FromString(geometry_packet(read_field("ssl_div_a"), {9: camera})).geometry.calib
    points = np.array([3, 5 + 3j, 0.5 - 4j])
    found = [on_plane(calib, pixel.real, pixel.imag, 150) for pixel in project(camera, points, 0.15)]
    assert abs(found - 1e3 * points).max() < 0.01 + 100 * abs(k1)
    assert (calib.camera_id, calib.derived_camera_world_tx) == (9, pytest.approx(1e3 * camera.position[0]))
    assert (league_lens(camera).error > 0.01) == bool(k1)


def test_the_camera_model_is_fitted_where_the_field_is():
    camera, field = hanging_camera(), read_field("ssl_div_b")
    (calib,) = Wrapper.FromString(geometry_packet(field, {0: camera})).geometry.calib
    points = field.grid(10) @ (1, 1j)
    found = [on_plane(calib, pixel.real, pixel.imag, 150) for pixel in project(camera, points, 0.15)]
    assert abs(found - 1e3 * points).mean() < 2


def test_no_datagram_is_lost_because_no_one_listens_on_the_other_port():
    with socket.socket(type=socket.SOCK_DGRAM) as client, socket.socket(type=socket.SOCK_DGRAM) as deaf:
        for each in (client, deaf):
            each.bind(("127.0.0.1", 0))
        deaf.connect(client.getsockname())  # it keeps its port, but takes datagrams from no one else
        sender = Sender("localhost")
        for number in range(5):
            sender.send(b"?", deaf.getsockname()[1])
            sender.send(bytes([number]), client.getsockname()[1])
        sender.close()
        client.settimeout(5)
        assert [client.recv(9)[0] for _ in range(5)] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["127.0.0.1:10006"], "without a port"), (["127.0.0.1", "eth0"], "'interface' is 'eth0'")]
)
def test_a_bad_address_is_named(arguments, cause):
    with pytest.raises(SettingError, match=cause):
        Sender(*arguments)


@pytest.mark.parametrize(("interface", "cause"), [("", "Network is unreachable"), ("10.77.0.1", "no such address")])
def test_a_host_without_a_network_says_so(interface, cause):
    alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if subprocess.run(["env", *alone, "true"], capture_output=True).returncode:
        pytest.skip("needs iproute2 and a network namespace")
    code = f"from robocal_ros.overhead.league.sender import *; Sender(LEAGUE_ADDRESS, '{interface}').send(b'', 10006)"
    assert cause in subprocess.run([*alone, sys.executable, "-c", code], capture_output=True, text=True).stderr
