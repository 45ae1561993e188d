"""Background tasks that have an owner."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, TypeVar

T = TypeVar("T")
RECANCEL_SECONDS = 0.05
MAX_CONCURRENT = 64  # items in `run_for_each`, which then share one round trip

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
        task.add_done_callback(self._on_task_done)
        return task

    def cancel(self) -> None:
        """Cancel each task once: a second cancellation would interrupt its cleanup."""
        for task in self._tasks:
            if not task.cancelling():
                task.cancel()

    async def wait(self, seconds: float | None = None) -> None:
        """Wait for the tasks that run now, for at most `seconds`. None is cancelled."""
        if others := self._tasks - {asyncio.current_task()}:
            await asyncio.wait(others, timeout=seconds)

    async def close(self, grace: float = 0) -> None:
        """Give the tasks `grace` seconds to finish, then cancel them and wait for their cleanup."""
        if grace:
            await self.wait(grace)
        running = self._tasks - {asyncio.current_task()}
        while running:  # `cancel` skips a task whose own timeout is firing, so repeat it
            self.cancel()
            _, running = await asyncio.wait(running, timeout=RECANCEL_SECONDS)

    def _on_task_done(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, Exception) and self._on_error:
            self._on_error(error)


async def shield_and_undo(request: Awaitable[T], undo: Callable[[T], object]) -> T:
    """Await a request that cannot be withdrawn. After a cancellation, `undo` gets its result."""

    def undo_if_granted(task: asyncio.Future[T]) -> None:
        if not task.cancelled() and task.exception() is None:
            undo(task.result())

    task = asyncio.ensure_future(request)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        task.add_done_callback(undo_if_granted)
        raise


async def run_group(start_tasks: Callable[[asyncio.TaskGroup], Awaitable[None]]) -> None:
    """Run tasks to their end. The first failure stops the rest and is raised."""

    async def run() -> None:
        async with asyncio.TaskGroup() as group:
            await start_tasks(group)

    caller = asyncio.current_task()
    assert caller
    cancellations = caller.cancelling()
    try:
        # Python 3.11 leaves a failed group's task marked as cancelling, so that a later
        # timeout in it would look like a cancellation. Hence a task of its own.
        await asyncio.create_task(run())
    except ExceptionGroup as failures:
        if caller.cancelling() > cancellations:  # a failing group swallows a cancellation
            raise asyncio.CancelledError from None
        raise failures.exceptions[0] from None


async def run_for_each(work: Callable[[T], Awaitable[object]], items: Iterable[T]) -> None:
    """Do `work` for MAX_CONCURRENT items at a time, as a `run_group`."""
    queue = deque(items)

    async def worker() -> None:
        while queue:
            await work(queue.popleft())

    async def start_workers(group: asyncio.TaskGroup) -> None:
        for _ in range(min(MAX_CONCURRENT, len(queue))):
            group.create_task(worker())

    await run_group(start_workers)
