"""Running other programs on this computer, each in a session that cannot reach our terminal."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Mapping, Sequence
from io import FileIO
from typing import NamedTuple

from vaulterm.system.child import reading, start_piped

# A browser or a clipboard owner may stay; one that is going to fail does so within this time.
LAUNCH_GRACE = 2.0
KILL_SECONDS = 1.0
MAX_OUTPUT_BYTES = 16 * 1024 * 1024


class Finished(NamedTuple):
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
) -> Finished:
    """Run a program to its end. Raises TimeoutError, or another OSError if it cannot start.

    It is killed with its children on a timeout or a cancellation, and once it has printed more
    than `max_bytes`. In that last case the output is one byte longer than the limit.
    """
    child, (sink, *outputs) = start_piped(command, environ, outputs=2 * capture, folder=cwd)

    def kill() -> None:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)

    async def read(stream: asyncio.StreamReader) -> bytes:
        try:
            too_much = await stream.readexactly(max_bytes + 1)
        except asyncio.IncompleteReadError as whole:
            return whole.partial
        kill()
        return too_much

    try:
        async with asyncio.timeout(seconds), contextlib.AsyncExitStack() as pipes:
            for pipe in outputs:
                pipes.enter_context(pipe)
            await _send(sink, stdin)
            streams = [await pipes.enter_async_context(reading(pipe)) for pipe in outputs]
            printed = await asyncio.gather(*map(read, streams))
            return Finished(await child.wait(), *printed)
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
    await _send(sink, stdin)
    return not await child.ends_within(LAUNCH_GRACE) or await child.wait() == 0


async def _send(pipe: FileIO, data: bytes) -> None:
    """The pipe closes once the program has read it all, or has ended."""
    transport, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, pipe)
    transport.write(data)
    transport.close()
