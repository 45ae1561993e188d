"""Running other programs on this computer, each in a session that cannot reach our terminal."""

import asyncio
import contextlib
import os
import signal
import threading
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import Future
from io import FileIO
from typing import NamedTuple

from vaulterm.system.processes.spawn import spawn

# A browser or a clipboard owner may stay; one that is going to fail does so within this time.
LAUNCH_GRACE = 2.0
KILL_SECONDS = 1.0
MAX_OUTPUT_BYTES = 16 * 1024 * 1024


class ChildProcess:
    """Reaps a process that `spawn` has started. It is not ended when the event loop closes."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._status: Future[int] = Future()
        self._status.set_running_or_notify_cancel()
        threading.Thread(target=self._reap, name="reap", daemon=True).start()

    async def wait(self) -> int:
        """Wait for the process. Returns its exit code, or minus the signal that ended it."""
        return await asyncio.wrap_future(self._status)

    async def ends_within(self, seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.wait()
        return self._status.done()

    def kill(self) -> None:
        # A shell that became root through `exec sudo` cannot be killed by us.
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
) -> tuple[ChildProcess, list[FileIO]]:
    """Start a program. Also returns pipes: to its stdin, then from its first `outputs` outputs."""
    with contextlib.ExitStack() as theirs, contextlib.ExitStack() as on_failure:
        ours: list[FileIO] = []
        ends: list[int | None] = [None] * 3
        for number in range(1 + outputs):
            reading, writing = map(FileIO, os.pipe(), ("r", "w"))
            ours.append(on_failure.enter_context(reading if number else writing))
            ends[number] = theirs.enter_context(writing if number else reading).fileno()
        child = ChildProcess(spawn(argv, variables, ends, folder=folder))
        on_failure.pop_all()
    return child, ours


@contextlib.asynccontextmanager
async def pipe_reader(pipe: FileIO) -> AsyncIterator[asyncio.StreamReader]:
    reader, loop = asyncio.StreamReader(), asyncio.get_running_loop()
    transport, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
    with contextlib.closing(transport):
        yield reader


class FinishedProcess(NamedTuple):
    returncode: int
    stdout: bytes = b""
    stderr: bytes = b""


async def run(
    command: Sequence[str],
    environ: Mapping[str, str],
    *,
    seconds: float,
    stdin: bytes = b"",
    cwd: str | None = None,
    capture: bool = True,
    max_bytes: int = MAX_OUTPUT_BYTES,
) -> FinishedProcess:
    """Run a program to its end. Raises TimeoutError, or another OSError if it cannot start.

    It is killed with its children on a timeout or a cancellation, and once it has printed more
    than `max_bytes`. In that last case the output is one byte longer than the limit.
    """
    child, (sink, *outputs) = start_piped(command, environ, outputs=2 if capture else 0, folder=cwd)

    def kill() -> None:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)

    async def read(stream: asyncio.StreamReader) -> bytes:
        try:
            over_limit = await stream.readexactly(max_bytes + 1)
        except asyncio.IncompleteReadError as end:
            return end.partial
        kill()
        return over_limit

    try:
        async with asyncio.timeout(seconds), contextlib.AsyncExitStack() as pipes:
            for pipe in outputs:
                pipes.enter_context(pipe)
            await _send_input(sink, stdin)
            streams = [await pipes.enter_async_context(pipe_reader(pipe)) for pipe in outputs]
            printed = await asyncio.gather(*map(read, streams))
            return FinishedProcess(await child.wait(), *printed)
    except BaseException:
        kill()
        await child.ends_within(KILL_SECONDS)
        raise


async def launch(command: Sequence[str], environ: Mapping[str, str], stdin: bytes = b"") -> bool:
    """Start a program that may outlive us. True if it succeeds, or still runs after a moment."""
    try:
        child, (sink,) = start_piped(command, environ, outputs=0)
    except (OSError, ValueError):
        return False
    await _send_input(sink, stdin)
    return not await child.ends_within(LAUNCH_GRACE) or await child.wait() == 0


async def _send_input(pipe: FileIO, data: bytes) -> None:
    """Write to a pipe, and close it once the program has read everything or has ended."""
    transport, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, pipe)
    transport.write(data)
    transport.close()
