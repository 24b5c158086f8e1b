"""The corners of a board that another program found, in the columns that Caliscope writes."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from robocal_ros.camera.calibration.calibrate import View
from robocal_ros.camera.targets.target import BoardPoints, Sighting
from robocal_ros.errors import FileError
from robocal_ros.files.tables import read_columns


def read_corners(path: Path, cameras: Sequence[int] = ()) -> tuple[list[View], BoardPoints]:
    """The views of the `cameras` with these ids, in this order, or else of all cameras; and the board."""
    table = read_columns(path, ["sync_index", "cam_id", "img_loc_x", "img_loc_y", "obj_loc_x", "obj_loc_y"])
    keys = list(zip(table.whole_numbers("sync_index").tolist(), table.whole_numbers("cam_id").tolist(), strict=True))
    rows = table.numbers(["img_loc_x", "img_loc_y", "obj_loc_x", "obj_loc_y"]).tolist()
    present = sorted({camera for _, camera in keys})
    if len(present) < 2 or set(cameras) - set(present):
        listed = ", ".join(map(str, present)) or "none"
        raise FileError(f"{path}: two or more cameras are needed, and it has these: {listed}")
    ids: dict[tuple[float, float], int] = {}
    seen: dict[tuple[int, int], dict[int, complex]] = defaultdict(dict)
    for key, (u, v, x, y) in zip(keys, rows, strict=True):
        seen[key][ids.setdefault((x, y), len(ids))] = complex(u, v)
    sightings = {key: Sighting(np.array(list(each)), np.array(list(each.values()))) for key, each in seen.items()}
    moments = sorted({moment for moment, _ in seen})
    views: list[View] = [[sightings.get((moment, camera)) for camera in cameras or present] for moment in moments]
    return views, BoardPoints(np.pad(np.array(list(ids)), ((0, 0), (0, 1))))
