"""`robocal compile`."""

import sys
from importlib import import_module
from pathlib import Path


def compile_kernels() -> None:
    """Compile and cache the kernels now, so that the first start of a node or a command is quick."""
    from compileall import compile_dir

    # An editable install has no bytecode, and gets none where PYTHONDONTWRITEBYTECODE is set, as in many containers.
    compile_dir(Path(__file__).parents[1], quiet=2)
    for name in ("overhead", "omni", "camera", "stereo"):
        print(f"compiling the {name} kernels", file=sys.stderr)
        import_module(f"robocal_ros.{name}.warm_up").warm_up()
