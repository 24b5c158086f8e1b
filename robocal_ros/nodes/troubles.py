"""What is wrong with a node at present, for its log and for /diagnostics."""

import time
import traceback
from collections.abc import Collection
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus

from robocal_ros.errors import RobocalError, SettingError

INTERNAL = "internal error"
_PERIOD = 5.0
"""Seconds before the same trouble is logged again, and for which diagnostics show it."""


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


class Troubles:
    def __init__(self, logger: Any) -> None:
        self._logger = logger
        self._complaints: dict[str, _Complaint] = {}
        self.refused: dict[str, str] = {}
        """Why a parameter's value was refused at the start, until it is set."""

    def complain(self, message: str, warning: bool = False) -> None:
        """Log an error, or a warning, and show it for a while. Messages that begin alike count as one."""
        kind, now = "".join(filter(str.isalpha, message))[:20], time.monotonic()
        if kind not in self._complaints or now - self._complaints[kind].logged >= _PERIOD:
            self._complaints[kind] = _Complaint(now, message, warning)
            if warning:  # rclpy ties a severity to each line that logs
                self._logger.warning(message)
            else:
                self._logger.error(message)

    def check_parameters(self) -> None:
        """Raises while a default stands in for what the user gave, for work whose result it could spoil."""
        if self.refused:
            raise SettingError("; ".join(self.refused.values()))

    def withdraw(self, messages: Collection[str]) -> None:
        self._complaints = {kind: each for kind, each in self._complaints.items() if each.message not in messages}

    def status(self) -> DiagnosticStatus:
        oldest = time.monotonic() - _PERIOD - 1
        self._complaints = {kind: each for kind, each in self._complaints.items() if each.logged > oldest}
        messages = [*self.refused.values(), *(each.message for each in self._complaints.values())]
        failing = self.refused or not all(each.warning for each in self._complaints.values())
        level = DiagnosticStatus.ERROR if failing else DiagnosticStatus.WARN if messages else DiagnosticStatus.OK
        return DiagnosticStatus(level=level, message="; ".join(messages) or "OK", hardware_id="none")
