"""Untidy and damaged files, as the commands meet them."""

import numpy as np

from robocal_ros.files.documents import write_document
from robocal_ros.geometry.lens import project_points
from robocal_ros.geometry.rigid import apply, invert
from robocal_ros.omni.calibration.result import BEARINGS, Mirror, MirrorCalibration, MirrorReport
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping
from robocal_ros.sim.flight import flight_rig
from test.support.in_process import run_here


def outcome(*arguments):
    done = run_here(*arguments)
    return done.returncode, done.stdout, done.stderr


def saved_twice(folder, header, values):
    """By a program, and by a spreadsheet in Germany."""
    rows = [header.split(","), *(list(map(str, row)) for row in values.round(5).tolist())]
    untidy = [";".join(row[::-1]).upper().replace(".", ",").replace("-", "\N{MINUS SIGN}") for row in rows]
    paths = folder / "clean.csv", folder / "Größen (2).CSV"
    paths[0].write_text("\n".join(map(",".join, rows)))
    paths[1].write_bytes("\r\n".join(["Halle 2", "", *untidy[:2], ";;", *untidy[2:], ""]).encode("utf-8-sig"))
    return paths


def test_a_rig_is_the_same_from_an_untidy_table_and_outlives_a_cut(tmp_path):
    cameras, rig = flight_rig().cameras, tmp_path / "día 1" / "rig.yaml"
    random = np.random.default_rng(0)
    points = apply(cameras[0].pose.frame_from_camera, random.uniform((-0.6, -0.6, 2.4), (0.6, 0.6, 3.6), (60, 3)))
    pixels = np.column_stack([project_points(c.lens, apply(invert(c.pose.frame_from_camera), points)) for c in cameras])
    values = np.column_stack([random.normal(pixels.view(float), 0.1), points])
    clean, untidy = saved_twice(tmp_path, "u1,v1,u2,v2,x,y,z", values)
    assert [run_here("stereo", "fit", table, "--out", rig).returncode for table in (clean, untidy)] == [0, 0]
    good, previous = rig.read_bytes(), rig.with_suffix(".previous.yaml")
    assert previous.read_bytes() == good
    located = [outcome("stereo", "locate", rig, table) for table in (clean, untidy)]
    assert located[0] == located[1] and len(located[0][1].splitlines()) == 61

    rig.write_bytes(good[:-40])
    done = run_here("stereo", "locate", rig, clean)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1) and "cut short" in done.stderr
    assert run_here("stereo", "fit", clean, "--out", rig).returncode == 0
    assert previous.read_bytes() == good


def test_each_pixel_has_its_row_on_the_ground(tmp_path):
    mirror = Mirror.of(Mapping((320.0, 240.0), 200.0, 0.7 - 0.6 * PROFILE_RADII**2))
    report = MirrorReport(method="x", poses=[], error=0, uncertainty=0, supported_range=(1, 6), explained=1)
    file = tmp_path / "omni.yaml"
    write_document(
        file, MirrorCalibration(image_size=(640, 480), report=report, mirror=mirror, clear_from=[0] * BEARINGS)
    )
    for table in saved_twice(tmp_path, "u,v", np.array([[320, 140], [np.nan, np.nan], [420, 240]])):
        assert outcome("omni", "project", file, table) == (0, "x,y\n0.9091,0.0000\nnan,nan\n0.0000,0.9091\n", "")
