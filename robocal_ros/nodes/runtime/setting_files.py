"""The files that a node's settings name, such as a field or a rig. They are read again when they change on the disk."""

from collections.abc import Callable, Mapping
from pathlib import Path

from robocal_ros.files.watching import FileVersion, version_of
from robocal_ros.nodes.runtime.problems import Problems

Versions = dict[str, tuple[Path, FileVersion | None]]
"""By the name of the setting."""


def versions_of(files: Mapping[str, Path]) -> Versions:
    return {name: (path, version_of(path)) for name, path in files.items()}


class SettingFiles:
    def __init__(self, troubles: Problems, reload: Callable[[str], str]) -> None:
        """`reload` takes up the file of the setting of that name. It returns why it could not, or an empty text."""
        self._troubles = troubles
        self._reload = reload
        self._versions: Versions = {}
        self._complaints: dict[str, tuple[str, bool]] = {}
        """For each setting whose file is not the one in use: the message, and whether it is only a warning."""

    def watch(self, versions: Versions, just_read: set[str]) -> None:
        """Watch these files from now on. A file that was watched before counts as read only if it is `just_read`."""
        before, self._versions = self._versions, dict(versions)
        for name, (path, version) in before.items():
            if name not in just_read and name in versions and versions[name][0] == path:
                self._versions[name] = path, version
            else:
                self._set_complaint(name, "")

    def review(self) -> None:
        for name, (path, known) in self._versions.items():
            if (version := version_of(path)) != known:
                self._versions[name] = path, version
                if version is None:
                    self._set_complaint(name, f"{path} is gone; what it held stays in use", warning=True)
                else:
                    reason = self._reload(name)
                    self._set_complaint(name, reason and f"{reason}; what the file held before stays in use")
        for message, warning in self._complaints.values():
            self._troubles.complain(message, warning)

    def _set_complaint(self, name: str, message: str, warning: bool = False) -> None:
        if name in self._complaints:
            self._troubles.withdraw({self._complaints.pop(name)[0]})
        if message:
            self._complaints[name] = message, warning
