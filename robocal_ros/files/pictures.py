"""Picture files."""

from pathlib import Path

import cv2

from robocal_ros.arrays import Bytes
from robocal_ros.errors import FileError
from robocal_ros.files.storage import errors_about, read_bytes, write_bytes
from robocal_ros.imaging.decode import decompress
from robocal_ros.imaging.frame import MAX_SIDE, BayerPattern, Frame

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".pnm", ".webp"}


def read_picture(path: Path, bayer: BayerPattern | None = None) -> Frame:
    content = read_bytes(path, 8 * MAX_SIDE**2)
    with errors_about(path):
        return decompress(content, bayer)


def write_picture(path: Path, bgr: Bytes) -> None:
    if not cv2.haveImageWriter(path.suffix):
        raise FileError(f"cannot write {path}: end the name in .png or .jpg")
    write_bytes(path, cv2.imencode(path.suffix, bgr)[1].tobytes())
