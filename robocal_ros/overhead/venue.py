"""What is learnt of a venue, and its file."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
import pydantic

from robocal_ros.arrays import Floats
from robocal_ros.files.documents import read_document
from robocal_ros.files.saving import save_documents
from robocal_ros.imaging.carpet import CarpetColour
from robocal_ros.imaging.colours import Colour, ColourSamples
from robocal_ros.imaging.frame import MAX_SIDE
from robocal_ros.imaging.gain import gain_shape
from robocal_ros.imaging.light import PROBE_COLUMNS, PROBE_ROWS
from robocal_ros.schema import Schema

MARKER_LEVEL = 180.0  # A typical marker's brightest channel on the table's scale, which leaves room for brighter ones.


class Venue(NamedTuple):
    """All that a survey learns. Colours are RGB on the colour table's scale: the camera's, times `level` and `gain`."""

    image_width: int
    image_height: int
    level: Floats  # (3,): a factor for each channel, for exposure and white balance.
    gain: Floats  # (rows, columns): the gain map, which evens out the light.
    scales: Floats  # (3,): the least, typical and greatest pixels per metre on the patterns; zeros if none was seen.
    palette: Floats  # (classes, 3): the typical colour of each class, minus `black`.
    black: Floats  # (3,): the colour of the robots' plates.
    carpet: CarpetColour
    probes: Floats  # (probes, 3): the light when all this was learnt, in the camera's own levels.
    samples: ColourSamples  # The colour table is built from these.

    @property
    def image_size(self) -> tuple[int, int]:
        return self.image_width, self.image_height

    @property
    def has_seen_robots(self) -> bool:
        """Until a robot has been seen, the colours and sizes are guesses."""
        return bool(self.scales[1])


_Level = Annotated[float, pydantic.Field(ge=0, le=1e6)]
_Rgb = tuple[_Level, _Level, _Level]


class VenueFile(Schema, title="venue file"):
    format_version: Literal[1] = 1
    image_width: int = pydantic.Field(gt=0, le=MAX_SIDE)
    image_height: int = pydantic.Field(gt=0, le=MAX_SIDE)
    level: _Rgb
    scales: _Rgb
    palette: list[_Rgb] = pydantic.Field(min_length=len(Colour), max_length=len(Colour))
    black: _Rgb
    carpet: _Rgb
    carpet_noise: _Level
    probes: list[_Rgb] = pydantic.Field(min_length=PROBE_ROWS * PROBE_COLUMNS, max_length=PROBE_ROWS * PROBE_COLUMNS)
    gain: list[list[_Level]]
    samples: list[tuple[_Level, _Level, _Level, Colour]] = pydantic.Field(min_length=1)

    @pydantic.model_validator(mode="after")
    def _gain_covers_image(self) -> "VenueFile":
        rows, columns = gain_shape(self.image_width, self.image_height)
        if [len(row) for row in self.gain] != [columns] * rows:
            raise ValueError(f"'gain' must have {rows} rows of {columns} for this image size; save the venue again")
        return self


def read_venue(path: Path) -> Venue:
    values = read_document(path, VenueFile).model_dump(exclude={"format_version"})
    arrays = {name: np.array(value, float) for name, value in values.items() if isinstance(value, list | tuple)}
    samples = ColourSamples(arrays["samples"][:, :3], arrays["samples"][:, 3].astype(np.uint8))
    carpet = CarpetColour(arrays["carpet"], values.pop("carpet_noise"))
    values |= arrays | {"gain": arrays["gain"].astype(np.float32), "samples": samples, "carpet": carpet}
    return Venue(**values)


def write_venue(path: Path, venue: Venue) -> None:
    values = venue._asdict() | {"samples": np.column_stack(venue.samples)}
    values["carpet"], values["carpet_noise"] = venue.carpet
    rounded = {name: np.round(np.asarray(value, float), 4).tolist() for name, value in values.items()}
    save_documents({path: VenueFile.model_validate(rounded)})
