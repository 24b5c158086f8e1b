"""How many frames pass until the next survey, while a stream is being read and while it is refused."""

from enum import Enum, auto

from robocal_ros.imaging.light import light_change, read_probes
from robocal_ros.imaging.sampling import Raster
from robocal_ros.overhead.detection.detector import FrameResult

# While the stream is being read
ENOUGH_ROBOTS = 4  # Fewer may not show every colour, and leave the white balance in doubt.
_ROUTINE_INTERVAL = 4096  # Frames between surveys when nothing calls for one: about a minute.

# While it is refused
_FIRST_WAIT = 16  # Frames until the second survey. Each further refusal makes the wait four times as long.
_LONGEST_WAIT = 256  # Frames. That is some seconds of a camera, of which the surveys then take a few percent.
_SPEED_UP = 16  # The wait is this many times shorter once the picture changes, as it does when the fault is corrected.


class SceneState(Enum):
    JUST_SURVEYED = auto()  # The next frame shows what is normal now, and starts no survey.
    STEADY = auto()  # Only a routine survey is due.
    CHANGED = auto()  # A robot has gone missing, or something new is in view. A survey is due soon.


class SurveyTimer:
    def __init__(self, learnt_from: int) -> None:
        """`learnt_from` is the number of robots from which the venue was learnt."""
        self._learnt_from = learnt_from
        self._state = SceneState.CHANGED if learnt_from else SceneState.STEADY  # A saved venue may be out of date.
        self._last_robots = 0
        self._wait_after_change = 0  # Frames.
        self._frames = self._most_patterns = self._most_balls = 0  # Since the last survey.

    @property
    def learnt_from_enough(self) -> bool:
        return self._learnt_from >= ENOUGH_ROBOTS

    def is_due(self, result: FrameResult, urgent: bool) -> bool:
        """Whether this frame should be surveyed. Call it once for each result."""
        more_patterns = result.measured.size > self._most_patterns
        # Markers of a colour that has not been learnt yet can look like several balls.
        urgent |= not self.learnt_from_enough and (more_patterns or result.balls > self._most_balls + 1)
        changed = result.robots < self._last_robots or more_patterns or result.balls > self._most_balls
        self._frames += 1
        self._last_robots = result.robots
        self._most_patterns = max(result.measured.size, self._most_patterns)
        self._most_balls = max(result.balls, self._most_balls)
        if self._state is SceneState.JUST_SURVEYED:
            self._state = SceneState.STEADY
            return False
        if changed:
            self._state = SceneState.CHANGED
        wait = self._wait_after_change if self._state is SceneState.CHANGED else _ROUTINE_INTERVAL
        return urgent or self._frames > wait

    def note_survey(self, robots: int, view_changed: bool) -> bool:
        """Whether a survey that found this many robots is to replace the venue. One with fewer robots knows less."""
        found_more = robots > min(self._last_robots, self._learnt_from)
        is_better = found_more or view_changed or robots == self._learnt_from > 0
        if is_better:
            self._learnt_from = robots
        # Robots also leave for good, and balls come and go. So each survey that finds no more makes the wait longer.
        self._wait_after_change = 0 if found_more else min(8 * self._wait_after_change + 8, _ROUTINE_INTERVAL)
        self._frames = self._most_patterns = self._most_balls = 0
        self._state = SceneState.JUST_SURVEYED
        return is_better


class ColourRefusal:
    def __init__(self, reason: str, raster: Raster, earlier: "ColourRefusal | None") -> None:
        self.reason = reason
        self._probes = read_probes(raster)
        self._wait: int = min(4 * earlier._wait, _LONGEST_WAIT) if earlier else _FIRST_WAIT
        self._frames = 0

    def still_holds(self, raster: Raster) -> bool:
        """False when this frame should be checked again. Call it once for each frame."""
        self._frames += 1
        _, changed = light_change(self._probes, raster)
        return self._frames * (_SPEED_UP if changed else 1) < self._wait
