"""A program that we have started: waiting for its end, and its pipes."""

import asyncio
import contextlib
import os
import signal
import threading
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import Future
from io import FileIO

from vaulterm.system.spawn import spawn


class Child:
    """Reaps a process that `spawn` has started. It is not ended when the event loop closes."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._status: Future[int] = Future()
        self._status.set_running_or_notify_cancel()
        threading.Thread(target=self._reap, name="reap", daemon=True).start()

    async def wait(self) -> int:
        """Its exit code, or minus the signal that ended it."""
        return await asyncio.wrap_future(self._status)

    async def ends_within(self, seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.wait()
        return self._status.done()

    def kill(self) -> None:
        # A shell that became root through `exec sudo` is not ours to end.
        with contextlib.suppress(PermissionError, ProcessLookupError):
            if not self._status.done():
                os.kill(self.pid, signal.SIGKILL)

    def _reap(self) -> None:
        try:
            self._status.set_result(os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1]))
        except ChildProcessError:  # we were started with SIGCHLD ignored
            self._status.set_result(0)


def start_piped(
    argv: Sequence[str | bytes],
    variables: Mapping[str, str],
    *,
    outputs: int,
    folder: str | None = None,
) -> tuple[Child, list[FileIO]]:
    """Also gives our ends of pipes: to its input, then from none, one or both of its outputs."""
    with contextlib.ExitStack() as theirs, contextlib.ExitStack() as on_failure:
        ours: list[FileIO] = []
        ends: list[int | None] = [None] * 3
        for number in range(1 + outputs):
            reading, writing = map(FileIO, os.pipe(), ("r", "w"))
            ours.append(on_failure.enter_context(reading if number else writing))
            ends[number] = theirs.enter_context(writing if number else reading).fileno()
        child = Child(spawn(argv, variables, ends, folder=folder))
        on_failure.pop_all()
    return child, ours


@contextlib.asynccontextmanager
async def reading(pipe: FileIO) -> AsyncIterator[asyncio.StreamReader]:
    reader, loop = asyncio.StreamReader(), asyncio.get_running_loop()
    transport, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
    with contextlib.closing(transport):
        yield reader
