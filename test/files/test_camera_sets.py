"""The two files of a stereo pair are not used if they come from different calibrations."""

from pathlib import Path

import numpy as np
import pytest

from robocal_ros.files.camera_file import CameraFile, Pose
from robocal_ros.files.camera_sets import as_one_set
from robocal_ros.files.documents import write_document
from robocal_ros.geometry.lens import Lens
from test.support.in_process import run_here


def pair(focal_length, with_id):
    lens = Lens(np.array([[focal_length, 0, 320], [0, focal_length, 240], [0, 0, 1.0]]), np.zeros(8), False)
    rectified = np.eye(3), np.diag([focal_length + 1, focal_length + 1, 1.0]) @ np.eye(3, 4)
    pose = Pose.of(np.eye(3, 4), "left")
    files = {
        Path(f"p.{name}.yaml"): CameraFile.of(name, (640, 480), lens, pose, rectified) for name in ("left", "right")
    }
    return as_one_set(files) if with_id else files


@pytest.mark.parametrize(("old_has_id", "new_has_id"), [(True, True), (False, True), (False, False)])
def test_a_mixed_pair_is_refused_and_a_whole_one_or_a_lone_file_is_not(tmp_path, monkeypatch, old_has_id, new_has_id):
    monkeypatch.chdir(tmp_path)
    old, new = pair(500.0, old_has_id), pair(501.0, new_has_id)
    left, right = new
    write_document(left, new[left])
    assert run_here("camera", "check", left).returncode == 0
    write_document(right, old[right])
    wand = "stereo", "wand", "wand.csv", "--length", 0.5, "--camera", left, "--camera", right, "--out", "rig.yaml"
    for command in (("camera", "check", left), ("camera", "check", right), wand):
        done = run_here(*command)
        assert done.returncode == 1 and "from another calibration than p." in done.stderr
    write_document(right, new[right])
    assert run_here("camera", "check", right).returncode == 0
