"""Adding a body to a body file. People edit these files by hand, so all else in them stays as it was typed."""

import io
import os
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from robocal_ros.errors import FileError
from robocal_ros.files.documents import LAST_LINE, MAX_BYTES, document_bytes, mapping_from
from robocal_ros.files.saving import save_documents
from robocal_ros.files.storage import errors_about, read_bytes
from robocal_ros.schema import validate
from robocal_ros.stereo.bodies import Body, BodyFile


class BodyStore:
    """A body file, and the bodies that it held when it was last usable."""

    def __init__(self, path: Path) -> None:
        """The file need not exist yet."""
        self.path = path
        self.bodies = BodyFile()
        self._text = b""
        if os.path.lexists(path):
            self.read()

    def read(self) -> None:
        """Raises a FileError, and changes nothing, if the file is not usable."""
        text = read_bytes(self.path, MAX_BYTES)
        with errors_about(self.path):
            self.bodies = validate(BodyFile, mapping_from(text))
        self._text = text

    def read_edits(self) -> None:
        """Like `read`, but a file that is gone or cut short is no error: it holds nothing that is not known here."""
        try:
            self.read()
        except FileError:
            if os.path.lexists(self.path) and not self._text.startswith(read_bytes(self.path, MAX_BYTES).rstrip(b"\0")):
                raise

    def save(self, name: str, body: Body) -> None:
        """Add a body to what the file holds now, or replace the body of that name."""
        self.read_edits()
        bodies = validate(BodyFile, {"bodies": self.bodies.bodies | {name: body}})
        with errors_about(self.path):
            text = _with_body(self._text, name, body) if self.bodies.bodies else document_bytes(bodies)
        save_documents({self.path: bodies}, {self.path: text})
        self.bodies, self._text = bodies, text


def _with_body(text: bytes, name: str, body: Body) -> bytes:
    """Unlike PyYAML, ruamel.yaml keeps the comments."""
    yaml = YAML()
    yaml.default_flow_style = None
    yaml.preserve_quotes = True
    try:
        document = yaml.load(text)
    except YAMLError as error:
        raise FileError(f"a body cannot be added to this YAML: {' '.join(str(error).split()):.300}") from None
    document["bodies"][name] = body.model_dump(mode="json", exclude_none=True)
    result = io.BytesIO()
    yaml.dump(document, result)
    lines = [line for line in result.getvalue().splitlines(keepends=True) if line.rstrip() != LAST_LINE]
    return b"".join([*lines, LAST_LINE, b"\n"])
