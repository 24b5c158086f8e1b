"""Reading and writing whole files, with errors that name the file and without half-written results."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from robocal_ros.errors import FileError, RobocalError

BUILT_IN = Path(__file__).parents[1] / "data"


def at_home(path: Path | str) -> Path:
    """With a leading ~ resolved. Unlike Path.expanduser, it leaves a mistyped one for the open to report."""
    return Path(os.path.expanduser(path))


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file in front of whatever goes wrong with it."""
    try:
        yield
    except OSError as error:
        raise FileError(f"{source}: {error.strerror or error}") from None
    except RobocalError as error:
        raise FileError(f"{source}: {error}") from None


def read_bytes(path: Path, limit: int) -> bytes:
    """A whole file of at most `limit` bytes."""
    with naming(path):
        path = at_home(path)
        if path.stat().st_size > limit:
            raise FileError(f"larger than the limit of {limit / 2**20:g} MiB; is it the right file?")
        return path.read_bytes()


def write_bytes(path: Path, content: bytes) -> None:
    """Replace a file in one step: a crash or a full disk leaves the old one as it was."""
    with naming(f"cannot write {path}"):
        path = at_home(path).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
        try:
            with partial.open("wb") as stream:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def built_in_or_path(kind: str, name: str) -> Path:
    """The packaged file of that name among the `kind` (fields, patterns), or else the user's own file."""
    packaged = {path.stem: path for path in sorted((BUILT_IN / kind).glob("*.yaml"))}
    if name not in packaged and not at_home(name).exists():
        raise FileError(f"{name!r} is neither a file nor one of the built-in {kind}: {', '.join(packaged)}")
    return packaged.get(name, Path(name))
