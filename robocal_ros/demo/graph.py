"""A graph of real node processes that stays on this host, for the demo, the tests and the benchmarks."""

import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import rclpy
import yaml
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from robocal_ros.errors import RobocalError
from robocal_ros.nodes.runtime.transport import transport_environment

FIRST_START = 300.0  # Seconds that a node may take to start when it has its kernels to compile.
_DOMAINS = range(30, 100)  # Above the ids that people choose, and below those whose ports Linux hands out.


class LocalGraph(ExitStack):
    """Inside `with`, `node` is a node of the caller's own in the same graph. Leaving it stops every process."""

    def __init__(self, **environment: str) -> None:
        """`environment` overrides the variables that keep the graph private, for a network namespace of one's own."""
        super().__init__()
        self._environment = environment

    def __enter__(self) -> "LocalGraph":
        super().__enter__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="robocal_")))
        private = {
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
            "ROS_STATIC_PEERS": "",
            "ROS_DISCOVERY_SERVER": "",
            "ROS_DOMAIN_ID": str(self._claim_domain()),
            "ROS_LOG_DIR": str(self.folder),
        }
        self._set_environment(private | transport_environment() | self._environment)
        context = rclpy.Context()
        rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
        self.callback(context.try_shutdown)
        self.node = rclpy.create_node("observer", context=context)
        self.callback(self.node.destroy_node)
        self.executor = SingleThreadedExecutor(context=context)
        self.executor.add_node(self.node)
        self.callback(self.executor.shutdown)
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        return self

    def _set_environment(self, variables: dict[str, str]) -> None:
        for name, value in variables.items():
            if name in os.environ:
                self.callback(os.environ.update, {name: os.environ[name]})
            else:
                self.callback(os.environ.pop, name, None)
            os.environ[name] = value

    def _claim_domain(self) -> int:
        """A ROS domain id that no other LocalGraph has. A socket's name marks it, and is freed when we end."""
        claim = self.enter_context(socket.socket(socket.AF_UNIX))
        for domain in random.SystemRandom().sample(_DOMAINS, len(_DOMAINS)):
            with suppress(OSError):
                claim.bind(f"\0robocal_domain_{domain}")
                return domain
        raise RobocalError(f"{len(_DOMAINS)} demos or tests are running already; wait for one to end")

    def start(self, name: str, *ros_arguments: str, **parameters: Any) -> None:
        """Launch a node, and wait until it is ready."""
        self.launch(name, *ros_arguments, **parameters)
        self.wait(lambda: ": ready" in self.log(name), f"{name} to start", FIRST_START)

    def launch(self, name: str, *ros_arguments: str, **parameters: Any) -> None:
        """Run the package's node of that name, such as `tracker` or `west/segmenter`."""
        file, (namespace, _, node) = self.folder / f"{name}.yaml", name.rpartition("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(yaml.safe_dump({"/**": {"ros__parameters": {"use_sim_time": False, **parameters}}}))
        code = f"import sys; from robocal_ros.nodes.start import main; sys.argv[0] = {node!r}; main()"
        ros_arguments += ("-r", f"__ns:=/{namespace}") if namespace else ()
        self.run(name, [sys.executable, "-c", code, "--ros-args", "--params-file", str(file), *ros_arguments])

    def run(self, name: str, command: Sequence[str]) -> None:
        with (self.folder / f"{name}.txt").open("wb") as log:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.processes[name] = process
        self.callback(_interrupt, process)

    def stop(self, name: str) -> int:
        """Send Ctrl-C; return the exit status."""
        return _interrupt(self.processes.pop(name))

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.txt").read_text(errors="replace")

    def collect(self, kind: Any, topic: str, qos: Any = 100) -> list[Any]:
        """A list that fills with the topic's messages during `wait`."""
        messages: list[Any] = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        return messages

    def call(self, kind: Any, service: str, request: Any = None, timeout: float = 60.0) -> Any:
        client = self.node.create_client(kind, service)
        self.wait(client.service_is_ready, f"the service {service}")
        reply = client.call_async(request or kind.Request())
        self.wait(reply.done, f"a reply from {service}", timeout)
        self.node.destroy_client(client)
        return reply.result()

    def trigger(self, service: str) -> str:
        """Call a Trigger service and return its message. Raises if it refuses."""
        reply = self.call(Trigger, service, timeout=FIRST_START)
        if not reply.success:
            raise RobocalError(f"{service} refused: {reply.message}")
        return str(reply.message)

    def wait(self, condition: Callable[[], object], what: str, timeout: float = 30.0) -> None:
        """Spin until `condition` holds. Raises if it does not in time, or if a process ends."""
        deadline = time.monotonic() + timeout
        while not condition():
            for name, process in self.processes.items():
                if process.poll() is not None:
                    raise RobocalError(f"{name} ended early: {self.log(name)[-1000:]!r}")
            if time.monotonic() > deadline:
                raise RobocalError(f"waited {timeout:g} s for {what}")
            self.executor.spin_once(timeout_sec=0.02)


def _interrupt(process: "subprocess.Popen[bytes]") -> int:
    process.send_signal(signal.SIGINT)
    try:
        return process.wait(15)
    except subprocess.TimeoutExpired:
        process.kill()
        return process.wait()
