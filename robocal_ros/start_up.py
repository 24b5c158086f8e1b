"""What the command and the nodes set before they load their libraries."""

import gc
import os

_YOUNG_OBJECTS = 100_000
"""Between collections. Numba, SciPy and Matplotlib make several times as many as they load, and none is garbage."""
USUAL_COLLECTIONS = gc.get_threshold()


def speed_up_start() -> None:
    gc.set_threshold(_YOUNG_OBJECTS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # on matrices this small, its threads only spin
