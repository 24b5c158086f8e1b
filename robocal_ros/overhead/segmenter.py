"""From a camera frame to segments: the centroid, area and colour class of each robot's markers, and of each ball.

A robot's id is read in four steps. `Detector.detect` in `detection/detector.py` runs the first three.

1. `detection/matching.py` proposes a robot where coarse patches of colour lie as the pattern's markers do.
2. `detection/robots.py` measures each of its markers at full resolution, and drops what is no robot.
3. `detection/marker_colours.py` gives each marker the colour class that is nearest in hue.
4. `localizer.py` gets only the segments, so it groups them into robots again. The centre marker gives the team.
   The other markers' colours give the id, by the table `ids` of the pattern file (`data/patterns/league.yaml`).

With the setting `carry`, `detection/carrying.py` adds the markers of partly hidden robots before step 4.

The colours need no set-up. `colour_learning/` learns them from the robots in a frame, which is called a survey.
What it learns, such as the colours and the markers' size in the image, is called the venue.
"""

from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from robocal_ros.arrays import Bytes, Floats, Table
from robocal_ros.errors import RefusedError, SettingError
from robocal_ros.imaging.frame import Frame, require_colour
from robocal_ros.imaging.light import light_change
from robocal_ros.imaging.sampling import raster_of
from robocal_ros.overhead.colour_learning.scheduler import SurveyScheduler
from robocal_ros.overhead.detection.carrying import FOLLOWED_ROBOT
from robocal_ros.overhead.pattern import pattern_from, read_pattern_file
from robocal_ros.overhead.settings import SegmenterSettings
from robocal_ros.overhead.venue import Venue, read_venue, write_venue


class Segmenter:
    def __init__(
        self, settings: SegmenterSettings | None = None, background: Executor | None = None, venue: Venue | None = None
    ) -> None:
        """It starts from `venue`, or else from the settings' venue file, or else it learns from its first frame.

        Later surveys run on `background`. Without one, they run before the frame is answered.
        """
        settings = settings or SegmenterSettings()
        pattern = pattern_from(read_pattern_file(settings.pattern))
        if settings.venue_file and not venue:
            venue = read_venue(Path(settings.venue_file))
        self._scheduler = SurveyScheduler(settings, pattern, venue, background)
        self._adapts = settings.adapt
        self._carries = settings.carry and not pattern.is_sectors
        self._light: Floats = np.ones(3)  # Each channel's brightness, over that when the venue was learnt.
        self._followed = np.zeros(0, FOLLOWED_ROBOT)

    def segment(self, frame: Frame) -> Table:
        """The robots' markers and the balls in this frame, as SEGMENT rows in pixels.

        Raises ImageError while the colours would give wrong robots, as with a wrong Bayer pattern.
        """
        require_colour(frame)
        raster = raster_of(frame)
        view_changed = False
        while True:  # A frame from which the venue is learnt again is read a second time.
            detector = self._scheduler.detector_for(frame, raster)
            if self._adapts:
                self._light, view_changed = light_change(detector.venue.probes, raster)
            result = detector.detect(raster, self._light, self._scheduler.last_robots)
            if not self._scheduler.survey_if_due(frame, result, detector.venue, view_changed):
                break
        if not self._carries:
            return result.segments
        segments, self._followed = detector.add_hidden_robots(raster, self._light, result, self._followed)
        return segments

    @property
    def venue(self) -> Venue | None:
        detector = self._scheduler.detector
        return detector.venue if detector else None

    @property
    def scale(self) -> float:
        """Typical pixels per metre on the patterns; 0 until a robot has been seen."""
        venue = self.venue
        return float(venue.scales[1]) if venue else 0.0

    @property
    def surveys(self) -> int:
        return self._scheduler.surveys

    @property
    def status(self) -> dict[str, object]:
        return {"pixels per metre": round(self.scale), "surveys": self.surveys}

    def classes(self, frame: Frame, stride: int = 1) -> Bytes:
        """(rows, columns): the Colour that the table gives every `stride`-th pixel. Another thread may call this."""
        detector = self._scheduler.detector
        if not detector or detector.venue.image_size != (frame.width, frame.height):
            return np.zeros((frame.height // stride, frame.width // stride), np.uint8)
        return detector.classes(raster_of(frame), self._light, stride)

    def forget(self) -> None:
        """Learn from the next frame as if it were the first."""
        self._scheduler.forget()

    def save(self, path: Path | None) -> None:
        if not path:
            raise SettingError("nowhere to save: set 'venue_file' first")
        if not self.venue or not self.venue.has_seen_robots:
            raise RefusedError("nothing to save: no robot has been seen yet; put one in view")
        write_venue(path, self.venue)
