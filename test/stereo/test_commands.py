import io
import json

import numpy as np
import pytest
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from robocal_ros.camera.targets.target import parse_target
from robocal_ros.files.camera_file import CameraFile
from robocal_ros.files.documents import write_document
from robocal_ros.files.pictures import write_picture
from robocal_ros.geometry.lens import unpack
from robocal_ros.geometry.rigid import compose
from robocal_ros.sim.camera import BoardRenderer, RigidMotion
from robocal_ros.sim.scenarios.stereo import random_room, wand_at
from robocal_ros.stereo.rig import read_rig
from test.support.in_process import run_here


def write_table(path, pixels, points=None):
    names = [f"{axis}{camera + 1}" for camera in range(pixels.shape[1]) for axis in "uv"]
    values = pixels.copy().view(float) if points is None else np.c_[pixels.copy().view(float), points]
    np.savetxt(path, values, "%.5f", ",", header=",".join([*names, "x", "y", "z"][: values.shape[1]]), comments="")
    return path


def printed(result):
    assert result.returncode == 0, result.stderr
    return np.loadtxt(io.StringIO(result.stdout), delimiter=",", skiprows=1)


def refused(result, message):
    return result.returncode == 1 and message in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


def test_fit_then_locate_row_for_row(tmp_path):
    room, rig = random_room(1, cameras=3), tmp_path / "rig.yaml"
    samples = write_table(tmp_path / "samples.csv", *room.samples(200))
    assert json.loads(run_here("stereo", "fit", samples, "--out", rig, "--json").stdout)["held_out_error"] < 0.002
    assert (tmp_path / "rig.report.png").read_bytes().startswith(b"\x89PNG")

    pixels, points = room.samples(20)
    assert refused(run_here("stereo", "locate", rig, write_table(tmp_path / "p.csv", pixels[:, ::-1])), "swapped")
    assert refused(
        run_here("stereo", "locate", rig, write_table(tmp_path / "p.csv", pixels + np.array([0, 20j, 0]))), "moved"
    )
    pixels[0, 0], pixels[1, 1:], pixels[2, 1] = np.nan, np.nan, pixels[2, 1] + 80j
    points[1:3] = np.nan
    table = write_table(tmp_path / "p.csv", pixels)
    table.write_text(table.read_text().replace("nan", ""))
    result = run_here("stereo", "locate", rig, table)
    assert result.stdout.startswith("x,y,z\n")
    np.testing.assert_allclose(printed(result), points, atol=0.005)

    before = rig.read_bytes()
    assert refused(run_here("stereo", "fit", write_table(samples, *room.samples(5)), "--out", rig), "too few")
    assert rig.read_bytes() == before


def test_a_networks_answers_between_its_planes_are_printed_and_flagged(tmp_path):
    room, rig = random_room(2), tmp_path / "rig.yaml"
    points = room.samples(600)[1] * (0.5, 0.5, 0)
    points[:, 2] = np.resize([0.7, 1.4], len(points))
    samples = write_table(tmp_path / "samples.csv", room.pixels(points), points)
    assert run_here("stereo", "fit", samples, "--out", rig, "--method", "bp").returncode == 0
    pixels = write_table(tmp_path / "p.csv", room.pixels(np.array([[0, 0, 0.7], [0, 0, 1.05]])))
    found = printed(run_here("stereo", "locate", rig, pixels))
    np.testing.assert_allclose(found[0], (0, 0, 0.7, 0), atol=0.01)
    assert np.isfinite(found[1]).all()
    assert found[1, 3] == 1


def write_segments(path, frames):
    store = get_typestore(Stores.ROS2_JAZZY)
    kind, types = "sensor_msgs/msg/PointCloud2", store.types
    fields = [types["sensor_msgs/msg/PointField"](n, 4 * i, 7, 1) for i, n in enumerate(("u", "v", "area", "color"))]
    with Writer(path, version=8) as bag:
        topics = [bag.add_connection(f"/{side}/segments", kind, typestore=store) for side in ("left", "right")]
        for camera, time, blobs in frames:
            stamp = round(1e9 * (1_700_000_000 + time))
            header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9)), "")
            rows = np.array([(blob.real, blob.imag, 20, 1) for blob in blobs if np.isfinite(blob)], "<f4")
            cloud = types[kind](header, 1, len(rows), fields, False, 16, rows.nbytes, rows.ravel().view("u1"), True)
            bag.write(topics[camera], stamp, store.serialize_cdr(cloud, kind))
    return path


