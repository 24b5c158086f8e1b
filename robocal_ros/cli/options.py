"""Command options made from the same settings as the nodes' parameters."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from robocal_ros.errors import SettingError
from robocal_ros.schema import Schema, from_text, is_list, validate

Command = Callable[..., None]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object per line.")]


def with_settings(command: Command) -> Command:
    """Replace each parameter of `command` whose type is a Schema by one option per field of that schema.

    Tuples are typed as `--pose=1,2,3`. A field `camera_file` becomes `--camera`.
    """
    signature = inspect.signature(command)
    schemas = {
        name: parameter.annotation
        for name, parameter in signature.parameters.items()
        if inspect.isclass(parameter.annotation) and issubclass(parameter.annotation, Schema)
    }
    fields = {name: field for schema in schemas.values() for name, field in schema.model_fields.items()}

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        given = {name: text for name in fields if (text := arguments.pop(name)) is not None}
        for name, schema in schemas.items():
            own = {key: text for key, text in given.items() if key in schema.model_fields}
            try:
                arguments[name] = validate(schema, from_text(schema, own))
            except SettingError as error:
                raise typer.BadParameter(str(error)) from None
        command(**arguments)

    parameters = [parameter for name, parameter in signature.parameters.items() if name not in schemas]
    for name, field in fields.items():
        option = typer.Option(
            "--" + name.removesuffix("_file").replace("_", "-"),
            help=str(field.description) + ("" if field.default in ("", None) else f" Default: {field.default}."),
            metavar=_metavar(name, field.annotation),
            show_default=False,
        )
        annotation = Annotated[str | None, option]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def _metavar(name: str, annotation: Any) -> str:
    if get_origin(annotation) is Literal:
        return "|".join(filter(None, get_args(annotation)))
    if is_list(annotation):
        return "A,B,..."
    return "FILE" if name.endswith("_file") else {str: "NAME", bool: "true|false"}.get(annotation, "NUMBER")
