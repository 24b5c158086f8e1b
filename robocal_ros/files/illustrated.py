"""A calibration file, with the pictures by which a person can judge it."""

from pathlib import Path

import cv2

from robocal_ros.arrays import Bytes
from robocal_ros.files.replacing import replacing
from robocal_ros.files.storage import beside, write_together
from robocal_ros.schema import Schema


def write_calibration(path: Path, calibration: Schema, pictures: dict[str, Bytes]) -> None:
    """Write `pictures` and a copy of the file that is there beside it, and only then replace that file."""
    drawn = {beside(path, name, ".png"): cv2.imencode(".png", bgr)[1].tobytes() for name, bgr in pictures.items()}
    write_together(replacing({path: calibration}, drawn))
