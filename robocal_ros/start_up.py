"""What the command and the nodes set before they load their libraries."""

import gc
import os

# New objects between garbage collections. Loading the libraries makes far more, and none of them is garbage.
_YOUNG_OBJECTS = 100_000
USUAL_COLLECTIONS = gc.get_threshold()


def speed_up_start() -> None:
    gc.set_threshold(_YOUNG_OBJECTS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # on matrices this small, its threads only spin
