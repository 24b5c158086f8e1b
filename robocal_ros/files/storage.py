"""Reading and writing whole files, with errors that name the file and without half-written results."""

import errno
import glob
import os
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from robocal_ros.errors import FileError, RefusedError, RobocalError

BUILT_IN = Path(__file__).parents[1] / "data"
_ABANDONED = 60.0  # Seconds. No save takes so long, so an older partial file was left by a process that was killed.
_REMEDIES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), "; free some space, or save somewhere else"),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), "; check the permissions, or choose another place"),
}


def expand_home(path: Path | str) -> Path:
    """Resolve a leading ~. Unlike Path.expanduser, it does not raise for a mistyped user name."""
    return Path(os.path.expanduser(path))


class FileVersion(NamedTuple):
    """It differs after every change of a file. The time alone does not, as a copy may end within one tick of it."""

    inode: int
    size: int
    modified: int


def version_of(path: Path) -> FileVersion | None:
    """None if the file is not there."""
    try:
        facts = path.stat()
    except OSError:
        return None
    return FileVersion(facts.st_ino, facts.st_size, facts.st_mtime_ns)


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(expand_home(path)))


@contextmanager
def errors_about(source: object) -> Iterator[None]:
    """Put the name of a file or topic in front of the message of each error that is raised inside."""
    try:
        yield
    except OSError as error:
        raise FileError(f"{source}: {error.strerror or error}{_REMEDIES.get(error.errno or 0, '')}") from None
    except RefusedError as error:
        raise RefusedError(f"{source}: {error}") from None
    except RobocalError as error:
        raise FileError(f"{source}: {error}") from None


def read_bytes(path: Path, limit: int) -> bytes:
    """A whole file of at most `limit` bytes."""
    with errors_about(path), expand_home(path).open("rb") as stream:
        # A pipe or a device states no size.
        if os.fstat(stream.fileno()).st_size > limit or len(content := stream.read(limit + 1)) > limit:
            raise FileError(f"larger than the limit of {limit / 2**20:g} MiB; is it the right file?")
        return content


def write_bytes(path: Path, content: bytes) -> None:
    """Replace a file in one step: a crash or a full disk leaves the old one as it was."""
    write_together({path: content})


def write_together(contents: Mapping[Path, bytes], matching: Sequence[Path] = ()) -> None:
    """Write files in the order given. None is replaced until all are safely on the disk, which may be full.

    `matching` files, such as a stereo pair, are wrong if some are old and some are new. Renaming them takes several
    steps, so the other old ones are removed before the first is replaced. A crash may then leave one missing, which
    every program notices.
    """
    targets = {given: real_path(given) for given in contents}
    partials = {given: path.parent / f".{path.name}.{uuid.uuid4().hex}.partial" for given, path in targets.items()}
    for given, path in reversed(targets.items()):  # the last is the one that the user named
        with errors_about(f"cannot write {given}"):
            # A rename alone would also replace a device or a protected file.
            if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
                raise FileError("it or its disk is write-protected, or it is not a file; choose another place")
    try:
        for given, content in contents.items():
            with errors_about(f"cannot write {given}"):
                _prepare(targets[given], partials[given], content)
        for given, partial in partials.items():
            with errors_about(f"cannot write {given}"):
                if given in matching[:1]:
                    for other in matching[1:]:
                        targets[other].unlink(missing_ok=True)
                partial.replace(targets[given])
    finally:
        for partial in partials.values():
            with suppress(OSError):
                partial.unlink()


def _prepare(path: Path, partial: Path, content: bytes) -> None:
    """Put on the disk what is to replace `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for other in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        with suppress(OSError):
            if time.time() - other.stat().st_mtime > _ABANDONED:
                other.unlink()
    with partial.open("wb") as stream:
        if path.exists():
            with suppress(OSError):  # a memory stick keeps no modes
                shutil.copymode(path, partial)
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


def companion_path(path: Path, kind: str, suffix: str = "") -> Path:
    """The name of a companion of a file, such as left.report.png for left.yaml."""
    return path.parent / f"{path.stem}.{kind}{suffix or path.suffix}"


def built_in_or_path(kind: str, name: str) -> Path:
    """The packaged file of that name among the `kind` (fields, patterns), or else the user's own file."""
    packaged = {path.stem: path for path in sorted((BUILT_IN / kind).glob("*.yaml"))}
    if name not in packaged and not os.path.exists(expand_home(name)):
        raise FileError(f"{name!r} is neither a file nor one of the built-in {kind}: {', '.join(packaged)}")
    return packaged.get(name, Path(name))
