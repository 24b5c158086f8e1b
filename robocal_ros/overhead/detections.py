"""The table of robots and balls in one frame."""

from typing import Any

import numpy as np

from robocal_ros.arrays import Table
from robocal_ros.errors import RobocalError
from robocal_ros.files.layouts import in_layout
from robocal_ros.kernels import leaf_kernel

BALL, BLUE, YELLOW = range(3)
"""The values of `kind`."""
KINDS = "ball", "blue", "yellow"

DETECTION = np.dtype(
    [
        *((name, "f4") for name in ("x", "y", "z", "yaw", "u", "v", "image_heading", "confidence")),
        ("kind", "u1"),
        ("id", "u1"),
    ],
    align=True,
)
"""x, y, z (metres) and yaw (radians) are in the field's frame, and NaN without a camera. u, v (pixels) and
image_heading (radians, from u towards v) are in the image."""

MAX_DETECTIONS = 512  # In a frame. So many still fit one of the league's datagrams.
_MAX_MAGNITUDE = 1000.0  # Metres, or radians. No field is that large, and the tracker's squares stay finite.
_DECIMALS = {"u": 3, "v": 3, "image_heading": 5, "x": 6, "y": 6, "yaw": 5, "confidence": 3}


def name_of(kind: int, number: int) -> str:
    return KINDS[kind] if kind == BALL else f"{KINDS[kind]}_{number}"


def as_detections(table: Table) -> Table:
    """Any publisher's detections as DETECTION rows."""
    return checked_table(table, DETECTION, "detections", {"x", "y", "yaw", "kind", "id"})


def checked_table(table: Table, dtype: np.dtype[np.void], what: str, required: set[str]) -> Table:
    """Robots and balls in the layout of `dtype`, without the rows that are nowhere on a field or of no known kind."""
    rows = in_layout(table, dtype, what, required, MAX_DETECTIONS)
    usable = _keep_usable(rows)
    if len(rows) and not usable:
        raise RobocalError(f"the {what} have no place on the field; calibrate the camera, or check its 'camera_file'")
    return rows[:usable]


@leaf_kernel
def _keep_usable(rows: Table) -> int:
    """Move the usable rows to the front and count them. A missing height, or a ball's yaw, is set to 0."""
    count = 0
    for i in range(len(rows)):
        row = rows[i]
        row["yaw"] = 0 if row["kind"] == BALL else row["yaw"]
        row["z"] = row["z"] if abs(row["z"]) < _MAX_MAGNITUDE else 0
        row["confidence"] = max(row["confidence"], 0) if row["confidence"] <= 1 else 1
        has_position = abs(row["x"]) < _MAX_MAGNITUDE and abs(row["y"]) < _MAX_MAGNITUDE
        if row["kind"] <= YELLOW and has_position and abs(row["yaw"]) < _MAX_MAGNITUDE:
            rows[count] = rows[i]
            count += 1
    return count


def as_plain(detections: Table) -> dict[str, list[dict[str, Any]]]:
    """The robots and the balls as plain values, with None for what is unknown."""
    robots, balls = [], []
    for row in detections:
        values = {name: None if np.isnan(row[name]) else round(float(row[name]), n) for name, n in _DECIMALS.items()}
        if row["kind"] == BALL:
            balls.append({name: value for name, value in values.items() if name not in ("image_heading", "yaw")})
        else:
            robots.append({"team": KINDS[row["kind"]], "id": int(row["id"]), **values})
    return {"robots": robots, "balls": balls}
