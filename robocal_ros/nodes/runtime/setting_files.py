"""The files that a node's settings name, such as a field or a rig. They are read again when they change on the disk."""

from collections.abc import Callable, Mapping
from pathlib import Path

from robocal_ros.files.storage import FileVersion, version_of
from robocal_ros.nodes.runtime.problems import Problems, Severity, reason_of

Versions = dict[str, tuple[Path, FileVersion | None]]  # By the name of the setting.


def versions_of(files: Mapping[str, Path]) -> Versions:
    return {name: (path, version_of(path)) for name, path in files.items()}


class SettingFiles:
    def __init__(self, problems: Problems, reload: Callable[[str], None]) -> None:
        """`reload` is given the name of the setting whose file has changed. It raises if the file is unusable."""
        self._problems = problems
        self._reload = reload
        self._versions: Versions = {}

    def watch(self, versions: Versions, just_read: set[str]) -> None:
        """Watch these files from now on. A file that was watched before counts as read only if it is `just_read`."""
        before, self._versions = self._versions, dict(versions)
        for name, (path, version) in before.items():
            if name not in just_read and name in versions and versions[name][0] == path:
                self._versions[name] = path, version
            else:
                self._problems.set_lasting(name, {})

    def check(self) -> None:
        for name, (path, known) in self._versions.items():
            if (version := version_of(path)) != known:
                self._versions[name] = path, version
                gone = {f"{path} is gone; what it held stays in use": Severity.WARNING}
                self._problems.set_lasting(name, self._try_reload(name) if version else gone)

    def _try_reload(self, name: str) -> dict[str, Severity]:
        try:
            self._reload(name)
        except Exception as error:
            return {f"{reason_of(error)}; what the file held before stays in use": Severity.ERROR}
        return {}
