"""Replacing a calibration without losing a good one."""

import os
from collections.abc import Mapping
from pathlib import Path

from robocal_ros.errors import FileError
from robocal_ros.files.camera_file import CameraFile
from robocal_ros.files.documents import document_bytes, read_document
from robocal_ros.files.storage import at_home, beside, previous_copy
from robocal_ros.schema import Schema


def replacing(documents: Mapping[Path, Schema], pictures: dict[Path, bytes] | None = None) -> dict[Path, bytes]:
    """For `write_together`, in the order that makes a crash harmless: the old files' copies, pictures, new files.

    An old file is kept as NAME.previous.SUFFIX. If it is unusable it must not displace an earlier one there, and is
    kept as NAME.unusable.SUFFIX.
    """
    copies = {}
    for path, document in documents.items():
        for previous, content in previous_copy(path).items():
            displaces = os.path.exists(at_home(previous))
            copies[beside(path, "unusable") if displaces and not _is_usable(path, document) else previous] = content
    return copies | (pictures or {}) | {path: document_bytes(document) for path, document in documents.items()}


def _is_usable(path: Path, like: Schema) -> bool:
    try:
        read_document(path, CameraFile if isinstance(like, CameraFile) else type(like))  # with or without a report
    except FileError:
        return False
    return True
