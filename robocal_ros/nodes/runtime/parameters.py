"""Conversions between a setting and a ROS parameter."""

from array import array
from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter
from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor

from robocal_ros.schema import Schema, from_text

_LARGEST = 2**63 - 1  # The largest integer that a ROS parameter can hold. It stands for "no limit".


def describe(field: FieldInfo) -> ParameterDescriptor:
    """The type is left open so that users may write `18` for `18.0`. The schema checks each value."""
    schema = TypeAdapter(field.rebuild_annotation()).json_schema()
    schema |= schema.get("anyOf", [{}])[0]
    descriptor = ParameterDescriptor(
        description=field.description or "", additional_constraints=_in_words(schema), dynamic_typing=True
    )
    least, most = schema.get("minimum", schema.get("exclusiveMinimum", -_LARGEST)), schema.get("maximum", _LARGEST)
    if schema["type"] == "integer":
        descriptor.integer_range = [IntegerRange(from_value=least, to_value=most, step=1)]
    elif schema["type"] == "number":
        descriptor.floating_point_range = [FloatingPointRange(from_value=float(least), to_value=float(most))]
    return descriptor


def _in_words(schema: dict[str, Any]) -> str:
    match schema:
        case {"enum": choices}:
            return "one of " + ", ".join(map(repr, choices))
        case {"minimum": least, "maximum": most}:
            return f"{round(least, 3):.10g} to {round(most, 3):.10g}"
        case {"exclusiveMinimum": least, "maximum": most}:
            return f"above {least:g}, up to {most:g}"
        case {"minimum": least}:
            return f"{least:g} or more"
        case {"type": "boolean"}:
            return "true or false"
        case {"type": "array"}:
            return "a list of " + ("names" if schema.get("items", {}).get("type") == "string" else "numbers")
        case {"pattern": _}:
            return "a name of letters, digits and _"
    return "text"


def to_ros(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def from_ros(schema: type[Schema], values: Mapping[str, Any]) -> dict[str, Any]:
    """The values that are settings of `schema`. The null that `ros2 param dump` writes stands for the default."""
    settings = {}
    for name, value in values.items():
        if field := schema.model_fields.get(name):
            value = list(value) if isinstance(value, array) else value
            unset = value in (None, "null") or (field.default is None and value in ("", []))
            settings[name] = field.default if unset else value
    return from_text(schema, settings)
