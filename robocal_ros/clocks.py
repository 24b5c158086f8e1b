"""Puts the cameras' stamps on one timeline, and notices clocks that disagree.

The timeline is the clock of one camera, the reference. Frames that arrive together must have been stamped together, so
the order of arrival shows how far another camera's clock is from it.
"""

import statistics
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from robocal_ros.units import SECOND

JUMP = SECOND // 4
"""A stamp further than this from where it belongs is not merely late: a clock was set, or a bag began again."""

_SILENT = SECOND // 2
"""After this long without a frame, the reference gives way to another camera."""
_SAMPLES, _ENOUGH = 9, 5
_LATE = 2
"""Frames in a row that one camera may deliver out of order."""
_STUCK = 30
"""Frames in a row whose stamps do not advance."""
_TRANSITS, _MAX_TRANSIT = 200, SECOND // 50
"""The quickest of that many messages crosses a local network in far less, unless the hosts' clocks differ."""


class FrameTimes(NamedTuple):
    """Nanoseconds since 1970."""

    stamp: int
    arrived: int
    """By this host's clock."""
    sent: int = 0
    """By the publisher's clock; 0 if unknown."""


@dataclass
class _Clock:
    last: FrameTimes
    newest: int
    turn: int = 0
    """The number of its latest frame among all cameras' frames."""
    stuck: int = 0
    gaps: deque[int] = field(default_factory=lambda: deque(maxlen=_SAMPLES))
    transits: deque[int] = field(default_factory=lambda: deque(maxlen=_TRANSITS))
    lead: int = 0
    """How far it is ahead of the reference."""
    correction: int = 0
    held: bool = False


class Timeline:
    def __init__(self, max_skew: float) -> None:
        self.max_skew = max_skew
        self._clocks: dict[str, _Clock] = {}
        self._reference, self._turn = "", 0

    def place(self, name: str, timing: FrameTimes) -> tuple[int | None, bool]:
        """The frame's time, or None while that is in doubt; and whether the timeline has begun again before it."""
        clock = self._clocks.get(name) or self._clocks.setdefault(name, _Clock(timing, timing.stamp))
        went_back, previous_turn = self._goes_back(clock, timing.stamp), clock.turn
        clock.stuck = 0 if went_back or timing.stamp > clock.newest else clock.stuck + 1
        self._turn += 1
        clock.last, clock.turn, clock.newest = timing, self._turn, clock.newest if clock.stuck else timing.stamp
        if timing.sent:
            clock.transits.append(timing.arrived - timing.sent)
        reference = self._clocks.get(self._reference)
        if reference is clock:
            return timing.stamp, went_back
        if reference is None or timing.arrived - reference.last.arrived > _SILENT:
            return timing.stamp, self._refer_to(name) or went_back
        if reference.turn > previous_turn:
            self._compare(clock, reference)
            # Of two clocks that are far apart, the one nearer to this host's is the likelier to be right.
            if clock.correction and _from_host(clock) < _from_host(reference) - JUMP // 2:
                return timing.stamp, self._refer_to(name)
        elif went_back:
            clock.held = True
        return None if clock.held else timing.stamp - clock.correction, False

    def forget(self, name: str) -> None:
        self._clocks.pop(name, None)

    def troubles(self, now: int) -> Iterator[str]:
        for name, clock in self._clocks.items():
            if now - clock.last.arrived > 2 * SECOND:
                continue
            if clock.stuck >= _STUCK:
                yield f"the stamps of {name} do not advance; check its driver's clock"
            elif abs(clock.lead) > self.max_skew * SECOND:
                yield (
                    f"clocks disagree: the stamps of {name} are {_apart(clock.lead)} those of {self._reference}; "
                    "synchronise the hosts (chrony or PTP), or raise 'max_skew' if frames really take that much longer"
                )
            elif len(clock.transits) > _TRANSITS // 4 and abs(transit := min(clock.transits)) > _MAX_TRANSIT:
                yield (
                    f"clocks disagree: the host of {name} is {_apart(-transit)} this one; "
                    "synchronise them (chrony or PTP)"
                )

    def _goes_back(self, clock: _Clock, stamp: int) -> bool:
        """One stamp a little behind is a late frame; several that advance from there are a clock that was set."""
        behind, goes_on = clock.newest - stamp, clock.stuck >= _LATE and stamp > clock.last.stamp
        return behind > JUMP or (goes_on and behind > self.max_skew * SECOND)

    def _refer_to(self, name: str) -> bool:
        """Whether that moves the timeline."""
        moved, self._reference = bool(self._clocks[name].correction or self._clocks[name].held), name
        for clock in self._clocks.values():
            clock.gaps.clear()
            clock.lead, clock.correction, clock.held = 0, 0, False
        return moved

    def _compare(self, clock: _Clock, reference: _Clock) -> None:
        tolerance = round(self.max_skew * SECOND)
        by_stamps = clock.last.stamp - reference.last.stamp
        gap = by_stamps - (clock.last.arrived - reference.last.arrived)
        # A recording may be played at any speed, so the time between the arrivals cannot be all the evidence.
        clock.gaps.append(gap if gap * by_stamps > 0 and abs(by_stamps) > tolerance / 2 else 0)
        far = max(JUMP, tolerance)
        if len(clock.gaps) >= _ENOUGH:
            clock.lead = statistics.median_low(clock.gaps)
            # A smaller lead may be a difference in latency, under which the stamps are right as they are.
            if abs(clock.lead) < (0.5 if clock.correction else 0.8) * far:
                clock.correction = 0
            elif abs(clock.lead - clock.correction) > tolerance:
                clock.correction = clock.lead
        clock.held = abs(clock.gaps[-1] - clock.correction) > far


def _from_host(clock: _Clock) -> int:
    return abs(clock.last.stamp - clock.last.arrived)


def _apart(lead: int) -> str:
    return f"{abs(lead) / SECOND:.3f} s {'ahead of' if lead > 0 else 'behind'}"
