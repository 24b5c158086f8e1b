"""Between a setting and a ROS parameter."""

from array import array
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from rcl_interfaces.msg import ParameterDescriptor


def describe(field: FieldInfo) -> ParameterDescriptor:
    """Typing is dynamic so that `18` serves for `18.0`; the setting's own definition checks each value."""
    limits = [
        f"{words} {getattr(limit, key):g}"
        for limit in field.metadata
        for key, words in (("ge", "at least"), ("gt", "above"), ("le", "at most"), ("lt", "below"))
        if hasattr(limit, key)
    ]
    if get_origin(field.annotation) is Literal:
        limits.append("one of " + ", ".join(map(repr, get_args(field.annotation))))
    return ParameterDescriptor(
        description=field.description or "", additional_constraints=", ".join(limits), dynamic_typing=True
    )


def to_ros(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def from_ros(value: Any) -> Any:
    return list(value) if isinstance(value, array) else value
