"""Background tasks that have an owner."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")
RECANCEL_SECONDS = 0.05

log = logging.getLogger(__name__)


def _log_failure(error: Exception) -> None:
    log.error("A background task failed", exc_info=error)


class TaskOwner:
    """Holds running tasks, so that none is lost or fails unseen, and ends them together.

    A task's failure goes to `on_error`, by default the log, and leaves the others running.
    With `on_error=None` it is left to whoever awaits the task. `len()` counts those running.
    """

    def __init__(self, on_error: Callable[[Exception], object] | None = _log_failure) -> None:
        self._on_error = on_error
        self._tasks: set[asyncio.Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._tasks)

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def cancel(self) -> None:
        """Cancel each task once: a second cancellation would interrupt its cleanup."""
        for task in self._tasks:
            if not task.cancelling():
                task.cancel()

    async def wait(self, seconds: float | None = None) -> None:
        """Wait for the tasks that run now, for at most `seconds`. It cancels none of them."""
        if others := self._tasks - {asyncio.current_task()}:
            await asyncio.wait(others, timeout=seconds)

    async def close(self, grace: float = 0) -> None:
        """Give the tasks `grace` seconds to finish, then cancel them and wait for their cleanup."""
        if grace:
            await self.wait(grace)
        running = self._tasks - {asyncio.current_task()}
        while running:  # `cancel` passes over a task whose own timeout is firing, so repeat it
            self.cancel()
            _, running = await asyncio.wait(running, timeout=RECANCEL_SECONDS)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, Exception) and self._on_error:
            self._on_error(error)
