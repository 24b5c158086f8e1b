"""YAML files, checked against a schema."""

import re
from pathlib import Path
from typing import Any

import yaml

from robocal_ros.errors import FileError
from robocal_ros.files.storage import built_in_or_path, naming, read_bytes, write_bytes
from robocal_ros.geometry.field import Field
from robocal_ros.schema import AnySchema, Schema, validate

MAX_BYTES = 8 * 2**20


class _Loader(yaml.CSafeLoader):
    """PyYAML keeps the last of two equal keys in silence; either may be the one that was meant."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key '{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_document(path: Path, schema: type[AnySchema]) -> AnySchema:
    values = read_mapping(path)
    with naming(path):
        return validate(schema, values)


def read_mapping(path: Path) -> dict[str, Any]:
    content = read_bytes(path, MAX_BYTES)
    with naming(path):
        try:
            values = yaml.load(content, _Loader)
        except yaml.YAMLError as error:
            reason = re.sub(r'\s+(in "<byte string>",\s+)?', " ", str(error))
            mark = getattr(error, "problem_mark", None)
            shown = content.decode(errors="replace").splitlines()[mark.line :][:1] if mark else []
            raise FileError(f"not valid YAML: {reason}" + "".join(f": {line!a:.80}" for line in shown)) from None
        if not isinstance(values, dict):
            raise FileError("expected YAML with lines of 'key: value'; is it the right file?")
        return values


def write_document(path: Path, document: Schema) -> None:
    write_bytes(path, document_bytes(document))


def document_bytes(document: Schema) -> bytes:
    values = document.model_dump(mode="json", exclude_none=True)
    return yaml.dump(values, Dumper=yaml.CSafeDumper, sort_keys=False, default_flow_style=None).encode()


def read_field(name: str) -> Field:
    """A built-in field by its name, or a field file."""
    return read_document(built_in_or_path("fields", name), Field)
