"""A localizer's calibration. It comes from a file or from the calibrator's topic, whichever is newer."""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic

from std_msgs.msg import String

from robocal_ros.errors import RobocalError
from robocal_ros.files.documents import read_document
from robocal_ros.files.storage import FileVersion, companion_path, version_of
from robocal_ros.nodes.runtime.inputs import Subscription
from robocal_ros.nodes.runtime.node import LATCHED, RobocalNode
from robocal_ros.nodes.runtime.problems import Severity
from robocal_ros.schema import AnySchema, validate


class CalibrationInput(Generic[AnySchema]):
    def __init__(
        self,
        node: RobocalNode[Any],
        schema: type[AnySchema],
        path: Callable[[], Path],
        use: Callable[[AnySchema], None],
    ) -> None:
        """`use` is given each new calibration. If it raises a RobocalError, the calibration before stays in use."""
        self._node = node
        self._schema = schema
        self._path = path
        self._use = use
        self.problem = ""  # why the latest calibration is not in use
        self._file_read: tuple[Path, FileVersion | None] | None = None
        # These three times are in nanoseconds since 1970.
        self._permissions_changed_at = 0
        self._made_at = 0  # when the calibration in use was written or published
        self._damaged_at = 0  # when the file was found unusable; 0 if it is usable
        self._check_file()
        node.periodic_checks.append(self._check_file)
        self._topic = Subscription(node, String, "calibration", self._on_message, LATCHED)

    def switch_to(self, path: Path, required: bool, in_use: AnySchema | None) -> AnySchema | None:
        """The calibration to use once the file is `path`. Raises if that file is unusable, or `required` and absent."""
        if path == self._path():
            return in_use
        return read_document(path, self._schema) if required or os.path.isfile(path) else None

    def _check_file(self) -> None:
        """Read the file if it is new. The command, or another host, may have written it."""
        path = self._path()
        if self._file_read and self._file_read[0] != path:
            self._file_read = None
            self._made_at = self._damaged_at = 0
            self._set_problem("")
        with suppress(OSError):  # there is no file before the first calibration
            facts, version = path.stat(), (path, version_of(path))
            # New permissions can make a file readable, but do not make it newer than the topic.
            if version != self._file_read or (self._damaged_at and facts.st_ctime_ns != self._permissions_changed_at):
                self._file_read = version
                self._permissions_changed_at = facts.st_ctime_ns
                self._on_file(path, facts.st_mtime_ns)

    def _on_file(self, path: Path, modified_at: int) -> None:
        now = time.time_ns()
        # A file that was copied from another host may have a date in the future.
        reason = self._try_to_use(lambda: read_document(path, self._schema), min(modified_at, now))
        self._damaged_at = now if reason else 0
        if reason and (previous := companion_path(path, "previous")).exists():
            reason += f"; calibrate again, or go back to {previous}"
        self._set_problem(reason)

    def _on_message(self, message: String) -> None:
        self._check_file()  # if an older file were noticed after this message, it would replace it
        published_at = self._topic.info["source_timestamp"]
        if published_at < self._made_at:
            return
        reason = self._try_to_use(lambda: validate(self._schema, json.loads(message.data)), published_at)
        # A message from before the damage can be used, but the problem stays: the next start would find that file.
        if published_at > self._damaged_at:
            self._set_problem(reason and f"the message on 'calibration' is not a calibration: {reason}")

    def _try_to_use(self, read: Callable[[], AnySchema], made_at: int) -> str:
        """Returns why the calibration cannot be used, or an empty text."""
        try:
            self._use(read())
        except (RobocalError, ValueError) as error:
            return str(error)
        self._made_at = made_at
        return ""

    def _set_problem(self, problem: str) -> None:
        self.problem = problem
        self._node.problems.set_lasting(self, {problem: Severity.ERROR} if problem else {})
