"""CSV tables with a header, as programs and spreadsheets write them."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from robocal_ros.errors import FileError
from robocal_ros.files.storage import naming, read_bytes
from robocal_ros.schema import AnySchema, validate

MAX_BYTES = 64 * 2**20
_MAX_TITLE_LINES = 20


def read_rows(path: Path, schema: type[AnySchema]) -> list[AnySchema]:
    """One `schema` per row. Its fields name the columns, in any order or case; other columns are ignored.

    A field with a default needs no column, and its cells may be empty.
    """
    text = read_bytes(path, MAX_BYTES).decode("utf-8-sig", errors="replace")
    columns = {name: field.is_required() for name, field in schema.model_fields.items()}
    with naming(path), _csv_errors():
        lines = io.StringIO(text, newline=None).readlines()
        start, delimiter, header = _find_header(lines, columns)
        reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
        rows = []
        for cells in reader:
            if not any(cell.strip() for cell in cells):
                continue
            with naming(f"line {start + 1 + reader.line_num}"):
                if any(cell.strip() for cell in cells[len(header) :]):
                    raise FileError("more values than the header has columns; with decimal commas, separate by ';'")
                named = ((name, cell.strip()) for name, cell in zip(header, cells, strict=False) if name in columns)
                values = {name: cell for name, cell in named if cell or columns[name]}
                if delimiter != ",":
                    values = {name: cell.replace(",", ".") for name, cell in values.items()}
                rows.append(validate(schema, values))
        return rows


@contextmanager
def _csv_errors() -> Iterator[None]:
    try:
        yield
    except csv.Error as error:
        raise FileError(f"not a CSV file ({error}); look for a quote that is not closed") from None


def _find_header(lines: Sequence[str], columns: Mapping[str, bool]) -> tuple[int, str, list[str]]:
    """`columns` says of each whether it is required."""
    for index, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for delimiter in ",;\t":
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
            header = [cell.strip().lower() for cell in cells]
            if all(required <= header.count(column) <= 1 for column, required in columns.items()):
                return index, delimiter, header
    names = ", ".join(filter(columns.get, columns))
    raise FileError(f"expected a UTF-8 CSV file whose header names each of these columns once: {names}")
