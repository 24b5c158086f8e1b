"""Frames to segments, with the decision of when to learn the venue again."""

import time
from concurrent.futures import Executor, Future
from pathlib import Path

import numpy as np

from robocal_ros.arrays import Bytes, Floats, Table
from robocal_ros.errors import ImageError, RefusedError, SettingError
from robocal_ros.imaging.frame import ENCODINGS, Frame
from robocal_ros.imaging.light import compare_light, read_probes
from robocal_ros.imaging.sampling import Raster, raster_of
from robocal_ros.overhead.pattern import pattern_from, read_pattern_file
from robocal_ros.overhead.reading.carrying import KNOWN
from robocal_ros.overhead.reading.plates import MAX_ROBOTS, new_plates
from robocal_ros.overhead.reading.reader import Reader
from robocal_ros.overhead.settings import SegmenterSettings
from robocal_ros.overhead.surveying.labelled import read_samples
from robocal_ros.overhead.surveying.learning import Prior
from robocal_ros.overhead.surveying.schedule import Schedule
from robocal_ros.overhead.surveying.survey import Survey, survey
from robocal_ros.overhead.venue import Venue, read_venue, write_venue

_MAX_CHANGED_PROBES = 0.2
"""Robots and a referee cover fewer; more is another view, or light that has changed unevenly."""
_MAX_BRIGHTENING, _MAX_TINT = 1.4, 1.1
"""Up to these factors, scaling the channels is enough. Beyond them, clipping and noise change the colours."""
_PAUSE = 0.5
"""Seconds between surveys in the background, so that an empty field does not keep a core busy."""


class Segmenter:
    """Learns from its first frame. Later surveys run on `background` if there is one, and else before answering."""

    def __init__(
        self, settings: SegmenterSettings | None = None, background: Executor | None = None, venue: Venue | None = None
    ) -> None:
        """It starts from `venue`, or else from the settings' venue file, or else from nothing."""
        self._settings = settings = settings or SegmenterSettings()
        self._background = background
        self._pattern = pattern_from(read_pattern_file(settings.pattern))
        self._prior = Prior(self._pattern, read_samples(Path(settings.samples_file)) if settings.samples_file else None)
        if settings.venue_file and not venue:
            venue = read_venue(Path(settings.venue_file))
        self._reader = Reader(venue, self._pattern, settings) if venue else None
        self._hints = new_plates(0, len(self._pattern.centres))
        self._known = np.zeros(0, KNOWN)
        self._light: Floats = np.ones(3)
        self._pending: Future[Survey] | None = None
        self._view_changed, self._idle_since = False, 0.0
        self._schedule = Schedule(taught_by=MAX_ROBOTS if venue and not venue.is_blind else 0)
        self.surveys = 0

    @property
    def venue(self) -> Venue | None:
        return self._reader.venue if self._reader else None

    @property
    def scale(self) -> float:
        """Typical pixels per metre on the patterns; 0 until a robot has been seen."""
        return float(self._reader.venue.scales[1]) if self._reader else 0.0

    @property
    def status(self) -> dict[str, object]:
        return {"pixels per metre": round(self.scale), "surveys": self.surveys}

    def segment(self, frame: Frame) -> Table:
        """The robots' markers and the balls in this frame, as SEGMENT rows."""
        if ENCODINGS[frame.encoding].family == "mono":
            raise ImageError(
                f"the image is {frame.encoding} and has no colour; if it is a raw mosaic, say which "
                "(--bayer, the player's 'bayer', or a bayer_* encoding from the driver)"
            )
        raster = raster_of(frame)
        if self._pending and self._pending.done():
            finished, self._pending, self._idle_since = self._pending, None, time.monotonic()
            self._adopt(finished.result())
        reader = self._reader_for(raster)
        changed = self._follow_light(raster, reader.venue)
        reading = reader.read(raster, self._light, self._hints)
        self._hints, due = reading.plates, self._schedule.is_due(reading, urgent=changed or reader.venue.is_blind)
        if due and (self._settings.adapt or reader.venue.is_blind) and not self._pending:
            self._view_changed = changed
            keep_palette = self._schedule.well_taught and not changed
            prior = self._prior._replace(palette=reader.venue.palette) if keep_palette else self._prior
            if not self._background:
                self._adopt(survey(raster, prior, self._settings))
                return self.segment(frame)
            if time.monotonic() - self._idle_since > _PAUSE:
                # The caller may reuse the frame's memory.
                self._pending = self._background.submit(survey, raster_of(frame.copy()), prior, self._settings)
        if not self._settings.carry or self._pattern.is_sectors:
            return reading.segments
        segments, self._known = reader.carry(raster, self._light, reading, self._known)
        return segments

    def classes(self, frame: Frame, stride: int = 1) -> Bytes:
        """The Colour that the table gives every `stride`-th pixel. Another thread may call this."""
        reader = self._reader
        if not reader or (reader.venue.image_width, reader.venue.image_height) != (frame.width, frame.height):
            return np.zeros((frame.height // stride, frame.width // stride), np.uint8)
        return reader.classes(raster_of(frame), self._light, stride)

    def forget(self) -> None:
        """Learn from the next frame as if it were the first."""
        self._reader = self._pending = None

    def save(self, path: Path | None) -> None:
        if not path:
            raise SettingError("nowhere to save: set 'venue_file' first")
        if not self.venue or self.venue.is_blind:
            raise RefusedError("nothing to save: no robot has been seen yet; put one in view")
        write_venue(path, self.venue)

    def _reader_for(self, raster: Raster) -> Reader:
        venue = self.venue
        if venue and (venue.image_width, venue.image_height) != (raster.width, raster.height):
            if self._settings.venue_file and not self._settings.adapt:
                raise ImageError(
                    f"the image is {raster.width}x{raster.height}, but {self._settings.venue_file} was learnt at "
                    f"{venue.image_width}x{venue.image_height}; save it again, or let 'adapt' be true"
                )
            self.forget()
        if not self._reader:
            self._schedule = Schedule(taught_by=0)
            return self._adopt(survey(raster, self._prior, self._settings))
        return self._reader

    def _follow_light(self, raster: Raster, venue: Venue) -> bool:
        """Update the channels' factors; return whether the view has changed by more than they make up for."""
        if not self._settings.adapt:
            return False
        self._light, unexplained = compare_light(venue.probes, read_probes(raster))
        least, _, most = sorted(self._light.tolist())
        return unexplained > _MAX_CHANGED_PROBES or max(most, 1 / least) > _MAX_BRIGHTENING or most > _MAX_TINT * least

    def _adopt(self, result: Survey) -> Reader:
        if self._schedule.surveyed(len(result.plates.origins), self._view_changed) or not self._reader:
            self._reader, self._hints = result.reader, result.plates
        self.surveys += 1
        return self._reader
