"""Planar calibration targets: their text, their points, and their symmetries."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats, Ints
from robocal_ros.errors import SettingError

Kind = Literal["chessboard", "circles", "acircles", "charuco"]

FORMS: dict[Kind, str] = {
    "chessboard": "chessboard:CxR:SQUARE",
    "circles": "circles:CxR:PITCH",
    "acircles": "acircles:CxR:PITCH[:ROW_PITCH]",
    "charuco": "charuco:CxR:SQUARE:MARKER:DICTIONARY[:legacy]",
}
# OpenCV's marker dictionaries, and how many markers each holds.
DICTIONARIES: dict[str, int] = {
    **{f"{bits}X{bits}_{count}": count for bits in (4, 5, 6, 7) for count in (50, 100, 250, 1000)},
    "ARUCO_ORIGINAL": 1024,
    "APRILTAG_16H5": 30,
    "APRILTAG_25H9": 35,
    "APRILTAG_36H10": 2320,
    "APRILTAG_36H11": 587,
}
MIN_COUNT = 3  # Columns or rows. Fewer occur by chance in any room. Only staggered rows may hold 2.
MAX_COUNT = 64  # Columns or rows. More would be too small to see.
_LENGTHS = 1e-6, 1e3  # Metres: from a microscope's slide to a board whose pitch is given in millimetres.


class Sighting(NamedTuple):
    """A target's points in one image."""

    ids: Ints  # (n,) rows of `Target.points`, ascending.
    pixels: Complexes  # (n,) u + iv, with (0, 0) at the centre of the top-left pixel.


