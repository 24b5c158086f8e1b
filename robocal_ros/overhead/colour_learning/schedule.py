"""When a venue is worth surveying again, and whether the result should replace what is known."""

from robocal_ros.arrays import Floats
from robocal_ros.overhead.detection.reader import FrameResult

_REFRESH = 4096
"""Frames between surveys when nothing calls for one."""
ENOUGH_ROBOTS = 4
"""Fewer may not show every colour, and leave the white balance in doubt."""
_MAX_CHANGED_PROBES = 0.2
"""Robots and a referee cover fewer; more is another view, or light that has changed unevenly."""
_MAX_BRIGHTENING, _MAX_TINT = 1.4, 1.1
"""Up to these factors, scaling the channels is enough. Beyond them, clipping and noise change the colours."""


def has_changed(light: Floats, unexplained: float) -> bool:
    """Whether the view has changed by more than the channels' factors make up for; see `compare_light`."""
    least, _, most = sorted(light.tolist())
    return unexplained > _MAX_CHANGED_PROBES or max(most, 1 / least) > _MAX_BRIGHTENING or most > _MAX_TINT * least


class Schedule:
    def __init__(self, taught_by: int) -> None:
        self._taught_by = taught_by
        """The number of robots from which the venue was learnt."""
        self._robots = self._most_plates = self._most_others = 0
        self._doubt = taught_by > 0  # a venue from a file is checked against the first frame
        self._age = self._patience = 0
        self._just_surveyed = False

    @property
    def well_taught(self) -> bool:
        return self._taught_by >= ENOUGH_ROBOTS

    def is_due(self, reading: FrameResult, urgent: bool) -> bool:
        """Call this once for each reading. Robots that go missing, and anything new in view, raise doubt."""
        plates = len(reading.plates.origins)
        others = reading.balls
        more_plates, more_others = plates > self._most_plates, others > self._most_others
        # The markers of a paper that has not been seen yet can pass for several balls.
        urgent |= not self.well_taught and (more_plates or others > self._most_others + 1)
        self._doubt |= reading.robots < self._robots or more_plates or more_others
        self._robots, self._age = reading.robots, self._age + 1
        self._most_plates, self._most_others = max(plates, self._most_plates), max(others, self._most_others)
        if self._just_surveyed:
            self._doubt = self._just_surveyed = False
            return False
        return urgent or self._age > (self._patience if self._doubt else _REFRESH)

    def surveyed(self, found: int, view_changed: bool) -> bool:
        """Whether a survey that found this many robots is to be used. Robots that leave take no knowledge with them."""
        news = found > min(self._robots, self._taught_by)
        use = news or view_changed or found == self._taught_by > 0
        # Robots also leave for good and balls come and go, so each survey without news puts the next further off.
        self._patience = 0 if news else min(8 * self._patience + 8, _REFRESH)
        self._taught_by = found if use else self._taught_by
        self._age = self._most_plates = self._most_others = 0
        self._just_surveyed = True
        return use
