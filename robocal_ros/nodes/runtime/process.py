"""The life of a node's process, from its command line to a clean exit."""

import ctypes
import gc
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import cv2
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from robocal_ros.errors import RobocalError
from robocal_ros.nodes.runtime.arguments import with_decimal_lists
from robocal_ros.nodes.runtime.node import RobocalNode
from robocal_ros.nodes.runtime.problems import reason_of
from robocal_ros.nodes.runtime.transport import has_lost_its_port
from robocal_ros.start_up import USUAL_COLLECTIONS

_PORT_ATTEMPTS = 40  # Together they last the 20 s for which Fast DDS remembers a killed process.
_PORT_PAUSE = 0.5  # Seconds in which other processes learn that an attempt has ended, and stop sending to its port.
_WRONG_USAGE = 2  # The exit status for a bad parameter, as the command has for a bad option.
_M_ARENA_MAX = -8  # The number of this option in glibc's malloc.h.
_REMEDIES = {
    "params file": "each parameter belongs under '/**:' and 'ros__parameters:'",
    "log directory": "set ROS_LOG_DIR to a folder that can be written",
}


def run(make_node: Callable[[], RobocalNode[Any]]) -> None:
    """Make a node and spin it. Ctrl-C and SIGTERM let the running callback finish, and then end it quietly."""
    stop: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: stop.append(number) if node else os._exit(0))
    node = None
    _tune_for_latency()
    _init_rclpy()
    with _open_ports():
        try:
            node = make_node()
        except RobocalError as error:
            _refuse_to_start(str(error))
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    gc.freeze()  # a full collection over Numba's and SciPy's objects takes several frames' time
    gc.set_threshold(*USUAL_COLLECTIONS)
    node.get_logger().info("ready")
    while not stop:
        try:
            executor.spin_once(timeout_sec=0.1)
        except Exception as error:
            node.problems.report(reason_of(error))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # under ros2 launch, Ctrl-C arrives twice
    executor.shutdown()
    node.destroy_node()
    rclpy.shutdown()


@contextmanager
def _open_ports() -> Iterator[None]:
    """A process's ports open with its first node and close with its last, so a hidden node can test them."""
    for _ in range(_PORT_ATTEMPTS):
        first = Node(f"_starting_{os.getpid()}", use_global_arguments=False, start_parameter_services=False)
        try:
            if not has_lost_its_port():
                yield
                return
        finally:
            first.destroy_node()
        time.sleep(_PORT_PAUSE)
    sys.exit("cannot start: other processes keep deleting Fast DDS's shared memory; stop them, and try again")


def _tune_for_latency() -> None:
    cv2.setNumThreads(1)  # one node, one core: OpenCV's workers would take the other nodes' time
    sys.setswitchinterval(0.0005)  # a frame never waits long for a background thread to release the interpreter
    # Once a block this large has been freed, glibc keeps the pages of each image for the next one, which halves the
    # time that a frame takes.
    bytes(30_000_000)
    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)  # a background thread reuses those pages, and takes none of its own


def release_memory() -> None:
    """Give back the free pages after a large job. Otherwise the process would grow with each such job."""
    ctypes.CDLL(None).malloc_trim(0)


def _init_rclpy() -> None:
    try:
        with with_decimal_lists(sys.argv) as arguments:
            rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except (RuntimeError, OSError) as error:
        cause = " ".join(re.sub(r",? at \S+:\d+", "", str(error)).split())
        remedy = "".join(f"; {advice}" for words, advice in _REMEDIES.items() if words in cause)
        _refuse_to_start(cause + remedy)


def _refuse_to_start(reason: str) -> NoReturn:
    print(f"{Path(sys.argv[0]).name}: cannot start: {reason}", file=sys.stderr)
    sys.exit(_WRONG_USAGE)
