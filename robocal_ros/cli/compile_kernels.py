"""`robocal compile`."""

import sys
from importlib import import_module


def compile_kernels() -> None:
    """Compile and cache the kernels now, so that the first start of a node or a command is quick."""
    for name in ("overhead", "omni", "camera", "stereo"):
        print(f"compiling the {name} kernels", file=sys.stderr)
        import_module(f"robocal_ros.{name}.warm_up").warm_up()
