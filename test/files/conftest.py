import sys

import pytest

from robocal_ros.cli.main import main


@pytest.fixture
def run(capsys, monkeypatch):
    """Runs the command in this process, and gives its exit status, stdout and stderr."""

    def in_this_process(*arguments):
        monkeypatch.setattr(sys, "argv", ["robocal", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return in_this_process