def test_a_bag_of_a_wand_and_an_l_from_unsynchronised_cameras_gives_the_room(tmp_path):
    room, rig = random_room(7, kind="action"), tmp_path / "rig.yaml"
    floor = np.array([[0, 0, 0.02], [0.8, 0, 0.02], [0, 0.4, 0.02]])
    times = [(camera, index / 60 + 0.008 * camera) for index in range(1200) for camera in (0, 1)]
    points = [np.r_[ends, floor] for ends in wand_at(np.array(times)[:, 1], 0.5)]
    pixels = room.pixels(np.concatenate(points)).reshape(len(times), -1, 2)
    frames = [(c, t, blobs[:, c]) for (c, t), blobs in zip(times, pixels, strict=True)]
    bag, lenses = write_segments(tmp_path / "bag", frames), []
    for number, (lens, size) in enumerate(zip(room.lenses, room.sizes, strict=True)):
        write_document(tmp_path / f"{number}.yaml", CameraFile.of("camera", size, unpack(lens)))
        lenses += ["--camera", tmp_path / f"{number}.yaml"]
    result = run_here("stereo", "wand", bag, "--length", 0.5, *lenses, "--out", rig)
    assert "robocal stereo origin" in result.stdout, result.stderr
    assert run_here("stereo", "origin", rig, bag, "--height", 0.02).returncode == 0
    assert read_rig(rig).has_origin
    assert room.errors(read_rig(rig)).mean() < 0.003
    assert not read_rig(tmp_path / "rig.previous.yaml").has_origin

    table = tmp_path / "wand.csv"
    rows = [f"{t + 9 * c},{c},{p.real},{p.imag}" for c, t, blobs in frames for p in blobs if np.isfinite(p)]
    table.write_text("\n".join(["t,camera,u,v", *rows]))
    assert refused(run_here("stereo", "wand", table, "--length", 0.5, *lenses, "--out", rig), "one clock")


def test_pictures_of_level_boards_then_one_on_the_floor(tmp_path):
    room, text, rig = random_room(11), "chessboard:7x4:0.09", tmp_path / "rig.yaml"
    target, (left, right) = parse_target(text), (tmp_path / "left", tmp_path / "right")
    places = [(x, y, z) for z in (0.7, 1.3) for x, y in ((-0.7, 0.4), (0.1, 0.4), (-0.3, -0.1))]
    for folder, lens, size, camera in zip((left, right), room.lenses, room.sizes, room.camera_from_world, strict=True):
        renderer = BoardRenderer(target, unpack(lens), *size)
        for number, place in enumerate(places):
            pose = compose(camera, np.c_[Rotation.from_euler("xz", (np.pi, 0.2 * number)).as_matrix(), place])
            write_picture(folder / f"{number}.png", renderer.render([RigidMotion(pose[:, :3], pose[:, 3])]))
    command = "stereo", "board", left, right, "--target", text, "--out", rig, "--heights"
    assert refused(run_here(*command, "0.7:3,1.3:4"), "counts 7 views, but there are 6")
    result = run_here(*command, "0.7:3,1.3:3")
    assert result.returncode == 0, result.stderr
    pixels, points = room.samples(100)
    for shift in ((-0.7, 0.4, 0), (-0.7, 0.4, 0.5)):
        assert np.linalg.norm(read_rig(rig).locate(pixels).positions + shift - points, axis=1).mean() < 0.004
        result = run_here("stereo", "origin", rig, left / "0.png", right / "0.png", "--target", text, "--height", 0.2)
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(("cameras", "limit"), [(["--cameras", "0,1"], 0.0008), ([], 0.0012)])
def test_caliscopes_corners(data, tmp_path, cameras, limit):
    table = data / "stereo/caliscope_4cam_corners.csv"
    result = run_here("stereo", "board", table, "--size", "1280x720", *cameras, "--out", tmp_path / "r.yaml", "--json")
    assert json.loads(result.stdout)["held_out_error_rms"] < limit
