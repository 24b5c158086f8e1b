"""Frames to segments, with the decision of when to learn the venue again."""

import time
from concurrent.futures import Executor, Future
from pathlib import Path

import numpy as np

from robocal_ros.arrays import Bytes, Floats, Table
from robocal_ros.errors import ImageError, RefusedError, SettingError
from robocal_ros.imaging.frame import Frame, require_colour
from robocal_ros.imaging.light import compare_light, read_probes
from robocal_ros.imaging.sampling import Raster, raster_of
from robocal_ros.overhead.colour_learning.labelled import read_samples
from robocal_ros.overhead.colour_learning.learning import VenuePrior
from robocal_ros.overhead.colour_learning.refusal import Refusal
from robocal_ros.overhead.colour_learning.schedule import ENOUGH_ROBOTS, Schedule, has_changed
from robocal_ros.overhead.colour_learning.survey import Survey
from robocal_ros.overhead.colour_learning.verdict import Verdict, judge
from robocal_ros.overhead.detection.carrying import KNOWN
from robocal_ros.overhead.detection.plates import MAX_ROBOTS, new_plates
from robocal_ros.overhead.detection.reader import FrameResult, Reader
from robocal_ros.overhead.pattern import pattern_from, read_pattern_file
from robocal_ros.overhead.settings import SegmenterSettings
from robocal_ros.overhead.venue import Venue, read_venue, write_venue

_PAUSE = 0.5
"""Seconds between surveys in the background, so that an empty field does not keep a core busy."""
_UNCHECKED = -1
"""Fewer robots than any frame has, so that the next frame's colours are checked even if it is empty."""


class Segmenter:
    """Learns from its first frame. Later surveys run on `background` if there is one, and else before answering.

    No robot is reported until a survey has checked the colours of the present encoding, so that survey is never left to
    the background.
    """

    def __init__(
        self, settings: SegmenterSettings | None = None, background: Executor | None = None, venue: Venue | None = None
    ) -> None:
        """It starts from `venue`, or else from the settings' venue file, or else from nothing."""
        self._settings = settings = settings or SegmenterSettings()
        self._background = background
        self._pattern = pattern_from(read_pattern_file(settings.pattern))
        self._prior = VenuePrior(
            self._pattern, read_samples(Path(settings.samples_file)) if settings.samples_file else None
        )
        if settings.venue_file and not venue:
            venue = read_venue(Path(settings.venue_file))
        self._reader = Reader(venue, self._pattern, settings) if venue else None
        self._hints = new_plates(0, len(self._pattern.centres))
        self._known = np.zeros(0, KNOWN)
        self._light: Floats = np.ones(3)
        self._pending: Future[Verdict] | None = None
        self._format: tuple[str, int, int] | None = None
        self._checked_robots = _UNCHECKED
        """A frame with more robots than this has its colours checked before it is answered."""
        self._refusal: Refusal | None = None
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
        """The robots' markers and the balls in this frame, as SEGMENT rows.

        Raises ImageError while the colours would give wrong robots, as with a wrong Bayer pattern.
        """
        require_colour(frame)
        raster = raster_of(frame)
        if self._format != (frame.encoding, frame.width, frame.height):
            self._start_format(frame)
        if self._refusal and self._refusal.stands(raster):
            raise ImageError(self._refusal.reason)
        if self._pending and self._pending.done():
            finished, self._pending, self._idle_since = self._pending, None, time.monotonic()
            self._adopt(self._accept(finished.result(), raster))
        reader = self._reader or self._learn_first(frame)
        changed = self._follow_light(raster, reader.venue)
        reading = reader.read(raster, self._light, self._hints)
        self._hints = reading.plates
        if self._survey_if_due(frame, reading, reader.venue, changed):
            return self.segment(frame)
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
        self._reader = self._pending = self._refusal = None
        self._checked_robots = _UNCHECKED

    def save(self, path: Path | None) -> None:
        if not path:
            raise SettingError("nowhere to save: set 'venue_file' first")
        if not self.venue or self.venue.is_blind:
            raise RefusedError("nothing to save: no robot has been seen yet; put one in view")
        write_venue(path, self.venue)

    def _start_format(self, frame: Frame) -> None:
        """What was found of another encoding's colours says nothing of these."""
        venue = self.venue
        if venue and (venue.image_width, venue.image_height) != (frame.width, frame.height):
            if self._settings.venue_file and not self._settings.adapt:
                raise ImageError(
                    f"the image is {frame.width}x{frame.height}, but {self._settings.venue_file} was learnt at "
                    f"{venue.image_width}x{venue.image_height}; save it again, or let 'adapt' be true"
                )
            self.forget()
        self._format = frame.encoding, frame.width, frame.height
        self._pending = self._refusal = None
        self._checked_robots = _UNCHECKED

    def _learn_first(self, frame: Frame) -> Reader:
        self._schedule = Schedule(taught_by=0)
        verdict = judge(frame, self._prior, self._settings)
        self._adopt(self._accept(verdict, raster_of(frame)))
        return verdict.survey.reader

    def _follow_light(self, raster: Raster, venue: Venue) -> bool:
        """Update the channels' factors; return whether the view has changed by more than they make up for."""
        if not self._settings.adapt:
            return False
        self._light, unexplained = compare_light(venue.probes, read_probes(raster))
        return has_changed(self._light, unexplained)

    def _survey_if_due(self, frame: Frame, reading: FrameResult, venue: Venue, changed: bool) -> bool:
        """Survey the frame now, in the background or not at all. Return whether it must be read again."""
        may_learn = self._settings.adapt or venue.is_blind
        due = self._schedule.is_due(reading, urgent=changed or venue.is_blind) and may_learn and not self._pending
        robots = len(reading.plates.origins)
        unchecked = robots > self._checked_robots
        if not due and not unchecked:
            return False
        self._view_changed = changed
        keep_palette = self._schedule.well_taught and not changed
        prior = self._prior._replace(palette=venue.palette) if keep_palette else self._prior
        if unchecked or not self._background:
            result = self._accept(judge(frame, prior, self._settings), raster_of(frame))
            self._checked_robots = max(self._checked_robots, robots)
            if venue.is_blind or (may_learn and not self._background):
                self._pending = None
                self._adopt(result)
                return True
        if due and self._background and time.monotonic() - self._idle_since > _PAUSE:
            # The caller may reuse the frame's memory.
            self._pending = self._background.submit(judge, frame.copy(), prior, self._settings)
        return False

    def _accept(self, verdict: Verdict, raster: Raster) -> Survey | None:
        """The survey, if its colours can be trusted. A fault refuses the stream, unless it is overruled."""
        robots = len(verdict.survey.plates.origins)
        if not verdict.fault:
            self._refusal = None
            self._checked_robots = max(self._checked_robots, MAX_ROBOTS if verdict.is_sure else robots)
            return verdict.survey
        # Robots that are few, or partly covered, weigh less than an earlier sure check of the same view.
        if self._checked_robots == MAX_ROBOTS and robots < ENOUGH_ROBOTS and not self._view_changed:
            return None
        self._refusal = Refusal(verdict.fault, raster, self._refusal)
        self._pending = None
        self._checked_robots = _UNCHECKED
        self.surveys += 1
        raise ImageError(verdict.fault)

    def _adopt(self, result: Survey | None) -> None:
        better = self._schedule.surveyed(len(result.plates.origins) if result else 0, self._view_changed)
        if result and (better or not self._reader):
            self._reader, self._hints = result.reader, result.plates
        self.surveys += 1
