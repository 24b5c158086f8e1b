"""Noticing that a file has changed on the disk."""

from pathlib import Path
from typing import NamedTuple


class FileVersion(NamedTuple):
    """It differs after every change of a file's content. A copy may end within one tick of the file's time."""

    inode: int
    size: int
    modified: int
    """Nanoseconds since 1970."""


def version_of(path: Path) -> FileVersion | None:
    """None if the file is not there."""
    try:
        facts = path.stat()
    except OSError:
        return None
    return FileVersion(facts.st_ino, facts.st_size, facts.st_mtime_ns)
