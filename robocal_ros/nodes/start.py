"""The entry point of every node. It lets Ctrl-C end the second that imports take without a traceback."""

import importlib
import os
import signal
import sys
from pathlib import Path

from robocal_ros.start_up import hasten


def main() -> None:
    """Run the node after which the executable is named."""
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    hasten()
    importlib.import_module(f"robocal_ros.nodes.{Path(sys.argv[0]).name}").main()
