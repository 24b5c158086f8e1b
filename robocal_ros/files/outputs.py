"""Checks that writing an output destroys nothing. Commands and services make them before they start to work."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from robocal_ros.errors import FileError
from robocal_ros.files.documents import MAX_BYTES, mapping_from
from robocal_ros.files.storage import companion_path, errors_about, expand_home, real_path
from robocal_ros.schema import Schema

# The pictures that may be saved beside NAME.yaml, each as NAME.PICTURE.png.
CALIBRATION_PICTURES = "overlay", "ground_view", "report"

_TOP_LEVEL_KEY = re.compile(rb"^([A-Za-z_/][^\s:]*):", re.MULTILINE)


def spare_inputs(inputs: Iterable[Path | str | None], outputs: Iterable[Path | None]) -> None:
    """Raise a FileError if an output, or a picture that is saved beside it, is one of the inputs."""
    read = {real_path(Path(path)) for path in inputs if path}
    for output in filter(None, outputs):
        for path in (output, *(companion_path(output, name, ".png") for name in CALIBRATION_PICTURES)):
            if real_path(path) in read:
                raise FileError(f"{path} is one of the inputs; write the output somewhere else")


def check_same_kind(path: Path, kind: str, is_same_kind: Callable[[bytes], object]) -> None:
    """Raise a FileError if `path` holds something else than the `kind` of file that is to be written there.

    `is_same_kind` is given the start of the file. An empty file may always be replaced.
    """
    if os.path.isdir(expand_home(path)):
        raise FileError(f"cannot write {path}: it is a folder; give the name of a file")
    if not os.path.isfile(expand_home(path)):
        return
    with errors_about(path), expand_home(path).open("rb") as stream:
        content = stream.read(MAX_BYTES)
    # A power cut can leave a file that holds only zeros.
    if content.strip(b"\0 \t\r\n") and not is_same_kind(content):
        raise FileError(
            f"cannot write {path}: that would replace a file which is not {kind}; "
            "choose another name, or remove that file first"
        )


def check_document_path(path: Path, schema: type[Schema]) -> None:
    """A document may replace a document of its own kind, also one that is damaged."""

    def is_same_kind(content: bytes) -> bool:
        keys = _top_level_keys(content) - {"format_version"}
        if not keys:
            return path.suffix.lower() in (".yaml", ".yml") or content.startswith(b"# Written by robocal")
        required = {name for name, field in schema.model_fields.items() if field.is_required()}
        own = keys & schema.model_fields.keys()
        # Other programs add many keys to camera files, and a file that is cut short lacks some.
        return len(own) > len(keys - own) or 2 * len(own & required) > len(required) > 0

    check_same_kind(path, f"a {schema.model_config.get('title')}", is_same_kind)


def _top_level_keys(content: bytes) -> set[str]:
    try:
        return set(map(str, mapping_from(content)))
    except FileError:
        keys = {key.decode(errors="replace") for key in _TOP_LEVEL_KEY.findall(content)}
        return keys if len(keys) > 1 else set()  # one word before a colon does not show the kind of a file
