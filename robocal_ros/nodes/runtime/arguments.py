"""A node's command line. ROS refuses a list such as [6, 2.5, 0], which mixes whole and decimal numbers."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from tempfile import NamedTemporaryFile

import yaml

_WHOLE = "tag:yaml.org,2002:int"
_DECIMAL = "tag:yaml.org,2002:float"


@contextmanager
def with_decimal_lists(arguments: list[str]) -> Iterator[list[str]]:
    """The same arguments, with such lists all in decimals. A parameter file with one is replaced by a copy."""
    mended = list(arguments)
    with ExitStack() as copies:
        for index, (flag, given) in enumerate(pairwise(arguments), 1):
            with suppress(OSError, yaml.YAMLError):  # ROS names what is wrong with these
                if flag in ("-p", "--param"):
                    name, _, value = given.partition(":=")
                    if text := _in_decimals(value):
                        mended[index] = f"{name}:={text}"
                elif flag == "--params-file" and (text := _in_decimals(Path(given).read_bytes())):
                    copy = copies.enter_context(NamedTemporaryFile(buffering=0, suffix=f"_{Path(given).name}"))
                    copy.write(text.encode())
                    mended[index] = copy.name
        yield mended


def _in_decimals(text: str | bytes) -> str:
    """The YAML with its mixed lists in decimals, or an empty text if it has none. Other values stay as typed."""
    tree, changed = yaml.compose(text, yaml.CSafeLoader), False
    for items in _lists(tree):
        with suppress(TypeError, ValueError):
            numbers = [float(item.value) for item in items]
            if len({item.tag == _WHOLE for item in items}) > 1:
                for item, number in zip(items, numbers, strict=True):
                    item.tag, item.value, changed = _DECIMAL, f"{number:.17e}", True
    return yaml.serialize(tree) if tree and changed else ""


def _lists(node: yaml.Node | None) -> Iterator[list[yaml.Node]]:
    if isinstance(node, yaml.SequenceNode):
        yield node.value
    elif isinstance(node, yaml.MappingNode):
        for _, value in node.value:
            yield from _lists(value)
