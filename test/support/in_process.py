"""The `robocal` command without the second that a new process takes to import its libraries and load its kernels."""

import gc
import io
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest.mock import patch

from robocal_ros.cli.main import main


def run_here(*arguments: object) -> CompletedProcess[str]:
    argv, status, thresholds = ["robocal", *map(str, arguments)], 0, gc.get_threshold()
    printed = io.BytesIO()
    out, errors = io.TextIOWrapper(printed, "utf-8", write_through=True), io.StringIO()
    with patch.object(sys, "argv", argv), patch.dict(os.environ), redirect_stdout(out), redirect_stderr(errors):
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
        finally:
            gc.set_threshold(*thresholds)
    return CompletedProcess(argv, status, printed.getvalue().decode(), errors.getvalue())
