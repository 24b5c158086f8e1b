"""Compiling and caching. Each start is a process of its own."""

import os
import subprocess
import sys

import pytest

MODULE = """
import numpy as np
from robocal_ros.kernels import inline_kernel, kernel, leaf_kernel, template_kernel, unsigned

@inline_kernel
def element(values, index):
    return values[unsigned(index)]

@template_kernel
def doubled(values, index):
    return 2 * element(values, index)

@leaf_kernel
def plus_one(values, index):
    return doubled(values, index) + 1

@kernel
def outer(values, index):
    return plus_one(values, index)
"""
START = """
import sys
import numpy as np
from example import outer
results = [outer(np.arange(9, dtype=kind)[:4], int(sys.argv[1])) for kind in sys.argv[2:]]
print(*results, "cached:", len(outer.stats.cache_hits))
"""
DAMAGES = {
    "emptied": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "garbled": lambda content: content[:200] + bytes(byte ^ 0x55 for byte in content[200:400]) + content[400:],
}


@pytest.fixture
def start(tmp_path):
    (tmp_path / "example.py").write_text(MODULE)

    def run(index=3, kinds=("int64",), checked=False):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_BOUNDSCHECK": str(int(checked))}
        command = [sys.executable, "-c", START, str(index), *kinds]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        return (done.stdout + done.stderr).splitlines()[-1:]

    return run


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_file_is_compiled_again_and_replaced(start, tmp_path, suffix):
    assert start() == ["7 cached: 0"]
    for name, damage in DAMAGES.items():
        for path in tmp_path.glob(f"cache/*/*.{suffix}"):
            path.write_bytes(damage(path.read_bytes()))
        assert start() == ["7 cached: 0"], name
    assert start() == ["7 cached: 1"]


def test_code_for_other_argument_types_is_not_run(start, tmp_path):
    """As after a power cut between the writing of a new index and that of its data file."""
    assert start(kinds=("int64", "float64")) == ["7 7.0 cached: 0"]
    first, second = sorted(tmp_path.glob("cache/*/example.outer*.nbc"))
    first.write_bytes(second.read_bytes())
    assert start(kinds=("int64", "float64")) == ["7 7.0 cached: 1"]


def test_checked_and_unchecked_kernels_are_cached_apart_and_an_index_error_reaches_the_caller(start):
    """Element 4 is beyond the array, but within the memory of the one that it is a part of."""
    for cached in (0, 1):
        assert start(index=4) == [f"9 cached: {cached}"]
        assert start(index=4, checked=True) == ["IndexError: index is out of bounds"]
    assert start(checked=True) == ["7 cached: 1"]
