"""Trigger services that take a while. They are coroutines and their work runs in a thread, so the node stays awake."""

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
Action = Callable[[], Awaitable[str]]
"""Returns the reply, or raises a RobocalError."""

_POLL = 0.01


class Services:
    """One call is served at a time; another is turned away meanwhile."""

    def __init__(self, node: RobocalNode[Any], warm_up: Callable[[], object] | None = None, **actions: Action) -> None:
        """`warm_up` runs in the background at once, so that the first call does not wait for kernels to load."""
        self._node, self._worker, self._running = node, ThreadPoolExecutor(1), ""
        if warm_up:
            self._worker.submit(warm_up)
        for name, action in actions.items():
            node.create_service(
                Trigger, f"~/{name}", self._answer(name, action), callback_group=ReentrantCallbackGroup()
            )

    async def in_background(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Save files after this and not in `work`: the thread outlives Ctrl-C, but a stopped node never resumes."""
        job = self._worker.submit(work, *arguments)
        await self.until(job.done)
        return job.result()

    async def until(self, condition: Callable[[], object], timeout: float = math.inf) -> bool:
        """Whether `condition` came to hold in time."""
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
                self._node.complain(response.message)
            finally:
                self._running = ""
            self._node.status["last reply"] = response.message
            return response

        return answer
