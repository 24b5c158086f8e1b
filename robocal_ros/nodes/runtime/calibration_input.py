"""A localizer's calibration, from its file or from the calibrator's topic, whichever is newer."""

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
from robocal_ros.files.storage import companion_path
from robocal_ros.files.watching import FileVersion, version_of
from robocal_ros.nodes.runtime.inputs import Subscription
from robocal_ros.nodes.runtime.node import LATCHED, RobocalNode
from robocal_ros.schema import AnySchema, validate


class CalibrationInput(Generic[AnySchema]):
    def __init__(
        self,
        node: RobocalNode[Any],
        schema: type[AnySchema],
        path: Callable[[], Path],
        use: Callable[[AnySchema], None],
    ) -> None:
        """`use` may refuse a calibration with a RobocalError; the one before then stays."""
        self._node, self._schema, self._path, self._use = node, schema, path, use
        self.trouble = ""
        """Why the latest calibration was not taken up."""
        self._read: tuple[Path, FileVersion | None] | None = None
        self._touched = 0
        self._newest = 0
        """When the calibration in use was written or published, in nanoseconds."""
        self._damaged = 0
        """When the file was found unusable, if it is."""
        self._review()
        node.reviews.append(self._review)
        self._topic = Subscription(node, String, "calibration", self._on_message, LATCHED)

    def switched(self, path: Path, required: bool, in_use: AnySchema | None) -> AnySchema | None:
        """What to go on with once the file is `path`. Raises if that is unusable, or `required` and absent."""
        if path == self._path():
            return in_use
        return read_document(path, self._schema) if required or os.path.isfile(path) else None

    def _review(self) -> None:
        """Takes up a file that is new, whether from the command or from another host."""
        path = self._path()
        if self._read and self._read[0] != path:
            self._read, self._newest, self._damaged, self.trouble = None, 0, 0, ""
        with suppress(OSError):  # there is none before the first calibration
            facts = path.stat()
            version = path, version_of(path)
            # New permissions, which move only the ctime, can mend a file but do not make it newer than the topic.
            if version != self._read or (self._damaged and facts.st_ctime_ns != self._touched):
                self._read, self._touched = version, facts.st_ctime_ns
                self._on_file(path, facts.st_mtime_ns)
        if self.trouble:
            self._node.complain(self.trouble)

    def _on_file(self, path: Path, modified: int) -> None:
        now, previous = time.time_ns(), companion_path(path, "previous")
        remedy = f"; calibrate again, or go back to {previous}" if previous.exists() else ""
        written = min(modified, now)  # a copy may bear the date of another clock
        reason = self._take(lambda: read_document(path, self._schema), written)
        self._damaged = now if reason else 0
        self._report(reason and reason + remedy)

    def _on_message(self, message: String) -> None:
        self._review()  # a file that was written just before must not be noticed after it, and displace it
        published = self._topic.info["source_timestamp"]
        if published < self._newest:  # it was latched before the file was last written
            return
        reason = self._take(lambda: validate(self._schema, json.loads(message.data)), published)
        if published > self._damaged:  # an earlier one can be used, but the next start would still find that file
            self._report(reason and f"the message on 'calibration' is not a calibration: {reason}")

    def _take(self, read: Callable[[], AnySchema], made: int) -> str:
        """Returns why not, or nothing."""
        try:
            self._use(read())
        except (RobocalError, ValueError) as error:
            return str(error)
        self._newest = made
        return ""

    def _report(self, trouble: str) -> None:
        self._node.troubles.withdraw({self.trouble})
        self.trouble = trouble
