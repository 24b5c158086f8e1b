"""A localizer's calibration, from its file or from the calibrator's topic, whichever is newer."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic

from std_msgs.msg import String

from robocal_ros.errors import RobocalError
from robocal_ros.files.documents import read_document
from robocal_ros.nodes.base import LATCHED, RobocalNode
from robocal_ros.schema import AnySchema, validate

_WATCH_PERIOD = 0.5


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
        self._read: tuple[Path, int] | None = None
        self._usable = False
        self._watch_file()
        node.every(_WATCH_PERIOD, self._watch_file)
        node.create_subscription(String, "calibration", self._on_message, LATCHED)

    def _watch_file(self) -> None:
        """Takes up a file that is new, whether from the command or from another host."""
        path = self._path()
        if self._read and self._read[0] != path:
            self._read, self._usable, self.trouble = None, False, ""
        with suppress(OSError):  # there is none before the first calibration
            if (version := (path, path.stat().st_mtime_ns)) != self._read:
                self._read = version
                self._usable = self._take(lambda: read_document(path, self._schema), "")

    def _on_message(self, message: String, info: dict[str, Any]) -> None:
        if self._usable and self._read and self._read[1] > info["source_timestamp"]:
            return  # latched before the file was last written
        fault = "the message on 'calibration' is not a calibration: "
        self._take(lambda: validate(self._schema, json.loads(message.data)), fault)

    def _take(self, read: Callable[[], AnySchema], fault: str) -> bool:
        try:
            self._use(read())
            self.trouble = ""
        except (RobocalError, ValueError) as error:
            self.trouble = f"{fault}{error}"
            self._node.complain(self.trouble)
        return not self.trouble
