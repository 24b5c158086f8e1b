import os
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# Folders and files that start processes, or run many whole calibrations.
SLOW = (
    "test/bounds/",
    "test/camera/test_calibrate.py",
    "test/camera/test_find.py",
    "test/cli/",
    "test/files/test_saving.py",
    "test/imaging/test_guard_pages.py",
    "test/nodes/",
    "test/omni/test_calibrate.py",
    "test/omni/test_external_images.py",
    "test/overhead/test_calibration.py",
    "test/overhead/test_wrong_colours.py",
    "test/stereo/test_network.py",
    "test/test_imports.py",
    "test/test_install.py",
    "test/test_kernels.py",
    "test/test_reference.py",
)

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before NumPy loads, as in the command and the nodes


def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith(SLOW):
            item.add_marker("slow")


def pytest_configure():
    # A background job ignores Ctrl-C, and so would a `ros2 launch` that it starts, which would then never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("distribution"):
        missing = [name for name in ("launch_ros", "ros2cli", "tf2_msgs") if not find_spec(name)]
        if missing or not shutil.which("ros2"):
            pytest.skip(f"needs a ROS 2 distribution; missing: {', '.join(missing) or 'the ros2 command'}")


@pytest.fixture(scope="session")
def data():
    """Real and independently rendered data, which the project cannot ship."""
    if not DATA.is_dir():
        pytest.skip("the external test data is not beside the checkout")
    return DATA


@pytest.fixture(scope="session")
def without_internal_errors():
    """A node outlives a fault of our own, so only its log shows one."""

    def check(graph):
        lines = [line for log in graph.folder.rglob("*.txt") for line in log.read_text(errors="replace").splitlines()]
        print(*sorted(lines, key=lambda line: line.partition("] ")[2])[-60:], sep="\n")  # shown when a test fails
        assert not [line for line in lines if "internal error" in line or "Traceback" in line]

    return check


@pytest.fixture
def graph(without_internal_errors):
    from robocal_ros.demo.graph import LocalGraph

    with LocalGraph() as graph:
        yield graph
        without_internal_errors(graph)


@pytest.fixture(scope="session")
def robocal():
    """Runs the command in a process of its own."""

    def run(*arguments):
        command = [sys.executable, "-c", "from robocal_ros.cli.main import main; main()", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=600)

    return run
