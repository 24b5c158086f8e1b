"""The package as a built wheel, away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
KERNEL = """
from robocal_ros.geometry import helmert
from robocal_ros.files.documents import read_field
import numpy as np
points = np.array([0, 1, 1j])
helmert.fit_helmert(points, points, np.ones(3))
print(helmert.__file__, read_field("ssl_div_b").length, len(helmert.fit_helmert.stats.cache_hits))
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    source, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("installed")
    for name in ("robocal_ros", "config", "launch", "resource"):
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "setup.cfg", "package.xml"):
        shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "setup.py", "--quiet", "bdist_wheel"], cwd=source, check=True)
    zipfile.ZipFile(next(source.glob("dist/*.whl"))).extractall(target)
    return target


def test_every_file_of_the_package_its_launch_files_and_its_configuration_travel(installed):
    share = next(installed.glob("*.data")) / "data/share/robocal_ros"
    for folder, place in (("robocal_ros", installed), ("config", share), ("launch", share)):
        files = [path for path in (ROOT / folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts]
        assert files
        assert all((place / path.relative_to(ROOT)).read_bytes() == path.read_bytes() for path in files)


def test_kernels_are_cached_in_the_home_folder_where_the_package_cannot_hold_them(installed, tmp_path):
    (installed / "robocal_ros/geometry/__pycache__").touch()  # unlike a permission, this stops root too

    def run(home):
        environment = {key: text for key, text in os.environ.items() if not key.startswith(("NUMBA_", "XDG_"))}
        command = [sys.executable, "-c", KERNEL]
        return subprocess.run(command, cwd=installed, env=environment | {"HOME": home}, capture_output=True, text=True)

    for hits in ("0", "1"):
        assert run(str(tmp_path)).stdout.split() == [str(installed / "robocal_ros/geometry/helmert.py"), "9.0", hits]
    assert list(tmp_path.glob(".cache/numba/*/*.nbc"))
    assert "set NUMBA_CACHE_DIR" in run("/dev/null").stderr
