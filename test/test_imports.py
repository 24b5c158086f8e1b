"""What each part of the package loads."""

import subprocess
import sys
from importlib import import_module

import pytest

from robocal_ros.nodes.start import NODES

# The segmenter is missing here, because it builds its colour table with SciPy's k-d tree.
ON_EACH_FRAME = "pattern_localizer", "tracker", "omni_localizer", "stereo_positioner"
START = """
import pkgutil, sys
from robocal_ros.demo.graph import LocalGraph
with LocalGraph() as graph:
    pkgutil.resolve_name(sys.argv[1])(context=graph.node.context).destroy_node()
"""
KERNEL = "import numba, numpy; numba.njit(lambda a: a.sum())(numpy.ones(2))"


def modules_after(code, *arguments):
    """Those that are loaded when the process ends, which is after any warm-up in the background."""
    listing = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
    done = subprocess.run([sys.executable, "-c", listing + code, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.split())


def scipy_packages(modules):
    return {name for name in modules if name.startswith("scipy.") and name.count(".") == 1 and "._" not in name}


@pytest.fixture(scope="module")
def loaded_by_numba():
    return modules_after(KERNEL)


@pytest.mark.parametrize("node", sorted(NODES.keys() - {"player"}))
def test_a_node_loads_no_paper_no_simulator_and_no_plotting(node, loaded_by_numba):
    modules = modules_after(START, NODES[node])
    assert NODES[node].partition(":")[0] in modules
    unwanted = ".paper", "robocal_ros.evolution", "robocal_ros.sim", "matplotlib"
    assert not [name for name in modules if any(part in name for part in unwanted)]
    if node in ON_EACH_FRAME:
        assert scipy_packages(modules) <= scipy_packages(loaded_by_numba)


@pytest.mark.parametrize("name", ["overhead", "omni", "camera", "stereo"])
def test_each_capability_exports_its_public_names(name):
    capability = import_module(f"robocal_ros.{name}")
    assert capability.__all__
    assert all(hasattr(capability, public) for public in capability.__all__)
