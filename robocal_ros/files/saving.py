"""Saving a calibration, or another document, without losing the ones before it."""

import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from robocal_ros.arrays import Bytes
from robocal_ros.errors import FileError
from robocal_ros.files.camera_file import CameraFile
from robocal_ros.files.documents import MAX_BYTES, document_bytes, read_document
from robocal_ros.files.drawings import encoded_drawing
from robocal_ros.files.outputs import check_document_path
from robocal_ros.files.storage import companion_path, errors_about, expand_home, read_bytes, write_together
from robocal_ros.schema import Schema

_NEWEST_COPIES = 10  # So many dated copies are kept, whatever their dates.
# The last copy of each of so many further days is kept too, so that one bad afternoon does not remove them all.
_EARLIER_DAYS = 10


class _DatedCopy(NamedTuple):
    number: int
    """It gives the order. The date cannot, because a robot without a battery for its clock may start in 1970."""
    day: str
    path: Path


def save_documents(documents: Mapping[Path, Schema], files: Mapping[Path, bytes] | None = None) -> None:
    """Replace documents that belong together, such as the two files of a stereo pair, and keep the old ones.

    `files` are written too, and first: the pictures of a calibration. If it has the path of a document, it gives the
    text of that document.

    An old document becomes NAME.previous.SUFFIX. If it is unusable it must not push a good one out of that place, and
    becomes NAME.unusable.SUFFIX. The file that had that name before gets a number and a date.
    """
    files = files or {}
    copies: dict[Path, bytes] = {}
    outdated: list[Path] = []
    for path, document in documents.items():
        check_document_path(path, type(document))
        if os.path.isfile(expand_home(path)):
            backup, content = _backup_path(path, document), read_bytes(path, MAX_BYTES)
            if os.path.isfile(expand_home(backup)) and (older := read_bytes(backup, MAX_BYTES)) != content:
                dated, surplus = _next_dated_copy(backup)
                copies[dated] = older
                outdated += surplus
            copies[backup] = content
    pictures = {path: content for path, content in files.items() if path not in documents}
    texts = {path: files.get(path) or document_bytes(document) for path, document in documents.items()}
    # In this order, a crash at any moment loses nothing.
    write_together(copies | pictures | texts, matching=list(documents))
    for path in outdated:
        with suppress(OSError):
            path.unlink()


def write_calibration(path: Path, calibration: Schema, pictures: Mapping[str, Bytes]) -> None:
    """Save a calibration, and beside it the bgr8 `pictures` by which a person can judge it."""
    files = {companion_path(path, name, ".png"): encoded_drawing(bgr, ".png") for name, bgr in pictures.items()}
    save_documents({path: calibration}, files)


def holds(path: Path, schema: type[Schema]) -> bool:
    """Whether the file is a usable document of that kind."""
    try:
        read_document(path, schema)
    except FileError:
        return False
    return True


def _backup_path(path: Path, document: Schema) -> Path:
    previous = companion_path(path, "previous")
    # A camera file is usable with or without the report of a calibration.
    usable = holds(path, CameraFile if isinstance(document, CameraFile) else type(document))
    return previous if usable or not os.path.exists(expand_home(previous)) else companion_path(path, "unusable")


def _next_dated_copy(backup: Path) -> tuple[Path, list[Path]]:
    """The name under which `backup` is kept from now on, and the dated copies that are then too many."""
    pattern = re.compile(rf"{re.escape(backup.stem)}\.(\d+)\.(\d{{8}})-\d{{6}}{re.escape(backup.suffix)}")
    with errors_about(backup):
        matches = [(pattern.fullmatch(path.name), path) for path in expand_home(backup).parent.iterdir()]
        replaced_at = time.strftime("%Y%m%d-%H%M%S", time.localtime(expand_home(backup).stat().st_mtime))
    copies = sorted(_DatedCopy(int(match[1]), match[2], path) for match, path in matches if match)
    number = copies[-1].number + 1 if copies else 1
    earlier = copies[: 1 - _NEWEST_COPIES]
    last_of_each_day = sorted({copy.day: copy for copy in earlier}.values())[-_EARLIER_DAYS:]
    return companion_path(backup, f"{number}.{replaced_at}"), [
        copy.path for copy in earlier if copy not in last_of_each_day
    ]