@dataclass(frozen=True)
class Target:
    """Seen from the front, x runs to the right along a row, y runs down, and z points into the board."""

    kind: Kind
    columns: int
    rows: int  # Both are counted as OpenCV does: a chessboard's inner corners, a ChArUco board's squares, or circles.
    pitch: float  # Metres between columns. For `acircles`, half the distance between the circles of a row.
    row_pitch: float  # Metres between rows.
    marker: float = 0.0  # Metres: the side of a ChArUco marker.
    dictionary: str = ""
    legacy: bool = False  # OpenCV's ChArUco layout before 4.6: with an even number of rows, the first square is white.

    def __post_init__(self) -> None:
        fewest = MIN_COUNT - (self.kind == "acircles")
        if not (fewest <= self.columns <= MAX_COUNT and MIN_COUNT <= self.rows <= MAX_COUNT):
            raise SettingError(f"it needs {fewest} to {MAX_COUNT} columns and {MIN_COUNT} to {MAX_COUNT} rows")
        if not all(_LENGTHS[0] <= length <= _LENGTHS[1] for length in (self.pitch, self.row_pitch)):
            raise SettingError(f"lengths are in metres, from {_LENGTHS[0]:g} to {_LENGTHS[1]:g}")
        if self.kind != "charuco":
            return
        if not 0 < self.marker < self.pitch:
            raise SettingError("the marker must be larger than 0 and smaller than the square, which comes first")
        if self.dictionary not in DICTIONARIES:
            raise SettingError(f"the dictionary must be one of {', '.join(DICTIONARIES)}")
        if (needed := self.columns * self.rows // 2) > DICTIONARIES[self.dictionary]:
            raise SettingError(f"it has {needed} markers, more than {self.dictionary} holds; name a larger dictionary")

    def __str__(self) -> str:
        parts = [self.kind, f"{self.columns}x{self.rows}", f"{self.pitch:.12g}"]
        if self.row_pitch != self.pitch:
            parts.append(f"{self.row_pitch:.12g}")
        if self.kind == "charuco":
            parts += [f"{self.marker:.12g}", self.dictionary] + ["legacy"] * self.legacy
        return ":".join(parts)

    @property
    def has_circles(self) -> bool:
        return self.kind in ("circles", "acircles")

    @property
    def marker_share(self) -> float:
        """A marker's side over its square's."""
        return self.marker / self.pitch

    @cached_property
    def cells(self) -> Complexes:
        """(n,): each point as x + iy in whole pitches."""
        border = int(self.kind == "charuco")
        y, x = np.mgrid[border : self.rows, border : self.columns].reshape(2, -1)
        return (2 * x + y % 2 if self.kind == "acircles" else x) + 1j * y

    @cached_property
    def points(self) -> Floats:
        """(n, 3) metres, by id, in OpenCV's order."""
        x, y = self.cells.real * self.pitch, self.cells.imag * self.row_pitch
        return np.column_stack([x, y, np.zeros_like(x)])

    @cached_property
    def symmetries(self) -> list[Ints]:
        """For each rotation that leaves the target looking the same, how it permutes the ids. The identity is first."""
        symmetries = []
        for quarters in range(1 if self.kind == "charuco" else 4):
            turned = at_origin(self.cells * 1j**quarters)
            ids = self.ids_at(turned + self.cells[0])
            first_square = turned[0] + (0.5 + 0.5j) * (1j**quarters - 1)
            if (ids >= 0).all() and (self.has_circles or is_even(first_square)):
                symmetries.append(ids)
        return symmetries

    def ids_at(self, cells: Complexes) -> Ints:
        """The id of the point in each cell, or -1 where the target has none."""
        keys, wanted = (each.imag + 1j * each.real for each in (self.cells, cells))  # these sort row by row
        ids = np.searchsorted(keys, wanted) % len(keys)
        return np.where(keys[ids] == wanted, ids, -1)

    @cached_property
    def marker_cells(self) -> Complexes:
        """The top-left corner of each white square of a ChArUco board, by the id of the marker in it."""
        y, x = np.mgrid[: self.rows, : self.columns].reshape(2, -1)
        squares = x + 1j * y
        return squares[is_even(squares) == (self.legacy and self.rows % 2 == 0)]


class BoardPoints(NamedTuple):
    """A flat board that is known only by its points, which have fixed ids."""

    points: Floats  # (n, 3) metres, with z = 0.

    @property
    def symmetries(self) -> list[Ints]:
        return [np.arange(len(self.points))]


def at_origin(cells: Complexes) -> Complexes:
    """Shifted so that the least x and the least y are 0."""
    return cells - complex(cells.real.min(), cells.imag.min())


def is_even(cells: Complexes) -> Bools:
    """Whether each cell has the colour of cell 0 on a chessboard."""
    return (cells.real + cells.imag) % 2 == 0


def parse_target(text: str) -> Target:
    """The target that a TARGET text such as `chessboard:9x6:0.025` describes."""
    try:
        return _parse("".join(text.lower().split()).split(":"))
    except SettingError as error:
        raise SettingError(f"target {text!r:.80}: {error}") from None


def _parse(parts: list[str]) -> Target:
    kind = next((kind for kind in FORMS if kind == parts[0]), None)
    if kind is None:
        raise SettingError(f"write one of {', '.join(FORMS.values())}, such as chessboard:9x6:0.025")
    legacy = kind == "charuco" and parts[-1] == "legacy"
    if len(parts) - legacy not in {"acircles": (3, 4), "charuco": (5,)}.get(kind, (3,)):
        raise SettingError(f"write it as {FORMS[kind]}, with lengths in metres")
    counts = re.fullmatch(r"(\d{1,9})[x\N{MULTIPLICATION SIGN}*](\d{1,9})", parts[1])
    if not counts:
        raise SettingError(f"{parts[1]!r:.20} is not columns by rows, such as 9x6")
    columns, rows, pitch = int(counts[1]), int(counts[2]), _length(parts[2])
    if kind == "charuco":
        dictionary = parts[4].removeprefix("dict_").replace("\N{MULTIPLICATION SIGN}", "x").upper()
        return Target(kind, columns, rows, pitch, pitch, _length(parts[3]), dictionary, legacy)
    return Target(kind, columns, rows, pitch, _length(parts[-1]))


def _length(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise SettingError(f"{text!r:.20} is not a length in metres, such as 0.025") from None
