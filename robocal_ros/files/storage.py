"""Reading and writing whole files, with errors that name the file and without half-written results."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from robocal_ros.errors import FileError, RefusedError, RobocalError

BUILT_IN = Path(__file__).parents[1] / "data"
_LARGEST_CALIBRATION = 8 * 2**20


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
    except RefusedError as error:
        raise RefusedError(f"{source}: {error}") from None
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
    write_together({path: content})


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Replace no file until all are safely on the disk, so that a full disk cannot part a stereo pair."""
    partials: dict[Path, Path] = {}
    try:
        for given, content in contents.items():
            with naming(f"cannot write {given}"):
                path = at_home(given).resolve()
                path.parent.mkdir(parents=True, exist_ok=True)
                partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
                with partial.open("wb") as stream:
                    partials[given] = partial
                    stream.write(content)
                    stream.flush()
                    os.fsync(stream.fileno())
        for given, partial in partials.items():
            with naming(f"cannot write {given}"):
                partial.replace(at_home(given).resolve())
    finally:
        for partial in partials.values():
            partial.unlink(missing_ok=True)


def beside(path: Path, kind: str, suffix: str = "") -> Path:
    """The name of a companion of a file, such as left.report.png for left.yaml."""
    return path.parent / f"{path.stem}.{kind}{suffix or path.suffix}"


def previous_copy(path: Path) -> dict[Path, bytes]:
    """For `write_together`: the calibration that is about to be replaced, if any, as NAME.previous.SUFFIX."""
    if os.path.isdir(at_home(path)):
        raise FileError(f"cannot write {path}: it is a folder; give the name of a file")
    return {beside(path, "previous"): read_bytes(path, _LARGEST_CALIBRATION)} if os.path.exists(at_home(path)) else {}


def built_in_or_path(kind: str, name: str) -> Path:
    """The packaged file of that name among the `kind` (fields, patterns), or else the user's own file."""
    packaged = {path.stem: path for path in sorted((BUILT_IN / kind).glob("*.yaml"))}
    if name not in packaged and not at_home(name).exists():
        raise FileError(f"{name!r} is neither a file nor one of the built-in {kind}: {', '.join(packaged)}")
    return packaged.get(name, Path(name))
