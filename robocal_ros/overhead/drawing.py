"""Pictures that show people what the segmenter and the localizer have found."""

import cv2
import numpy as np

from robocal_ros.arrays import Bytes, Table
from robocal_ros.geometry.camera import Camera, floor_pixels
from robocal_ros.geometry.field import Field
from robocal_ros.imaging.colours import NOMINAL, Colour
from robocal_ros.imaging.decode import to_bgr
from robocal_ros.imaging.frame import Frame
from robocal_ros.overhead.detections import BALL

KIND_COLOURS = NOMINAL[[Colour.ORANGE, Colour.BLUE, Colour.YELLOW]]  # RGB for each `kind` of detection.
_FIELD_BGR = 255, 255, 0  # Cyan, which no line or carpet has.


def class_picture(classes: Bytes) -> Bytes:
    """bgr8, with each class in its nominal colour and residue black."""
    lookup = np.zeros((256, 1, 3), np.uint8)
    lookup[: len(NOMINAL), 0] = NOMINAL[:, ::-1]
    return cv2.applyColorMap(classes, lookup)


def annotate(frame: Frame, detections: Table, radius: float, camera: Camera | None, field: Field | None) -> Bytes:
    """The frame with a ring on each detection, each robot's heading and id, and the field if the camera is known.

    `radius` is a robot's, in pixels. The picture is bgr8.
    """
    bgr = to_bgr(frame, used_bits_only=True)
    picture = cv2.convertScaleAbs(bgr, alpha=255 / max(np.percentile(bgr[::3, ::3], 99.95), 1))
    thickness = max(round(radius / 15), 1)
    if camera and field:
        pixels = floor_pixels(camera, np.vstack(field.polylines(0.05)))
        for u, v in pixels[np.isfinite(pixels[:, 0])].round().astype(int).tolist():
            cv2.circle(picture, (u, v), thickness, _FIELD_BGR, cv2.FILLED)
    for row in detections:
        colour = KIND_COLOURS[row["kind"], ::-1].tolist()
        at = complex(row["u"], row["v"])
        ring_radius = round(radius * (0.6 if row["kind"] == BALL else 1.2))
        cv2.circle(picture, _point(at), ring_radius, colour, thickness, cv2.LINE_AA)
        if row["kind"] != BALL:
            ahead = radius * np.exp(1j * row["image_heading"])
            cv2.line(picture, _point(at + 0.6 * ahead), _point(at + 1.8 * ahead), colour, thickness, cv2.LINE_AA)
            corner = _point(at + radius * (0.9 - 1.1j))
            font = cv2.FONT_HERSHEY_SIMPLEX, max(radius / 30, 0.4)
            cv2.putText(picture, str(row["id"]), corner, *font, (255,) * 3, thickness, cv2.LINE_AA)
    return picture


def _point(at: complex) -> tuple[int, int]:
    return round(at.real), round(at.imag)
