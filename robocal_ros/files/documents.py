"""YAML files, checked against a schema."""

import math
import re
from pathlib import Path
from typing import Any

import pydantic
import yaml

from robocal_ros.errors import FileError
from robocal_ros.files.storage import built_in_or_path, errors_about, read_bytes, write_bytes
from robocal_ros.geometry.field import Field
from robocal_ros.schema import AnySchema, Schema, intended_name, validate

MAX_BYTES = 8 * 2**20  # The largest file of this package, a venue, is far smaller.
MAX_VALUES = 500_000  # Values in a file, with its aliases expanded. The largest venue has a sixth as many.
_MAX_DEPTH = 32  # Our files nest five deep, and libyaml overflows the stack at some thousands.

# YAML that is cut off between two keys is still YAML, and would load without its last camera, or its pose.
_FIRST_LINE = b"# Written by robocal. Keep the last line: it shows that the file is whole."
LAST_LINE = b"# end"
# OpenCV wants `%YAML:1.0` as the first line, which is not valid YAML. It is read as a comment.
_VERSION_LINE = re.compile(rb"^(\xef\xbb\xbf)?%(?=YAML[: ])", re.MULTILINE)


class OpenSchema(Schema):
    """For a format to which other programs add keys. Those are ignored, unless one looks like a misspelt key."""

    model_config = pydantic.ConfigDict(extra="ignore")

    @pydantic.model_validator(mode="before")
    @classmethod
    def _spelt_right(cls, values: Any) -> Any:
        if isinstance(values, dict):
            for key in values.keys() - cls.model_fields.keys():
                if meant := intended_name(str(key), cls.model_fields.keys() - values.keys()):
                    raise ValueError(f"{key!r} is not a known key (is it '{meant}'?)")
        return values


class _Loader(yaml.CSafeLoader):
    """Reads `012`, `1:30`, `no` and dates as text, for the schema to convert. YAML 1.1 would guess their types."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Refuse a key that is given twice. PyYAML would silently keep the second value."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key '{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_Loader.yaml_implicit_resolvers = {}
for _kind, _pattern in {
    "float": r"[-+]?[0-9]+\.[0-9]*([eE][-+][0-9]+)?|\N{MINUS SIGN}[0-9]+\.?[0-9]*([eE][-+]?[0-9]+)?",
    "int": r"[-+]?(0|[1-9][0-9]{0,17})",
    "null": r"~|null|Null|NULL|",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_kind}", re.compile(rf"(?:{_pattern})\Z"), None)
_Loader.add_constructor("tag:yaml.org,2002:float", lambda _, node: float(node.value.replace("\N{MINUS SIGN}", "-")))


def read_document(path: Path, schema: type[AnySchema]) -> AnySchema:
    """Raises a FileError that names the file and each key at fault."""
    content = read_bytes(path, MAX_BYTES)
    with errors_about(path):
        return validate(schema, mapping_from(content))


def mapping_from(content: bytes) -> dict[str, Any]:
    if _FIRST_LINE in content and not re.search(rb"[\r\n]" + LAST_LINE, content):
        raise FileError(
            "the YAML is cut short; restore it from a copy, such as the .previous file beside it "
            f"(if you shortened it yourself, add the line '{LAST_LINE.decode()}')"
        )
    content = _VERSION_LINE.sub(rb"\1#", content)
    try:
        _check_plain(content)
        values = yaml.load(content, _Loader)
    except yaml.YAMLError as error:
        reason = re.sub(r'\s+(in "<byte string>",\s+)?', " ", str(error))
        mark = getattr(error, "problem_mark", None)
        shown = content.decode(errors="replace").splitlines()[mark.line :][:1] if mark else []
        raise FileError(f"not valid YAML: {reason:.300}" + "".join(f": {line!a:.80}" for line in shown)) from None
    if not isinstance(values, dict):
        raise FileError("expected YAML with lines of 'key: value'; is it the right file?")
    return values


def _check_plain(content: bytes) -> None:
    """Refuse tags, and too many values or levels, before any value is built."""
    count, opened = 0.0, []
    sizes: dict[str | None, float] = {}
    for event in yaml.parse(content, _Loader):
        if getattr(event, "tag", None):
            mark: Any = event.start_mark
            raise yaml.MarkedYAMLError(problem="tags are not read; remove this one", problem_mark=mark)
        if isinstance(event, yaml.AliasEvent):
            count += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = math.inf  # to an alias from within itself
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            count += 1
            sizes[anchor] = count - before
        else:
            count += 1
        if count > MAX_VALUES or len(opened) > _MAX_DEPTH:
            raise FileError(f"over the limit of {MAX_VALUES} values or {_MAX_DEPTH} levels; is it the right file?")


def write_document(path: Path, document: Schema) -> None:
    write_bytes(path, document_bytes(document))


def document_bytes(document: Schema) -> bytes:
    values = document.model_dump(mode="json", exclude_none=True)
    text = yaml.dump(values, Dumper=yaml.CSafeDumper, sort_keys=False, default_flow_style=None)
    return b"%s\n%s%s\n" % (_FIRST_LINE, text.encode(), LAST_LINE)


def read_field(name: str) -> Field:
    """A built-in field by its name, or a field file."""
    return read_document(built_in_or_path("fields", name), Field)
