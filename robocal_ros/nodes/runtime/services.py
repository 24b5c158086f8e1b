"""Trigger services that take a while. They are coroutines and their work runs in a thread, so frames still flow."""

import math
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_srvs.srv import Trigger

from robocal_ros.nodes.runtime.node import RobocalNode
from robocal_ros.nodes.runtime.problems import reason_of

Result = TypeVar("Result")
Action = Callable[[], Awaitable[str]]  # It returns the reply's message, or raises a RobocalError.

_POLL = 0.01  # Seconds between looks at a condition. It adds at most this much to a call.


class Services:
    """One call is served at a time; another call is refused meanwhile."""

    def __init__(self, node: RobocalNode[Any], warm_up: Callable[[], object] | None = None, **actions: Action) -> None:
        """Offer each action as `~/NAME`. `warm_up` starts at once, so that the first call need not load kernels."""
        self._node = node
        self._worker = ThreadPoolExecutor(1)
        self._running = ""  # the name of the service that is being served
        if warm_up:
            self._worker.submit(warm_up)
        for name, action in actions.items():
            node.create_service(
                Trigger, f"~/{name}", self._answer(name, action), callback_group=ReentrantCallbackGroup()
            )

    async def in_background(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Run `work` in the thread. It must not save files: it goes on after Ctrl-C, which should change nothing."""
        job = self._worker.submit(work, *arguments)
        await self.until(job.done)
        return job.result()

    async def until(self, condition: Callable[[], object], timeout: float = math.inf) -> bool:
        """Wait while the node goes on. Returns whether `condition` became true within `timeout` seconds."""
        done, deadline = Future(executor=self._node.executor), time.monotonic() + timeout

        def poll() -> None:
            if not done.done() and (condition() or time.monotonic() > deadline):
                done.set_result(None)

        timer = self._node.every(_POLL, poll)
        await done
        self._node.destroy_timer(timer)
        return bool(condition())

    def _answer(self, name: str, action: Action) -> Callable[[Any, Any], Awaitable[Any]]:
        async def answer(_: Any, response: Any) -> Any:
            if self._running:
                response.message = f"a call of '{self._running}' is already running; wait for its reply"
                return response
            self._running = name
            try:
                response.message, response.success = await action(), True
                self._node.get_logger().info(response.message)
            except Exception as error:
                response.message = reason_of(error)
                self._node.problems.report(response.message)
            finally:
                self._running = ""
            self._node.status["last reply"] = response.message
            return response

        return answer
