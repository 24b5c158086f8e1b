"""A target on a page at true scale."""

import io
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Outline
from matplotlib.transforms import Affine2D

from robocal_ros.camera.targets.artwork import Artwork, artwork_of
from robocal_ros.camera.targets.target import Target
from robocal_ros.errors import FileError, SettingError
from robocal_ros.files.drawings import MARK, check_marked
from robocal_ros.files.storage import write_bytes

# Width and height in metres. Unless one is named, the first that fits is used.
PAPERS = {
    "A4": (0.210, 0.297),
    "A3": (0.297, 0.420),
    "A2": (0.420, 0.594),
    "A1": (0.594, 0.841),
    "A0": (0.841, 1.189),
    "letter": (0.2159, 0.2794),
    "tabloid": (0.2794, 0.4318),
}
_FORMATS = ".pdf", ".svg"
_INCH = 0.0254  # Metres.
_UNPRINTABLE = 0.005  # Metres along each edge that office printers leave blank.
_CAPTION = 0.010  # Metres of height for the text and the scale bar.
_BAR = 0.1  # Metres: the scale bar's length.


def write_printable(
    path: Path, target: Target, paper: str | None = None, inverted: bool = False, marked: bool = False
) -> str:
    """Write the board at true scale with its TARGET text and a scale bar, and return the name of the paper."""
    if path.suffix.lower() not in _FORMATS:
        raise FileError(f"cannot write {path}: end the name in {' or '.join(_FORMATS)}")
    check_marked(path)
    artwork = artwork_of(target, inverted, marked)
    first, last = artwork.sheet
    paper, turned = _paper_for(last - first, paper)
    width, height = PAPERS[paper]
    figure = Figure((width / _INCH, height / _INCH))
    metres = Affine2D().scale(1 / _INCH) + figure.dpi_scale_trans
    centre = (first + last) / 2
    board = Affine2D().translate(-centre.real, -centre.imag).scale(1, -1)
    board = board.rotate_deg(90 * turned).translate(width / 2, (height + _CAPTION) / 2)

    def fill(outlines: list[Outline], colour: str) -> None:
        outline = Outline.make_compound_path(*outlines)  # One path for all leaves no seams between a marker's bits.
        figure.add_artist(PathPatch(outline, fc=colour, lw=0, transform=metres, snap=False))

    if inverted:
        fill([_box(first, last - first).transformed(board)], "black")
    fill([outline.transformed(board) for outline in _inked(artwork)], "white" if inverted else "black")
    left, bottom = 2 * _UNPRINTABLE, _UNPRINTABLE + 0.001
    ticks = [_box(complex(left + x - 0.0001, bottom), 0.0002 + 0.002j) for x in np.linspace(0, _BAR, 11)]
    fill([_box(complex(left, bottom), _BAR + 0.0004j), *ticks], "black")
    figure.text(left + _BAR + 0.003, bottom, f"{_BAR * 1000:g} mm when printed at 100 %", size=8, transform=metres)
    figure.text(left, bottom + 0.004, str(target), size=8, transform=metres)
    content = io.BytesIO()
    kind = path.suffix[1:].lower()
    figure.savefig(content, format=kind, metadata={"Creator": MARK}, bbox_inches=figure.bbox_inches, facecolor="white")
    write_bytes(path, content.getvalue())
    return paper


def _paper_for(size: complex, paper: str | None) -> tuple[str, bool]:
    """The first paper that holds a board of `size` metres, and whether the board must lie on its side."""
    names = [name for name in PAPERS if paper is None or name.lower() == paper.lower()]
    if not names:
        raise SettingError(f"unknown paper {paper!r:.20}; choose one of {', '.join(PAPERS)}")
    for name in names:
        room = np.array(PAPERS[name]) - 2 * _UNPRINTABLE - (0, _CAPTION)
        for turned, sides in enumerate(((size.real, size.imag), (size.imag, size.real))):
            if (np.round(room - sides, 6) >= 0).all():
                return name, bool(turned)
    raise SettingError(
        f"the board is {size.real * 1000:.0f} x {size.imag * 1000:.0f} mm with its border, too large for "
        + (f"{names[0]}; choose larger paper or a smaller pitch" if paper else "A0; give a smaller pitch, in metres")
    )


def _box(corner: complex, size: complex) -> Outline:
    placement = Affine2D().scale(size.real, size.imag).translate(corner.real, corner.imag)
    return Outline.unit_rectangle().transformed(placement)


def _inked(artwork: Artwork) -> list[Outline]:
    origin, pitch = artwork.origin, artwork.pitch
    bit = artwork.marker / artwork.markers.shape[2]
    inset = (1 - artwork.marker) / 2

    def place(x: float, y: float) -> complex:
        return origin + complex(x * pitch.real, y * pitch.imag)

    squares = [_box(place(x, y), pitch) for y, x in np.argwhere(artwork.squares)]
    bits = [
        _box(place(x + inset + u * bit, y + inset + v * bit), bit * pitch)
        for y, x, v, u in np.argwhere(artwork.markers)
    ]
    discs = [
        Outline.circle((place(x, y).real, place(x, y).imag), artwork.radii[y, x]) for y, x in np.argwhere(artwork.radii)
    ]
    return squares + bits + discs
