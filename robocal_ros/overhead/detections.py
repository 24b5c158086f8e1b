"""The table of robots and balls in one frame."""

from typing import Any

import numpy as np

from robocal_ros.arrays import Table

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
"""x, y, z and yaw are on the field, and NaN without a camera. u, v and image_heading are in the image."""

_DECIMALS = {"u": 3, "v": 3, "image_heading": 5, "x": 6, "y": 6, "yaw": 5, "confidence": 3}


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
