"""Pictures that this package draws for people. They carry a mark, so that they are never taken for camera frames."""

import struct
import zlib
from contextlib import suppress
from pathlib import Path

import cv2

from robocal_ros.arrays import Bytes
from robocal_ros.errors import FileError
from robocal_ros.files.outputs import CALIBRATION_PICTURES, check_same_kind
from robocal_ros.files.storage import write_bytes

MARK = "Drawn by robocal"  # A comment in the file. Programs that show the picture ignore it.

_PNG_HEADER_BYTES = 33  # The signature and the IHDR chunk, which must come first.
_JPEG_HEADER_BYTES = 20  # The start marker and the JFIF segment, which must come first.
_MARK_WITHIN_BYTES = 128


def is_drawing(path: Path) -> bool:
    """Whether this package drew the picture. The pictures of a calibration are also known by their names."""
    if path.name.endswith(tuple(f".{name}.png" for name in CALIBRATION_PICTURES)):
        return True
    with suppress(OSError), path.open("rb") as stream:  # reading it as a frame will report the error
        return MARK.encode() in stream.read(_MARK_WITHIN_BYTES)
    return False


def check_drawing_path(path: Path) -> None:
    """Raise a FileError unless a drawing can be written to `path` without replacing another picture."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise FileError(f"cannot write {path}: end the name in .png or .jpg")
    check_marked(path)


def check_marked(path: Path) -> None:
    """Raise a FileError if there is a file at `path` that does not carry the mark."""
    check_same_kind(path, "marked as a picture that robocal drew", lambda content: MARK.encode() in content)


def write_drawing(path: Path, bgr: Bytes) -> None:
    check_drawing_path(path)
    write_bytes(path, encoded_drawing(bgr, path.suffix.lower()))


def encoded_drawing(bgr: Bytes, suffix: str) -> bytes:
    """OpenCV cannot write a comment, and Pillow, which can, takes several times as long for a large PNG."""
    content = cv2.imencode(suffix, bgr)[1].tobytes()
    if suffix == ".png":
        chunk = b"tEXtSoftware\0" + MARK.encode()
        comment = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        return content[:_PNG_HEADER_BYTES] + comment + content[_PNG_HEADER_BYTES:]
    comment = b"\xff\xfe" + struct.pack(">H", len(MARK) + 2) + MARK.encode()
    return content[:_JPEG_HEADER_BYTES] + comment + content[_JPEG_HEADER_BYTES:]
