"""When a survey runs, on which thread, and what follows from its check of the colours."""

import time
from concurrent.futures import Executor, Future
from enum import Enum, auto
from pathlib import Path

from robocal_ros.errors import ImageError
from robocal_ros.imaging.frame import Frame
from robocal_ros.imaging.sampling import Raster, raster_of
from robocal_ros.overhead.colour_learning.colour_check import CheckedSurvey, survey_and_check
from robocal_ros.overhead.colour_learning.learning import VenuePrior
from robocal_ros.overhead.colour_learning.survey import Survey
from robocal_ros.overhead.colour_learning.timers import ENOUGH_ROBOTS, ColourRefusal, SurveyTimer
from robocal_ros.overhead.colour_learning.training import read_samples
from robocal_ros.overhead.detection.detector import Detector, FrameResult
from robocal_ros.overhead.detection.robots import MAX_ROBOTS, new_robots
from robocal_ros.overhead.pattern import Pattern
from robocal_ros.overhead.settings import SegmenterSettings
from robocal_ros.overhead.venue import Venue

_BACKGROUND_PAUSE = 0.5  # Seconds between surveys in the background, so that an empty field does not keep a core busy.


class ColourState(Enum):
    """How far the stream's colours are trusted. No robot is reported before they have been checked."""

    UNCHECKED = auto()  # At the start, and for each new encoding. The next frame is checked before it is answered.
    PROVISIONAL = auto()  # The check passed on weak evidence. A frame with more robots is checked again.
    CONFIRMED = auto()  # The check passed on strong evidence. Only later surveys repeat it.
    REFUSED = auto()  # The check failed. Frames raise ImageError until another check passes.


class SurveyScheduler:
    """Keeps a Detector up to date. For each frame, call `detector_for`, detect, and then call `survey_if_due`."""

    def __init__(
        self, settings: SegmenterSettings, pattern: Pattern, venue: Venue | None, background: Executor | None
    ) -> None:
        self.detector = Detector(venue, pattern, settings) if venue else None
        self.last_robots = new_robots(0, len(pattern.centres))
        self.surveys = 0
        self._settings = settings
        self._prior = VenuePrior(pattern, read_samples(Path(settings.samples_file)) if settings.samples_file else None)
        self._timer = SurveyTimer(learnt_from=MAX_ROBOTS if venue and venue.has_seen_robots else 0)
        self._format: tuple[str, int, int] | None = None
        self._view_changed = False  # As it was when the last survey began.
        self._background = background
        self._running: Future[CheckedSurvey] | None = None
        self._idle_since = 0.0
        self._state = ColourState.UNCHECKED
        self._checked_robots = 0  # While PROVISIONAL: the most robots in a frame that has been checked.
        self._refusal: ColourRefusal | None = None  # While REFUSED.

    def detector_for(self, frame: Frame, raster: Raster) -> Detector:
        """The newest detector; the first one is learnt from this frame. Raises ImageError while colours are refused."""
        if self._format != (frame.encoding, frame.width, frame.height):
            self._change_format(frame)
        if self._refusal and self._refusal.still_holds(raster):
            raise ImageError(self._refusal.reason)
        if self._running and self._running.done():
            finished, self._running = self._running, None
            self._idle_since = time.monotonic()
            self._use_if_better(self._apply_check(finished.result(), raster))
        if self.detector:
            return self.detector
        self._timer = SurveyTimer(learnt_from=0)
        first = survey_and_check(frame, self._prior, self._settings)
        self._use_if_better(self._apply_check(first, raster))
        return first.survey.detector

    def survey_if_due(self, frame: Frame, result: FrameResult, venue: Venue, view_changed: bool) -> bool:
        """Survey the frame now, in the background or not at all. Return whether it must be read again."""
        self.last_robots = result.measured
        may_learn = self._settings.adapt or not venue.has_seen_robots
        due = self._timer.is_due(result, urgent=view_changed or not venue.has_seen_robots)
        due = due and may_learn and not self._running
        must_check = self._must_check(result.measured.size)
        if not due and not must_check:
            return False
        self._view_changed = view_changed
        keep_palette = self._timer.learnt_from_enough and not view_changed
        prior = self._prior._replace(palette=venue.palette) if keep_palette else self._prior
        if must_check or not self._background:
            survey = self._apply_check(survey_and_check(frame, prior, self._settings), raster_of(frame))
            self._checked_robots = max(self._checked_robots, result.measured.size)
            if not venue.has_seen_robots or (may_learn and not self._background):
                self._running = None
                self._use_if_better(survey)
                return True
        if due and self._background and time.monotonic() - self._idle_since > _BACKGROUND_PAUSE:
            # The caller may reuse the frame's memory, so the other thread gets a copy.
            self._running = self._background.submit(survey_and_check, frame.copy(), prior, self._settings)
        return False

    def forget(self) -> None:
        self.detector = None
        self._restart(ColourState.UNCHECKED)

    def _restart(self, state: ColourState, refusal: ColourRefusal | None = None) -> None:
        """Go to UNCHECKED or REFUSED. Earlier checks, and a survey that is still running, count no more."""
        self._state = state
        self._refusal = refusal
        self._checked_robots = 0
        self._running = None

    def _change_format(self, frame: Frame) -> None:
        venue = self.detector.venue if self.detector else None
        if venue and venue.image_size != (frame.width, frame.height):
            if self._settings.venue_file and not self._settings.adapt:
                raise ImageError(
                    f"the image is {frame.width}x{frame.height}, but {self._settings.venue_file} was learnt at "
                    f"{venue.image_width}x{venue.image_height}; save it again, or let 'adapt' be true"
                )
            self.detector = None
        self._format = frame.encoding, frame.width, frame.height
        self._restart(ColourState.UNCHECKED)

    def _must_check(self, robots: int) -> bool:
        if self._state is ColourState.PROVISIONAL:
            return robots > self._checked_robots
        return self._state is not ColourState.CONFIRMED

    def _apply_check(self, checked: CheckedSurvey, raster: Raster) -> Survey | None:
        """Change the state as the check says, and return the survey if it passed. Raises ImageError on a refusal."""
        robots = checked.survey.robots.size
        was_confirmed = self._state is ColourState.CONFIRMED
        if not checked.fault:
            self._state = ColourState.CONFIRMED if was_confirmed or checked.is_sure else ColourState.PROVISIONAL
            self._refusal = None
            self._checked_robots = max(self._checked_robots, robots)
            return checked.survey
        if was_confirmed and robots < ENOUGH_ROBOTS and not self._view_changed:
            return None  # A few robots, which may be partly covered, do not overrule a sure check of the same view.
        self._restart(ColourState.REFUSED, ColourRefusal(checked.fault, raster, self._refusal))
        self.surveys += 1
        raise ImageError(checked.fault)

    def _use_if_better(self, survey: Survey | None) -> None:
        self.surveys += 1
        is_better = self._timer.note_survey(survey.robots.size if survey else 0, self._view_changed)
        if survey and (is_better or not self.detector):
            self.detector = survey.detector
            self.last_robots = survey.robots
