"""What is wrong with a node at present, for its log and for /diagnostics."""

import re
import time
import traceback
from collections.abc import Mapping
from enum import Enum
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus

from robocal_ros.errors import RobocalError

_LOG_PERIOD = 5.0  # Seconds before the same problem is logged again. /diagnostics shows it for about as long.
_MOST_ALIKE = 16  # Problems that differ only in numbers: one for each camera of the largest rig. More flood the log.
# A number with a unit changes from frame to frame while the problem stays the same. Other numbers are names.
_MEASUREMENT = re.compile(r"[-+]?\b\d+(\.\d+)?(?= ?(%|(s|ms|m|cm|mm|px|pixels|bytes|Hz|degrees|rad)\b))")


class Severity(Enum):
    WARNING = DiagnosticStatus.WARN
    ERROR = DiagnosticStatus.ERROR


class _Problem(NamedTuple):
    logged_at: float
    message: str
    severity: Severity


def reason_of(error: Exception) -> str:
    """The error as one line for the user. For a bug in this package, the line names the place in the source."""
    if isinstance(error, RobocalError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"internal error in {place.filename}:{place.lineno}, please report it: {error!r:.300}"


class Problems:
    """A problem is either reported once, and then forgotten after some seconds, or it lasts until it is cleared."""

    def __init__(self, logger: Any) -> None:
        self._logger = logger
        self._recent: dict[str, _Problem] = {}  # by the message without its measurements
        self._lasting: dict[object, Mapping[str, Severity]] = {}  # by their owner

    def report(self, message: str, severity: Severity = Severity.ERROR) -> None:
        """Log a problem, and show it in /diagnostics for a few seconds."""
        key, now = _MEASUREMENT.sub("", message), time.monotonic()
        if key in self._recent:
            if now - self._recent[key].logged_at < _LOG_PERIOD:
                return
        elif sum(_words(other) == _words(key) for other in self._recent) >= _MOST_ALIKE:
            return
        self._recent[key] = _Problem(now, message, severity)
        if severity is Severity.WARNING:  # rclpy allows only one severity for each line of source that logs
            self._logger.warning(message)
        else:
            self._logger.error(message)

    def warn(self, message: str) -> None:
        self.report(message, Severity.WARNING)

    def set_lasting(self, owner: object, problems: Mapping[str, Severity]) -> bool:
        """Replace the lasting problems of one part of the node. Returns whether they have changed."""
        before = self._lasting.get(owner, {})
        self._lasting[owner] = problems
        for message in before.keys() - problems.keys():
            self._recent.pop(_MEASUREMENT.sub("", message), None)
        for message, severity in problems.items():
            self.report(message, severity)
        return problems != before

    def status(self) -> DiagnosticStatus:
        """Call this every second. It also logs the lasting problems again when that is due."""
        for owner, problems in self._lasting.items():
            self.set_lasting(owner, problems)
        oldest = time.monotonic() - _LOG_PERIOD - 1
        self._recent = {key: problem for key, problem in self._recent.items() if problem.logged_at > oldest}
        level = max((problem.severity.value for problem in self._recent.values()), default=DiagnosticStatus.OK)
        message = "; ".join(problem.message for problem in self._recent.values())
        return DiagnosticStatus(level=level, message=message or "OK", hardware_id="none")


def _words(message: str) -> list[str]:
    return re.findall(r"[a-zA-Z]+", message)
