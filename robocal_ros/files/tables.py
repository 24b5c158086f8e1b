"""CSV tables with a header, as programs and spreadsheets write them. Whole columns are converted at once."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import NoReturn

import numpy as np

from robocal_ros.arrays import Bools, Floats, Ints
from robocal_ros.errors import FileError
from robocal_ros.files.storage import errors_about, read_bytes

SUFFIXES = {".csv", ".tsv", ".txt"}
MAX_BYTES = 256 * 2**20  # A table is read into memory as a whole.
MAX_ROWS = 2_000_000  # So many rows take some seconds to read.
_MAX_TITLE_LINES = 100  # The header is looked for in so many lines.
_LARGEST = 9e9  # It admits seconds since 1970, which then still fit into 64 bits as nanoseconds.
_BATCH = 500  # Rows that are handled at a time. So few stay in the processor's cache.

_GAP = re.compile(r"^[^\S\n]*(?:#?n/?a)?[^\S\n]*$", re.IGNORECASE | re.MULTILINE)
# A sure thousands separator: one that stands before a decimal mark, or a spreadsheet's unbreakable space.
_THOUSANDS = re.compile(r"(?<=\d)(?:,(?=\d{3}\.\d)|\.(?=\d{3},\d)|[\xa0\u202f](?=\d{3}\b))")
# A sure decimal mark. The one in 1,204 is not sure, but that in 12,204 is, as no image is so wide.
_DECIMAL = re.compile(r"[.,](?:(?<![1-9].)|(?<=\d\d.)|(?!\d{3}\s*$))", re.MULTILINE)
_HUNDREDS = re.compile(r"^-?\d{3} *$", re.MULTILINE)
_UNIT = re.compile(r"[(\[]?(-|px|pix|pixels?|m|met(re|er)s?|s|sec|seconds?)[)\]]?", re.IGNORECASE)
# A column's name, and its unit in brackets. NumPy writes a # before the first.
_HEADING = re.compile(r"[#\s]*(.*?)([(\[].*)?", re.DOTALL)


@dataclass(frozen=True)
class Columns:
    path: Path
    cells: dict[str, str]
    """The text of each column that is there, with one cell on each line."""
    lines: Ints
    """Each row's line in the file."""

    def words(self, name: str) -> list[str]:
        return [cell.strip() for cell in self.cells[name].lower().split("\n")[: len(self.lines)]]

    def numbers(self, names: Sequence[str], gaps: bool = False) -> Floats:
        """(rows, names). With `gaps`, a cell may be empty, `nan` or `n/a`, and gives NaN."""
        return np.column_stack([self._numbers(name, gaps) for name in names])

    def whole_numbers(self, name: str) -> Ints:
        values = self._numbers(name, gaps=False)
        self.check(name, values % 1 == 0, "a whole number")
        return values.astype(np.int64)

    def check(self, name: str, good: Bools, wanted: str) -> None:
        if not good.all():
            self._refuse(name, int(good.argmin()), f"but it should be {wanted}")

    def _numbers(self, name: str, gaps: bool) -> Floats:
        text = self._with_points(name).replace("\N{MINUS SIGN}", "-")
        if gaps and any(sign in f"\n{text}\n" for sign in ("\n\n", "a", "A")):
            text = _GAP.sub("nan", text)
        cells = iter(text.split("\n"))
        try:
            values = np.fromiter(map(float, cells), float, len(self.lines))
        except ValueError:
            self._refuse(name, len(self.lines) - len(list(cells)) - 1, "but it should be a number")
        if gaps:
            values[np.isinf(values)] = np.nan
        self.check(name, (np.abs(values) < _LARGEST) | (gaps & np.isnan(values)), f"a number below {_LARGEST:.0e}")
        return values

    def _with_points(self, name: str) -> str:
        """Decimal commas become points, unless the column shows that one of the two may separate thousands."""
        text = self.cells[name]
        if ("," in text and "." in text) or not text.isascii():
            text = _THOUSANDS.sub("", text)
        if "," in text and "." in text:
            place = text.index(min(",", ".", key=text.count))
        elif not _DECIMAL.search(text) and _HUNDREDS.search(text):
            place = max(text.find(","), text.find("."))  # as in 1,204 beside 998
        else:
            place = -1
        if place >= 0:
            remedy = "which may have a thousands separator; save the table without them, and with one decimal mark"
            self._refuse(name, text.count("\n", 0, place), remedy)
        return text.replace(",", ".")

    def _refuse(self, name: str, row: int, reason: str) -> NoReturn:
        cell = self.cells[name].split("\n")[row].strip()
        shown = f"{cell!r:.40}" if cell else "missing"
        raise FileError(f"{self.path}: line {self.lines[row]}: '{name}' is {shown}, {reason}") from None


