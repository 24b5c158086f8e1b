"""Typed definitions of settings and files, and the messages for values that do not fit them."""

from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError

from robocal_ros.errors import SettingError

# The share of letters that a misspelt name has in common with the right one. `camera_model`, which some calibrators
# write, has 0.78 in common with `camera_name`.
_ALIKE = 0.85


class Schema(BaseModel):
    """Values that cannot be changed, and of which an unknown name is an error.

    A component's settings are one Schema, from which its ROS parameters and its command options are made.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


AnySchema = TypeVar("AnySchema", bound=Schema)


def intended_name(unknown: str, names: Iterable[str]) -> str | None:
    """The one of `names` of which `unknown` seems to be a misspelling."""
    for name in sorted(names):
        typed, meant = unknown.lower(), name.lower()
        if sorted(typed) == sorted(meant) or SequenceMatcher(None, typed, meant).ratio() >= _ALIKE:
            return name
    return None


def is_list(annotation: Any) -> bool:
    return get_origin(annotation) is tuple or any(map(is_list, get_args(annotation)))


def from_text(schema: type[Schema], values: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as they come from a command line, where a list may be one text: 6,2.5,0 or [6, 2.5, 0]."""
    lists = {name for name, field in schema.model_fields.items() if is_list(field.annotation)}
    return {
        name: _items(value) if name in lists and isinstance(value, str) else value for name, value in values.items()
    }


def _items(text: str) -> list[str]:
    inner = text.strip().removeprefix("[").removesuffix("]")
    return [item.strip() for item in inner.split("," if "," in inner else None)]


def validate(schema: type[AnySchema], values: Mapping[str, Any]) -> AnySchema:
    """Build `schema` from `values`, or raise a SettingError that names each key at fault."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        # A misspelt key comes first, as it explains the one that is missing.
        faults = sorted(error.errors(include_url=False), key=lambda fault: fault["type"] != "extra_forbidden")
        if any(fault["loc"] == ("format_version",) and fault["type"] == "literal_error" for fault in faults):
            found = values["format_version"]
            remedy = "update robocal_ros" if isinstance(found, int) else "write it as a plain number"
            raise SettingError(f"'format_version' is {found!r:.9}, but only 1 is known; {remedy}") from None
        raise SettingError("; ".join(map(_describe, faults[:5]))) from None


def _describe(fault: Mapping[str, Any]) -> str:
    key = repr(".".join(str(part)[:60] for part in fault["loc"]))
    if fault["type"] == "extra_forbidden":
        return f"{key} is not a known key (check its spelling)"
    if fault["type"] == "missing":
        return f"{key} is missing"
    reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{key} is {fault['input']!r:.60}, but {reason}" if fault["loc"] else reason
