"""The files that a name stands for: a file, a folder, or a pattern such as left*.png."""

from glob import escape, glob
from pathlib import Path

from natsort import natsorted, ns

from robocal_ros.errors import FileError


def list_files(source: Path) -> list[Path]:
    """In natural order, which puts left2 before left10."""
    return natsorted(_unordered(source), alg=ns.PATH | ns.IGNORECASE)


def _unordered(source: Path) -> list[Path]:
    if source.is_dir():
        # File managers leave hidden companions such as ._frame1.png, which are not pictures.
        return [path for path in source.iterdir() if not path.name.startswith(".")]
    if source.exists():
        return [source]
    folder = next(parent for parent in source.parents if parent.exists())  # whose own name may have brackets
    if not (names := glob(str(Path(escape(str(folder))) / source.relative_to(folder)))):
        raise FileError("no such file or folder")
    return list(map(Path, names))