def read_columns(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Columns:
    """The columns of these names, in any order or case. Other columns, a title, units and empty rows are ignored."""
    content = read_bytes(path, MAX_BYTES)
    with errors_about(path):
        if max(content.count(b"\n"), content.count(b"\r")) > MAX_ROWS + _MAX_TITLE_LINES:
            raise FileError(f"it has more than the limit of {MAX_ROWS} rows; split it, or thin it out")
        lines = re.sub("\r\n?", "\n", content.decode("utf-8-sig", errors="replace")).split("\n")
        start, delimiter, headings = _find_header(lines, required, optional)
        places = {name: place for place, (name, _) in enumerate(headings) if name in (*required, *optional)}
        _check_units(start + 1, places, [unit for _, unit in headings])
        parts: dict[str, list[str]] = {name: [] for name in places}
        numbers: list[int] = []
        for batch, rows in _batches(lines, start + 1, delimiter):
            if not numbers and _is_units(rows[0]):
                _check_units(batch.pop(0), places, rows.pop(0))
            if rows:
                columns = _transposed(batch, rows, len(headings), {name: places[name] for name in required})
                for name, place in places.items():
                    parts[name].append("\n".join(columns[place]))
                numbers += batch
    return Columns(path, {name: "\n".join(part) for name, part in parts.items()}, np.array(numbers, np.int64))


def table_text(header: str, row_format: str, values: Floats) -> Iterator[str]:
    """The CSV text of (rows, columns) `values`, in pieces. This is three times as fast as `numpy.savetxt`."""
    yield header + "\n"
    for start in range(0, len(values), _BATCH):
        rows = values[start : start + _BATCH]
        yield f"{row_format}\n" * len(rows) % tuple(rows.ravel().tolist())


def _find_header(
    lines: Sequence[str], required: Sequence[str], optional: Sequence[str]
) -> tuple[int, str, list[tuple[str, str]]]:
    """The header's index among the lines, the delimiter, and each column's name and unit."""
    for index, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for delimiter in ",;\t":
            text = line[: csv.field_size_limit()].lower().replace("\0", " ")
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
            headings = [(m[1].strip(), m[2] or "") for cell in cells if (m := _HEADING.fullmatch(cell.strip()))]
            names = [name for name, _ in headings]
            if all(names.count(name) == 1 for name in required) and all(names.count(name) <= 1 for name in optional):
                return index, delimiter, headings
    raise FileError(f"expected a UTF-8 CSV file whose header names each of these columns once: {', '.join(required)}")


def _batches(lines: Sequence[str], start: int, delimiter: str) -> Iterator[tuple[list[int], list[list[str]]]]:
    """Line numbers and cells of the rows that are not empty."""
    reader = csv.reader(islice(lines, start, None), delimiter=delimiter, skipinitialspace=True, strict=True)
    while reader.line_num < len(lines) - start:
        numbers, rows = [], []
        try:
            for row in islice(reader, _BATCH):
                if row and (row[0].strip() or "".join(row).strip()):
                    numbers.append(start + reader.line_num)
                    rows.append(row)
        except csv.Error as error:
            where = f"line {start + reader.line_num}"
            raise FileError(f"{where}: not a CSV file ({error}); look for a quote that is not closed") from None
        if rows:
            yield numbers, rows


def _transposed(numbers: list[int], rows: list[list[str]], width: int, needed: dict[str, int]) -> list[tuple[str, ...]]:
    if set(map(len, rows)) != {width}:
        last = max(needed, key=needed.__getitem__)
        for number, row in zip(numbers, rows, strict=True):
            if len(row) <= needed[last]:
                raise FileError(f"line {number}: '{last}' is missing, as the row is shorter than the header")
            if "".join(row[width:]).strip():
                raise FileError(
                    f"line {number}: more values than the header has columns; with decimal commas, separate by ';'"
                )
        rows[0] += [""] * (width - len(rows[0]))
    return list(zip_longest(*rows, fillvalue=""))


def _is_units(row: list[str]) -> bool:
    return not re.search(r"\d", "".join(row)) and any(_UNIT.fullmatch(cell.strip()) for cell in row)


def _check_units(line: int, places: dict[str, int], units: list[str]) -> None:
    for name, place in places.items():
        if (unit := "".join(units[place : place + 1]).strip()) and not _UNIT.fullmatch(unit):
            raise FileError(f"line {line}: '{name}' is in {unit!r:.20}; convert it to pixels, metres or seconds")
