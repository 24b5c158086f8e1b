"""No fault while a calibration is saved loses a good one."""

import os
import pickle
import re
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from robocal_ros.errors import FileError
from robocal_ros.files.camera_file import CameraFile
from robocal_ros.files.documents import document_bytes, read_document
from robocal_ros.files.saving import save_documents
from robocal_ros.files.storage import read_bytes, write_bytes, write_together
from robocal_ros.geometry.lens import Lens

OLDER, OLD, NEW = (CameraFile.of(name, (8, 8), Lens(np.eye(3), np.zeros(8), False)) for name in ("a", "b", "c"))
SAVE = """
import itertools, os, pickle, resource, sys
from robocal_ros.errors import FileError
from robocal_ros.files.saving import save_documents
contents = pickle.load(sys.stdin.buffer)
{fault}
try:
    save_documents(*contents)
except FileError as error:
    sys.exit(str(error))
"""


def save_pair(folder, document, fault):
    """In a process of its own, which first runs `fault`."""
    contents = {folder / "left.yaml": document, folder / "right.yaml": document}, {folder / "p.png": bytes(9999)}
    command = [sys.executable, "-B", "-c", SAVE.format(fault=fault)]
    return subprocess.run(command, input=pickle.dumps(contents), capture_output=True, timeout=60)


def held(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_kill_at_any_step_keeps_the_old_pair_and_leaves_no_mixed_one(tmp_path):
    old, new, seen = document_bytes(OLD), document_bytes(NEW), set()
    for step in count():
        folder = tmp_path / str(step)
        write_together({folder / "left.yaml": old, folder / "right.yaml": old})
        kill = f"event in ('open', 'os.rename', 'os.remove') and next(steps) == {step} and os.kill(os.getpid(), 9)"
        result = save_pair(folder, NEW, f"steps = itertools.count(); sys.addaudithook(lambda event, _: {kill})")
        files = held(folder)
        seen.add(pair := (files["left.yaml"], files.get("right.yaml")))
        assert pair == (old, old) or files["left.previous.yaml"] == files["right.previous.yaml"] == old
        if result.returncode != -9:
            break
    assert seen == {(old, old), (old, None), (new, None), (new, new)}


def test_the_next_save_clears_what_a_kill_left_but_not_a_save_under_way(tmp_path):
    for name in (".a[1].yaml.1.partial", ".a[1].yaml.2.partial"):
        (tmp_path / name).touch()
    os.utime(tmp_path / ".a[1].yaml.1.partial", (0, 0))
    write_bytes(tmp_path / "a[1].yaml", b"new")
    assert held(tmp_path).keys() == {"a[1].yaml", ".a[1].yaml.2.partial"}


def test_a_disk_that_fills_up_halfway_changes_nothing(tmp_path):
    save_pair(tmp_path, OLD, "")
    before = held(tmp_path)
    result = save_pair(tmp_path, NEW, "resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))")
    assert result.stderr.startswith(f"cannot write {tmp_path}/p.png".encode())
    assert held(tmp_path) == before


@pytest.mark.parametrize(("modes", "remedy"), [((0o555, 0o666), b"permissions"), ((0o777, 0o444), b"write-protected")])
def test_a_read_only_folder_or_file_is_named_and_kept(modes, remedy):
    with tempfile.TemporaryDirectory() as name:  # which, unlike tmp_path, another user can reach
        write_bytes((folder := Path(name)) / "right.yaml", b"old")
        for path, mode in zip((folder, folder / "right.yaml"), modes, strict=True):
            path.chmod(mode)
        assert remedy in save_pair(folder, NEW, "os.getuid() or os.setuid(65534)").stderr  # root may write anywhere
        assert held(folder) == {"right.yaml": b"old"}


@pytest.mark.parametrize("damaged", [b"", bytes(500), document_bytes(OLD)[:-90], b"image_width: 8"], ids=range(4))
def test_a_damaged_file_never_displaces_the_good_previous_one(tmp_path, damaged):
    for document in (OLDER, OLD):
        save_documents({tmp_path / "c.yaml": document})
    (tmp_path / "c.yaml").write_bytes(damaged)
    save_documents({tmp_path / "c.yaml": NEW})
    kept = {"c.previous.yaml": document_bytes(OLDER), "c.unusable.yaml": damaged}
    assert held(tmp_path) == kept | {"c.yaml": document_bytes(NEW)}
    save_documents({tmp_path / "c.yaml": OLD})
    assert held(tmp_path)["c.previous.yaml"] == document_bytes(NEW)


def test_older_calibrations_are_kept_with_their_dates_and_one_bad_day_does_not_remove_them(tmp_path):
    path, day = tmp_path / "c.yaml", 86400

    def save(number, date):
        save_documents({path: OLD.model_copy(update={"camera_name": f"n{number}"})})
        if number:
            os.utime(tmp_path / "c.previous.yaml", (date, date))

    for number in range(15):
        save(number, (1000.5 + number) * day)
    for number in range(15, 60):
        save(number, 0.5 * day)  # and the clock has gone back
    kept = {file.name: int(read_document(file, CameraFile).camera_name[1:]) for file in tmp_path.iterdir()}
    assert (kept.pop("c.yaml"), kept.pop("c.previous.yaml")) == (59, 58)
    assert sorted(kept.values()) == [*range(5, 14), *range(47, 58)]
    assert all(re.fullmatch(r"c\.previous\.\d+\.197\d{5}-\d{6}\.yaml", name) for name in kept)


def test_a_replaced_file_keeps_its_mode_and_its_link(tmp_path):
    write_bytes(tmp_path / "real", b"old")
    (tmp_path / "real").chmod(0o660)
    (tmp_path / "link").symlink_to("real")
    write_bytes(tmp_path / "link", b"new")
    assert (held(tmp_path), (tmp_path / "real").stat().st_mode & 0o777) == ({"real": b"new", "link": b"new"}, 0o660)


def test_what_is_no_file_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FileError, match="not a file"):
        write_bytes(tmp_path / "pipe", b"new")


def test_an_endless_stream_is_refused():
    with pytest.raises(FileError, match="limit of 1 MiB"):
        read_bytes(Path("/dev/zero"), 2**20)
