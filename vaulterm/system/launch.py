"""Starting other programs, none of which may reach our terminal."""

import asyncio
import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future

# A browser or a clipboard owner may stay; one that is going to fail does so within this time.
LAUNCH_GRACE = 2.0
QUERY_TIMEOUT = 5.0
FEED_TIMEOUT = 60.0


async def launch(command: Sequence[str], environ: Mapping[str, str], stdin: bytes = b"") -> bool:
    """True if the program succeeds, or is still running after a moment. It may outlive us."""
    succeeded: Future[bool] = Future()
    succeeded.set_running_or_notify_cancel()

    def run() -> None:
        try:
            finished = subprocess.run(
                command,
                input=stdin,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=environ,
                start_new_session=True,
            )
        except (OSError, ValueError):
            succeeded.set_result(False)
        else:
            succeeded.set_result(finished.returncode == 0)

    # Not asyncio's subprocesses, which are killed when the loop closes.
    threading.Thread(target=run, name="launch", daemon=True).start()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(LAUNCH_GRACE):
            return await asyncio.wrap_future(succeeded)
    return True


async def output_of(command: Sequence[str], environ: Mapping[str, str]) -> str:
    """What a quick program prints; nothing if it fails."""
    try:
        finished = await asyncio.to_thread(
            subprocess.run,
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environ,
            start_new_session=True,
            timeout=QUERY_TIMEOUT,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return finished.stdout.decode(errors="replace")


async def feed(command: Sequence[str], environ: Mapping[str, str], stdin: bytes) -> str | None:
    """Run a program on that input, with no shell. Gives a sentence if it fails."""
    program = await asyncio.to_thread(os.path.expanduser, command[0])
    try:
        process = await asyncio.create_subprocess_exec(
            *(program, *command[1:]),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=environ,
            start_new_session=True,
        )
    except OSError as error:
        return f"{program} cannot be run: {error.strerror}."
    try:
        async with asyncio.timeout(FEED_TIMEOUT):
            await process.communicate(stdin)
    except TimeoutError:
        return f"{program} took over {FEED_TIMEOUT:g} seconds, and was ended."
    finally:
        if process.returncode is None:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
    return f"{program} failed with exit code {process.returncode}." if process.returncode else None
