"""What is wrong with a node at present, for its log and for /diagnostics."""

import re
import time
import traceback
from collections.abc import Collection
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus

from robocal_ros.errors import RobocalError

INTERNAL = "internal error"
_PERIOD = 5.0
"""Seconds before the same trouble is logged again, and for which diagnostics show it."""
_MEASUREMENT = re.compile(r"[-+]?\b\d+(\.\d+)?(?= ?(%|(s|ms|m|cm|mm|px|pixels|bytes|Hz|degrees|rad)\b))")
"""A number with a unit. It changes from frame to frame while the trouble stays the same. Other numbers are names."""
_MOST_ALIKE = 16
"""Troubles that differ only in numbers: one for each camera of the largest rig. More would flood the log."""


class _Complaint(NamedTuple):
    logged: float
    message: str
    warning: bool


def reason_of(error: Exception) -> str:
    """One line. A fault of our own names its place, and does not take the node off the field."""
    if isinstance(error, RobocalError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{INTERNAL} in {place.filename}:{place.lineno}, please report it: {error!r:.300}"


class Problems:
    def __init__(self, logger: Any) -> None:
        self._logger = logger
        self._complaints: dict[str, _Complaint] = {}
        """By the message without its measurements."""

    def complain(self, message: str, warning: bool = False) -> None:
        """Log an error, or a warning, and show it for a while. Messages that differ only in a measurement are one."""
        trouble, now = _without_measurements(message), time.monotonic()
        if trouble in self._complaints:
            if now - self._complaints[trouble].logged < _PERIOD:
                return
        elif sum(_words(other) == _words(trouble) for other in self._complaints) >= _MOST_ALIKE:
            return
        self._complaints[trouble] = _Complaint(now, message, warning)
        if warning:  # rclpy ties a severity to each line that logs
            self._logger.warning(message)
        else:
            self._logger.error(message)

    def withdraw(self, messages: Collection[str]) -> None:
        for message in messages:
            self._complaints.pop(_without_measurements(message), None)

    def status(self) -> DiagnosticStatus:
        oldest = time.monotonic() - _PERIOD - 1
        self._complaints = {trouble: each for trouble, each in self._complaints.items() if each.logged > oldest}
        messages = [each.message for each in self._complaints.values()]
        failing = not all(each.warning for each in self._complaints.values())
        level = DiagnosticStatus.ERROR if failing else DiagnosticStatus.WARN if messages else DiagnosticStatus.OK
        return DiagnosticStatus(level=level, message="; ".join(messages) or "OK", hardware_id="none")


def _without_measurements(message: str) -> str:
    return _MEASUREMENT.sub("", message)


def _words(message: str) -> list[str]:
    return re.findall(r"[a-zA-Z]+", message)
