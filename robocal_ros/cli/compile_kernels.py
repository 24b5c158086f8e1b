"""`robocal compile`."""

import sys


def compile_kernels() -> None:
    """Compile and cache the kernels now, so that the first start of a node or a command is quick."""
    from robocal_ros.omni.warm_up import warm_up as warm_up_omni
    from robocal_ros.overhead.warm_up import warm_up as warm_up_overhead

    for name, warm_up in (("overhead", warm_up_overhead), ("omni", warm_up_omni)):
        print(f"compiling the {name} kernels", file=sys.stderr)
        warm_up()
