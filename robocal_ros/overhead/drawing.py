"""Pictures for people."""

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Table
from robocal_ros.geometry.camera import Camera, floor_pixels
from robocal_ros.geometry.field import Field
from robocal_ros.imaging.colours import NOMINAL, Colour
from robocal_ros.imaging.decode import to_bgr
from robocal_ros.imaging.frame import Frame
from robocal_ros.overhead.detections import BALL

KIND_COLOURS = NOMINAL[[Colour.ORANGE, Colour.BLUE, Colour.YELLOW]]
"""RGB for each `kind` of detection."""

_FIELD_BGR = 255, 255, 0


def class_picture(classes: Bytes) -> Bytes:
    """bgr8, with each class in its nominal colour and residue black."""
    lookup = np.zeros((256, 1, 3), np.uint8)
    lookup[: len(NOMINAL), 0] = NOMINAL[:, ::-1]
    return cv2.applyColorMap(classes, lookup)


def annotate(frame: Frame, detections: Table, radius: float, camera: Camera | None, field: Field | None) -> Bytes:
    """The frame with a ring, a nose and an id on each robot, a ring on each ball, and the field if the camera is known.

    `radius` is a robot's, in pixels.
    """
    bgr = to_bgr(frame, used_bits_only=True)
    picture = cv2.convertScaleAbs(bgr, alpha=255 / max(np.percentile(bgr[::3, ::3], 99.95), 1))
    thickness = max(round(radius / 15), 1)
    if camera and field:
        pixels = floor_pixels(camera, np.vstack(field.polylines(0.05)))
        for u, v in pixels[np.isfinite(pixels[:, 0])].round().astype(int).tolist():
            cv2.circle(picture, (u, v), thickness, _FIELD_BGR, cv2.FILLED)
    for row in detections:
        colour, at = KIND_COLOURS[row["kind"], ::-1].tolist(), complex(row["u"], row["v"])
        cv2.circle(
            picture, _point(at), round(radius * (0.6 if row["kind"] == BALL else 1.2)), colour, thickness, cv2.LINE_AA
        )
        if row["kind"] != BALL:
            nose = radius * np.exp(1j * row["image_heading"])
            cv2.line(picture, _point(at + 0.6 * nose), _point(at + 1.8 * nose), colour, thickness, cv2.LINE_AA)
            corner, size = _point(at + radius * (0.9 - 1.1j)), max(radius / 30, 0.4)
            cv2.putText(
                picture, str(row["id"]), corner, cv2.FONT_HERSHEY_SIMPLEX, size, (255,) * 3, thickness, cv2.LINE_AA
            )
    return picture


def _point(at: complex) -> tuple[int, int]:
    return round(at.real), round(at.imag)
